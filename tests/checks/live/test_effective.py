import pytest

from fabric.checks.verify import verify
from fabric.findings import Proof
from fabric.vrp import commands as show
from fabric.vrp.snapshot import Snapshot
from tests.support.observed import Fabric, clos_site, edited, summary
from tests.support.sites import MODELS, example

PORT = "Leaf1 100GE1/0/1"
UNKNOWN = ("sample-incomplete", "unknown")
REFUSED = "Error: Unrecognized command found at '^' position.\n"
ALL = r"(?s)\A.*\Z"


@pytest.fixture(scope="module")
def fabrics(tmp_path_factory):
    static = example("plan") | {
        "pfc": {"xoff": {"static_kb": 500}, "headroom": {"kb": 100}},
        "ecn": {"mode": "static", "low_kb": 100, "high_kb": 400, "probability": 20},
    }
    sites = {dialect: clos_site(tmp_path_factory.mktemp("site"), dialect, 2, 1) for dialect in MODELS}
    sites["static"] = clos_site(tmp_path_factory.mktemp("site"), "V300-B", 2, 1, plan=static)
    return {name: (site, Fabric(site).snapshots()) for name, site in sites.items()}


@pytest.mark.parametrize("name", [*MODELS, "static"])
def test_a_configured_fabric_passes(fabrics, name):
    verdict = verify(*fabrics[name])
    assert (summary(verdict), len(verdict.hosts)) == (set(), 3)
    ports = sum(len(switch.ports) for switch in fabrics[name][0].switches.values())
    for code in ("buffer-unusable", "pfc-auto-disabled", "ecn-state-wrong", "deadlock-detected"):
        assert Proof(code, ports, ports, "ports") in verdict.proved
    assert "lossless-drop" in {each.code for each in verdict.not_evaluated if "two samples" in each.reason}


