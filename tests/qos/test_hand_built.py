"""Named PFC profiles, parts of PFC that are kept, deadlock prevention, frame limits and breakout."""

from dataclasses import replace

import pytest

import fabric
from fabric.checks.static import check
from fabric.compiler.planner import plan_change
from fabric.lab.network import lone_switch
from fabric.site.ports import Port
from tests.support.convergence import converge, read, send, site_of, text_of
from tests.support.rollouts import configured
from tests.support.sites import MODELS, example, make_site
from tests.support.static import clos_files, found

ROCE = {"priority": 4, "dscp": 24, "weight": 65, "lossless": True}
SPARE = {"priority": 3, "dscp": 26, "weight": 20, "lossless": True}
REWRITE = {"dscp": 24, "to_priority": 3, "to_dscp": 26}

every_dialect = pytest.mark.parametrize("dialect", MODELS)


def site(dialect, ports=(1, 2, 3), **more):
    return site_of({"classes": {"roce": ROCE}, **more}, MODELS[dialect], ports)


def running(dialect, **more):
    box = lone_switch(MODELS[dialect])
    converge(box, site(dialect, **more))
    return box


def by_hand(box, *lines):
    box.type(["system-view", *lines, "commit", "return"])


def typed(change):
    return [line.text for stage in change.stages for line in stage.lines]


@every_dialect
@pytest.mark.parametrize("more", [{"pfc": {"profile": "ROCE"}}, {"keep": ["pfc.profile"]}])
def test_one_port_of_a_named_profile_is_repaired_without_loss(dialect, more):
    box = running(dialect, pfc={"profile": "ROCE"})
    assert "dcb pfc ROCE\n priority 4\n" in box.configuration()
    by_hand(box, "interface 100GE1/0/2", "undo dcb pfc enable")
    change = converge(box, site(dialect, **more))
    assert (typed(change), change.needs) == (
        ["interface 100GE1/0/2", "dcb pfc enable ROCE mode manual", "quit"],
        set(),
    )


def test_a_third_profile_is_refused_beforehand():
    box, wanted = running("V300-B", pfc={"profile": "old"}), site("V300-B", pfc={"profile": "new"})
    change = plan_change(wanted, wanted.switches["Leaf1"], read(box))
    assert [(each.code, "3 PFC profiles" in each.message) for each in change.findings] == [
        ("foreign-conflict", True)
    ]


@pytest.mark.parametrize(
    ("part", "left"),
    [("pfc.buffers", "dcb pfc buffer"), ("pfc.deadlock", "turn-off"), ("pfc", "pfc enable")],
)
def test_a_part_of_pfc_is_kept_alone(part, left):
    pfc = {"xoff": {"dynamic": 5}, "deadlock": {"turn_off_after": 5}}
    wanted = site("V200", pfc=pfc, keep=[part])
    lines = "\n".join(typed(plan_change(wanted, wanted.switches["Leaf1"], None)))
    sent = {each for each in ("dcb pfc buffer", "turn-off", "pfc enable") if each in lines}
    assert sent == (set() if part == "pfc" else {"dcb pfc buffer", "turn-off", "pfc enable"} - {left})


@pytest.mark.parametrize(
    ("more", "lacks"),
    [
        ({"keep": ["pfc.profile"]}, "priority 4 in the PFC profile `default`"),
        ({"keep": ["pfc.profile"], "pfc": {"profile": "ROCE"}}, "the PFC profile `ROCE`"),
        ({"keep": ["pfc.buffers"]}, "a headroom pool"),
    ],
)
def test_pfc_is_not_enabled_on_a_kept_part_that_cannot_carry_it(more, lacks):
    wanted = site("V300-B", **more)
    change = plan_change(wanted, wanted.switches["Leaf1"], None)
    assert change.stages == () and change.findings[0].message.startswith(f"the switch lacks {lacks},")


def test_a_queue_that_the_kept_profile_leaves_lossy_gets_no_thresholds():
    classes = {"roce": ROCE, "spare": SPARE | {"pfc": {"xoff": {"static_kb": 125}}}}
    change = converge(running("V300-A"), site("V300-A", classes=classes, keep=["pfc.profile"]))
    assert change.stages and not any("buffer" in line for line in typed(change))


@pytest.mark.parametrize("dialect", ["V300-A", "V300-B"])
def test_the_uplink_group_follows_the_cabling(dialect):
    classes = {"roce": ROCE, "spare": SPARE}
    box = running(dialect, classes=classes)
    change = converge(box, site(dialect, classes=classes, pfc={"deadlock_prevention": [REWRITE]}))
    assert change.needs == {"loss"}
    assert typed(change) == [
        "dcb pfc uplink group fabricc",
        "group-member interface 100GE1/0/2",
        "group-member interface 100GE1/0/3",
        "adjust original-dscp 24 to priority 3 dscp 26",
        "quit",
    ]
    assert converge(box, site(dialect, classes=classes)).stages == ()
    converge(box, site(dialect, classes=classes, pfc={"deadlock_prevention": []}))
    assert "uplink" not in box.configuration()


@pytest.mark.parametrize(
    ("dialect", "rewrites", "cause"),
    [
        ("V200", [REWRITE], "cannot be set on V200"),
        ("V300-B", [REWRITE, REWRITE | {"dscp": 25}], "at most two rewrites"),
        ("V300-B", [REWRITE | {"to_dscp": 40}], "puts DSCP 40 in queue 5"),
    ],
)
def test_a_rewrite_that_cannot_work_is_refused(dialect, rewrites, cause):
    verdict = check(site(dialect, pfc={"deadlock_prevention": rewrites}))
    assert verdict.status == "fail" and cause in verdict.findings[0].message


