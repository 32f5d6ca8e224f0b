import pytest

from fabric.checks.static import check
from fabric.vrp.config import read_config
from tests.support.sites import make_site
from tests.support.static import PORTS, audit, backup, changed_site, clos_files, found

PORT = "interface 100GE1/0/1\n"
UPLINK = "interface 100GE1/0/4\n"
NO_AI = ("  ai-ecn enable\n", "")


def on_port(*lines):
    return PORT, PORT + "".join(f" {line}\n" for line in lines)


def block(*lines):
    return "diffserv domain ds1", "\n ".join(lines) + "\n#\ndiffserv domain ds1"


def uplink_group(members, *rules):
    return block(
        "dcb pfc uplink group up",
        *(f"group-member interface 100GE1/0/{number}" for number in members),
        *(f"adjust original-dscp {old} to priority {queue} dscp {new}" for old, queue, new in rules),
    )


def profile(low, high, *more):
    curve = f"ecn buffer-size low-limit {low} high-limit {high} discard-percentage 10"
    return [NO_AI, block("drop-profile p", curve, *more), on_port("qos queue 4 wred p", "qos queue 4 ecn")]


CASES = [
    (None, [(" dcb pfc enable mode manual\n", "")], "roce-not-lossless", "error", "PFC is off"),
    (None, [(" ip-dscp-inbound 24 phb af4 green\n", "")], "trust-incomplete", "error", "goes to queue 3"),
    (None, [block("dcb pfc global disable")], "roce-not-lossless", "error", "PFC is off"),
    (None, [(" priority 4\n", " priority 3 4\n")], "link-qos-mismatch", "error", "priorities 3 and 4"),
    (None, [(" priority 4\n", " priority 3 4\n")], "too-many-lossless", "warning", "priority 3, which no"),
    (None, [(" trust dscp\n", "")], "trust-incomplete", "error", "802.1p"),
    (None, [(" trust upstream ds1\n", "")], "trust-incomplete", "error", "no `trust upstream`"),
    (None, [("dcb pfc dscp-mapping enable slot 1\n", "")], "trust-incomplete", "error", "dscp-mapping"),
    (None, [("25 phb cs6", "25 phb af4")], "cnp-misplaced", "warning", "lossless queue 4"),
    (None, [("weight 65", "weight 4")], "drr-share", "warning", "outweighs"),
    (None, [(" undo qos dynamic-ecn-threshold enable\n", "")], "ecn-mode-conflict", "error", "dynamic ECN"),
    (None, profile(7000, 9000)[1:], "ecn-mode-conflict", "error", "static ECN or WRED"),
    (
        "B",
        [("assign queue 4", "assign queue 4\n  assign queue 2")],
        "ecn-mode-conflict",
        "error",
        "queue 2 lacks",
    ),
    (None, [NO_AI], "ecn-absent", "warning", "no ECN marks"),
    ("B", [("  assign queue 4\n", "")], "ecn-absent", "warning", "no ECN marks"),
    ("A", profile(900_000, 990_000), "ecn-after-pfc", "error", "never marks"),
    ("A", profile(9000, 7000), "ecn-after-pfc", "error", "above the high"),
    (
        "A",
        profile(
            70_000, 90_000, "color green buffer-size low-limit 65536 high-limit 99000 discard-percentage 9"
        ),
        "ecn-after-pfc",
        "error",
        "drops from 64 KB",
    ),
    (
        "A",
        [on_port("qos buffer queue 4 shared-threshold static 512 kbytes")],
        "buffer-overcommit",
        "warning",
        "512 KB",
    ),
    ("B", [("qos buffer headroom-pool size 4 mbytes slot 1\n", "")], "headroom-pool", "error", "without"),
    ("B", [on_port("dcb pfc buffer 4 hdrm 16 kbytes")], "headroom-short", "error", "16 KB"),
    ("A", [on_port("dcb pfc buffer 4 xon dynamic 6 xoff dynamic 5")], "alpha-for-port-count", "error", "xon"),
    (None, [("xoff dynamic 6", "xoff dynamic 9")], "alpha-for-port-count", "warning", "dynamic 9"),
    ("B", [on_port("flow-control")], "feature-prerequisite", "error", "excludes PFC"),
    ("B", [on_port("dcb ets enable default")], "feature-prerequisite", "error", "qos drr"),
    ("B", [block("dcb pfc deadlock-detect interval 20")], "deadlock-timers", "error", "200 ms"),
    (
        "A",
        [block("dcb pfc deadlock recovery-behavior forwarding slot 1")],
        "recovery-action-mixed",
        "error",
        "discard",
    ),
    (None, [on_port("jumboframe enable 1536")], "mtu-too-small", "error", "1536"),
    (None, [on_port("undo portswitch", "mtu 4096")], "mtu-too-small", "error", "IP MTU is 4096"),
    ("A", [(" priority 4\n", " priority 4 6\n")], "value-unsupported", "error", "0-5"),
    ("A", [uplink_group([4, 5], (24, 5, 40))], "deadlock-prevention-incomplete", "error", "misses an uplink"),
    ("B", [uplink_group([4, 5, 6], (24, 5, 32))], "deadlock-prevention-incomplete", "error", "in queue 4"),
    (
        "B",
        [uplink_group([4, 5, 6], (24, 5, 40), (40, 2, 16), (16, 1, 8))],
        "deadlock-prevention-incomplete",
        "error",
        "3 `adjust` rules",
    ),
    (None, [(UPLINK, "interface 100GE1/0/14\n")], "cabling-invalid", "error", "lacks"),
    (None, [("sysname Leaf1", "sysname Leaf9")], "wrong-switch", "error", "Leaf9"),
]


