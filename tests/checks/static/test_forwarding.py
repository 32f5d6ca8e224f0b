"""Policies, shapers, sub-interfaces and load balancing, on a seeded port in each dialect."""

import random

import pytest

from fabric.checks.journey import journey
from fabric.checks.static import check
from fabric.compiler.planner import plan_change
from fabric.site.ports import Port
from fabric.vrp.config import read_config
from tests.support.sites import make_site
from tests.support.static import PORTS, backup, changed_site, clos_files, found

POLICY, SHAPED, ECMP, RISKY = "policy-defeats-lossless", "lossless-shaped", "ecmp-impaired", "risky-line"
IN, OUT = "traffic-policy p inbound", "traffic-policy p outbound"
ROCE = "udp destination-port eq 4791"


def policy(match, action, acl="", kind="or", first=""):
    return (
        f"acl number 3000\n {acl}\ntraffic classifier c type {kind}\n if-match {match} \n"
        f"traffic classifier first type or\n if-match {first or 'dscp 1'}\ntraffic behavior pass\n permit\n"
        f"traffic behavior b\n {action}\ntraffic policy p\n classifier c behavior b precedence 10\n"
        " classifier first behavior pass precedence 5\n"
    )


DROP = policy("dscp cs3", "deny")
SUB = "interface PORT.7 mode l2\n trust dscp\n trust upstream ds1\n"
# Blocks, the port's lines, and the one code and severity that they add.
CASES = [
    (policy("dscp cs3", "remark dscp default"), IN, POLICY, "error"),
    (policy("dscp 8 24", "remark dscp af11"), OUT, POLICY, "error"),
    (policy("dscp cs3", "remark local-precedence af1 green"), IN, POLICY, "error"),
    (policy("dscp cs3", "remark 8021p 0"), IN, POLICY, "error"),
    (policy("dscp cs3", "car cir 10 gbps"), IN, POLICY, "error"),
    (policy("dscp cs3", "redirect interface 100GE1/0/9"), IN, POLICY, "error"),
    (policy("acl 3000", "permit", f"rule 5 deny {ROCE} dscp cs3"), IN, POLICY, "error"),
    (policy("acl 3000", "deny", "rule 5 permit ip dscp 24"), IN, POLICY, "error"),
    (policy("any", "deny", first="dscp 25"), IN, POLICY, "error"),
    ("acl name x advance\n rule 5 deny udp dscp cs3\n", "traffic-filter acl x inbound", POLICY, "error"),
    ("qos car slow cir 1 gbps\n", "qos car inbound slow", POLICY, "error"),
    (DROP + f"vlan 10\n {IN}\n", "port default vlan 10", POLICY, "error"),
    (DROP + f"interface Vlanif10\n {IN}\n", "port trunk allow-pass vlan 10", POLICY, "error"),
    (DROP + f"qos group g\n group-member interface PORT\n {IN}\n", "", POLICY, "error"),
    (DROP + f"ip vpn-instance v\n {IN}\n", "ip binding vpn-instance v", POLICY, "error"),
    (DROP + "traffic-policy p global slot 1 inbound\n", "", POLICY, "error"),
    (DROP + f"vlan 10\n {IN}\n", "port trunk allow-pass vlan 5 to 20", POLICY, "warning"),
    (policy("acl 3000", "deny", "rule 5 permit ip source 192.0.2.0 0.0.0.255"), IN, POLICY, "warning"),
    (policy("acl 3999", "statistics enable"), IN, POLICY, "warning"),
    (policy("any", "deny"), IN, POLICY, "error"),
    (policy("8021p 4", "deny"), IN, POLICY, "warning"),
    (policy("dscp cs3", "deny", first="vlan 7"), IN, POLICY, "warning"),
    (policy("dscp 25", "deny"), IN, POLICY, "warning"),
    (policy("dscp cs3", "remark ecn 0"), IN, POLICY, "warning"),
    ("", IN, POLICY, "warning"),
    (DROP, "", None, None),
    (DROP + f"vlan 10\n {IN}\n", "port default vlan 20", None, None),
    (DROP + "traffic-policy p global slot 2 inbound\n", "", None, None),
    (policy("any", "statistics enable"), IN, None, None),
    (policy("dscp af11", "deny"), IN, None, None),
    (policy("dscp cs3", "remark dscp af41"), IN, None, None),
    (policy("dscp cs3", "remark local-precedence af4"), IN, None, None),
    (policy("any", "deny", first="dscp cs3 25"), IN, None, None),
    (policy("dscp af11\n if-match vlan 7", "deny", kind="and"), IN, None, None),
    (
        policy("acl 3000", "deny", "rule 5 permit tcp\n rule 9 deny udp destination-port eq dns"),
        IN,
        None,
        None,
    ),
    (policy("acl 3000", "permit", f"rule 5 permit {ROCE}\n rule 9 deny ip"), IN, None, None),
    ("interface PORT.7 mode l2\n encapsulation dot1q vid 7\n", "", "subinterface-trust", "error"),
    ("interface PORT.7\n dot1q termination vid 7\n", "", "subinterface-trust", "warning"),
    ("interface PORT.7 mode l2\n trust dscp\n trust upstream ds1\n", "", None, None),
    (SUB + " qos car inbound slow\n", "", POLICY, "warning"),
    (SUB + " qos queue 4 shaping cir 1 gbps\n", "", SHAPED, "warning"),
    (SUB + " qos phb marking dscp enable\n", "", RISKY, "warning"),
    (SUB + " qos queue 1 shaping cir 1 gbps\n", "", None, None),
    ("", "traffic-redirect acl 3000 interface 100GE1/0/9 inbound", POLICY, "warning"),
    ("dcb pfc other\n priority 3\n", "dcb pfc enable other mode manual", "roce-not-lossless", "error"),
    ("", "dcb pfc enable missing mode manual", "roce-not-lossless", "error"),
    ("", "qos queue 4 shaping cir 10 gbps pir 10 gbps", SHAPED, "warning"),
    ("", "qos queue 4 shaping percent cir 50", SHAPED, "warning"),
    ("", "qos lr cir 95000 kbps outbound", SHAPED, "warning"),
    ("", "qos queue 4 shaping cir 64 kbps pir 100 gbps", None, None),
    ("", "qos queue 1 shaping cir 1 gbps", None, None),
    ("load-balance ecmp\n ip src-ip dst-ip\n", "", ECMP, "warning"),
    ("load-balance ecmp\n ecmp mode spray\n", "", ECMP, "warning"),
    ("load-balance ecmp\n ecmp mode eligible flowlet-gap-time 16\n", "", ECMP, "warning"),
    ("load-balance ecmp\n hashmode 2\n ecmp mode eligible\n", "", None, None),
    ("rail-group r\n group-member interface PORT\n", "", ECMP, "warning"),
    ("rail-group r\n group-member interface PORT\nload-balance ecmp rail-group enable\n", "", None, None),
    ("ai-service\n buffer optimization mode long-distance\n", "", RISKY, "warning"),
    (
        "dcb pfc uplink group up\n group-member interface 100GE1/0/1 to 100GE1/0/6\n"
        " adjust original-dscp 24 to priority 0 dscp 0\n",
        "",
        "deadlock-prevention-incomplete",
        "info",
    ),
    ("qos burst-mode enhanced\n", "", RISKY, "warning"),
    ("assign forward mode cut-through\n", "", RISKY, "warning"),
    ("", "qos phb marking dscp enable", RISKY, "warning"),
    ("", "qos queue 4 wred default", RISKY, "warning"),
    ("", "qos never-heard-of 3", RISKY, "warning"),
    ("", "qos phb marking 8021p disable", None, None),
]


