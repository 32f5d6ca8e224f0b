"""`python -m benchmarks.recording`: a recording's size, and the speed of `--at`."""

import random
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.fabrics import MODEL
from benchmarks.harness import FABRICC, measure, row
from fabric.checks.live.diagnosis import Diagnosis
from fabric.checks.verify import examine
from fabric.findings import Verdict
from fabric.lab import scenarios
from fabric.observe.recording import Recorder, _base_of
from fabric.site.clos import Clos
from fabric.site.load import load_site
from fabric.site.starter import init
from fabric.vrp.snapshot import write_snapshots
from tests.support.recordings import NIGHT, fabric_at_night, minute

INTERVAL_S, DAY = 30, 2880
ASKED = 2048  # one of the rounds that take the most steps to unpack


def busy(folder, clos):
    init(folder, clos=clos)
    fabric = fabric_at_night(load_site(folder))
    scenarios.play(fabric.lab, "healthy")
    return fabric


def size(folder, shifting):
    """Of the whole file, for one switch. Rounds are never evenly spaced."""
    fabric, dice = busy(folder, Clos(1, 1, 32, MODEL, MODEL)), random.Random(0)
    leaf = next(name for name, switch in fabric.site.switches.items() if len(switch.ports) == 64)
    rounds, path = 256, folder / "db"  # from one whole round to the next
    with Recorder(path, 86400) as recorder:
        earlier = None
        for number in range(rounds):
            if shifting:
                scenarios.play(fabric.lab, "healthy", number)
            fabric.lab.advance(INTERVAL_S + dice.uniform(-0.5, 0.5))
            later = fabric.snapshots(hosts=[leaf])
            recorder.add(fabric.lab.timeline.now(), INTERVAL_S, later, examine(fabric.site, later, earlier))
            earlier = later
    each = path.stat().st_size / rounds
    load = "every port's rates drawn anew each round" if shifting else "steady rates"
    return row(f"A 64-port switch a round, {load}", f"{each:,.0f} B", "", "", "4,096 B", each <= 4096)


def record_a_day(fabric, path):
    """A real day takes hours. The rounds that `--at` unpacks are real, and the others are copies."""
    real, earlier, later = [ASKED], None, None
    while base := _base_of(real[0]):
        real.insert(0, base)
    with Recorder(path, 86400) as recorder:
        for number in real:
            fabric.lab.advance(NIGHT + number * INTERVAL_S - fabric.lab.timeline.now())
            earlier, later = later, fabric.snapshots()
            diagnosis = examine(fabric.site, later, earlier) if number == ASKED else Diagnosis(Verdict())
            recorder._database.execute(
                "INSERT OR IGNORE INTO rounds VALUES (?, 0, ?, 0, '')", (number - 1, NIGHT)
            )
            recorder.add(fabric.lab.timeline.now(), INTERVAL_S, later, diagnosis)
            assert not recorder.stopped
    with closing(sqlite3.connect(path)) as database, database:
        for number in range(1, DAY + 1):
            time = NIGHT + number * INTERVAL_S
            copy = "INSERT OR IGNORE INTO replies SELECT ?, host, ?, packed FROM replies WHERE round = ?"
            database.execute(copy, (number, _base_of(number), ASKED if _base_of(number) else real[0]))
            copy = "REPLACE INTO rounds SELECT ?, ?, ?, pace, peaks FROM rounds WHERE number = ?"
            database.execute(copy, (number, time - INTERVAL_S, time, ASKED))
    return earlier, later


def speed(folder):
    fabric, path = busy(folder, Clos(32, 32, 32, MODEL, MODEL)), folder / "day.db"
    scenarios.play(fabric.lab, "slow-receiver")
    for name, snapshots in zip(("earlier", "later"), record_a_day(fabric, path), strict=True):
        write_snapshots(folder / name, snapshots)
    asked = minute((ASKED * INTERVAL_S - 1) / 60)
    verify = (FABRICC, "verify", "-i", folder, "--format", "json")
    theirs = cpu_seconds(*verify, "--from", folder / "later", "--since", folder / "earlier")
    ours = cpu_seconds(*verify, "--from", path, "--at", asked)
    work = f"`--at` in a day of 64 switches ({path.stat().st_size / 1e6:,.0f} MB), against `--from --since`"
    return row(
        work, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f} times", "2 times", ours <= 2 * theirs
    )


def cpu_seconds(*command):
    runs = [measure(*command) for _ in range(2)]
    assert "slow-receiver" in runs[0].out.partition("not_evaluated")[0]
    return min(run.cpu_seconds for run in runs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        met = [
            size(root / "steady", False),
            size(root / "shifting", True),
            speed(root / "day"),
        ]
    sys.exit(not all(met))