@pytest.mark.parametrize(("on", "edits", "code", "severity", "text"), CASES)
def test_one_changed_line_in_a_backup(tmp_path, on, edits, code, severity, text):
    findings = found(audit(tmp_path, *edits, on=on), code)
    assert any(each.severity == severity and text in each.message for each in findings), findings


@pytest.mark.parametrize("on", [None, "A", "B"])
def test_backups_that_follow_the_plan_have_only_notes(tmp_path, on):
    group = [uplink_group([4, 5, 6], (24, 5, 40))] * (on != "A")  # which would need routed uplinks
    verdict = audit(tmp_path, *group, on=on)
    assert {finding.severity for finding in verdict.findings} == {"info"}


def test_a_fault_names_its_port(tmp_path):
    (finding,) = found(audit(tmp_path, (" trust dscp\n", "")), "trust-incomplete")
    assert list(map(str, finding.where)) == ["Leaf1 100GE1/0/1"]


def test_a_lossy_class_that_a_backup_maps_into_the_lossless_queue(tmp_path):
    verdict = audit(
        tmp_path, ("25 phb", "8 phb af4 green\n ip-dscp-inbound 25 phb"), plan="classes: {oam: {dscp: 8}}"
    )
    assert "lossy class `oam`" in found(verdict, "dscp-conflict")[0].message


def test_routed_ports_and_trunk_members_need_no_trust_line_of_their_own(tmp_path):
    verdict = audit(
        tmp_path,
        (" trust dscp\n trust upstream ds1\n", " eth-trunk 1\n"),
        (" trust dscp\n", " undo portswitch\n"),
        block("interface Eth-Trunk1", "trust dscp", "trust upstream ds1"),
    )
    assert verdict.status == "pass"


def test_without_cabling_or_ports_the_backup_says_which_ports_count(tmp_path):
    verdict = audit(tmp_path, (" trust dscp\n", ""), cabling=None)
    assert list(map(str, found(verdict, "trust-incomplete")[0].where)) == ["Leaf1 100GE1/0/1"]


def test_shut_ports_count_as_failed_links_and_uplink_groups_prevent_the_cycle(tmp_path):
    files = clos_files(4, 2)
    files["cabling"] = files["cabling"].replace("100GE1/0/20", "100GE1/0/3")
    site = make_site(tmp_path, **files)
    texts = {name: backup("Leaf1").replace("Leaf1", name) for name in site.switches}
    for leaf, port in (("L1", PORT), ("L2", "interface 100GE1/0/2\n")):
        texts[leaf] = texts[leaf].replace(port, port + " shutdown\n")

    def severities():
        verdict = check(site, None, {name: read_config(text) for name, text in texts.items()})
        return [finding.severity for finding in found(verdict, "buffer-cycle")]

    assert severities() == ["error"]
    for leaf in ("L1", "L2", "L3", "L4"):
        texts[leaf] = texts[leaf].replace(*uplink_group([1, 2], (24, 2, 16)))
    assert severities() == []


@pytest.mark.parametrize(
    ("damage", "code", "status"),
    [
        (lambda text: text, 0, "pass"),
        (lambda text: text.replace(" trust dscp\n", ""), 1, "fail"),
        (lambda text: text[:400], 3, "unknown"),
    ],
)
def test_check_from_a_folder(tmp_path, cli, damage, code, status):
    changed_site(tmp_path / "site")
    for host in PORTS:
        (tmp_path / f"{host}.cfg").write_text(damage(backup(host)) if host == "Leaf2" else backup(host))
    outcome = cli("check", "-i", tmp_path / "site", "--from", tmp_path, "--format", "json")
    assert (outcome.code, outcome.json["status"]) == (code, status)
    unread = any("other end" in each["reason"] for each in outcome.json["not_evaluated"])
    assert unread == (status == "unknown")


def test_one_missing_domain_is_one_finding(tmp_path):
    (finding,) = found(audit(tmp_path, (" trust upstream ds1\n", "")), "trust-incomplete")
    assert "DSCP 25 of class `cnp` goes to queue 3, not 6; DSCP 24 of class `roce`" in finding.message


def test_the_priority_that_takes_bounced_traffic_is_in_use(tmp_path):
    second = (" priority 4\n", " priority 4 5\n")
    assert found(audit(tmp_path, second, on="B"), "too-many-lossless")
    guarded = audit(tmp_path, second, uplink_group([4, 5, 6], (24, 5, 40)), on="B")
    assert not found(guarded, "too-many-lossless")


@pytest.mark.parametrize(
    ("number", "name", "roce", "errors"),
    [
        (4, "DeviceA", "priority: 4", set()),
        (5, "Leaf1", "priority: 3", set()),
        (6, "DeviceA", "priority: 3", {"trust-incomplete", "roce-not-lossless"}),
        (7, "DeviceA", "priority: 3", {"trust-incomplete"}),
    ],
)
def test_the_vendors_own_scripts(samples, tmp_path, number, name, roce, errors):
    site = make_site(
        tmp_path,
        plan=f"classes: {{roce: {{{roce}, dscp: 24, lossless: true}}}}",
        hosts={name: {"data": {"role": "leaf", "model": "CE8855-32CQ4BQ", "ports": "100GE1/0/1-2"}}},
        cabling=None,
    )
    text = (samples / "vrp" / "v300" / f"display_current-configuration.{number}.txt").read_text()
    verdict = check(site, None, {name: read_config(text)})
    assert {finding.code for finding in verdict.findings if finding.severity == "error"} == errors
    assert not found(verdict, "too-many-lossless")
