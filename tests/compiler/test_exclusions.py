"""What a switch refuses beside other people's lines, and what its global ECN switch costs."""

import pytest

from fabric.checks.static import check
from fabric.compiler.planner import plan_change
from fabric.compiler.resolve import resolve
from fabric.compiler.stages import stages_between
from fabric.lab.errors import Refused
from fabric.lab.network import lone_switch
from tests.support.convergence import converge, read, send, site_of
from tests.support.sites import MODELS
from tests.support.static import STATIC, audit, changed_site, found

ROCE = {"priority": 4, "dscp": 24, "weight": 65, "lossless": True}
PLAN = {"classes": {"roce": ROCE}}
CURVE = {"ecn": {"mode": "static", "low_kb": 7, "high_kb": 50, "probability": 30}}
DRR_ON_7 = {"classes": {"roce": ROCE, "cnp": {"priority": 7, "dscp": 48, "weight": 10}}}
MICE = "ai-service\n #\n mice-elephant-flow\n  assign queue %d adjust mice-flow to queue 5\n#\n"


def port(number, *lines):
    return "".join([f"interface 100GE1/0/{number}\n", *(f" {line}\n" for line in lines), "#\n"])


def planned(dialect, configuration, more):
    site = site_of(PLAN | more, MODELS[dialect], [1, 2])
    return site, site.switches["Leaf1"], lone_switch(MODELS[dialect], [], configuration)


@pytest.mark.parametrize(
    ("dialect", "configuration", "more", "line"),
    [
        ("V300-A", port(2, "mac-security-profile far"), {}, "mac-security-profile"),
        ("V300-B", port(1, "mac-security-profile far"), {}, "mac-security-profile"),
        ("V300-A", port(1, "abs-pfc enable far"), {}, "abs-pfc enable"),
        ("V300-A", port(2, "mice-elephant-flow enable") + MICE % 4, {}, "mice-elephant-flow enable"),
        (
            "V300-A",
            port(2, "mice-elephant-flow enable"),
            {"classes": {"roce": ROCE | {"priority": 1}}},
            "mice-elephant-flow enable",
        ),
        ("V300-A", "ai-service\n #\n mice-elephant-flow\n  flex-buffer enable\n#\n", CURVE, "flex-buffer"),
        ("V300-A", "qos hpc enhanced\n#\n", DRR_ON_7, "qos hpc enhanced"),
        ("V300-A", "dcb pfc global disable\n#\n", {}, "dcb pfc global disable"),
        ("V300-B", "dcb pfc global disable\n#\n", {}, "dcb pfc global disable"),
        ("V300-A", port(9, "qos queue 4 wred default", "dcb pfc enable"), {"ecn": "ai"}, "qos queue 4 wred"),
    ],
)
def test_fabricc_refuses_beforehand_what_the_lab_refuses(dialect, configuration, more, line):
    site, switch, box = planned(dialect, configuration, more)
    change = plan_change(site, switch, read(box))
    assert change.stages == ()
    assert [(each.code, line in each.message) for each in change.findings] == [("foreign-conflict", True)]
    with pytest.raises(Refused):
        running = read(box).state
        send(box, switch, stages_between(site, switch, running, resolve(site, switch, running)))


@pytest.mark.parametrize(
    ("dialect", "configuration", "more"),
    [
        ("V300-A", port(9, "mac-security-profile far"), {}),
        ("V300-A", port(2, "mice-elephant-flow enable") + MICE % 2, {}),
        ("V300-B", port(2, "mice-elephant-flow enable") + MICE % 4, {}),
        ("V300-A", "qos hpc enhanced\n#\n", {}),
        ("V300-A", port(9, "qos queue 4 wred default"), {"ecn": "ai"}),
        ("V300-B", port(9, "qos queue 4 wred default"), {"ecn": "ai"}),
    ],
)
def test_the_same_lines_elsewhere_stop_nothing(dialect, configuration, more):
    site, _, box = planned(dialect, configuration, more)
    assert converge(box, site).stages