@pytest.mark.parametrize(
    ("name", "command", "pattern", "replacement", "expected"),
    [
        ("V200", show.PFC, r"^100GE1/0/1 .*\n.*\n", "", (*UNKNOWN, PORT)),
        ("V200", show.PFC, ALL, REFUSED, (*UNKNOWN, "Leaf1")),
        ("V200", show.PFC, "", None, (*UNKNOWN, "Leaf1")),
        ("V200", show.PFC, r"^100GE1/0/1 .*\n.*\n", r"\g<0> 3 0 0 0\n 0 0 0\n", ("drift", "error", PORT)),
        ("V200", show.PFC, r"^(100GE1/0/1 .*)0$", r"\g<1>2", ("deadlock-detected", "error", PORT)),
        (
            "V200",
            show.PFC,
            r"^(100GE1/0/1 .*)0\n(.*)0$",
            r"\g<1>2\n\g<2>2",
            ("deadlock-detected", "warning", PORT),
        ),
        ("V200", show.PFC, r"^100GE1/0/1 .*", "100GE1/0/1 4 9 2900 0", ("pause-storm", "warning", PORT)),
        ("V200", show.PFC, r"^(100GE1/0/1 .*\n).*", r"\1 9 6000 0", ("pause-rate-high", "warning", PORT)),
        ("V200", show.PFC_BUFFER, r"6\(D\)", "5(D)", ("drift", "error", PORT)),
        ("V200", show.PFC_BUFFER, r"6\(D\)", "600(C)", ("drift", "error", PORT)),
        ("V200", show.PFC_BUFFER, r"6\(D\)", "-", (*UNKNOWN, PORT)),
        ("V200", show.PFC_BUFFER, r"6\(D\)", "6(X)", (*UNKNOWN, "Leaf1")),
        ("V200", show.PFC_BUFFER, r"^100GE1/0/1 .*\n", "", (*UNKNOWN, PORT)),
        ("V200", show.PFC_BUFFER, r"250\(C\)", "0(C)", ("buffer-unusable", "error", PORT)),
        ("V200", show.PFC_BUFFER, r"250\(C\)", "9(C)", ("buffer-unusable", "error", PORT)),
        ("V200", show.PFC_BUFFER, r"250\(C\)", "-", (*UNKNOWN, PORT)),
        ("V300-B", show.PFC_BUFFER, r"256\(K\)", "0(K)", ("buffer-unusable", "error", PORT)),
        ("V300-A", show.PFC_BUFFER, r"100\(K\)", "200(K)", ("buffer-unusable", "error", PORT)),
        ("V300-B", show.TRIGGERS, r"\d+  LinkUp", "299 LinkUp", ("drift", "error", PORT)),
        (
            "V300-B",
            show.INTERFACES,
            r"^100GE1/0/1 +up +up",
            "100GE1/0/1 up down(sd)",
            ("link-degraded", "warning", PORT),
        ),
        (
            "V300-B",
            show.INTERFACES,
            r"^100GE1/0/1 +up +up",
            "100GE1/0/1 up(l) up",
            ("link-degraded", "warning", PORT),
        ),
        ("V300-B", show.INTERFACES, r"^100GE1/0/1 +up +up", "100GE1/0/1 up", None),
        (
            "V300-B",
            show.INTERFACES,
            r"^100GE1/0/1 +up +up",
            "100GE1/0/1 down",
            ("link-degraded", "warning", PORT),
        ),
        ("V300-B", show.INTERFACES, r"^100GE1/0/1 ", "100GE1/0/1(40G) ", ("link-degraded", "warning", PORT)),
        ("V300-B", show.INTERFACES, r"^(100GE1/0/1 .*)0$", r"\g<1>3", None),
        ("V300-B", show.DCB, r"ENABLE\(M\)", "-", ("pfc-not-negotiated", "error", PORT)),
        ("V300-B", show.DCB, "default", "other", ("drift", "error", PORT)),
        ("V300-B", show.DCB, "^100GE1/0/1", "", (*UNKNOWN, "Leaf1")),
        ("V300-B", show.DCB, ALL, REFUSED, None),
        ("V300-B", show.AI_ECN, "614400", "9000000000", ("ecn-state-wrong", "error", PORT)),
        ("V200", show.PFC_BUFFER, r"250\(C\)", "9000000(C)", ("buffer-unusable", "error", PORT)),
        ("V300-B", show.AI_ECN, "204800", "904800", ("ecn-state-wrong", "error", PORT)),
        (
            "V300-B",
            show.UNSAVED,
            ALL,
            "Building configuration\n  #\n+ vlan batch 7\n",
            ("unsaved-or-pending", "warning", "Leaf1"),
        ),
        ("V200", show.AI_ECN, r"\*4", "4", ("ecn-state-wrong", "error", PORT)),
        ("V200", show.AI_ECN, r" 3 ", "*3 ", ("ecn-state-wrong", "error", PORT)),
        ("V200", show.AI_ECN, ALL, "AI-ECN State: disabled\n", ("ecn-state-wrong", "error", PORT)),
        ("V200", show.AI_ECN, r"^100GE1/0/1 (.*\n){8}", "", (*UNKNOWN, PORT)),
        ("V300-A", show.AI_ECN, r"^100GE1/0/1 .*\n", "", ("ecn-state-wrong", "error", PORT)),
        (
            "V300-A",
            show.AI_ECN,
            r"^100GE1/0/1 .*",
            "100GE1/0/1 4 - - - - - -",
            ("ecn-state-wrong", "error", PORT),
        ),
        ("V300-A", show.AI_ECN, r"(?s)^100GE1/0/1 .*", "100GE1/0/2 4 1 2 3 NN x y\n", (*UNKNOWN, PORT)),
        ("V300-B", show.TRIGGERS, "LinkUp", "TurnOff", ("pfc-auto-disabled", "error", PORT)),
        ("V300-B", show.TRIGGERS, ALL, REFUSED, (*UNKNOWN, "Leaf1")),
        ("V200", show.TRIGGERS, ALL, REFUSED, None),
        ("V300-B", show.INTERFACES, r"^100GE1/0/1 .*\n", "", (*UNKNOWN, PORT)),
        (
            "V300-B",
            show.UNSAVED,
            "is the same",
            "is not the same",
            ("unsaved-or-pending", "warning", "Leaf1"),
        ),
        ("V300-B", show.CONFIGURATION, "weight 65", "weight 64", ("drift", "error", PORT)),
        ("V300-B", show.CONFIGURATION, "^return", "", (*UNKNOWN, "Leaf1")),
        (
            "V300-B",
            show.CONFIGURATION,
            "^return",
            "dcb pfc global disable\nreturn",
            ("pfc-disabled", "error", "Leaf1"),
        ),
        ("V300-B", show.CONFIGURATION, "sysname Leaf1", "sysname Other", ("wrong-switch", "error", "Leaf1")),
        ("static", show.PFC_BUFFER, r"500\(K\)", "501(K)", None),
        ("static", show.PFC_BUFFER, r"500\(K\)", "499(K)", ("drift", "error", PORT)),
        ("static", show.PFC_BUFFER, r" 100\(K\)", " 256(K)", ("drift", "error", PORT)),
        ("static", show.ECN_THRESHOLDS, r" 400 ", " 800 ", ("ecn-state-wrong", "error", PORT)),
    ],
)
def test_one_wrong_reply(fabrics, name, command, pattern, replacement, expected):
    site, snapshots = fabrics[name]
    verdict = verify(site, edited(snapshots, "Leaf1", command, pattern, replacement))
    assert summary(verdict) == ({expected} if expected else set())


