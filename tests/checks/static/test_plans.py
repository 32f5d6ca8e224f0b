import math

import pytest

from fabric.checks.static import check, require_sound
from tests.support.sites import EXAMPLE, example, example_text, make_site, write_site
from tests.support.static import STATIC, changed_site, clos_files, found

LOSSY_PORT = "overrides: [{match: {host: Leaf1, port: 100GE1/0/%s}, classes: {roce: {lossless: false}}}]"
QOS = "gpu01: {data: {qos: %s}}"
CONFIRMED = "\nmodels: {CE8855-32CQ4BQ: {buffer_mb: %s}}"


def long_cable(metres):
    return {"cabling": example_text("cabling").replace("100GE1/0/1,30", f"100GE1/0/1,{metres}")}


def case(code, severity, text, plan="{}", **changes):
    return pytest.param(code, severity, text, {"plan": plan, **changes}, id=f"{code}-{severity}-{text[:20]}")


CASES = [
    case("roce-not-lossless", "warning", "not lossless", "classes: {roce: {lossless: false}}\necn: null"),
    case(
        "roce-not-lossless",
        "error",
        "between switches",
        "overrides: [{match: {role: spine}, classes: {roce: {lossless: false}}}]",
    ),
    case("roce-not-lossless", "error", "towards an RDMA port", LOSSY_PORT % 1),
    case(
        "roce-not-lossless", "warning", "these ports", LOSSY_PORT % 7, rows="Leaf1,100GE1/0/7,gpu01,eth0,3\n"
    ),
    case(
        "link-qos-mismatch",
        "error",
        "on priority 3 at one end of the link and on priority 4",
        "overrides: [{match: {host: Leaf2}, classes: {roce: {priority: 3}}}]",
    ),
    case(
        "link-qos-mismatch",
        "error",
        "DSCPs 24 and 26",
        "overrides: [{match: {host: Leaf2}, classes: {roce: {dscp: 26}}}]",
    ),
    case("trust-incomplete", "error", "802.1p", "trust: 8021p"),
    case("trust-incomplete", "error", "dscp-mapping", "pfc: {dscp_mapping: false}"),
    case("host-qos-mismatch", "error", "DSCP 33", hosts=QOS % "{tos: 132}"),
    case("host-qos-mismatch", "error", "priority 3", hosts=QOS % "{tos: 98, priority: 3}"),
    case("host-qos-mismatch", "error", "PFC on 3 and 4", hosts=QOS % "{pfc: [3, 4]}"),
    case("host-qos-mismatch", "error", "CNP as DSCP 48", hosts=QOS % "{cnp_dscp: 48}"),
    case("input-ignored", "warning", "not understood", hosts=QOS % "{toss: 98}"),
    case("cnp-misplaced", "warning", "no class", "classes: {cnp: null}"),
    case("cnp-misplaced", "warning", "not strict", "classes: {cnp: {scheduling: drr}}"),
    case("cnp-misplaced", "warning", "lossless queue 6", "classes: {cnp: {lossless: true}}"),
    case("lossless-on-control-queue", "warning", "queue 7", "classes: {roce: {priority: 7}}"),
    case("strict-over-lossless", "warning", "queue 2 (`tcp`)", "classes: {tcp: {priority: 2, dscp: 16}}"),
    case(
        "strict-over-lossless", "warning", "starve queue 0", "classes: {roce: {scheduling: pq, weight: null}}"
    ),
    case("drr-share", "warning", "70/135 = 51.9%", "classes: {oam: {weight: 70}}"),
    case("unplanned-dscp-lossless", "info", "DSCPs 40-47", "classes: {roce: {priority: 5}}"),
    case(
        "too-many-lossless",
        "warning",
        "3, 4 and 5",
        "classes: {a: {priority: 3, lossless: true}, b: {priority: 5, lossless: true}}",
    ),
    case("headroom-short", "error", "bytes in flight", on="B", **long_cable(2000)),
    case("headroom-short", "warning", "typical traffic at 100 Gb/s beyond 1,39", on="B", **long_cable(1500)),
    case("headroom-short", "info", "64-byte frames", on="B", **long_cable(300)),
    case("headroom-short", "warning", "beyond 105 m", **long_cable(106)),
    case("headroom-short", "info", "beyond 43 m", **long_cable(105)),
    case("headroom-short", "warning", "beyond 105 m", "low_latency: false", **long_cable(106)),
    case("headroom-short", "error", "on any cable", "pfc: {headroom: {kb: 16}}", on="B"),
    case("headroom-short", "error", "bytes in flight", "pfc: {peer_delay_bytes: 250000}", on="B"),
    case("headroom-pool", "error", "one port", "pfc: {headroom_pool: {kb: 32}}", on="B"),
    case("headroom-pool", "warning", "9 ports need", "pfc: {headroom_pool: {kb: 400}}", on="B"),
    case("buffer-overcommit", "error", "take all", CONFIRMED % 4, on="B"),
    case("buffer-overcommit", "warning", "more than half", CONFIRMED % 8, on="B"),
    case("buffer-overcommit", "warning", "all of the inferred buffer", **long_cable(300_000)),
    case("alpha-for-port-count", "warning", "1/2 x 9 ports = 4.5", "pfc: {xoff: {dynamic: 6}}"),
    case("alpha-for-port-count", "warning", "very early", "pfc: {xoff: {dynamic: 2}}"),
    case("ecn-after-pfc", "error", "625 KB", STATIC % (625, 900), on="A"),
    case("ecn-after-pfc", "warning", "249 KB", STATIC % (250, 900), on="A"),
    case("ecn-after-pfc", "warning", "never marks", STATIC % (40_000, 50_000)),
    case("ecn-after-pfc", "info", "in any incast", STATIC % (3500, 5000)),
    case("ecn-mode-conflict", "error", "no queue is lossless", "classes: {roce: {lossless: false}}"),
    case("ecn-absent", "warning", "queue 4", "ecn: null\nlow_latency: null"),
    case("feature-prerequisite", "warning", "CE-LIC-AFRD", on="B"),
    case("feature-prerequisite", "warning", "low-latency", "low_latency: null"),
    case("deadlock-timers", "warning", "at 50 ms", "pfc: {deadlock: {detect_ms: 50}}"),
    case("deadlock-timers", "warning", "1500 ms", "pfc: {deadlock: {detect_ms: 1500}}", on="A"),
    case("deadlock-timers", "warning", "never broken", "pfc: {deadlock: {recovery_ms: 0}}"),
    case("deadlock-timers", "warning", "= 20.2 s", "pfc: {deadlock: {turn_off_after: 101}}"),
    case("deadlock-turn-off", "info", "= 2 s", "pfc: {deadlock: {turn_off_after: 10}}"),
    case("recovery-action-mixed", "error", "must discard", "pfc: {recovery: forwarding}", on="BA"),
    case("recovery-action-mixed", "warning", "V200 has no known command", on="VA"),
    case("cabling-irregular", "warning", "one tier", rows="Leaf1,100GE1/0/7,Leaf2,100GE1/0/7,3\n"),
    case("cabling-irregular", "warning", "4 uplinks", rows="Leaf2,100GE1/0/7,Spine1,100GE1/0/10,30\n"),
    case("cabling-irregular", "warning", "1:1, above the plan's 0.9:1", "topology: {oversubscription: 0.9}"),
    case("cabling-irregular", "warning", "2 unconnected parts", hosts="Leaf4: {groups: [leaf]}"),
    case("length-assumed", "info", "5 m", rows="Leaf1,100GE1/0/7,gpu01,eth3,\n"),
    case(
        "length-assumed",
        "warning",
        "7 m",
        cabling=example_text("cabling").replace("length_m", "length_m,medium").replace(",30", ",30,DAC"),
    ),
    case("mtu-too-small", "error", "4200", "mtu: {frame: 4199}"),
    case("no-effect", "info", "`low_latency` has no effect", on="A"),
    case("no-effect", "info", "`headroom: auto`", "pfc: {headroom: auto}"),
    case("no-effect", "warning", "not lossless", "classes: {oam: {pfc: {xoff: default}}}"),
    case("no-effect", "warning", "mode: ai", "ecn: {low_kb: 7}"),
    case("value-unconfirmed", "info", "dynamic 4", hosts="Spine1: {data: {ports: [100GE1/0/1-17]}}"),
    case("value-unconfirmed", "info", "6000 cells", "pfc: {xoff: {static_kb: 1500}}"),
    case("value-unconfirmed", "warning", "inferred to be 0-10", "pfc: {xoff: {dynamic: 11}}"),
    case("value-unconfirmed", "warning", "lpq", "classes: {oam: {scheduling: lpq, weight: null}}"),
]


