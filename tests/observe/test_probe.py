"""`collect --probe`."""

import json
import zipfile
from dataclasses import replace

import pytest

from fabric.observe.probe import judge
from fabric.site.ports import Port
from tests.support.observed import Fabric, clos_site, edited
from tests.support.rollouts import bench_of, plan

SECRET = "snmp-agent community read cipher hunter2hunter2"


def test_it_sends_only_displays_and_bundles_the_replies_without_secrets(cli, tmp_path):
    with bench_of(tmp_path, "V300-B", new=plan()) as bench:
        bench.by_hand("Leaf1", SECRET)
        before = len(bench.lab.events)
        outcome = cli("collect", "--probe", "-i", bench.inventory, "-o", tmp_path / "probe")
        sent = {event["line"].split()[0] for event in bench.lab.events[before:] if event["event"] == "line"}
    assert sent - {"quit"} == {"display", "screen-length"}
    assert outcome.code == 0, outcome.out
    assert "`display dcb pfc buffer` has the layout that fabricc reads" in outcome.out
    with zipfile.ZipFile(tmp_path / "probe.zip") as bundle:
        texts = {name: bundle.read(name).decode() for name in bundle.namelist()}
    assert "snmp-agent" in texts["Leaf1/display_current-configuration.txt"]
    assert not any("hunter2" in text for text in texts.values())
    assert json.loads(texts["probe.json"])["status"] == "pass"


@pytest.fixture(scope="module")
def collected(tmp_path_factory):
    fabric = Fabric(clos_site(tmp_path_factory.mktemp("site"), "V300-B", leaves=2, spines=1))
    return fabric.site, fabric.snapshots()


@pytest.mark.parametrize(
    ("command", "pattern", "replacement", "assumption"),
    [
        ("display dcb pfc buffer", "Xoff", "Stop", "has the layout"),
        ("display dcb pfc buffer", r"3\(D\)", "5(D)", "assumed defaults"),
        ("display current-configuration", " dcb pfc enable", " dcb pfc on", "PFC prints"),
        ("display current-configuration", "\nreturn", "\ninterface 100GE1/0/99\n#\nreturn", "catalogue"),
    ],
)
def test_a_switch_that_differs_fails_the_assumption(collected, command, pattern, replacement, assumption):
    site, snapshots = collected
    assert judge(site, snapshots).status == "pass"
    verdict = judge(site, edited(snapshots, "Leaf1", command, pattern, replacement))
    assert [assumption in each.message for each in verdict.findings if each.severity == "error"] == [True]


@pytest.mark.parametrize(("flag", "status"), [("dscp", "pass"), ("outer 8021p", "fail")])
def test_what_a_port_really_trusts_is_read(collected, flag, status):
    site, snapshots = collected
    port = Port(site.switches["Leaf1"].ports[0])
    reply = {
        f"display qos configuration interface {port}": f" interface {port}\n trust flag        : {flag}  \n"
    }
    leaf = replace(snapshots["Leaf1"], outputs={**snapshots["Leaf1"].outputs, **reply})
    assert judge(site, {"Leaf1": leaf}).status == status
