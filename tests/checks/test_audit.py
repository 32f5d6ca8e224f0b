"""`verify` judges the configuration that runs, whoever owns the setting."""

import random
import re
from typing import NamedTuple

import pytest

from fabric.checks.gate import new_errors
from fabric.checks.static import check, check_snapshots
from fabric.checks.verify import verify
from fabric.findings import Place
from fabric.site.load import load_site
from fabric.vrp import commands as show
from fabric.vrp.snapshot import Snapshot, read_snapshots, write_snapshots
from tests.support.fabrics import rails, write_fabric
from tests.support.lab import lab_of
from tests.support.mutation import added, running_configurations
from tests.support.mutation_tables import policy
from tests.support.observed import Fabric, clos_site, summary
from tests.support.sites import MODELS, example, make_site

KEEP = {"keep": ["pfc"]}
INBOUND = "traffic-policy P inbound"
POLICY = "policy-defeats-lossless"
SHAPED = "qos queue 4 shaping cir 10000000 kbps pir 10000000 kbps"
ONE_PATH = "bgp 65001; ipv4-family unicast;  maximum load-balancing 1"


def adding(on_port="", on_switch=""):
    return lambda text, port: added(text, port, on_port, on_switch)


def without(line):
    return lambda text, port: re.sub(rf"(interface {port}\n(?: .*\n)*?) {line}.*\n", r"\1", text)


def on_a_profile_for_priority_3(text, port):
    bound = re.sub(rf"(interface {port}\n(?: .*\n)*? dcb pfc enable)", r"\1 OLD", text)
    return added(bound, port, "", "dcb pfc OLD; priority 3")


def by_a_subinterface(text, port):
    return added(text, port, "", "interface PORT.1 mode l2; encapsulation dot1q vid 10")


class Row(NamedTuple):
    edit: object
    code: str
    severity: str = "error"
    plan: object = None


ROWS = {
    "kept PFC is off": Row(without("dcb pfc enable"), "roce-not-lossless", plan=KEEP),
    "planned PFC is off": Row(without("dcb pfc enable"), "drift"),
    "a kept profile lacks the priority": Row(on_a_profile_for_priority_3, "roce-not-lossless", plan=KEEP),
    "short frames": Row(adding("jumboframe enable 1600"), "mtu-too-small"),
    "a policy remarks the DSCP": Row(adding(INBOUND, policy("remark dscp default")), POLICY),
    "a policy changes the queue": Row(adding(INBOUND, policy("remark local-precedence af1")), POLICY),
    "a policy polices": Row(adding(INBOUND, policy("car cir 1000000 kbps")), POLICY),
    "a policy drops": Row(adding(INBOUND, policy("deny")), POLICY),
    "a policy may drop": Row(adding(INBOUND, policy("deny", "if-match vlan 10")), POLICY, "warning"),
    "a sub-interface trusts 802.1p": Row(by_a_subinterface, "subinterface-trust"),
    "the queue is shaped": Row(adding(SHAPED), "lossless-shaped", "warning"),
    "too few paths": Row(adding("", ONE_PATH), "ecmp-impaired", "warning"),
}


def site_of(folder, dialect="V300-B", plan=None):
    return clos_site(folder, dialect, 2, 2, 2, plan=example("plan") | (plan or {}))


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return {name: running_configurations(site_of(tmp_path_factory.mktemp("site"), name)) for name in MODELS}


def backups(configurations):
    return {name: Snapshot(name, {show.CONFIGURATION: text}) for name, text in configurations.items()}


def serious(verdict):
    return [finding for finding in verdict.findings if finding.severity != "info"]


def proved(verdict, code):
    return next(((each.count, each.of) for each in verdict.proved if each.check == code), None)


def live_and_stored(cli, site, configurations, host, folder):
    """The exit code and the findings above notes, which a snapshot must give just as the switch does."""
    with lab_of(site, folder / "lab", configurations) as running:
        where = ("-i", running.inventory, "--limit", host)
        outcomes = [cli("verify", *where, "--format", "json")]
        assert cli("collect", *where, "-o", folder / "snapshot").code == 0
    outcomes.append(cli("verify", *where, "--from", folder / "snapshot", "--format", "json"))
    live, stored = (
        (each.code, [found for found in each.json["findings"] if found["severity"] != "info"])
        for each in outcomes
    )
    assert live == stored
    return live


@pytest.mark.parametrize("dialect", MODELS)
@pytest.mark.parametrize("name", ROWS)
def test_a_fault_is_one_finding_at_its_place(cli, tmp_path, sound, name, dialect):
    row, dice = ROWS[name], random.Random(name + dialect)
    site = site_of(tmp_path / "inventory", dialect, row.plan)
    host = dice.choice(["Leaf1", "Leaf2"])
    port = dice.choice(site.switches[host].ports)
    configurations = sound[dialect] | {host: row.edit(sound[dialect][host], port)}
    code, findings = live_and_stored(cli, site, configurations, host, tmp_path)
    assert [(each["code"], each["severity"]) for each in findings] == [(row.code, row.severity)]
    assert code == (row.severity == "error")
    assert findings[0]["where"] in ([{"host": host, "port": port}], [{"host": host, "port": None}])
    assert len(serious(verify(site, backups(configurations)))) == 1  # with the far ends read too