def test_a_shut_port_is_a_warning_and_proves_nothing(tmp_path):
    fabric = Fabric(clos_site(tmp_path, "V300-B", 2, 1))
    fabric.configure("Leaf1", "interface 100GE1/0/1", "shutdown", "quit")
    verdict = verify(fabric.site, fabric.snapshots())
    assert summary(verdict) == {("link-degraded", "warning", PORT)}
    assert [str(skipped.where[0]) for skipped in verdict.not_evaluated if skipped.code == "port-down"] == [
        PORT
    ]


def test_a_factory_switch_has_only_drift(tmp_path):
    fabric = Fabric(clos_site(tmp_path, "V200", 2, 1), configured=False)
    assert {found[:2] for found in summary(verify(fabric.site, fabric.snapshots()))} == {("drift", "error")}


def test_a_backup_proves_only_the_configuration(fabrics):
    site, snapshots = fabrics["V300-B"]
    backup = Snapshot("Leaf1", {show.CONFIGURATION: snapshots["Leaf1"].outputs[show.CONFIGURATION]})
    verdict = verify(site, {"Leaf1": backup})
    assert verdict.status == "pass"
    assert any("only the configuration" in skipped.reason for skipped in verdict.not_evaluated)


@pytest.mark.parametrize("name", MODELS)
def test_the_displays_of_a_partial_snapshot_are_judged(fabrics, name):
    site, snapshots = fabrics[name]
    outputs = edited(snapshots, "Leaf1", show.PFC, r"^(100GE1/0/1 .*)0$", r"\g<1>17")["Leaf1"].outputs
    log = Snapshot("Leaf1", {command: outputs[command] for command in (show.CONFIGURATION, show.PFC)})
    assert summary(verify(site, {"Leaf1": log})) == {
        ("deadlock-detected", "error", PORT),
        (*UNKNOWN, "Leaf1"),
    }


def test_negotiated_pfc_is_unknown_without_its_display(fabrics):
    site, snapshots = fabrics["V300-B"]
    snapshots = edited(snapshots, "Leaf1", show.CONFIGURATION, "mode manual", "mode auto")
    assert (*UNKNOWN, "Leaf1") in summary(verify(site, edited(snapshots, "Leaf1", show.DCB, "", None)))
