"""Changes to switches that were configured by hand."""

import pytest

from fabric.compiler.drift import drift
from fabric.compiler.planner import plan_change
from fabric.vrp.config import read_config
from tests.support.backups import (
    DOMAIN,
    LOSSLESS,
    MAPPING,
    PFC,
    POOL,
    PRIORITY_4,
    SHARES,
    SYSTEM,
    TRUST,
    V200,
    V300_A,
    V300_B,
    configuration,
    on_ports,
)
from tests.support.convergence import site_of

PLAN = {
    "classes": {
        "roce": {"priority": 4, "dscp": 24, "weight": 65, "lossless": True},
        "rest": {"priority": 0, "weight": 5},
    },
    "pfc": {"xoff": "default"},
    "names": {"port_group": None},
}
STATIC = {"ecn": {"mode": "static", "low_kb": 7, "high_kb": 500, "probability": 30}}
A_SYSTEM, B_SYSTEM = DOMAIN + PRIORITY_4, SYSTEM + POOL


def change_of(system, ports, box=V200, **more):
    site = site_of(PLAN | more, box[1], [1, 2])
    reading = read_config(configuration(system, on_ports(LOSSLESS, 2) | ports, box))
    return plan_change(site, site.switches["Leaf1"], reading)


def typed(stages):
    return [line.text for stage in stages for line in stage.lines]


def found(change):
    return [(each.code, [place.port for place in each.where]) for each in change.findings]


@pytest.mark.parametrize(
    ("system", "ports", "box", "more", "where"),
    [
        (B_SYSTEM, {2: TRUST + " dcb ets enable ets1\n" + PFC}, V300_B, {}, "100GE1/0/2"),
        (B_SYSTEM, {2: " flow-control\n"}, V300_B, {}, "100GE1/0/2"),
        (B_SYSTEM, {9: " qos queue 4 wred default\n" + PFC}, V300_B, {"ecn": "ai"}, "100GE1/0/9"),
        (A_SYSTEM, {9: " qos queue 6 wred default\n"}, V300_A, STATIC, "100GE1/0/9"),
        (A_SYSTEM + "".join(f"drop-profile p{n}\n#\n" for n in range(15)), {}, V300_A, STATIC, None),
        (B_SYSTEM, {9: "".join(f" qos queue {n} ecn\n" for n in range(4))}, V300_B, STATIC, None),
        ("".join(f"diffserv domain d{n}\n#\n" for n in range(7)), on_ports("", 2), V300_B, {}, None),
    ],
    ids=["ets", "flow control", "wred and ai", "wred and global ecn", "profiles", "ecn queues", "domains"],
)
def test_what_the_switch_would_refuse_halfway_is_refused_beforehand(system, ports, box, more, where):
    change = change_of(system, ports, box, **more)
    assert (change.stages, found(change)) == ((), [("foreign-conflict", [where])])
    assert drift(site_of(PLAN | more, box[1], [1, 2]), change)


def test_keeping_the_scheduling_settles_a_conflict_with_ets():
    change = change_of(B_SYSTEM, {2: TRUST + " dcb ets enable ets1\n"}, V300_B, keep=["scheduling"])
    assert typed(change.stages) == ["interface 100GE1/0/2", "dcb pfc enable mode manual", "quit"]


def test_a_new_xoff_on_v200_carries_the_running_offset_and_no_other_xon():
    ports = {
        1: LOSSLESS + " dcb pfc buffer 4 xoff dynamic 7 xon offset 30 cells\n",
        2: LOSSLESS + " dcb pfc buffer 4 xon static 90 cells xoff dynamic 7\n",
    }
    change = change_of(SYSTEM, ports, pfc={"xoff": {"dynamic": 5}})
    for stages, index in ((change.stages, 5), (change.rollback, 7)):
        assert [line for line in typed(stages) if "buffer" in line] == [
            f"dcb pfc buffer 4 xoff dynamic {index} xon offset 30 cells",
            f"dcb pfc buffer 4 xoff dynamic {index}",
        ]


def test_a_v200_threshold_in_kilobytes_is_no_change():
    ports = on_ports(LOSSLESS + " dcb pfc buffer 4 xoff static 300 kbytes\n", 2)
    assert change_of(SYSTEM, ports, pfc={"xoff": {"static_kb": 300}}).stages == ()
    assert change_of(SYSTEM, ports, pfc={"xoff": {"static_kb": 301}}).stages != ()


def test_a_slot_without_managed_ports_keeps_its_settings():
    slot_2 = (MAPPING + POOL).replace("slot 1", "slot 2")
    assert change_of(B_SYSTEM + slot_2, {"100GE2/0/1": ""}, V300_B).stages == ()


def test_another_port_s_marking_does_not_turn_global_ecn_on():
    ports = {9: " qos queue 1 wred default\n qos queue 1 ecn\n"}
    assert change_of(A_SYSTEM, ports, V300_A, ecn="none").stages == ()
    assert change_of(A_SYSTEM + "qos ecn enable\n", ports, V300_A, ecn="none").stages == ()


def test_an_unused_drop_profile_goes_unless_ecn_is_kept():
    system = SYSTEM + "drop-profile fabricc\n#\n"
    assert typed(change_of(system, {}, ecn="none").stages) == ["undo drop-profile fabricc"]
    assert change_of(system, {}, ecn="none", keep=["ecn"]).stages == ()


def test_a_slot_setting_lists_the_unmanaged_pfc_ports_that_it_reaches():
    change = change_of(DOMAIN + PRIORITY_4, {9: PFC})
    assert (change.needs, found(change)) == ({"loss"}, [("shared-object", ["100GE1/0/9"])])


@pytest.mark.parametrize(
    ("lines", "needs"),
    [
        (" trust 8021p inner\n trust upstream ds1\n", {"loss"}),
        (" trust upstream none\n", {"loss"}),
        (" trust upstream tags\n", {"loss"}),
        ("", set()),
    ],
)
def test_another_way_to_classify_by_8021p_is_loss(lines, needs):
    system = DOMAIN + PRIORITY_4 + "diffserv domain tags\n 8021p-inbound 3 phb af4 green\n#\n"
    change = change_of(system, on_ports(lines + SHARES + PFC, 2), trust="8021p")
    assert change.stages and change.needs == needs


TRUNK = {"Eth-Trunk1": TRUST, 2: " eth-trunk 1\n" + SHARES + PFC}


@pytest.mark.parametrize(
    ("system", "ports", "text", "where"),
    [
        ("qos local-precedence-queue-map af4 3\n", {}, "queue-map af4 3", None),
        ("dcb pfc\n priority 4\n priority 4 deadlock-detect off\n", {}, "deadlock-detect off", None),
        ("", TRUNK | {2: TRUNK[2] + " trust upstream none\n"}, "trust upstream none", "100GE1/0/2"),
        ("", TRUNK | {"Eth-Trunk1": TRUST + " qos drr 1\n"}, "on the trunk itself", "Eth-Trunk1"),
    ],
)
def test_a_line_that_may_undercut_the_plan_is_reported(system, ports, text, where):
    change = change_of(SYSTEM + system, ports)
    assert (change.stages, found(change)) == ((), [("unknown-line" if where else "risky-line", [where])])
    assert text in change.findings[0].message