def matching(verdict, code, severity, text):
    return [
        finding
        for finding in found(verdict, code)
        if finding.severity == severity
        and text in " ".join([finding.message, finding.help, *finding.evidence])
    ]


@pytest.fixture(scope="module")
def example_verdict(tmp_path_factory):
    return check(make_site(tmp_path_factory.mktemp("example")))


@pytest.mark.parametrize(("code", "severity", "text", "changes"), CASES)
def test_a_small_change_to_the_example_gives_one_finding(
    tmp_path, example_verdict, code, severity, text, changes
):
    verdict = check(changed_site(tmp_path, **changes))
    findings = matching(verdict, code, severity, text)
    assert findings, verdict.findings
    assert all(finding.source for finding in findings) or code == "input-ignored"
    assert len(findings) == 1 or code in ("buffer-overcommit", "ecn-after-pfc")  # these differ by model
    assert not matching(example_verdict, code, severity, text)


def test_the_example_has_only_notes(example_verdict):
    assert {(finding.code, finding.severity) for finding in example_verdict.findings} == {
        (code, "info")
        for code in (
            "strict-over-lossless",
            "drr-share",
            "unplanned-dscp-lossless",
            "deadlock-turn-off",
            "no-redundancy",
        )
    }
    assert "92.9%" in found(example_verdict, "drr-share")[0].message
    assert "queues 1, 2, 3 and 5" in found(example_verdict, "strict-over-lossless")[0].message


