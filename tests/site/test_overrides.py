import pytest

from fabric.site.plan import Threshold
from tests.support.sites import example_text, make_site, refusals

STATIC = "{mode: static, low_kb: 7, high_kb: 500, probability: 30}"


def plan(*overrides):
    """The first override is on line 17."""
    return example_text("plan") + "overrides:\n" + "".join(f"  - {{{each}}}\n" for each in overrides)


def test_the_last_match_wins_and_names_its_line(tmp_path):
    site = make_site(
        tmp_path,
        plan=plan(
            "match: {host: leaf1}, pfc: {xoff: {dynamic: 1}}",
            "match: {role: Leaf, model: CE8861*}, pfc: {xoff: {static_cells: 2}}",
            "match: {host: [Leaf2, Spine1], group: leaf}, pfc: {xoff: {dynamic: 3}}",
            "match: {host: 'L*3'}, pfc: {xoff: default}",
        ),
    )
    applied = {name: site.policies.of_switch(switch) for name, switch in site.switches.items()}
    assert {
        name: (each.policy.pfc.xoff, each.source("pfc", "xoff").line) for name, each in applied.items()
    } == {
        "Spine1": ("auto", 9),
        "Leaf1": (Threshold(static_cells=2), 18),
        "Leaf2": (Threshold(dynamic=3), 19),
        "Leaf3": ("default", 20),
    }
    assert applied["Leaf1"].policy.pfc.deadlock.turn_off_after == 5
    assert site.notes == ()


def test_ports_and_speeds(tmp_path):
    data = {"role": "leaf", "model": "CE8850-64CQ-EI", "ports": ["100GE1/0/1-2", "100GE1/0/3:1-2"]}
    site = make_site(
        tmp_path,
        hosts={"L": {"data": data | {"speeds": {"100GE1/0/3:1-2": "50G"}}}},
        cabling=None,
        plan=plan(
            "match: {speed: 50GE}, classes: {roce: {weight: 50}}",
            "match: {port: [100ge1/0/2, 100GE1/0/3:2]}, classes: {roce: {weight: 2}}",
        ),
    )
    groups = site.policies.of_ports(site.switches["L"])
    weights = {port: each.policy.classes["roce"].weight for each, ports in groups.items() for port in ports}
    assert weights == {"100GE1/0/1": 65, "100GE1/0/2": 2, "100GE1/0/3:1": 50, "100GE1/0/3:2": 2}


def test_class_names_never_act_as_keys(tmp_path):
    site = make_site(
        tmp_path,
        plan=plan(
            "match: {role: leaf}, classes: {low_kb: {priority: 1}, xoff: {priority: 2}}",
            "match: {role: leaf}, classes: {low_bytes: {priority: 3}, mode: {priority: 5}}",
            "match: {role: leaf}, classes: {xoff: {dscp: 1}, oam: null}",
        ),
    )
    classes = site.policies.of_switch(site.switches["Leaf1"]).policy.classes
    assert list(classes) == ["cnp", "roce", "low_kb", "xoff", "low_bytes", "mode"]


def test_equal_overrides_share_one_policy(tmp_path):
    site = make_site(tmp_path, plan=plan(*(f"match: {{host: Leaf{n}}}, ecn: {STATIC}" for n in (1, 2))))
    first, second = (site.policies.of_switch(site.switches[f"Leaf{n}"]) for n in (1, 2))
    assert first.policy is second.policy
    assert (first.source("ecn").line, second.source("ecn").line) == (17, 18)


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        (["match: {role: leaf}, classes: {storage: {weight: 5}}"], "`classes.storage` has no `priority`"),
        (["match: {role: leaf}, classes: {RoCE: {weight: 5}}"], "did you mean `roce`"),
        (["match: {role: leaf}, classes: {oan: null}"], "did you mean `oam`"),
        (["match: {role: leaf}, ecn: null", "match: {host: Leaf1}, ecn: {low_kb: 1}"], "has no `mode`"),
        (["match: {speed: 100}, ecn: {mode: static, low_kb: 7}"], "one low and one high"),
        ([f"match: {{}}, ecn: {STATIC}", "match: {host: Leaf1}, ecn: {low_cells: 9}"], "same unit"),
        (["match: {port: 100GE1/0/1}, low_latency: false"], "whole switch"),
        (["match: {speed: 100}, pfc: {deadlock: {detect_ms: 200}}"], "whole switch"),
        (["match: {host: []}, trust: dscp"], "empty"),
        (["match: {port: 100GE1/0/1-999999999}"], "limit"),
        (["trust: dscp"], "has no `match`"),
    ],
)
def test_an_invalid_override_is_named_by_its_line(tmp_path, overrides, said):
    (error,) = refusals(tmp_path, plan=plan(*overrides))
    assert said in f"{error.message} {error.help}"
    assert error.source.line == 16 + len(overrides)


@pytest.mark.parametrize(
    ("match", "fix"),
    [("host: Spnie1", "`Spine1`"), ("role: core", "remove"), ("port: 100GE1/0/30", "remove")],
)
def test_an_override_that_matches_nothing_warns(tmp_path, match, fix):
    (note,) = make_site(tmp_path, plan=plan(f"match: {{{match}}}, trust: dscp")).notes
    assert (note.code, note.severity, note.source.line) == ("override-unused", "warning", 17)
    assert fix in note.help
