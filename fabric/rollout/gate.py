"""The verification between waves. It stops a run only for errors that the run has brought."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from fabric.checks.gate import new_errors
from fabric.checks.live.counters import STALE_TRIGGERS, TRIGGER_REFRESH_S
from fabric.checks.verify import verify
from fabric.findings import Finding, Verdict
from fabric.observe.reboots import reading_with_proof
from fabric.rollout.crew import Crew
from fabric.rollout.live_cables import neighbours
from fabric.rollout.probes import worth_asking
from fabric.rollout.waves import Wave
from fabric.site.model import Switch
from fabric.vrp import commands as show
from fabric.vrp.snapshot import ALL_COMMANDS, COUNTER_COMMANDS, VERIFY_COMMANDS, Snapshot, is_needless

INTERVAL_S = 2.0  # between the two samples after a wave that is not hitless
_NEEDLESS = (show.UNSAVED, show.COMMITS)  # the journal knows both better


class Gate:
    def __init__(self, crew: Crew, snapshots: Mapping[str, Snapshot], waves: Sequence[Wave]) -> None:
        self._crew = crew
        self._first = self._latest = {host: _before_saving(each) for host, each in snapshots.items()}
        self._first_earlier: Mapping[str, Snapshot] | None = None
        self._waiting = {host for wave in waves for host in wave.hosts}
        self._counts = any(map(self._interval, waves))
        self._last: Verdict | None = None

    def _interval(self, wave: Wave) -> float | None:
        return self._crew.settings.interval or (None if wave.impact == "hitless" else INTERVAL_S)

    def open(self) -> list[Finding]:
        """Sample the counters before the run too, or an old storm would pass for a new one."""
        if not self._counts:
            return []
        interval = self._crew.settings.interval or INTERVAL_S
        self._first_earlier, self._first, failures = self._sample(list(self._latest), interval)
        return failures

    def judge(self, wave: Wave, read_back: Mapping[str, str]) -> list[Finding]:
        """`read_back` is each switch's configuration as it was after its last commit."""
        self._waiting.difference_update(wave.hosts)
        reached = self._latest.keys() - self._waiting
        interval = self._interval(wave)
        near = neighbours(self._crew.site, wave.hosts)
        around = {*wave.hosts, *(near if interval else near & reached)}  # pauses spread to any neighbour
        judged = [host for host in self._latest if host in around or not self._waiting]
        if interval:
            earlier, fresh, failures = self._sample(judged, interval)
        else:
            earlier, (fresh, failures) = None, self._after_hitless(read_back)
        if failures:
            return failures
        self._last = self._judge(judged, fresh, earlier)
        if any(each.reason == STALE_TRIGGERS for each in self._last.not_evaluated):
            # Deadlocks were counted, and the status that tells if they turned PFC off may be this old.
            earlier, fresh, failures = self._sample(judged, max(interval or 0, TRIGGER_REFRESH_S))
            if failures:
                return failures
            self._last = self._judge(judged, fresh, earlier)
        return self._errors(self._last, wave.hosts, reached)

    def _judge(
        self, hosts: Sequence[str], fresh: Mapping[str, Snapshot], earlier: Mapping[str, Snapshot] | None
    ) -> Verdict:
        self._latest = {**self._latest, **fresh}
        return self._verify({host: self._latest[host] for host in hosts}, earlier)

    def _errors(self, after: Verdict, changed: Collection[str], reached: Collection[str]) -> list[Finding]:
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
        return list(dict.fromkeys([*new_errors(before, after, reached), *drift]))

    def remaining(self) -> Verdict:
        """The verdict on the fabric after a run that passed. What was wrong before it is only a warning."""
        verdict = self._last or self._verify(self._latest, None)
        findings = (
            replace(finding, severity="warning", message=f"as before this run, {finding.message}")
            if finding.severity in ("error", "unknown")
            else finding
            for finding in verdict.findings
        )
        # The gate does not ask what is saved: the run's own summary says that.
        skipped = (each for each in verdict.not_evaluated if each.code != "unsaved-or-pending")
        return Verdict.of([*findings, *skipped, *verdict.proved], verdict.hosts)

    def _verify(self, snapshots: Mapping[str, Snapshot], earlier: Mapping[str, Snapshot] | None) -> Verdict:
        standings = self._crew.history.standings
        return verify(
            self._crew.site,
            snapshots,
            earlier,
            read=lambda each: reading_with_proof(each, standings[each.host]),
        )

    def _sample(
        self, hosts: Sequence[str], interval: float
    ) -> tuple[dict[str, Snapshot] | None, dict[str, Snapshot], list[Finding]]:
        earlier, failures = self._read(hosts, COUNTER_COMMANDS)
        if failures:
            return None, {}, failures
        self._crew.operator.interrupt.wait(interval)
        return earlier, *self._read(hosts, ALL_COMMANDS)

    def _after_hitless(self, read_back: Mapping[str, str]) -> tuple[dict[str, Snapshot], list[Finding]]:
        """Nothing has rebooted, and the configuration has just been read, so only the rest is asked."""

        def task(switch: Switch) -> Snapshot:
            first, configuration = self._first[switch.name], read_back[switch.name]
            known = {show.VERSION: first.outputs[show.VERSION], show.CONFIGURATION: configuration}
            skipped = {
                *known,
                *_NEEDLESS,
                *(each for each in VERIFY_COMMANDS if is_needless(each, configuration)),
            }
            asked = (each for each in worth_asking(self._crew.site, VERIFY_COMMANDS) if each not in skipped)
            fresh = self._crew.contact(switch).read(*asked)
            taken = {show.VERSION: first.taken[show.VERSION], **fresh.taken}
            return replace(fresh, outputs={**known, **fresh.outputs}, taken=taken)

        return self._crew.each("Verifying", self._crew.switches(read_back), task)

    def _read(
        self, hosts: Sequence[str], commands: Sequence[str]
    ) -> tuple[dict[str, Snapshot], list[Finding]]:
        crew = self._crew
        asked = [command for command in worth_asking(crew.site, commands) if command not in _NEEDLESS]
        return crew.each("Verifying", crew.switches(hosts), lambda switch: crew.contact(switch).read(*asked))


def _before_saving(snapshot: Snapshot) -> Snapshot:
    """A run saves last, so the gate must not hold an unsaved switch against it."""
    return replace(
        snapshot, outputs={key: text for key, text in snapshot.outputs.items() if key != show.UNSAVED}
    )
