"""The past without a recording: each switch's log, its last drop times and its commits."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TypeVar

from fabric.checks.live.diagnosis import Diagnosis
from fabric.checks.waivers import apply_waivers
from fabric.errors import UnknownError
from fabric.findings import Finding, NotEvaluated, Place, Severity, Verdict
from fabric.observe.episodes import Episode
from fabric.report.window import Span
from fabric.site.model import Site
from fabric.vrp import commands as show
from fabric.vrp import displays, events, statistics
from fabric.vrp.blocks import iso_time, seconds_between
from fabric.vrp.snapshot import Snapshot

Row = TypeVar("Row")

COMMANDS = (show.CLOCK, show.LOG, show.COMMITS, f"{show.QUEUES} slot 1", show.INGRESS_DROPS)
_CODE = "past-event"
_CRITICAL = 2  # a log line that names no port counts from this severity on
_LITTLE = Finding(
    "not-recorded",
    "unknown",
    "without a recording, only the log, the last drop times and the commits tell of that time: "
    "pauses, marks and load leave no trace",
    "keep `fabricc watch --record FILE` running, and give that file to `--from`",
)


def recall(site: Site, snapshots: Mapping[str, Snapshot], window: Span) -> tuple[Diagnosis, list[Episode]]:
    """The verdict is never a pass."""
    episodes: list[Episode] = []
    results: list[Finding | NotEvaluated] = [_LITTLE]
    for snapshot in snapshots.values():
        if snapshot.failure:
            results.append(snapshot.failure)
            continue
        memory = _Memory(snapshot, window)
        policies = site.policies.of_ports(site.switches[snapshot.host]).items()
        lossless = {str(port): own.policy.lossless for own, ports in policies for port in ports}
        episodes += [*memory.logged(), *memory.drops(lossless), *memory.commits()]
        results += memory.blanks
    verdict = Verdict.of([*(each.whole for each in episodes), *results], snapshots)
    return Diagnosis(apply_waivers(site, verdict)), episodes


class _Memory:
    def __init__(self, snapshot: Snapshot, window: Span) -> None:
        self._snapshot, self._window = snapshot, window
        self.blanks: list[NotEvaluated] = []
        self._clock = self._rows(show.CLOCK, events.clock)
        if not (self._clock and show.CLOCK in snapshot.taken):
            self._clock = ()
            self._blank("the switch's clock is taken to be right and, if it names no zone, local")

    def logged(self) -> Iterator[Episode]:
        lines = self._rows(show.LOG, events.log)
        dated = sorted(
            ((when, line) for line in lines if (when := self._epoch(line.time))), key=lambda x: x[0]
        )
        if dated and dated[0][0] > self._window.start:
            self._blank("the log's oldest line is later than the window's start")
        alike: dict[tuple[str, str | None], list[tuple[float, events.Event]]] = defaultdict(list)
        for when, line in dated:
            if self._is_inside(when):
                alike[line.name.removesuffix("_active").removesuffix("_clear"), line.port].append(
                    (when, line)
                )
        for (name, port), group in alike.items():
            severity: Severity = "warning" if port or int(group[0][1].severity) <= _CRITICAL else "info"
            where = (Place(self._snapshot.host, port),)
            seen = tuple(f"{where[0]}: {line.time} {line.name}: {line.text}" for _, line in group)
            finding = Finding(_CODE, severity, f"logged {name}", where=where, evidence=seen)
            yield Episode(finding, group[0][0], group[-1][0])

    def drops(self, lossless: Mapping[str, Sequence[int]]) -> Iterator[Episode]:
        """A counter keeps the time of its last drop only."""
        counters = [
            (row.port or None, f"lossless queue {row.queue}", row.last_drop, row.dropped)
            for row in self._rows(show.QUEUES, statistics.used_queues)
            if row.dropped and row.queue in lossless.get(row.port, ())
        ] + [
            (row.port, "ingress", row.last_drop, row.dropped)
            for row in self._rows(show.INGRESS_DROPS, statistics.ingress_drops)
            if row.dropped
        ]
        for port, where, printed, count in counters:
            if (when := self._epoch(printed, port)) and when > self._window.end:
                self._blank("a later drop hides whether there were any in the window", port)
            elif when and self._is_inside(when):
                yield self._event(
                    when, f"had its last {where} drop", f"{count:,} since the count began", port
                )

    def commits(self) -> Iterator[Episode]:
        for commit in self._rows(show.COMMITS, displays.commits):
            if (when := self._epoch(commit.time)) and self._is_inside(when):
                what = "booted" if commit.kind == "RESTORE" else "committed a change"
                yield self._event(when, what, f"commit {commit.id}")

    def _event(self, when: float, message: str, evidence: str, port: str | None = None) -> Episode:
        place = Place(self._snapshot.host, port)
        finding = Finding(_CODE, "warning", message, where=(place,), evidence=(f"{place}: {evidence}",))
        return Episode(finding, when, when)

    def _is_inside(self, when: float) -> bool:
        return self._window.start <= when <= self._window.end

    def _epoch(self, printed: str | None, port: str | None = None) -> float | None:
        """On this machine's clock, however wrong the switch's own is."""
        try:
            stamp = iso_time(printed or "")
            if not self._clock:
                return datetime.fromisoformat(stamp).timestamp()
        except (ValueError, OverflowError):
            self._blank("an event is printed without a whole date, and cannot be placed", port)
            return None
        return self._snapshot.taken[show.CLOCK] - seconds_between(stamp, self._clock[0].time)

    def _rows(self, command: str, reader: Callable[[str], Sequence[Row]]) -> Sequence[Row]:
        try:
            return self._snapshot.rows(command, reader)
        except UnknownError as error:
            self._blank(f"`{command}` cannot be read: {error}")
            return ()

    def _blank(self, reason: str, port: str | None = None) -> None:
        self.blanks.append(NotEvaluated(_CODE, reason, (Place(self._snapshot.host, port),)))
