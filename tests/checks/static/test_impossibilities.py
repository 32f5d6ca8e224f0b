import pytest

from fabric.checks.static import impossibilities, require_sound
from fabric.errors import FabriccError
from tests.support.sites import example_text, make_site
from tests.support.static import STATIC, changed_site

UNSUPPORTED = "value-unsupported"
CURVE = "{low_kb: 7, high_kb: 500, probability: 30}"
ON_PORT = "overrides: [{match: {port: 100GE1/0/1}, %s}]"


def lossless(*priorities):
    return "classes: {" + ", ".join(f"c{p}: {{priority: {p}, lossless: true}}" for p in priorities) + "}"


PLANS = [
    (None, "classes: {cnp: {dscp: 24}}", "dscp-conflict", "DSCP 24 is in both"),
    (None, "classes: {oam: {priority: 4}}", "dscp-conflict", "differ in `lossless`"),
    (None, "classes: {x: {priority: 0, scheduling: pq}}", "dscp-conflict", "differ in `scheduling`"),
    (None, "classes: {x: {priority: 0, weight: 6}}", "dscp-conflict", "differ in `weight`"),
    (None, "classes: {cnp: {dscp: 64}}", UNSUPPORTED, "0-63"),
    (None, "classes: {cnp: {priority: 8}}", UNSUPPORTED, "0-7"),
    (None, "classes: {roce: {priority: -1}}", UNSUPPORTED, "0-7"),
    (None, "classes: {oam: {weight: 0}}", UNSUPPORTED, "1-100"),
    (None, "classes: {cnp: {weight: 5}}", UNSUPPORTED, "strict queue"),
    (None, "other_queues: {weight: 5}", UNSUPPORTED, "strict queue"),
    (None, "other_queues: {scheduling: drr, weight: 101}", UNSUPPORTED, "1-100"),
    ("A", "classes: {roce: {priority: 7}}", UNSUPPORTED, "only on 0-5"),
    ("A", lossless(1, 2, 3) + "\necn: {mode: none}", UNSUPPORTED, "at most 3"),
    ("B", lossless(1, 2, 5) + "\necn: {mode: none}", UNSUPPORTED, "3 besides priority 3"),
    (None, "pfc: {xoff: {dynamic: 13}}", UNSUPPORTED, "outside 0-12"),
    ("A", "pfc: {xoff: {dynamic: 11}}", UNSUPPORTED, "0-10 on V300-A"),
    ("B", "pfc: {xoff: {dynamic: 0}}", UNSUPPORTED, "1-12"),
    ("A", "pfc: {xoff: {static_kb: 6145}}", UNSUPPORTED, "1-6144"),
    ("B", "classes: {roce: {pfc: {xoff: {static_cells: 1500}}}}", UNSUPPORTED, "static_cells` cannot be set"),
    (None, "pfc: {xon: {dynamic: 3}}", UNSUPPORTED, "cannot be set on V200"),
    ("A", "pfc: {xon: {offset_kb: 3}}", UNSUPPORTED, "not as an offset"),
    ("B", "pfc: {xon: {dynamic: 3}}", UNSUPPORTED, "as an offset"),
    ("A", "pfc: {xon: {dynamic: 3}}", UNSUPPORTED, "of one kind"),
    ("A", "pfc: {xoff: {dynamic: 4}, xon: {dynamic: 5}}", "alpha-for-port-count", "above xoff"),
    ("A", "pfc: {xon: {static_kb: 126}}", "alpha-for-port-count", "125 KB"),
    ("B", "pfc: {xoff: {static_kb: 6}}", "alpha-for-port-count", "offset of 6 KB"),
    (None, "pfc: {headroom: {kb: 512}}", UNSUPPORTED, "cannot be set on V200"),
    ("A", "pfc: {headroom: {kb: 512}}", UNSUPPORTED, "cannot be set on V300-A"),
    ("B", "pfc: {headroom: {kb: 15}}", UNSUPPORTED, "16-30720"),
    ("B", "pfc: {guaranteed: {bytes: 639}}", UNSUPPORTED, "640-25600"),
    ("A", "pfc: {headroom_pool: {kb: 2049}}", UNSUPPORTED, "1-2048"),
    (None, "pfc: {headroom_pool: {kb: 2048}}", UNSUPPORTED, "cannot be set"),
    (None, "pfc: {recovery: discard}", UNSUPPORTED, "cannot be set"),
    (None, "pfc: {deadlock: {detect_ms: 170}}", "deadlock-timers", "detect_ms: 150, recovery_ms: 100"),
    ("A", "pfc: {deadlock: {recovery_ms: 0}}", "deadlock-timers", "10-1500"),
    (None, "pfc: {deadlock: {turn_off_after: 301}}", UNSUPPORTED, "1-300"),
    ("B", "ecn: {mode: dynamic}", UNSUPPORTED, "no dynamic ECN"),
    (None, "ecn: {mode: dynamic}\nlow_latency: null", "feature-prerequisite", "low_latency: true"),
    (None, STATIC % (800, 750), "ecn-after-pfc", "above"),
    ("A", STATIC % (7, 15626), UNSUPPORTED, "1-15625"),
    ("A", STATIC % (7, 750) + f"\nclasses: {{cnp: {{ecn: {CURVE}}}}}", UNSUPPORTED, "queues 0-5"),
    (None, f"classes: {{roce: {{ecn: {CURVE}}}}}", "ecn-mode-conflict", "AI ECN excludes"),
    (None, f"classes: {{oam: {{ecn: {CURVE}}}}}\necn: null", UNSUPPORTED, "without `ecn`"),
    (None, "classes: {roce: {ecn: none}}", UNSUPPORTED, "cannot be exempt"),
    ("A", lossless(3, 5), "ecn-mode-conflict", "allows 2"),
    (
        "B",
        "classes: {" + ", ".join(f"c{p}: {{priority: {p}, ecn: {CURVE}}}" for p in (1, 2, 3, 5)) + "}",
        "ecn-mode-conflict",
        "allows 4",
    ),
    (None, ON_PORT % "classes: {cnp: {dscp: 26}}", UNSUPPORTED, "changes DSCPs 25 and 26"),
    (None, ON_PORT % "classes: {oam: {lossless: true}}", UNSUPPORTED, "set of lossless priorities"),
    (None, ON_PORT % "ecn: {mode: none}", UNSUPPORTED, "the ECN mode"),
    (None, ON_PORT % "names: {diffserv_domain: other}", UNSUPPORTED, "`names`"),
    ("B", ON_PORT % "classes: {roce: {ecn: none}}", UNSUPPORTED, "AI ECN queues"),
    (None, "mtu: {roce: 9000}", UNSUPPORTED, "256-4096"),
    (None, "thresholds: {noise_floor: -1}", UNSUPPORTED, "0 or more"),
    (None, "rollout: {min_uplink_share: 1.5}", UNSUPPORTED, "from 0 to 1"),
]


