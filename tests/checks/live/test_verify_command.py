"""The read-only commands, over real SSH."""

import pytest

from fabric.checks.verify import verify
from fabric.lab.faults import Fault
from fabric.lab.scenarios import play
from fabric.observe.collect import sample_twice
from fabric.site.load import load_site
from fabric.transport.options import Options
from fabric.vrp.snapshot import read_snapshots, write_snapshots
from tests.support.lab import lab_of, vendor_sequence
from tests.support.sites import write_site

SESSION = ("screen-length 0 temporary", "undo terminal ", "quit")  # these end with the login


@pytest.fixture
def running(tmp_path):
    with lab_of(write_site(tmp_path / "inventory"), tmp_path / "lab") as running:
        for name, switch in running.lab.switches.items():
            sequence = vendor_sequence(name, *((9, 5) if name == "Spine1" else (6, 6)))
            switch.type([*sequence, "save"])
        running.lab.advance(600)
        yield running


def causes(result):
    return [(found["code"], found["severity"], found["where"]) for found in result.json["findings"]]


def test_offline_gives_the_live_findings_and_nothing_is_changed(cli, running, tmp_path):
    inventory = ("-i", running.inventory)
    typed = {name: len(running.lab.lines(name)) for name in running.lab.switches}
    assert cli("verify", *inventory).code == 0
    (origin,) = play(running.lab, "storm", 2)
    live = cli("verify", *inventory, "--interval", 0.5, "--format", "json")
    assert live.code == 1
    assert live.json["findings"][0]["where"][0] == {"host": origin.switch, "port": origin.port}

    for name in ("old", "new"):
        assert cli("collect", *inventory, "-o", tmp_path / name).code == 0
    offline = cli(
        "verify", *inventory, "--from", tmp_path / "new", "--since", tmp_path / "old", "--format", "json"
    )
    assert offline.code == 1
    assert [(code, where[0], len(where)) for code, _, where in causes(offline)] == [
        (code, where[0], len(where)) for code, _, where in causes(live)
    ]
    assert offline.json["not_evaluated"] == live.json["not_evaluated"]

    assert cli("discover", *inventory, "-o", tmp_path / "cables.csv").code == 0
    assert len((tmp_path / "cables.csv").read_text().splitlines()) == 1 + 18
    sent = {line for name, count in typed.items() for line in running.lab.lines(name)[count:]}
    assert "display dcb pfc" in sent
    assert {line for line in sent if line and not line.startswith(("display ", *SESSION))} == set()


def test_stored_samples_give_the_very_same_verdict(running, tmp_path):
    play(running.lab, "lossless-drops", 2)
    site = load_site(running.inventory)
    earlier, later = sample_twice(site, site.select_switches(), 0.1, Options())
    write_snapshots(tmp_path / "old", earlier)
    write_snapshots(tmp_path / "new", later)
    live = verify(site, later, earlier)
    assert live.status == "fail"
    assert verify(site, read_snapshots(tmp_path / "new", later), read_snapshots(tmp_path / "old")) == live


@pytest.mark.parametrize(("fault", "arguments"), [("silent", ()), ("unreachable", ("--interval", 0.05))])
def test_an_unreachable_switch_is_unknown_and_the_others_are_judged(cli, running, fault, arguments):
    running.lab.add_fault(Fault(fault, "Leaf2"))
    running.lab.switches["Leaf3"].type(["system-view", "vlan batch 7", "commit", "return"])
    result = cli("verify", "-i", running.inventory, "--timeout", 2, "--format", "json", *arguments)
    assert result.code == 3
    hosts = [(severity, where[0]["host"]) for _, severity, where in causes(result) if severity != "info"]
    assert hosts == [("unknown", "Leaf2"), ("warning", "Leaf3")]


def test_discover_keeps_a_sheet_that_differs(cli, running, tmp_path):
    sheet = tmp_path / "cabling.csv"
    sheet.write_text("kept by hand\n")
    arguments = ("discover", "-i", running.inventory, "--limit", "Leaf1", "-o", sheet)
    assert (cli(*arguments).code, sheet.read_text()) == (2, "kept by hand\n")
    assert cli(*arguments, "--force").code == 0
    assert "Leaf1,100GE1/0/1,gpu01,eth2,3\n" in sheet.read_text()


@pytest.mark.parametrize(
    "arguments",
    [("--since", "."), ("--from", ".", "--interval", 5), ("--interval", 0), ("--interval", "nan")],
)
def test_wrong_usage(cli, tmp_path, arguments):
    result = cli("verify", "-i", write_site(tmp_path), *arguments)
    assert result.code == 2
    assert "`--" in result.err
