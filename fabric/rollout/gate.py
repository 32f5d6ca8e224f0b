"""The verification between waves. It stops a run only for errors that the run has brought."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from fabric.checks.codes import declared
from fabric.checks.gate import new_errors
from fabric.checks.live.counters import TRIGGER_REFRESH_S
from fabric.checks.verify import verify
from fabric.errors import FabriccError, UnknownError
from fabric.findings import Finding, TooSoon, Verdict
from fabric.observe.reboots import reading_with_proof
from fabric.rollout.crew import Crew
from fabric.rollout.live_cables import neighbours
from fabric.rollout.preflight import Preflights
from fabric.rollout.probes import worth_asking
from fabric.rollout.waves import Wave
from fabric.transport import dialogues
from fabric.vrp import commands as show
from fabric.vrp import displays
from fabric.vrp.snapshot import COUNTER_COMMANDS, GATE_COMMANDS, HEALTH_COMMANDS, VERIFY_COMMANDS, Snapshot

INTERVAL_S = 2.0  # between the two samples after a wave that is not hitless
_NEEDLESS = (show.UNSAVED, show.COMMITS)  # the journal knows both better

Snapshots = Mapping[str, Snapshot]


class Gate:
    def __init__(self, crew: Crew, found: Preflights, waves: Sequence[Wave]) -> None:
        self._crew = crew
        self._first: Snapshots = {host: _before_saving(each.snapshot) for host, each in found.items()}
        self._latest = dict(self._first)
        self._first_earlier: Snapshots | None = None
        self._waiting = {host for wave in waves for host in wave.hosts}
        self._counts = any(map(self._interval, waves))
        self._last: Verdict | None = None

    def _interval(self, wave: Wave) -> float | None:
        return self._crew.settings.interval or (None if wave.impact == "hitless" else INTERVAL_S)

    def open(self) -> None:
        """Sample the counters before the run too, or an old storm would pass for a new one."""
        if self._counts or any(map(_has_deadlocked, self._first.values())):
            interval = self._crew.settings.interval or INTERVAL_S
            self._first_earlier, self._first = self._sample(self._latest, interval)

    def judge(self, wave: Wave, read_back: Mapping[str, str]) -> list[Finding]:
        """`read_back` is each switch's configuration after its last commit. Raises if one cannot be read."""
        self._waiting.difference_update(wave.hosts)
        interval = self._interval(wave)
        near = neighbours(self._crew.site, wave.hosts)
        around = {*wave.hosts, *(near if interval else near - self._waiting)}  # pauses reach any neighbour
        judged = [host for host in self._latest if host in around or not self._waiting]
        samples = self._sample(judged, interval) if interval else (None, self._after_hitless(read_back))
        errors = self._errors(wave.hosts, judged, *samples)
        assert self._last
        stale = (each for each in self._last.not_evaluated if isinstance(each, TooSoon))
        if errors or not any(place.host in samples[1] for each in stale for place in each.where):
            return errors
        # Deadlocks were counted, and the status that tells if they turned PFC off may be this old.
        return self._errors(wave.hosts, judged, *self._sample(judged, max(interval or 0, TRIGGER_REFRESH_S)))

    def _errors(
        self, changed: Collection[str], judged: Sequence[str], earlier: Snapshots | None, fresh: Snapshots
    ) -> list[Finding]:
        self._latest.update(fresh)
        after = self._last = self._verify({host: self._latest[host] for host in judged}, earlier)
        if after.status == "pass":
            return []
        # On the same switches, since where a storm is traced to depends on which are seen.
        before = self._verify({host: self._first[host] for host in after.hosts}, self._first_earlier)
        # Drift was there before as well, but it is what the wave set out to end.
        drift = [
            finding
            for finding in after.findings
            if (finding.code, finding.severity) == ("drift", "error")
            and any(place.host in changed for place in finding.where)
        ]
        return list(dict.fromkeys([*new_errors(before, after, self._latest.keys() - self._waiting), *drift]))

    def remaining(self) -> Verdict:
        """The verdict on the fabric after a run that passed. What was wrong before it is only a warning."""
        verdict = self._last or self._verify(self._latest, None)
        findings = (
            replace(finding, severity="warning", message=f"as before this run, {finding.message}")
            if finding.severity in ("error", "unknown")
            else finding
            for finding in verdict.findings
            if finding.code != "drained"  # it may have been read before its undrain; the run names those left
        )
        # The gate does not ask what is saved, which the run's own summary says, nor wait for optics and logs.
        unasked = {show.UNSAVED, *HEALTH_COMMANDS}
        skipped = (each for each in verdict.not_evaluated if unasked.isdisjoint(declared(each.code).needs))
        return Verdict.of([*findings, *skipped, *verdict.proved], verdict.hosts)

    def _verify(self, snapshots: Snapshots, earlier: Snapshots | None) -> Verdict:
        site, standings = self._crew.site, self._crew.history.standings
        return verify(
            site, snapshots, earlier, read=lambda each: reading_with_proof(each, standings[each.host])
        )

    def _sample(self, hosts: Collection[str], interval: float) -> tuple[Snapshots, Snapshots]:
        earlier = self._read(hosts, COUNTER_COMMANDS, {})
        self._crew.operator.interrupt.wait(interval)
        return earlier, self._read(hosts, GATE_COMMANDS, {})

    def _after_hitless(self, read_back: Mapping[str, str]) -> Snapshots:
        """Nothing has rebooted, and the configuration has just been read, so only the rest is asked."""
        known = {}
        for host, configuration in read_back.items():
            first = self._first[host]
            outputs = {show.VERSION: first.outputs[show.VERSION], show.CONFIGURATION: configuration}
            known[host] = Snapshot(host, outputs, {show.VERSION: first.taken[show.VERSION]})
        return self._read(known, VERIFY_COMMANDS, known)

    def _read(self, hosts: Collection[str], commands: Sequence[str], known: Snapshots) -> Snapshots:
        crew = self._crew
        asked = [command for command in worth_asking(crew.site, commands) if command not in _NEEDLESS]

        def task(host: str) -> Snapshot:
            contact = crew.contact(host)
            contact.twice(dialogues.leave)  # only the user view takes lines ahead, and `save` needs it too
            return contact.read(*asked, known=known.get(host))

        snapshots, failures = crew.each("Verifying", hosts, task)
        if failures:
            raise FabriccError.of(failures)
        return snapshots


def _has_deadlocked(snapshot: Snapshot) -> bool:
    """Then even a hitless wave may be judged by two samples."""
    with suppress(UnknownError):
        return any(row.deadlocks for row in snapshot.rows(show.PFC, displays.pfc))
    return False


def _before_saving(snapshot: Snapshot) -> Snapshot:
    """A run saves last, so the gate must not hold an unsaved switch against it."""
    outputs = {command: text for command, text in snapshot.outputs.items() if command != show.UNSAVED}
    return replace(snapshot, outputs=outputs)