def edited(text, port, blocks, line):
    head, name, rest = text.partition(f"interface {port}\n")
    rest = rest.replace("#\n", f" {line}\n#\n", 1)
    return read_config((head + name + rest).replace("return\n", blocks.replace("PORT", port) + "return\n"))


def alarms(verdict):
    return {(each.code, each.severity) for each in verdict.findings if each.severity != "info"}


@pytest.mark.parametrize("on", [None, "A", "B"])
def test_each_line_gives_its_finding_or_none(tmp_path, on):
    site, places = changed_site(tmp_path, on=on), random.Random(str(on))
    sound = {host: read_config(backup(host, on)) for host in PORTS}
    usual = alarms(check(site, None, sound))
    for blocks, line, code, severity in CASES:
        host = places.choice(sorted(PORTS))
        port = f"100GE1/0/{places.randint(1, PORTS[host])}"
        verdict = check(site, None, sound | {host: edited(backup(host, on), port, blocks, line)})
        if code is None:
            assert alarms(verdict) == usual, (blocks, line)
            continue
        assert found(verdict, code), (blocks, line)
        assert code != POLICY or len(found(verdict, code)) == 1
        worst = min(found(verdict, code), key=lambda each: each.severity)
        assert worst.severity == severity, (blocks, line)
        assert {(host, port), (host, None)} & set(worst.where)
        assert len(worst.where) == 1 or "global" in blocks


def test_a_trunk_passes_its_policy_and_frame_limit_to_its_members(tmp_path):
    trunk = f"interface Eth-Trunk1\n trust dscp\n trust upstream ds1\n jumboframe enable 1600\n {IN}\n"
    reading = edited(backup("Leaf1"), "100GE1/0/2", DROP + trunk, "eth-trunk 1")
    verdict = check(changed_site(tmp_path), None, {"Leaf1": reading})
    for code in (POLICY, "mtu-too-small"):
        assert [each.where for each in found(verdict, code)] == [(("Leaf1", "100GE1/0/2"),)]


def test_a_class_without_a_dscp_is_judged_by_all_that_reach_its_queue(tmp_path):
    site = changed_site(tmp_path, "classes: {roce: {dscp: null}}")
    for match, severities in (("any", ["error"]), ("dscp af41", ["warning"]), ("dscp af11", [])):
        reading = edited(backup("Leaf1"), "100GE1/0/2", policy(match, "deny", first="dscp 25"), IN)
        assert [each.severity for each in found(check(site, None, {"Leaf1": reading}), POLICY)] == severities