def test_the_example_fits_on_one_screen(cli, monkeypatch):
    monkeypatch.chdir(EXAMPLE.parent)
    lines = cli("check").out.splitlines()
    assert sum(math.ceil(len(line) / 80) or 1 for line in lines) <= 24
    assert (
        "info[drr-share]: DRR shares: queue 4 (`roce`) 65/70 = 92.9% and queue 0 (`oam`) 5/70 = 7.1% "
        "(inventory/plan.yaml:5; on Spine1, Leaf1, Leaf2, Leaf3)"
    ) in cli("check", "-v").out.splitlines()


def test_a_note_keeps_its_arithmetic_and_its_ports(cli, tmp_path):
    out = cli("check", "-v", "-i", write_site(tmp_path, **clos_files(4, 3))).out
    note = out[out.index("info[buffer-cycle]") :].splitlines()
    assert note[1].startswith("  on: ")
    assert "100GE1/0/" in note[1]
    assert any(line.startswith("seen: if ") for line in note)


def test_one_moved_priority_is_one_finding(tmp_path):
    plan = "overrides: [{match: {role: spine}, classes: {roce: {priority: 3}}}]"
    (finding,) = found(check(changed_site(tmp_path, plan)), "link-qos-mismatch")
    assert "DSCP 24: queues 3 and 4" in finding.evidence


def test_a_default_that_is_too_small_names_the_longest_cable(tmp_path):
    rows = "Leaf2,100GE1/0/7,gpu04,eth3,2500\nLeaf3,100GE1/0/7,gpu07,eth3,2000\n"
    (finding,) = found(check(changed_site(tmp_path, on="B", rows=rows)), "headroom-short")
    assert (finding.source.line, finding.source.text) == (20, "Leaf2,100GE1/0/7,gpu04,eth3,2500")


def test_an_assumed_length_names_its_row(tmp_path):
    (finding,) = found(check(changed_site(tmp_path, rows="Leaf1,100GE1/0/7,gpu01,eth3,\n")), "length-assumed")
    assert finding.source.line == 20


def test_an_inventory_of_switches_alone_takes_a_whole_cabling_list(cli, tmp_path):
    switches = {name: host for name, host in example("hosts").items() if not name.startswith("gpu")}
    folder = write_site(tmp_path, hosts=switches)
    assert cli("compile", "-i", folder)[:2] == (0, cli("compile", "-i", EXAMPLE).out)
    (finding,) = found(check(make_site(tmp_path, hosts=switches)), "cabling-irregular")
    assert (finding.severity, len(finding.where)) == ("warning", 9)
    misspelt = example_text("cabling") + "Leaf1,100GE1/0/7,Spin1,100GE1/0/10,30\n"
    (finding,) = check(make_site(tmp_path, hosts=switches, cabling=misspelt)).findings
    assert (finding.code, finding.help[:22]) == ("cabling-invalid", "did you mean `Spine1`?")


def test_without_lengths_the_example_gains_two_notes(tmp_path, example_verdict):
    cabling = "\n".join(row.rpartition(",")[0] for row in example_text("cabling").splitlines())
    verdict = check(make_site(tmp_path, cabling=cabling))
    gained = [
        (each.code, each.severity) for each in verdict.findings if not found(example_verdict, each.code)
    ]
    assert sorted(gained) == [("headroom-short", "info"), ("length-assumed", "info")]


@pytest.mark.parametrize(
    ("code", "changes"),
    [
        ("headroom-short", {"plan": "pfc: {headroom: auto}", "on": "B", **long_cable(2000)}),
        ("ecn-after-pfc", {"plan": STATIC % (249, 900), "on": "A"}),
        ("ecn-absent", {"plan": "ecn: {mode: none}"}),
        ("recovery-action-mixed", {"on": "BA"}),
        ("host-qos-mismatch", {"hosts": QOS % "{tos: 96, priority: 4, pfc: 4, cnp_dscp: 25}"}),
        ("strict-over-lossless", {"plan": "other_queues: {scheduling: drr}"}),
        ("cabling-irregular", {"plan": "topology: {planes: 2}", "hosts": "Leaf4: {groups: [leaf]}"}),
        ("trust-incomplete", {"plan": "keep: [trust]"}),
        ("roce-not-lossless", {"plan": "keep: [pfc]"}),
    ],
)
def test_the_fix_removes_the_finding(tmp_path, code, changes):
    verdict = check(changed_site(tmp_path, **changes))
    assert not found(verdict, code)
    assert verdict.status == "pass"


