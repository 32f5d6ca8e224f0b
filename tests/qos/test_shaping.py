"""Queue shaping, through every phase that loops over the declarations."""

import json
from dataclasses import replace

import pytest
import yaml

from fabric.checks.static import check
from fabric.compiler.codec import dump_stage, load_stage
from fabric.compiler.planner import plan_change
from fabric.lab.network import lone_switch
from fabric.qos.codec import dump_state, load_state
from fabric.rollout.probes import foreign_settings
from tests.support.convergence import converge, read, send, site_of, text_of
from tests.support.sites import MODELS

ROCE = {"priority": 4, "dscp": 24, "weight": 65, "lossless": True}
DISK = {"priority": 3, "dscp": 26, "weight": 20, "lossless": True}
REST = {"priority": 0, "weight": 5}
BY_HAND = "qos queue 2 shaping cir 10 gbps pir 20000 mbps"

every_dialect = pytest.mark.parametrize("dialect", MODELS)


def site(dialect, roce=None, disk=None, rest=None, **more):
    classes = {"roce": ROCE | (roce or {}), "disk": DISK | (disk or {}), "rest": REST | (rest or {})}
    return site_of({"classes": classes, **more}, MODELS[dialect], [1, 2])


def running(dialect, *lines):
    ports = "".join(
        f"interface 100GE1/0/{n}\n" + "".join(f" {line}\n" for line in lines) + "#\n" for n in (1, 2)
    )
    box = lone_switch(MODELS[dialect], configuration=ports)
    converge(box, site(dialect))
    return box


def shapers(box):
    return sorted({line.strip() for line in text_of(box) if "shaping" in line})


@every_dialect
@pytest.mark.parametrize(
    ("caps", "line", "needs"),
    [
        ({"roce": {"max_percent": 1}}, "qos queue 4 shaping percent cir 1 pir 1", {"loss"}),
        ({"disk": {"max_gbps": 2.5}}, "qos queue 3 shaping cir 64 kbps pir 2500 mbps", {"loss"}),
        ({"rest": {"max_gbps": "10G"}}, "qos queue 0 shaping cir 64 kbps pir 10 gbps", set()),
    ],
)
def test_a_cap_is_sent_labelled_journalled_and_taken_back(dialect, caps, line, needs):
    box = running(dialect)
    before = box.configuration()
    change = converge(box, site(dialect, **caps))
    assert (shapers(box), change.needs) == ([line], needs)
    assert foreign_settings(box.configuration()) == foreign_settings(before)
    assert not [each for each in change.findings if each.code in ("unknown-line", "risky-line")]
    send(
        box, change.switch, [load_stage(json.loads(json.dumps(dump_stage(each)))) for each in change.rollback]
    )
    assert shapers(box) == []


@every_dialect
def test_shaping_a_lossless_queue_is_not_hitless_even_on_a_new_switch(dialect):
    planned = site(dialect, disk={"max_percent": 30})
    assert "loss" in plan_change(planned, planned.switches["Leaf1"], None).needs


@every_dialect
def test_shapers_are_owned_only_once_a_class_has_a_cap(dialect):
    box = running(dialect, BY_HAND)
    left = converge(box, site(dialect))
    assert (shapers(box), [each.code for each in left.findings]) == ([BY_HAND], ["unknown-line"])
    converge(box, site(dialect, rest={"max_percent": 50}, keep=["shaping"]))
    assert shapers(box) == [BY_HAND]
    capped = site(dialect, rest={"max_percent": 50})
    converge(box, capped)
    assert shapers(box) == ["qos queue 0 shaping percent cir 1 pir 50"]
    converge(box, capped, remove=True)
    assert shapers(box) == []


def test_a_running_shaper_with_the_planned_cap_is_no_change():
    box = running("V300-B", BY_HAND.replace("queue 2", "queue 0"))
    assert converge(box, site("V300-B", rest={"max_gbps": 20})).stages == ()
    converge(box, site("V300-B", rest={"max_percent": 100}))
    assert shapers(box) == []


def test_ets_excludes_shaping():
    planned = site("V300-B", rest={"max_percent": 50}, keep=["scheduling"])
    box = lone_switch(MODELS["V300-B"], configuration="interface 100GE1/0/1\n dcb ets enable default\n#\n")
    change = plan_change(planned, planned.switches["Leaf1"], read(box))
    assert [each.message for each in change.findings] == [
        "`dcb ets enable` is not fabricc's, and excludes shaping"
    ]


@pytest.mark.parametrize(
    ("caps", "codes"),
    [
        ({"disk": {"max_percent": 30}}, []),
        ({"roce": {"max_gbps": 10}}, ["lossless-shaped"]),
        ({"rest": {"max_percent": 0}}, ["value-unsupported"]),
        ({"rest": {"max_gbps": 0}}, ["value-unsupported"]),
        ({"rest": {"max_gbps": 800}}, ["value-unsupported"]),
        ({"rest": {"max_gbps": 8, "max_percent": 8}}, ["value-unsupported"]),
    ],
)
def test_check_judges_a_cap(caps, codes):
    findings = check(site("V300-B", **caps)).findings
    assert [each.code for each in findings if each.code in ("lossless-shaped", "value-unsupported")] == codes


@every_dialect
def test_import_recovers_a_cap(cli, tmp_path, dialect):
    (tmp_path / "Leaf1.cfg").write_text(running(dialect, BY_HAND).configuration())
    inventory = tmp_path / "inventory"
    assert cli("import", "--from", tmp_path, "-o", inventory, "--model", MODELS[dialect]).code == 0
    classes = yaml.safe_load((inventory / "plan.yaml").read_text())["classes"]
    assert classes["queue2"] == {"priority": 2, "max_gbps": 20}
    assert cli("diff", "-i", inventory, "--from", tmp_path).code == 0


def test_a_state_stored_with_the_shaper_as_a_foreign_line_opens_with_it_read():
    state = read(running("V200", BY_HAND)).state
    as_stored = {
        name: own.with_queue(2, shaper=None)._replace(foreign=(BY_HAND,)) if own.queues[2].shaper else own
        for name, own in state.interfaces.items()
    }
    assert load_state(dump_state(replace(state, interfaces=as_stored))) == state