@pytest.mark.parametrize(("number", "keep"), [(9, []), (2, ["ecn"])])
def test_the_global_ecn_switch_costs_an_unmarked_lossless_queue_its_buffer(number, keep):
    site, _, box = planned("V300-A", port(9, *["trust dscp", "dcb pfc enable"] * (number == 9)), {})
    converge(box, site)
    override = {"overrides": [{"match": {"port": "100GE1/0/2"}, "keep": keep}]}
    change = converge(box, site_of(PLAN | CURVE | override, MODELS["V300-A"], [1, 2]))
    assert [stage.impact for stage in change.stages if "qos ecn enable" in stage.commands] == ["loss"]
    named = [each.where[0].port for each in change.findings if each.code == "shared-object"]
    assert named == ["100GE1/0/9"] * (number == 9)


def test_the_global_ecn_switch_is_hitless_where_every_lossless_queue_gets_a_curve():
    site, _, box = planned("V300-A", "", {})
    converge(box, site)
    assert converge(box, site_of(PLAN | CURVE, MODELS["V300-A"], [1, 2])).needs == set()


@pytest.mark.parametrize(
    "more",
    [
        "classes: {disk: {priority: 3, dscp: 26, weight: 9, lossless: true, ecn: none}}",
        "overrides: [{match: {port: 100GE1/0/2}, ecn: none}]",
    ],
)
@pytest.mark.parametrize(("on", "errors"), [("A", True), ("B", False)])
def test_a_plan_leaves_no_lossless_queue_unmarked_under_the_global_switch(tmp_path, more, on, errors):
    verdict = check(changed_site(tmp_path, f"{STATIC % (7, 50)}\n{more}", on))
    assert any("0.5 MB" in each.message for each in found(verdict, "ecn-mode-conflict")) == errors


def test_a_curve_without_the_global_switch_marks_nothing(tmp_path):
    curve = ("dcb pfc enable mode manual\n", "dcb pfc enable\n qos queue 4 wred default\n qos queue 4 ecn\n")
    verdict = audit(tmp_path, curve, ("  ai-ecn enable\n", ""), on="A")
    assert any("without `qos ecn enable`" in each.message for each in found(verdict, "ecn-absent"))


@pytest.mark.parametrize(("lanes", "status"), [(127, "pass"), (128, "fail")])
def test_v300_a_has_pfc_on_127_ports_at_most(cli, tmp_path, lanes, status):
    ports = [f"100GE1/0/{n // 4 + 1}:{n % 4 + 1}" for n in range(lanes)]
    (tmp_path / "hosts.yaml").write_text(
        f"Leaf1: {{data: {{role: leaf, model: {MODELS['V300-A']}, ports: {ports}}}}}"
    )
    (tmp_path / "plan.yaml").write_text(f"classes: {{roce: {ROCE}}}")
    document = cli("check", "-i", tmp_path, "--format", "json").json
    limits = [each for each in document["findings"] if "at most 127" in each["message"]]
    assert len(limits) == (status == "fail")


def test_the_plan_chooses_the_ai_ecn_model_or_leaves_it():
    classes = {"roce": ROCE, "disk": ROCE | {"priority": 3, "dscp": 26, "ai_model": "default"}}
    hpc = {"classes": classes, "ecn": {"mode": "ai", "model": "ai_ecn_hpc"}}
    site, _, box = planned("V300-B", "", hpc)
    converge(box, site)
    assert "  assign queue 3\n  assign queue 4 model ai_ecn_hpc\n" in box.configuration()
    assert converge(box, site_of(hpc | {"ecn": "ai"}, MODELS["V300-B"], [1, 2])).stages == ()
    refused = check(site_of(hpc, MODELS["V200"], [1, 2]))
    assert "`ecn.model` cannot be set on V200" in refused.findings[0].message