@pytest.mark.parametrize("on", [None, "A", "B", "AB", "VB"])
@pytest.mark.parametrize("ports", ["[100GE1/0/1]", "[100GE1/0/1-32]", "['100GE1/0/1:1', 100GE2/0/1]"])
def test_a_host_list_without_cabling_is_sound(tmp_path, on, ports):
    hosts = "\n".join(f"{host}: {{data: {{ports: {ports}}}}}" for host in ("Leaf1", "Spine1"))
    verdict = require_sound(changed_site(tmp_path, on=on, hosts=hosts, cabling=None))
    assert {"buffer-cycle", "link-qos-mismatch"} <= {each.code for each in verdict.not_evaluated}


def test_what_cannot_be_known_is_not_evaluated(tmp_path):
    skipped = {
        on: {each.code for each in check(changed_site(tmp_path, STATIC % (7, 750), on)).not_evaluated}
        for on in "AB"
    }
    assert "headroom-short" in skipped["A"] - skipped["B"]
    assert {"alpha-for-port-count", "ecn-after-pfc", "buffer-overcommit"} <= skipped["B"] - skipped["A"]


def test_a_long_cable_names_its_two_ports(tmp_path):
    (finding,) = found(check(changed_site(tmp_path, on="B", **long_cable(2000))), "headroom-short")
    assert set(map(str, finding.where)) == {"Spine1 100GE1/0/1", "Leaf1 100GE1/0/4"}


def test_a_limit_leaves_out_what_concerns_other_switches(tmp_path):
    site = changed_site(tmp_path, on="B", **long_cable(2000))
    assert check(site, [site.switches["Leaf2"]]).status == "pass"
    assert check(site, [site.switches["Leaf1"]]).status == "fail"


@pytest.mark.parametrize(
    ("shape", "severity", "text"),
    [
        (clos_files(4, 2), "warning", "after 2 link failures, and after no fewer"),
        (clos_files(4, 3), "info", "after 3 link failures, and after no fewer"),
        (
            clos_files(4, 2, ["S1,100GE1/0/30,gpu1,eth3,3,", "S2,100GE1/0/30,gpu2,eth3,3,"]),
            "error",
            "as cabled",
        ),
    ],
)
def test_cycles_name_their_ports(tmp_path, shape, severity, text):
    (finding,) = matching(check(make_site(tmp_path, **shape)), "buffer-cycle", severity, text)
    assert len(set(finding.where)) == 8
    assert all(place.port for place in finding.where)


def test_three_leaves_on_two_spines_never_have_a_cycle(tmp_path):
    verdict = check(make_site(tmp_path, **clos_files(3, 2)))
    assert "buffer-cycle" not in {each.code for each in (*verdict.findings, *verdict.not_evaluated)}


def test_up_down_routing_trades_cycles_for_reachability(tmp_path):
    files = {"plan": example_text("plan") + "routing: up-down\n", **clos_files(4, 2)}
    verdict = check(make_site(tmp_path, **files))
    assert not found(verdict, "buffer-cycle")
    assert matching(verdict, "no-redundancy", "info", "2 link failures can part two leaves")
    cut = ("L1,100GE1/0/1,", "L2,100GE1/0/2,")
    files["cabling"] = "\n".join(row for row in files["cabling"].splitlines() if not row.startswith(cut))
    (finding,) = matching(check(make_site(tmp_path, **files)), "cabling-irregular", "warning", "up-down")
    assert list(map(str, finding.where)) == ["L1", "L2"]


def test_only_a_bond_across_two_leaves_is_redundant(tmp_path):
    files = clos_files(2, 2, ["L2,100GE1/0/21,gpu1,eth3,3,", "L1,100GE1/0/21,gpu2,eth3,3,"])
    (finding,) = found(check(make_site(tmp_path, **files)), "no-redundancy")
    assert list(map(str, finding.where)) == ["L1", "L2"]
    for server in ("gpu1", "gpu2"):
        files["hosts"][server]["data"] = {"bonds": {"bond0": ["eth2", "eth3"]}}
    assert not found(check(make_site(tmp_path, **files)), "no-redundancy")


def test_a_declared_peer_link_is_regular(tmp_path):
    site = make_site(tmp_path, **clos_files(2, 2, ["L1,100GE1/0/9,L2,100GE1/0/9,3,peer"]))
    assert not found(check(site), "cabling-irregular")
