import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from types import SimpleNamespace

import pytest

from fabric import api
from fabric.checks.live.diagnosis import Diagnosis
from fabric.findings import Verdict
from fabric.lab import scenarios
from fabric.observe import packing, remembered
from fabric.observe.recording import Recorder, read_recording
from fabric.observe.times import parse_time
from fabric.report.formats import render
from fabric.site.clos import Clos
from fabric.site.load import load_site
from fabric.site.starter import init
from fabric.vrp import commands as show
from fabric.vrp.redaction import redact
from fabric.vrp.snapshot import Snapshot
from tests.support.jobs import LOCAL
from tests.support.lab import lab_of
from tests.support.observed import edited
from tests.support.recordings import NIGHT, fabric_at_night, minute, record, traces_name_the_cable, trials
from tests.support.sites import EXAMPLE, MODELS
from tests.support.ssh import eventually


@pytest.fixture(autouse=True)
def _in_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """A slow receiver from 02:08:30 to 02:17, drops from 02:21 to 02:25, a gap from 02:28 to 02:40."""
    path, fabric = tmp_path_factory.mktemp("night") / "fabric.db", fabric_at_night(load_site(EXAMPLE))
    slow = scenarios.episode(fabric.lab, "slow-receiver", 510, 510)
    drops = scenarios.episode(fabric.lab, "lossless-drops", 1260, 240, seed=1)
    taken = record(fabric, path, 15)
    fabric.lab.advance(600)
    record(fabric, path, 3)
    return SimpleNamespace(path=path, fabric=fabric, site=fabric.site, slow=slow, drops=drops, taken=taken)


@pytest.fixture
def at(cli, night):
    def verify(minutes, *more, source=night.path):
        return cli("verify", "-i", EXAMPLE, "--from", source, "--at", minute(minutes), *more)

    return verify


def epoch(text):
    return datetime.fromisoformat(text).timestamp()


def test_episodes_begin_and_end_within_a_round_even_beyond_the_window(at, night):
    outcome = at(19, "--window", "8m", "--format", "json")
    assert outcome.code == 1
    for code, truth in (("slow-receiver", night.slow), ("lossless-drop", night.drops)):
        found = next(each for each in outcome.json["findings"] if each["code"] == code)
        assert tuple(found["where"][0].values()) == truth.origins[0][1:3]
        assert 0 <= truth.start - epoch(found["start"]) <= 120
        assert abs(epoch(found["end"]) - truth.end) <= 120
    assert not {"slow-receiver", "lossless-drop"} & {each["check"] for each in outcome.json["proved"]}
    text, port = at(19).out, night.drops.origins[0]
    assert f"02:08-02:18 {night.slow.origins[0].peer} eth2 slow receiver" in text
    assert f"02:20-02:26 {port.switch} {port.port} dropped 288 k; " in text
    assert "dropped 108 k on the way in" in text


def test_trouble_that_came_and_went_is_named_first_and_timed_within_a_round(night, tmp_path):
    cases = [("congested-port", 186), *((name, seed) for seed, name in enumerate(LOCAL, 1))]
    assert list(trials(night.site, tmp_path / "db", cases)) == ["right"] * len(cases)
    assert traces_name_the_cable(night.site, 0)


def test_a_replay_finds_what_the_two_snapshots_do(night):
    replayed = api.verify(night.site, source=night.path, at=minute(11.5), window="1s")
    direct = api.verify(night.site, source=night.taken[6], since=night.taken[5])
    assert replayed.ports == direct.ports != ()
    assert replayed.verdict.proved == direct.verdict.proved
    assert {(each.code, each.where) for each in replayed.verdict.findings} == {
        (each.code, each.where) for each in direct.verdict.findings
    }


def test_only_a_calm_window_without_a_gap_passes(at):
    assert at(3, "--window", "6m", "--fail-on", "warning").code == 0
    assert at(3, "--window", "7m").code == at(-60).code == at(35, "--window", "1m").code == at(90).code == 3
    assert "cut short" in at(1).out
    gaps = at(41, "--window", "4m", "--format", "json").json["window"]["gaps"]
    assert [(epoch(each["start"]), epoch(each["end"])) for each in gaps] == [(NIGHT + 2340, NIGHT + 2400)]


def test_a_job_is_blamed_only_for_what_reached_it(night):
    def network(servers, minutes, window):
        report = api.verify(night.site, source=night.path, at=minute(minutes), window=window, servers=servers)
        return report.network, report.window.lines

    answer, lines = network(night.slow.origins[0].peer, 6, "10m")
    assert (answer, "slow receiver" in lines[0]) == ("at-fault", True)
    apart = next(name for name in night.site.servers if name != night.drops.origins[0].peer)
    assert network(apart, 23, "4m") == ("clear", [])
    assert network(night.drops.origins[0].peer, 19.5, "2m")[0] == "at-fault"
    assert network(apart, 27, "4m")[0] == network(apart, 35, "1m")[0] == "cannot-tell"


