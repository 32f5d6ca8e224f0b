"""Single changes to a running 64-port switch, with the lab as the judge."""

import json
from copy import deepcopy
from dataclasses import replace

import pytest

from fabric.compiler.codec import dump_stage, load_stage
from fabric.compiler.hitless import costs, route_of
from fabric.compiler.planner import plan_change
from fabric.compiler.readback import undo, unmet, untouched
from fabric.compiler.render import checked
from fabric.errors import FabriccError
from fabric.lab.network import lone_switch
from fabric.site.units import Size
from tests.support.convergence import converge, read, send, site_of, text_of
from tests.support.sites import MODELS, example

ALL = range(1, 65)
SPINE = MODELS["V200"]


def plan_with(roce=None, **more):
    plan = example("plan")
    plan["classes"]["roce"] |= roce or {}
    plan["classes"] |= more.pop("classes", {})
    return plan | more


def running(model=SPINE, ports=ALL, plan=None):
    box = lone_switch(model)
    converge(box, site_of(plan or plan_with(), model, ports))
    return box


def change_for(box, plan, ports=ALL, model=SPINE, **flags):
    site = site_of(plan, model, ports)
    return plan_change(site, site.switches["Leaf1"], read(box), **flags)


def typed(change):
    return [line for stage in change.stages for line in stage.commands]


def edit(box, *lines):
    box.type(["system-view", *lines, "commit", "return"])


TCP = {"tcp": {"priority": 5, "weight": 15}}
CASES = {
    "weight": (plan_with({"weight": 70}), ALL, set()),
    "priority": (plan_with({"priority": 3}), ALL, {"loss", "shutdown"}),
    "queue joins": (plan_with(classes=TCP), ALL, {"loss"}),
    "dscp": (plan_with({"dscp": 26}), ALL, {"loss"}),
    "port leaves": (plan_with(), range(1, 64), {"loss"}),
    "all": (
        plan_with({"weight": 70, "priority": 3, "dscp": 26}, classes=TCP),
        range(1, 64),
        {"loss", "shutdown"},
    ),
}


@pytest.mark.parametrize(("plan", "ports", "needs"), CASES.values(), ids=CASES)
def test_one_change_converges_and_queue_0_keeps_its_weight(plan, ports, needs):
    box = running()
    change = converge(box, site_of(plan, SPINE, ports), prune=True)
    assert change.needs == needs
    assert text_of(box).count(" qos queue 0 drr weight 5") == len(ports)
    assert text_of(box) == text_of(running(ports=ports, plan=plan))


def test_a_weight_change_goes_through_the_group():
    assert typed(change_for(running(), plan_with({"weight": 70}))) == [
        *(
            "system-view",
            "port-group all_using",
            "qos queue 4 drr weight 70",
            "quit",
            "commit",
            "return",
            "save",
        )
    ]


def test_a_deadlock_change_shuts_the_pfc_ports_and_a_shut_port_stays_shut():
    box = running(ports=range(1, 5))
    edit(box, "interface 100GE1/0/2", "shutdown")
    plan = plan_with(pfc={"deadlock": {"detect_ms": 120, "recovery_ms": 100, "turn_off_after": 5}})
    change = converge(box, site_of(plan, SPINE, range(1, 5)))
    assert [stage.impact for stage in change.stages] == ["shutdown"] * 3
    assert change.stages[0].shuts == ["100GE1/0/1", "100GE1/0/3", "100GE1/0/4"]
    assert [name for name, port in read(box).state.interfaces.items() if port.shutdown] == ["100GE1/0/2"]


def test_the_same_times_from_another_interval_are_no_change():
    box = running()
    edit(box, "dcb pfc", "dcb pfc deadlock-detect interval 100")
    edit(box, "dcb pfc", "priority 4 deadlock-detect time 1", "priority 4 deadlock-recovery time 1")
    assert change_for(box, plan_with()).stages == ()


def test_a_stray_member_is_reported_and_the_group_is_not_used():
    change = change_for(running(ports=range(1, 4)), plan_with({"weight": 70}), ports=range(1, 3))
    assert [(each.code, each.where) for each in change.findings] == [
        ("stray-member", (("Leaf1", "100GE1/0/3"),))
    ]
    assert [line for line in typed(change) if line.startswith(("interface", "port-group"))] == [
        *("interface 100GE1/0/1", "interface 100GE1/0/2")
    ]


def test_editing_a_domain_that_another_port_uses_is_loss():
    box = running(ports=range(1, 3))
    edit(box, "interface 100GE1/0/9", "trust upstream ds1")
    plan = plan_with(classes={"cnp": {"priority": 6, "dscp": 49}})
    change = change_for(box, plan, ports=range(1, 3))
    assert change.needs == {"loss"}
    assert [(each.code, each.where) for each in change.findings] == [
        ("shared-object", (("Leaf1", "100GE1/0/9"),))
    ]