@pytest.mark.parametrize("dialect", MODELS)
def test_a_replacement_switch_lacks_its_trunk_and_routed_ports(cli, tmp_path, dialect):
    def declaring(folder, **layout):
        data = {"role": "leaf", "model": MODELS[dialect], "ports": ["100GE1/0/1-4"], **layout}
        return make_site(tmp_path / folder, hosts={"Leaf1": {"data": data}}, groups=None, cabling=None)

    site = declaring("declared", trunks={"Eth-Trunk1": ["100GE1/0/1-2"]}, routed=["100GE1/0/4"])
    bare = declaring("bare")
    replacement = running_configurations(bare)
    code, (finding,) = live_and_stored(cli, site, replacement, "Leaf1", tmp_path)
    assert (code, finding["code"]) == (1, "port-layout-wrong")
    assert [place["port"] for place in finding["where"]] == ["100GE1/0/1", "100GE1/0/2", "100GE1/0/4"]
    assert check_snapshots(site, backups(replacement)).status == "fail"
    original = backups(running_configurations(site))
    assert proved(verify(site, original), "port-layout-wrong") == (3, 3)
    assert summary(verify(bare, original)) == set()


@pytest.mark.parametrize("dialect", MODELS)
def test_swapped_rails_are_one_warning(cli, tmp_path, dialect):
    servers, uplinks = rails(groups=1, size=3, width=2)
    server = random.Random(dialect).choice(list(servers))
    servers[server].reverse()
    hosts = write_fabric(tmp_path / "inventory", servers, uplinks) / "hosts.yaml"
    hosts.write_text(hosts.read_text().replace(MODELS["V200"], MODELS[dialect]))
    site = load_site(hosts.parent)
    (planned,) = (each for each in check(site).findings if each.code == "miscabled-rail")
    assert (planned.severity, planned.where[:2]) == (
        "warning",
        (Place(server, "eth0"), Place(server, "eth1")),
    )
    configurations = running_configurations(site)
    code, (finding,) = live_and_stored(cli, site, configurations, "Leaf*", tmp_path)
    assert (code, finding["message"]) == (0, planned.message)


def test_a_factory_switch_is_one_error(tmp_path, sound):
    site = site_of(tmp_path)
    factory = Fabric(site, configured=False).lab.switches["Leaf2"].configuration()
    verdict = verify(site, backups(sound["V300-B"] | {"Leaf2": factory}))
    (finding,) = serious(verdict)
    assert (finding.code, finding.where) == ("drift", (Place("Leaf2"),))
    assert "PFC is off, but the plan wants on (profile default, mode manual)" in finding.evidence
    assert any("roce-not-lossless" in line for line in finding.evidence)
    assert proved(verdict, "drift") == proved(verdict, "roce-not-lossless") == (8, 12)


def test_drift_does_not_hide_a_fault_that_apply_would_leave(tmp_path, sound):
    text = sound["V300-B"]["Leaf1"].replace("weight 65", "weight 60")
    leaf = added(text, "100GE1/0/1", "jumboframe enable 1600", "")
    verdict = verify(site_of(tmp_path), backups(sound["V300-B"] | {"Leaf1": leaf}))
    assert [finding.code for finding in serious(verdict)] == ["drift", "mtu-too-small"]


@pytest.mark.parametrize(
    ("waived", "left"), [(["drift"], ["roce-not-lossless"]), (["drift", "roce-not-lossless"], [])]
)
def test_a_waiver_silences_its_own_code_and_proves_nothing(tmp_path, sound, waived, left):
    site = site_of(tmp_path, plan={"waivers": [{"code": code, "reason": "known"} for code in waived]})
    leaf = without("dcb pfc enable")(sound["V300-B"]["Leaf1"], "100GE1/0/1")
    verdict = verify(site, backups(sound["V300-B"] | {"Leaf1": leaf}))
    assert [finding.code for finding in serious(verdict)] == left
    assert proved(verdict, "drift") == proved(verdict, "roce-not-lossless") == (11, 12)


def test_a_switch_that_was_not_read_is_not_counted_right(tmp_path, sound):
    verdict = verify(site_of(tmp_path), backups(sound["V300-B"]) | {"Spine1": Snapshot("Spine1")})
    assert (proved(verdict, "drift"), proved(verdict, "link-qos-mismatch")) == ((10, 12), (2, 4))


def test_a_plan_proves_nothing_of_what_it_keeps_or_cannot_set(tmp_path):
    assert proved(check(site_of(tmp_path / "whole")), "roce-not-lossless") == (12, 12)
    verdict = check(site_of(tmp_path / "kept", plan=KEEP))
    assert (proved(verdict, "roce-not-lossless"), proved(verdict, "mtu-too-small")) == ((0, 12), None)