def test_a_switch_that_was_left_out_and_a_round_that_came_late_are_gaps(night, tmp_path):
    path = tmp_path / "part.db"
    with Recorder(path, 86400) as recorder:
        for number in (0, 1, 4):
            diagnosis = Diagnosis(Verdict(hosts=("Leaf1",)))
            recorder.add(NIGHT + 120 * number, 60, {"Leaf1": night.taken[number]["Leaf1"]}, diagnosis)

    def status(minutes, limit):
        return api.verify(
            night.site, source=path, at=minute(minutes), window="1m", limit=limit
        ).verdict.status

    assert (status(1, "Leaf1"), status(1, "Leaf[1-2]"), status(5, "Leaf1")) == ("pass", "unknown", "unknown")


def test_packing_gives_back_every_character():
    dice, parts = random.Random(0), [*"0019  %d*-\n٣é", "9" * 19, "0" * 18]
    texts = ["".join(dice.choices(parts, k=dice.randrange(12))) for _ in range(200)]
    texts += ["{:9} {:<4}|{:02}".format(*dice.choices((0, 7, 7, 12, 99999), k=3)) for _ in range(50)]
    base = {}
    for text in texts:
        snapshot = Snapshot("leaf", {"display x": text}, {"display x": 1.5})
        base = packing.unpack(packing.pack(snapshot, base), base)
        assert packing.snapshot_of("leaf", base).outputs == {"display x": redact(text)}


def test_no_secret_is_stored(night, tmp_path):
    secret = edited(night.taken[0], "Leaf1", show.CONFIGURATION, "^#$", "snmp-agent community read hunter")
    with Recorder(tmp_path / "secret.db", 60) as recorder:
        recorder.add(NIGHT, 30, secret, Diagnosis(Verdict()))
    with read_recording(tmp_path / "secret.db") as recording:
        stored = recording.snapshots("Leaf1", 1)[0].outputs[show.CONFIGURATION]
    assert "snmp-agent community read ******\n" in stored


def test_pruning_bounds_the_file_and_spares_what_a_reader_or_a_kept_round_needs(tmp_path):
    path = tmp_path / "short.db"

    def add(number):
        snapshot = Snapshot("leaf", {"display x": f"count {number**3}"})
        recorder.add(NIGHT + number, 1, {"leaf": snapshot}, Diagnosis(Verdict()))

    def counts(recording):
        numbers = [each.number for each in recording.rounds(0, NIGHT + 999)]
        texts = [recording.snapshots("leaf", n)[0].outputs["display x"] for n in (numbers[0] - 1, *numbers)]
        assert texts == [f"count {n**3}" for n in (numbers[0] - 1, *numbers)]
        return numbers

    with Recorder(path, 2) as recorder:
        for number in range(1, 40):
            add(number)
            if number > 3:
                with read_recording(path) as recording:
                    assert counts(recording) == [number - 2, number - 1, number]
        with read_recording(path) as early:
            for number in range(40, 50):
                add(number)
            assert counts(early) == [37, 38, 39]
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("SELECT count(*) FROM replies").fetchone()[0] <= 3 + 9
    assert [each.name for each in tmp_path.iterdir()] == [path.name]


def test_a_busy_switch_takes_under_4_kb_a_round(tmp_path):
    init(tmp_path / "site", clos=Clos(1, 1, 32, MODELS["V200"], MODELS["V200"]))
    fabric = fabric_at_night(load_site(tmp_path / "site"))
    scenarios.play(fabric.lab, "healthy")
    leaf = next(name for name, switch in fabric.site.switches.items() if len(switch.ports) == 64)
    base = packing.unpack(packing.pack(fabric.snapshots()[leaf], {}), {})
    fabric.lab.advance(60)
    assert len(packing.pack(fabric.snapshots()[leaf], base)) < 3700


