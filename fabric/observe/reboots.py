"""Proof that a switch has booted since a commit: its uptime against the journal."""

from dataclasses import replace
from pathlib import Path

from fabric.journal.history import History, Standing
from fabric.journal.store import Event, state_folder
from fabric.site.model import Site
from fabric.vrp import commands as show
from fabric.vrp.boot import booted_after
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import Snapshot, reading_of, version_of

_SAME_MINUTE_S = 120  # uptime is printed in whole minutes, at the commit and now


def has_booted(begin: Event, snapshot: Snapshot) -> bool | None:
    """Whether the switch has booted since this stage was committed; None if the snapshot cannot tell."""
    version, was = version_of(snapshot), begin["uptime_s"]
    if not version or version.uptime_s is None or show.VERSION not in snapshot.taken:
        return None
    if snapshot.taken[show.VERSION] < begin["time"]:
        return None
    if was is not None and version.uptime_s < was:
        return True
    proof = booted_after(begin["time"], version, snapshot.taken[show.VERSION])
    if proof is None and ((was or 0) >= _SAME_MINUTE_S or version.started != begin["started"]):
        return True  # it booted within a minute of the commit, and not before it
    return proof


def reading_with_proof(snapshot: Snapshot, standing: Standing) -> Reading:
    reading = reading_of(snapshot)
    if not reading.state.low_latency or reading.low_latency_active is not None:
        return reading
    begin = standing.reboot_owed or standing.in_doubt
    if begin and begin["reboot"] and begin["low_latency"]:
        return replace(reading, low_latency_active=has_booted(begin, snapshot))
    return replace(reading, low_latency_active=True) if standing.low_latency_booted else reading


class BootProof:
    """`BootProof(site).reading(snapshot)` is `reading_of(snapshot)`, with what the journal proves."""

    def __init__(self, site: Site | Path, state: Path | None = None) -> None:
        """The inventory's folder serves as well as the site."""
        inventory = site if isinstance(site, Path) else site.folder
        self._standings = History(state or state_folder(inventory)).standings

    def reading(self, snapshot: Snapshot) -> Reading:
        return reading_with_proof(snapshot, self._standings[snapshot.host])
