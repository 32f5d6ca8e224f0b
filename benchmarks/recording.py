"""`python -m benchmarks.recording`: a recording's size, and the speed of `--at`."""

import random
import resource
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.fabrics import MODEL
from benchmarks.harness import FABRICC, measure, row
from fabric.checks.verify import examine
from fabric.lab import scenarios
from fabric.observe.recording import Recorder, _base_of
from fabric.site.clos import Clos
from fabric.site.load import load_site
from fabric.site.starter import init
from fabric.vrp.snapshot import write_snapshots
from tests.support.recordings import NIGHT, fabric_at_night, minute, record

INTERVAL_S, DAY = 30, 2880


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


def stretch(database):
    """To record a day takes hours, so real rounds are copied: the whole first, and the second's rises."""
    database.executescript("""
        CREATE TEMP TABLE real AS SELECT * FROM replies; DELETE FROM replies;
        CREATE TEMP TABLE last AS SELECT peaks FROM rounds WHERE number = 3; DELETE FROM rounds;
    """)
    for number in range(1, DAY + 1):
        base, time = _base_of(number), NIGHT + number * INTERVAL_S
        copy = "INSERT INTO replies SELECT ?, host, ?, packed FROM real WHERE round = ?"
        database.execute(copy, (number, base, 2 if base else 1))
        copy = "INSERT INTO rounds SELECT ?, ?, ?, ?, peaks FROM last"
        database.execute(copy, (number, time - INTERVAL_S, time, INTERVAL_S))
    database.execute("UPDATE episodes SET end = ?1, episode = json_set(episode, '$.end', ?1)", (time,))


def speed(folder):
    """The round asked for is one of those that take the most steps to unpack."""
    fabric, path = busy(folder, Clos(32, 32, 32, MODEL, MODEL)), folder / "day.db"
    scenarios.play(fabric.lab, "slow-receiver")
    for name, snapshots in zip(("earlier", "later"), record(fabric, path, 3, 60)[1:], strict=True):
        write_snapshots(folder / name, snapshots)
    with closing(sqlite3.connect(path)) as database, database:
        stretch(database)
    asked = minute((2048 * INTERVAL_S - 1) / 60)
    verify = (FABRICC, "verify", "-i", folder, "--format", "json")
    theirs = cpu_seconds(*verify, "--from", folder / "later", "--since", folder / "earlier")
    ours = cpu_seconds(*verify, "--from", path, "--at", asked)
    work = f"`--at` in a day of 64 switches ({path.stat().st_size / 1e6:,.0f} MB), against `--from --since`"
    return row(
        work, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f} times", "2 times", ours <= 2 * theirs
    )


def cpu_seconds(*command):
    times = []
    for _ in range(2):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        assert "slow-receiver" in measure(*command).out.partition("not_evaluated")[0]
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    return min(times)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        met = [
            size(root / "steady", False),
            size(root / "shifting", True),
            speed(root / "day"),
        ]
    sys.exit(not all(met))