@pytest.mark.parametrize(("on", "plan", "code", "text"), PLANS)
def test_one_mistake_in_the_plan_is_one_error_with_its_line(tmp_path, on, plan, code, text):
    (finding,) = impossibilities(changed_site(tmp_path, plan, on))
    assert (finding.code, finding.severity) == (code, "error")
    assert text in finding.message + finding.help
    assert finding.source.file.endswith("plan.yaml")
    assert finding.source.line


@pytest.mark.parametrize(
    ("on", "plan"),
    [
        ("A", "pfc: {xoff: {dynamic: 5}}"),
        ("B", lossless(1, 2, 3) + "\necn: {mode: none}"),
        (None, "classes: {more: {priority: 4, dscp: 26, lossless: true}}"),
        (None, STATIC % (7, 750) + "\n" + ON_PORT % "ecn: {mode: none}"),
        (None, ON_PORT % "classes: {roce: {lossless: false, weight: 9}}, pfc: {xoff: {dynamic: 3}}"),
        ("VB", "overrides: [{match: {role: spine}, pfc: {headroom: {kb: 512}, recovery: discard}}]"),
    ],
)
def test_what_is_possible(tmp_path, on, plan):
    assert impossibilities(changed_site(tmp_path, plan, on)) == []


@pytest.mark.parametrize(
    ("row", "text"),
    [
        ("Leaf1,100GE1/0/7,Spine1,100GE1/0/1", "cabling.csv:5"),
        ("Leaf1,100GE1/0/7,Leaf1,100GE1/0/8", "cabled to itself"),
        ("Leaf1,100GE1/0/7,Spine2,100GE1/0/1", "did you mean `Spine1`"),
        ("Leaf1,100GE1/0/7,Spine1,100GE1/0/65", "no port 100GE1/0/65"),
        ("Leaf1,100GE1/0/1:1,gpu01,eth3", "cabling.csv:20)"),  # the lane's row, beside its parent's
        ("Leaf1,100GE0/0/7,gpu01,eth3", "no port 100GE0/0/7"),
        ("Leaf1,25GE1/1/1,Spine1,100GE1/0/10", "25 Gb/s"),
    ],
)
def test_one_bad_row_is_one_error(tmp_path, row, text):
    (finding,) = impossibilities(changed_site(tmp_path, rows=row + ",3\n"))
    assert finding.code == "cabling-invalid"
    assert text in finding.message + finding.help
    assert finding.source.file.endswith("cabling.csv")


def test_listed_ports_that_the_model_lacks(tmp_path):
    (finding,) = impossibilities(changed_site(tmp_path, hosts="Spine1: {data: {ports: [100GE1/0/63-70]}}"))
    assert "no port 100GE1/0/65-70" in finding.message


def test_a_trunk_has_one_trust(tmp_path):
    hosts = "Leaf1: {data: {trunks: {Eth-Trunk1: [100GE1/0/1-2]}}}"
    (finding,) = impossibilities(changed_site(tmp_path, ON_PORT % "trust: 8021p", hosts=hosts))
    assert [str(place) for place in finding.where] == ["Leaf1 Eth-Trunk1"]


@pytest.mark.parametrize(("curves", "errors"), [(14, 0), (15, 1)])
def test_a_switch_holds_only_so_many_drop_profiles(tmp_path, curves, errors):
    overrides = [f"{{match: {{port: 100GE1/0/{n + 1}}}, ecn: {{low_kb: {n + 10}}}}}" for n in range(curves)]
    plan = STATIC % (7, 750) + f"\noverrides: [{', '.join(overrides)}]"
    site = changed_site(tmp_path, plan, "A", hosts="Spine1: {data: {ports: [100GE1/0/1-20]}}")
    assert len(impossibilities(site)) == errors


def test_the_line_is_the_override_that_sets_the_value(tmp_path):
    text = example_text("plan") + "overrides:\n  - match: {role: spine}\n    pfc: {xoff: {dynamic: 13}}\n"
    site = make_site(tmp_path, plan=text)
    with pytest.raises(FabriccError) as refusal:
        require_sound(site, [site.switches["Leaf1"]])
    (finding,) = refusal.value.findings
    assert finding.source.line == len(text.splitlines())
    assert [str(place) for place in finding.where] == ["Spine1"]