def test_a_killed_watch_leaves_whole_rounds_and_a_full_disk_only_stops_the_recording(night, tmp_path, cli):
    backups = {name: switch.configuration() for name, switch in night.fabric.lab.switches.items()}
    path = tmp_path / "live.db"

    def rounds():
        with read_recording(path) as recording:
            return recording.rounds(0, time.time())

    with lab_of(EXAMPLE, tmp_path / "lab", backups) as running:
        site = ["-i", running.inventory, "--limit", "Leaf1"]
        watch = ["watch", *site, "--record", path, "--interval", "0.05", "--format", "json"]
        with subprocess.Popen([sys.executable, "-m", "fabric", *watch], stdout=subprocess.PIPE) as process:
            try:
                assert all(process.stdout.readline() for _ in range(3))
                assert "another `watch`" in cli(*watch).err
                assert eventually(lambda: len(rounds()) > 3)
            finally:
                process.kill()
        last = datetime.fromtimestamp(rounds()[-1].time - 0.001).isoformat()
        assert cli("verify", *site, "--from", path, "--at", last).code == 0

        no_room = ["sh", "-c", 'ulimit -f 8 && exec "$@"', "sh", sys.executable, "-m", "fabric"]
        full = subprocess.run([*no_room, *watch, "--count", "2"], capture_output=True, text=True)
        assert (full.returncode, full.stdout.count("\n"), full.stderr.count("has stopped")) == (0, 2, 1)
        assert cli("verify", *site, "--from", path, "--at", last).code == 0
        assert cli("verify", *site, "--at", last).code == 3
        assert {line.split()[0] for line in running.lab.lines("Leaf1")} == {"display", "screen-length"}


def test_a_disk_that_fills_in_a_round_keeps_the_rounds_before(night, tmp_path):
    path = shutil.copy(night.path, tmp_path / "full.db")
    with Recorder(path, 86400) as recorder:
        recorder._database.execute("PRAGMA max_page_count = 1")
        recorder.add(NIGHT + 3000, 120, night.taken[0], Diagnosis(Verdict()))
        assert "disk is full" in recorder.stopped.message
    assert path.stat().st_size == night.path.stat().st_size
    with read_recording(path) as recording:
        assert recording.ends()[1].time == NIGHT + 44 * 60


def test_other_files_are_refused_and_left_alone(at, night, cli, tmp_path):
    text, foreign, newer, cut = (tmp_path / name for name in ("notes", "other.db", "newer.db", "cut.db"))
    text.write_text("not a database\n" * 99)
    cut.write_bytes(night.path.read_bytes()[:9000])
    shutil.copy(night.path, newer)
    for path, statement in ((foreign, "CREATE TABLE mine (x)"), (newer, "PRAGMA user_version = 2")):
        with closing(sqlite3.connect(path)) as database:
            database.execute(statement)
    for path, cause in ((text, "not a recording"), (foreign, "not a recording"), (newer, "version 2")):
        before = path.read_bytes()
        for outcome in (at(3, source=path), cli("watch", "-i", EXAMPLE, "--record", path)):
            assert (outcome.code, cause in outcome.err) == (2, True)
        assert path.read_bytes() == before
    assert (at(3, source=cut).code, at(3, source=tmp_path / "absent").code) == (3, 2)


@pytest.mark.parametrize(
    "more",
    [("--at", each) for each in ("25:00", "2025-03-14", "yesterday", "9999-01-01T00:00", "0001-01-01T00:00")]
    + [("--window", "20"), ("--window", "0m"), ("--interval", "30")],
)
def test_a_bad_time_is_a_usage_error(at, more):
    assert at(3, *more).code == 2


def test_a_time_of_day_is_the_latest_such_local_time(monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
    time.tzset()
    monkeypatch.setattr(time, "time", lambda: epoch("2025-03-30T09:00+02:00"))
    assert parse_time("8:59") == parse_time("2025-03-30 08:59") == epoch("2025-03-30T06:59Z")
    assert parse_time("09:01") == epoch("2025-03-29T09:01+01:00")
    assert parse_time("02:10") == epoch("2025-03-29T02:10+01:00")  # skipped that night
    monkeypatch.setattr(time, "time", lambda: epoch("2025-10-26T09:00+01:00"))
    assert parse_time("02:10") == epoch("2025-10-26T02:10+01:00")  # the second of two


def test_without_a_recording_the_switches_tell_little_even_with_a_wrong_clock():
    fabric = fabric_at_night(load_site(EXAMPLE))
    (origin,) = scenarios.episode(fabric.lab, "lossless-drops", 60, 240).origins
    fabric.lab.advance(420)
    fabric.configure("Spine1", "interface 100GE1/0/1", "shutdown", "quit")
    fabric.lab.advance(3600)
    snapshots = {
        name: replace(each, taken={command: when - 3600 for command, when in each.taken.items()})
        for name, each in fabric.snapshots(remembered.COMMANDS).items()
    }
    report = api.verify(fabric.site, source=snapshots, at=minute(-55))
    assert report.verdict.status == "unknown"
    dropped, shut = report.window.lines
    assert dropped.startswith(f"01:05:00 {origin.switch} {origin.port} had its last lossless queue 4 drop")
    assert "Spine1 100GE1/0/1" in shut
    assert shut.endswith("logged linkDown; Spine1 committed a change")
    earlier = api.verify(fabric.site, source=snapshots, at=minute(-120))
    assert (earlier.verdict.status, earlier.window.lines) == ("unknown", [])
    assert "a later drop hides" in render(earlier, "text")
