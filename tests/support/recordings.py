"""Recordings of the lab, on a clock that begins at a fixed time in the past."""

import random
from contextlib import nullcontext
from datetime import UTC, datetime
from unittest.mock import patch

from fabric import api
from fabric.checks.verify import examine
from fabric.lab import scenarios
from fabric.lab.timeline import Timeline
from fabric.observe import remembered
from fabric.observe.recording import Recorder
from fabric.vrp.snapshot import ALL_COMMANDS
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


def trials(site, path, cases, interval_s=60, replies=True):
    """One trouble after another in one recording, each asked about when it is over.

    It is `right` if the first finding names the true cable, and both its times to within a round.
    Trouble that fills no whole round may stay below the thresholds, and is then `averaged out`.
    Without `replies`, which take half the time, the round asked for counts as it was first judged.
    """
    fabric, earlier, judged = fabric_at_night(site), None, {}
    recall = patch("fabric.observe.replay._judge", lambda *arguments: judged[arguments[-1].time])
    now = fabric.lab.timeline.now
    with Recorder(path, 86400) as recorder, nullcontext() if replies else recall:
        for trouble, seed in cases:
            judged.clear()
            dice, began = random.Random(f"times {seed}"), now()
            after_s, for_s = dice.uniform(0, interval_s), dice.uniform(interval_s, 2 * interval_s)
            truth = scenarios.episode(fabric.lab, trouble, after_s, for_s, seed)
            while now() < truth.end + interval_s:  # to the end of a calm round
                fabric.lab.advance(interval_s if earlier else 0)
                later = fabric.snapshots()
                when = now()
                judged[when] = examine(site, later, earlier)
                recorder.add(when, interval_s, later if replies else {}, judged[when])
                earlier = later
            middle = minute(((began + now()) / 2 - NIGHT) / 60)
            report = api.verify(site, source=path, at=middle, window=f"{now() - began - 1:.0f}s")
            if not report.window.events:
                yield "averaged out" if after_s + for_s < 2 * interval_s else "WRONG: not seen"
                continue
            first = report.verdict.findings[0]
            error = max(abs(first.start - truth.start), abs(first.end - truth.end))
            is_right = names_the_cable(fabric.lab, first, truth.origins) and error <= interval_s
            yield "right" if is_right else f"WRONG: {first.message}"


def names_the_cable(lab, finding, origins):
    ends = {end for origin in origins for end in (origin[1:3], lab.peers[origin[1:3]])}
    return finding.severity != "info" and finding.where[:1] != () and finding.where[0] in ends


def traces_name_the_cable(site, seed):
    """With no recording: both the first finding of `verify`, and the first episode of `verify --at`."""
    fabric = fabric_at_night(site)
    (origin,) = scenarios.play(fabric.lab, "came-and-went", seed)
    snapshots = fabric.snapshots(dict.fromkeys(ALL_COMMANDS + remembered.COMMANDS))
    first = api.verify(site, source=snapshots).verdict.findings[0]
    lines = api.verify(site, source=snapshots, at=minute(-30), window="50m").window.lines
    return names_the_cable(fabric.lab, first, [origin]) and f" {origin.switch} {origin.port} had " in lines[0]
