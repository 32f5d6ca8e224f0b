"""Every part of the state has one home."""

from dataclasses import fields

import pytest

from fabric.qos import observed
from fabric.qos.settings import PORT_SETTINGS, SETTINGS, SWITCH_SETTINGS
from fabric.qos.state import Domain, DropProfile, Interface, Queue, State
from fabric.site.plan import Plan

CONTAINERS = {"State.interfaces", "Interface.queues"}
OPTIONAL = {"on_trunk", "follows_ports"}


def test_every_field_of_the_state_is_declared_as_owned_or_as_only_read():
    existing = {f"State.{field.name}" for field in fields(State)}
    existing |= {
        f"{kind.__name__}.{name}" for kind in (Interface, Queue, Domain, DropProfile) for name in kind._fields
    }
    owned = {field for setting in SETTINGS for field in setting.fields}
    assert owned | set(observed.FIELDS) == existing - CONTAINERS
    assert owned.isdisjoint(observed.FIELDS)


@pytest.mark.parametrize("setting", [PORT_SETTINGS[0], SWITCH_SETTINGS[0]])
def test_no_part_of_a_declaration_can_be_left_out(setting):
    parts = {field.name: getattr(setting, field.name) for field in fields(setting)}
    for missing in parts.keys() - OPTIONAL:
        with pytest.raises(TypeError, match=missing):
            type(setting)(**{name: part for name, part in parts.items() if name != missing})


def test_each_setting_names_a_key_that_the_plan_has():
    plan = Plan(classes={}).model_dump()
    for setting in SETTINGS:
        section = plan
        for key in setting.key:
            assert key in section, setting.label
            section = section[key]
