"""`fabricc ports`."""

import csv
import json

import pytest

import fabric as api
from fabric.findings import Finding, Place
from fabric.lab.scenarios import play
from fabric.lab.spec import End
from fabric.lab.traffic import line_rate
from fabric.vrp import commands as show
from fabric.vrp.snapshot import HEALTH_COMMANDS, Snapshot, write_snapshots
from tests.support.lab import lab_of
from tests.support.observed import Fabric, apply_plan, clos_site, edited
from tests.support.recordings import fabric_at_night, minute, record


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return clos_site(tmp_path_factory.mktemp("site"), "V200", 2, 2, 2)


def troubled(site, scenario):
    fabric = Fabric(site)
    origins = play(fabric.lab, scenario, 1)
    later, earlier = fabric.samples()
    return fabric.lab, origins and Place(*origins[0][1:3]), {"source": later, "since": earlier}


@pytest.mark.parametrize(
    ("scenario", "keys"),
    [
        ("dirty-optic", ["errors", "light"]),
        ("flapping-link", ["flap"]),
        ("hot-uplink", ["load"]),
        ("heavy-marking", ["marks"]),
        ("lossless-drops", ["drops"]),
        ("slow-receiver", ["pauses"]),
        ("storm", []),
    ],
)
def test_the_ill_cable_comes_first(site, scenario, keys):
    _, origin, evidence = troubled(site, scenario)
    for key in ("worst", *keys):
        (row,) = api.ports(site, sort=key, worst=1, **evidence).rows
        assert (origin in (row.place, row.peer), row.status in ("error", "warning")) == (True, True)


def test_each_cable_is_one_row_with_the_labs_figures(site):
    lab, origin, evidence = troubled(site, "hot-uplink")
    document = json.loads(api.render(api.ports(site, **evidence), "json"))
    ends = [{(row["host"], row["port"]), (row["peer"], row["peer_port"])} for row in document["rows"]]
    assert sorted(map(sorted, ends)) == sorted(sorted(link[:2]) for link in site.links)
    for row in document["rows"]:
        for prefix, end in (
            ("", End(row["host"], row["port"])),
            ("peer_", End(row["peer"], row["peer_port"])),
        ):
            if end.device not in lab.switches:
                assert row["peer_load"] is None
                continue
            rates = lab.switches[end.device].meters[end.port].rates
            load = rates.packets / line_rate(row["gbps"])
            seen = [row[prefix + name] for name in ("load", "pauses_received", "pauses_sent", "mark_rate")]
            assert seen == pytest.approx([load, rates.received, rates.sent, rates.marks], rel=0.02, abs=0.05)
            assert row[f"{prefix}queue_loads"][4] == pytest.approx(load, rel=0.02)
    uneven = document["balance"][0]
    assert (uneven["host"], max(uneven["loads"], key=uneven["loads"].get)) == origin
    assert (len(document["balance"]), uneven["imbalance"] > 1.8) == (2, True)


def test_a_switch_that_was_not_read_is_never_ok(site):
    evidence = troubled(site, "healthy")[2]
    evidence["source"]["Leaf2"] = Snapshot("Leaf2", failure=Finding("unreachable", "unknown", "no route"))
    table = api.ports(site, **evidence)
    assert [(row.place.host, row.status) for row in table.rows] == [
        *[("Leaf2", "unknown")] * 4,
        *[("Leaf1", "pass")] * 4,
    ]
    assert (table.verdict.exit_code, table.rows[0].near.load) == (3, None)


def test_csv_keeps_numbers_as_numbers_and_text_as_text(cli, site, tmp_path):
    later = troubled(site, "healthy")[2]["source"]
    write_snapshots(tmp_path, edited(later, "Leaf1", show.TRANSCEIVERS, r"LAB\d+", "=1+1"))
    outcome = cli("ports", "-i", site.folder, "--from", tmp_path, "--sort", "name", "-o", tmp_path / "p.csv")
    rows = list(csv.DictReader((tmp_path / "p.csv").read_text().splitlines()))
    assert (outcome.code, len(rows), rows[0]["serial"], rows[0]["drop_rate"]) == (0, 8, "'=1+1", "")
    assert float(rows[0]["rx_dbm"]) < 0
    assert sum(float(row["uplink_share"] or 0) for row in rows) == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--sort", "lihgt"], "light"),
        (["--worst", "0"], "leaves no row"),
        (["--at", "02:10"], "only a recording"),
        (["--since", "old"], "needs the newer"),
        (["--window", "5m"], "add `--at"),
    ],
)
def test_wrong_options_are_refused_before_any_switch_is_read(cli, site, monkeypatch, options, said):
    monkeypatch.delattr("fabric.observe.verification.verify")
    outcome = cli("ports", "-i", site.folder, *options)
    assert (outcome.code, said in outcome.err) == (2, True)


def test_a_recording_gives_the_table_of_that_time(site, tmp_path):
    fabric, path = fabric_at_night(site), tmp_path / "fabric.db"
    (origin,) = play(fabric.lab, "dirty-optic", 1)
    record(fabric, path, 3)
    table = api.ports(site, source=path, at=minute(3))
    assert (origin[1:3] in table.rows[0][:2], table.rows[0].most("error_rate") > 0.9) == (True, True)
    gap = api.ports(site, source=path, at=minute(300))
    assert ({row.status for row in gap.rows}, gap.verdict.exit_code) == ({"unknown"}, 3)


def test_live_commands_send_only_displays_and_a_gate_none_of_the_slow_ones(cli, site, tmp_path):
    with lab_of(site, tmp_path / "lab") as running:
        lab, inventory = running.lab, ("-i", running.inventory)
        apply_plan(lab, site)
        lab.advance(600)

        def sent(*command):
            before = len(lab.lines("Leaf1"))
            return cli(*command, *inventory), lab.lines("Leaf1")[before:]

        (origin,) = play(lab, "dirty-optic", 1)
        for command, details in ((["ports"], 2), (["verify"], 1), (["verify", "--servers", "gpu[01-04]"], 1)):
            outcome, lines = sent(*command, "--interval", 0.2)
            assert origin.port in outcome.out
            assert [lines.count(each) for each in HEALTH_COMMANDS] == [details, 1, 1, 1, 1]
            session = ("display ", "screen-length 0 temporary", "undo terminal ", "quit")
            assert [line for line in lines if line and not line.startswith(session)] == []
        play(lab, "healthy")
        lab.switches["Leaf1"].type(
            ["system-view", "interface 100GE1/0/1", "qos queue 4 drr weight 9", "commit", "return"]
        )
        outcome, lines = sent("apply", "--yes", "--interval", 0.1)
        assert (outcome.code, "commit" in " ".join(lines), set(lines) & set(HEALTH_COMMANDS)) == (
            0,
            True,
            set(),
        )


def test_backups_give_no_figures_and_no_pass(site):
    table = api.ports(site, source=Fabric(site).snapshots((show.VERSION, show.CONFIGURATION)))
    assert ({row.status for row in table.rows}, table.verdict.exit_code) == ({"unknown"}, 3)


def test_without_queue_counters_the_drops_are_the_ports_discards(site):
    fabric = Fabric(site, readings=["no-v200-counters"])
    (origin,) = play(fabric.lab, "lossless-drops", 1)
    earlier = fabric.snapshots()
    fabric.lab.advance(30)
    (row,) = api.ports(site, source=fabric.snapshots(), since=earlier, sort="drops", worst=1).rows
    assert (row.place, row.near.drop_rate) == (origin[1:3], pytest.approx(1200, rel=0.02))