def test_an_unknown_qos_line_is_reported_and_kept():
    box, line = running(ports=[1]), "qos queue 2 shaping cir 20000 kbps pir 20000 kbps"
    edit(box, "interface 100GE1/0/1", line)
    change = converge(box, site_of(plan_with(), SPINE, [1]), remove=True)
    assert [line in finding.message for finding in change.findings] == [True]
    assert f" {line}" in text_of(box)


@pytest.mark.parametrize(
    ("differently", "code"),
    [
        (lambda reading: replace(reading, state=replace(reading.state, sysname="Leaf2")), "wrong-switch"),
        (lambda reading: replace(reading, model="CE8861-4C-EI"), "wrong-switch"),
        (lambda reading: replace(reading, release="V300R023C00"), "wrong-switch"),
        (lambda reading: replace(reading, release="V100R005C10"), "value-unsupported"),
        (lambda reading: replace(reading, model="CE6881H-48S6CQ"), "value-unsupported"),
    ],
)
def test_the_wrong_box_gets_nothing(differently, code):
    site = site_of(plan_with(), SPINE, [1])
    change = plan_change(site, site.switches["Leaf1"], differently(read(lone_switch(SPINE))))
    assert (change.stages, [finding.code for finding in change.findings]) == ((), [code])


@pytest.mark.parametrize(
    ("active", "ecn", "reboots"),
    [(None, "dynamic", True), (True, "dynamic", False), (False, "ai", True), (None, "ai", False)],
)
def test_a_reboot_is_planned_only_where_it_is_owed(active, ecn, reboots):
    reading = replace(read(running(ports=[1], plan=plan_with(ecn={"mode": ecn}))), low_latency_active=active)
    site = site_of(plan_with(), SPINE, [1])
    change = plan_change(site, site.switches["Leaf1"], reading)
    assert ("reboot" in typed(change)) == reboots
    assert bool(change.findings) == (active is None and not reboots)


def test_a_threshold_that_is_in_force_but_not_printed_is_no_change():
    box = running(ports=[1], plan=plan_with(pfc={"xoff": "default"}))
    site = site_of(plan_with(pfc={"xoff": {"dynamic": 4}}), SPINE, [1])
    for shown, stages in ((4, 0), (5, 1)):
        reading = replace(read(box), thresholds={("100GE1/0/1", 4): Size(shown, "dynamic")})
        assert len(plan_change(site, site.switches["Leaf1"], reading).stages) == stages


def test_undo_takes_back_one_change_and_keeps_what_others_did_since():
    box, site = running(ports=[1, 2]), site_of(plan_with({"weight": 70}), SPINE, [1, 2])
    switch = site.switches["Leaf1"]
    (stage,) = plan_change(site, switch, read(box)).stages
    assert untouched(switch, stage, read(box))
    assert {difference.port for difference in unmet(switch, stage, read(box))} == set(switch.ports)
    send(box, switch, [stage])
    assert not untouched(switch, stage, read(box))
    edit(box, "interface 100GE1/0/2", "qos queue 0 drr weight 9")
    send(box, switch, undo(site, switch, read(box), stage.before, stage.after, keep_low_latency=True))
    queues = read(box).state.interfaces["100GE1/0/2"].queues
    assert (queues[0].weight, queues[4].weight) == (9, 65)


@pytest.mark.parametrize("roce", [{"priority": 3}, {"dscp": 26}, {"priority": 3, "dscp": 27}])
def test_the_hitless_route_prepares_without_loss_and_ends_at_the_plan(roce):
    model, plan = MODELS["V300-B"], plan_with(roce)
    box, site = running(model, [1, 2]), site_of(plan, model, [1, 2])
    direct = plan_change(site, site.switches["Leaf1"], read(box))
    assert "loss" in direct.needs
    route = route_of(site, [direct])
    assert (route.spare, route.old) == (roce == {"priority": 3}, ((4,), roce == {"dscp": 26}))
    assert converge(box, route.interim).needs == set()
    state = read(box).state
    port = state.interfaces["100GE1/0/1"]
    assert state.lanes(port)[24].queue == 4 and 4 in state.lossless(port)
    closing = converge(box, site)
    assert (costs([closing]), costs([closing], [4])) == ({"loss"}, set())
    assert text_of(box) == text_of(running(model, [1, 2], deepcopy(plan)))


def test_a_stage_survives_json():
    for stage in change_for(lone_switch(SPINE), plan_with()).stages:
        assert vars(load_stage(json.loads(json.dumps(dump_stage(stage))))) == vars(stage)


@pytest.mark.parametrize("line", ["sysname a?", "sysname a\nreboot", "sysname a\tb", "sysname a\x1b[1D"])
def test_nothing_that_acts_at_once_reaches_a_switch(line):
    with pytest.raises(FabriccError):
        checked(line)
