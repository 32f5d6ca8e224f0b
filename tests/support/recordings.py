"""Recordings of the lab, on a clock that begins at a fixed time in the past."""

from datetime import UTC, datetime
from unittest.mock import patch

from fabric.checks.verify import examine
from fabric.lab.timeline import Timeline
from fabric.observe.recording import Recorder
from tests.support.observed import Fabric

NIGHT = datetime(2025, 3, 14, 2, tzinfo=UTC).timestamp()


def minute(minutes):
    """So long after 02:00 of that night, as `--at` takes it."""
    return datetime.fromtimestamp(NIGHT + 60 * minutes, UTC).isoformat()


def fabric_at_night(site):
    with patch("fabric.lab.network.Timeline", lambda _, sink: Timeline(lambda: NIGHT - 86400, sink)):
        fabric = Fabric(site)
    fabric.lab.advance(NIGHT - fabric.lab.timeline.now())
    return fabric


def record(fabric, path, rounds, interval_s=120, keep_s=86400):
    """As one run of `watch` would. Returns each round's snapshots."""
    taken = []
    with Recorder(path, keep_s) as recorder:
        for _ in range(rounds):
            snapshots = fabric.snapshots()
            diagnosis = examine(fabric.site, snapshots, taken[-1] if taken else None)
            recorder.add(fabric.lab.timeline.now(), interval_s, snapshots, diagnosis)
            assert not recorder.stopped
            taken.append(snapshots)
            fabric.lab.advance(interval_s)
    return taken