def test_the_deadlock_analysis_counts_on_planned_prevention(tmp_path):
    def cycles(folder, pfc, **classes):
        groups = example("groups")
        for role in ("leaf", "spine"):
            groups[role]["data"]["model"] = MODELS["V300-B"]
        plan = {"classes": {"roce": ROCE, **classes}, "pfc": pfc}
        return found(
            check(make_site(tmp_path / folder, plan=plan, groups=groups, **clos_files(4, 2))), "buffer-cycle"
        )

    def warned(findings):
        return any(each.severity == "warning" for each in findings)

    assert warned(cycles("plain", {}))
    assert not warned(cycles("prevented", {"deadlock_prevention": [REWRITE]}))
    assert warned(cycles("one of two", {"deadlock_prevention": [REWRITE]}, roce=ROCE | {"dscp": [24, 25]}))
    back = {"dscp": 26, "to_priority": 4, "to_dscp": 24}
    assert warned(cycles("swapped", {"deadlock_prevention": [REWRITE, back]}, spare=SPARE))


@pytest.mark.parametrize("rewrite", [REWRITE | {"dscp": 25}, {"dscp": 24, "to_priority": 4, "to_dscp": 24}])
def test_a_rewrite_that_prevents_nothing_is_a_warning(rewrite):
    verdict = check(site("V300-B", pfc={"deadlock_prevention": [rewrite]}))
    assert any("prevents nothing" in each.message for each in verdict.findings if each.severity == "warning")


@pytest.mark.parametrize(("dialect", "acts"), [("V300-A", False), ("V300-B", True)])
def test_prevention_on_bridged_uplinks_does_not_count_on_v300_a(tmp_path, dialect, acts):
    groups = example("groups")
    for role in ("leaf", "spine"):
        groups[role]["data"]["model"] = MODELS[dialect]
    plan = {"classes": {"roce": ROCE}, "pfc": {"deadlock_prevention": [REWRITE]}}
    built = make_site(tmp_path / "site", plan=plan, groups=groups, **clos_files(4, 2))
    for name, text in configured(built).items():
        (tmp_path / f"{name}.cfg").write_text(text)
    findings = fabric.check(built, source=tmp_path).verdict.findings
    warned = {each.code for each in findings if each.severity == "warning"}
    both = {"buffer-cycle", "deadlock-prevention-incomplete"}
    assert warned & both == (set() if acts else both)


@pytest.mark.parametrize("line", ["dcb pfc deadlock-detect interval 100", "priority 4 turn-off threshold 7"])
def test_v200_ports_are_shut_when_pfc_joins_deadlock_settings_that_are_there(line):
    box = lone_switch(MODELS["V200"], ["100GE1/0/1"], readings=["deadlock-needs-shutdown"])
    by_hand(box, "dcb pfc", "priority 4", line, "quit")
    assert "shutdown" in converge(box, site("V200", pfc={"deadlock": {"detect_ms": 50}})).needs


@every_dialect
def test_a_frame_limit_is_set_only_when_the_plan_manages_it(dialect):
    box = running(dialect)
    by_hand(box, "interface 100GE1/0/2", "jumboframe enable 1600")
    assert converge(box, site(dialect)).stages == ()
    raised = converge(box, site(dialect, mtu={"manage": True}))
    assert (typed(raised)[1], raised.needs) == ("undo jumboframe enable", set())
    lowered = converge(box, site(dialect, mtu={"manage": True, "frame": 4500}))
    assert (typed(lowered)[1], lowered.needs) == ("jumboframe enable 4500", {"loss"})
    assert found(check(site(dialect, mtu={"manage": True, "frame": 1600})), "mtu-too-small")


def split_site(dialect):
    whole = site(dialect, ports=[1])
    lanes = tuple(Port(f"100GE1/0/{number}:{lane}") for number in (2, 3) for lane in (1, 2, 3, 4))
    splits = dict.fromkeys((Port("100GE1/0/2"), Port("100GE1/0/3")), 25)
    switch = replace(whole.switches["Leaf1"], ports=(Port("100GE1/0/1"), *lanes), breakout=splits)
    return replace(whole, switches={"Leaf1": switch})


@every_dialect
def test_a_factory_switch_is_split_first_and_joined_first(dialect):
    wanted, box = split_site(dialect), lone_switch(MODELS[dialect])
    before = text_of(box)
    change = converge(box, wanted)
    split = "port split dimension interface 100GE1/0/2 to 100GE1/0/3 split-type 4*25GE"
    assert [line.text for line in change.stages[1].lines] == [split] + ["port split refresh"] * (
        dialect == "V200"
    )
    assert "interface 100GE1/0/3:4\n trust dscp" in box.configuration()
    assert split in typed(plan_change(wanted, wanted.switches["Leaf1"], None))
    send(box, change.switch, change.rollback)
    assert text_of(box) == before


@pytest.mark.parametrize("line", ["description storage", "port default vlan 7", "undo portswitch"])
def test_a_port_in_use_is_not_split(line):
    wanted, box = split_site("V300-B"), lone_switch(MODELS["V300-B"])
    by_hand(box, "interface 100GE1/0/3", line)
    change = plan_change(wanted, wanted.switches["Leaf1"], read(box))
    assert (change.stages, [each.where[0].port for each in change.findings]) == ((), ["100GE1/0/3"])