def test_a_damaged_line_is_judged_without_a_crash(tmp_path):
    site, chance = changed_site(tmp_path), random.Random(1)
    for blocks, line, *_ in CASES:
        words = f"{blocks}@{line}".split(" ")
        words[chance.randrange(len(words))] += chance.choice(["9" * 30, "\n", " to", "\N{SUPERSCRIPT TWO}"])
        reading = edited(backup("Leaf1"), "100GE1/0/2", *" ".join(words).split("@"))
        assert check(site, None, {"Leaf1": reading}).findings


@pytest.mark.parametrize(("match", "harmed"), [("dscp af42", True), ("dscp af43", False)])
def test_a_remarked_dscp_is_followed_to_other_switches(tmp_path, match, harmed):
    steps = {
        "Leaf1": policy("dscp cs3", "remark dscp af41"),
        "Spine1": policy("dscp af41", "remark dscp af42"),
        "Leaf2": policy(match, "deny"),
    }
    readings = {host: edited(backup(host), "100GE1/0/2", blocks, IN) for host, blocks in steps.items()}
    findings = found(check(changed_site(tmp_path), None, readings), POLICY)
    assert [(each.severity, each.where) for each in findings] == [
        ("warning", (("Leaf2", "100GE1/0/2"),))
    ] * harmed
    assert all("drops it after a remark to DSCP 36" in each.message for each in findings)


@pytest.mark.parametrize(
    ("blocks", "expected"),
    [
        (policy("any", "statistics enable"), ("unknown-line", "info")),
        (policy("dscp af11", "deny"), ("unknown-line", "info")),
        (DROP, (RISKY, "warning")),
        ("", (RISKY, "warning")),
    ],
)
def test_a_change_tells_a_harmless_policy_from_a_risky_one(tmp_path, blocks, expected):
    site = changed_site(tmp_path)
    change = plan_change(site, site.switches["Leaf1"], edited(backup("Leaf1"), "100GE1/0/2", blocks, IN))
    assert [(each.code, each.severity) for each in change.findings if IN in each.message] == [expected]


@pytest.mark.parametrize("code", ["unknown-line", RISKY])
def test_a_waiver_from_an_older_plan_keeps_its_reach(tmp_path, code):
    site = changed_site(tmp_path, f"waivers: [{{code: {code}, hosts: ['Leaf[12]'], reason: meant}}]")
    readings = {host: edited(backup(host), "100GE1/0/2", "qos burst-mode enhanced\n", "") for host in PORTS}
    hosts = {place.host for each in found(check(site, None, readings), RISKY) for place in each.where}
    assert hosts == {"Leaf3", "Spine1"}


BGP = "bgp 65001\n #\n ipv4-family unicast\n  peer 192.0.2.1 enable\n"


@pytest.mark.parametrize(
    ("routing", "warns"),
    [
        (BGP, True),
        (BGP + "  maximum load-balancing 3\n", True),
        (BGP + "  maximum load-balancing ebgp 4\n", False),
        (BGP + "ospf 1 router-id 192.0.2.9\n", False),
        (BGP + "  maximum load-balancing 3\nospf 1\n", True),
        (BGP.replace(" #", " peer 192.0.2.1 as-number 65002\n #") + "isis 1\n", True),
        (BGP.replace(" #", " peer 192.0.2.1 as-number 65001\n #") + "isis 1\n", False),
        ("ospf 1\n maximum load-balancing 2\n", True),
    ],
)
def test_a_leaf_needs_a_path_for_each_spine(tmp_path, routing, warns):
    site = make_site(tmp_path, **clos_files(2, 4))
    readings = {name: read_config(f"sysname {name}\n{routing}return\n") for name in ("L1", "S1")}
    hosts = [place.host for each in found(check(site, None, readings), ECMP) for place in each.where]
    assert hosts == ["L1"] * warns


@pytest.mark.parametrize(
    ("blocks", "line", "answer", "words"),
    [
        (policy("any", "remark local-precedence af1"), IN, (1, False, False), "moves it to queue 1"),
        (policy("any", "remark dscp 0"), IN, (4, False, True), "remarks it to DSCP 0"),
        (policy("vlan 7", "deny"), IN, (4, None, True), "drops it, if it matches"),
        (policy("any", "statistics enable"), IN, (4, True, True), "at least 92.9%"),
        ("", "qos queue 4 shaping cir 10 gbps", (4, True, False), "at most 10 of 100 Gb/s"),
    ],
)
def test_explain_gives_the_same_answer(tmp_path, blocks, line, answer, words):
    site, port = changed_site(tmp_path), Port("100GE1/0/2")
    way = journey(site, site.switches["Leaf1"], port, 24, edited(backup("Leaf1"), port, blocks, line))
    assert (way.queue, way.lossless, way.share is not None) == answer
    assert any(words in step.value for step in way.steps)