def test_a_pass_that_proved_nothing_is_unknown(tmp_path):
    hosts = {"Leaf1": {"data": {"role": "leaf", "model": MODELS["V300-B"]}}}
    plan = example("plan") | {"keep": ["trust", "scheduling", "pfc", "ecn"], "names": {"port_group": None}}
    site = make_site(tmp_path, plan=plan, hosts=hosts, groups=None, cabling=None)
    snapshots = backups({"Leaf1": "#\nsysname Leaf1\n#\nreturn\n"})
    for verdict in (verify(site, snapshots), check_snapshots(site, snapshots)):
        assert (verdict.status, verdict.findings[0].code) == ("unknown", "nothing-proved")


@pytest.mark.parametrize("dialect", MODELS)
@pytest.mark.parametrize("old_fault", ["", "jumboframe enable 1600"])
def test_a_half_rolled_fabric_does_not_stop_the_gate(tmp_path, sound, dialect, old_fault):
    site = site_of(tmp_path, dialect)
    factory = {name: box.configuration() for name, box in Fabric(site, configured=False).lab.switches.items()}
    first, done = (added(each["Leaf1"], "100GE1/0/1", old_fault, "") for each in (factory, sound[dialect]))
    before = verify(site, backups(factory | {"Leaf1": first}))
    after = verify(site, backups(factory | {"Leaf1": done}))
    assert (after.status, new_errors(before, after, {"Leaf1"})) == ("fail", [])


def test_the_gate_stops_for_a_kept_setting_that_went_wrong(tmp_path, sound):
    site, kept = site_of(tmp_path, plan=KEEP), sound["V300-B"]
    broken = kept | {"Leaf1": without("dcb pfc enable")(kept["Leaf1"], "100GE1/0/1")}
    (error,) = new_errors(verify(site, backups(kept)), verify(site, backups(broken)), {"Leaf1"})
    assert (error.code, error.where) == ("roce-not-lossless", (Place("Leaf1", "100GE1/0/1"),))


def test_watch_fails_on_what_it_is_asked_to(cli, tmp_path, sound):
    with lab_of(site_of(tmp_path / "inventory"), tmp_path / "lab", sound["V300-B"]) as running:
        once = ("watch", "-i", running.inventory, "--limit", "Leaf1", "--count", 1)
        assert (cli(*once).code, cli(*once, "--fail-on", "not-evaluated").code) == (0, 3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_collected_reply_that_was_saved_again(tmp_path, sound, encoding):
    write_snapshots(tmp_path / "snapshot", backups(sound["V300-B"]))
    reply = tmp_path / "snapshot" / "Leaf1" / "display_current-configuration.txt"
    reply.write_text(reply.read_text(), encoding=encoding, newline="\r\n")
    verdict = verify(site_of(tmp_path / "inventory"), read_snapshots(tmp_path / "snapshot"))
    assert verdict.status == "pass"


def test_check_names_a_display_that_it_passed_over(tmp_path, sound):
    log = (
        f"<Leaf1>display current-configuration\n{sound['V300-B']['Leaf1']}\n"
        "<Leaf1>display dcb pfc | include 17\n100GE1/0/1 4 0 0 17\n<Leaf1>\n"
    )
    (tmp_path / "Leaf1.log").write_text(log)
    verdict = check_snapshots(site_of(tmp_path / "inventory"), read_snapshots(tmp_path, ["Leaf1"]))
    assert verdict.status == "pass"
    assert any("a filter narrows it" in each.reason for each in verdict.not_evaluated)


@pytest.mark.parametrize("dialect", MODELS)
@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (r" priority 4\b", " priority 5", "roce-not-lossless"),
        (r"diffserv domain ds1\n( .*\n)*", "", "trust-incomplete"),
    ],
)
def test_what_follows_from_a_kept_setting_is_its_evidence(tmp_path, sound, dialect, old, new, code):
    site = site_of(tmp_path, dialect, {"keep": ["pfc", "trust"]})
    read = backups(sound[dialect] | {"Leaf1": re.sub(old, new, sound[dialect]["Leaf1"])})
    for judge in (verify, check_snapshots):
        (finding,) = serious(judge(site, read))
        assert (finding.code, finding.severity) == (code, "error")
        assert any("link-qos-mismatch" in line for line in finding.evidence)


def test_waiving_the_trust_does_not_hide_that_roce_is_lossy(tmp_path, sound):
    site = site_of(tmp_path, plan={"waivers": [{"code": "trust-incomplete", "reason": "tagged"}]})
    unmapped = sound["V300-B"]["Leaf1"].replace("24 phb af4", "24 phb af1")
    verdict = check_snapshots(site, backups({"Leaf1": unmapped}))
    assert [each.code for each in serious(verdict)] == ["lossless-misrouted"]
    assert proved(verdict, "roce-not-lossless") is None
