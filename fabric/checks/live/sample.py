"""One switch's displays, read on demand. Each gap in them is noted as unknown or as not evaluated."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from operator import itemgetter
from typing import TypeVar

from fabric.checks.codes import codes_where
from fabric.checks.proofs import Tally
from fabric.errors import UnknownError
from fabric.findings import Finding, NotEvaluated, Place, Severity, Source
from fabric.site.model import Switch
from fabric.vrp import commands as show
from fabric.vrp import displays, statistics
from fabric.vrp.snapshot import HEALTH_COMMANDS, Snapshot
from fabric.vrp.tables import DisplayRefusedError, NoTableError

Key = tuple[str, int]  # port and queue
Row = TypeVar("Row")
Table = TypeVar("Table")
Counts = TypeVar("Counts", displays.PfcRow, statistics.QueueRow)

_REQUIRED = (show.DCB, show.PFC, show.PFC_BUFFER, show.AI_ECN)
_STATISTICS = (show.TRIGGERS, show.ECN_THRESHOLDS, show.QUEUES, show.MARKS, show.INGRESS_DROPS)


class Sample:
    def __init__(
        self, switch: Switch, snapshot: Snapshot, tally: Tally | None = None, label: str = ""
    ) -> None:
        self.switch = switch
        self.snapshot = snapshot
        self._label = label
        self.results: list[Finding | NotEvaluated] = []
        self._found: set[tuple[str, str | None]] = set()
        self.tally = tally or Tally()

    def cover(self, code: str, queues: Iterable[Key]) -> None:
        self.tally.cover(code, self.switch.name, map(itemgetter(0), queues))

    def holds(self, command: str) -> bool:
        return bool(self.snapshot.asked(command))

    def has_finding(self, code: str, port: str | None) -> bool:
        return (code, port) in self._found

    def table(
        self, command: str, reader: Callable[[str], Sequence[Row]], *, optional: bool = False
    ) -> Sequence[Row] | None:
        """An `optional` table may be absent or refused, but not garbled."""
        return self._attempt(command, lambda: self.snapshot.rows(command, reader), optional)

    @cached_property
    def links(self) -> Mapping[str, displays.InterfaceRow] | None:
        rows = self.table(show.INTERFACES, displays.interfaces)
        return None if rows is None else {row.port: row for row in rows}

    @cached_property
    def down(self) -> frozenset[str]:
        links = self.links or {}
        return frozenset(port for port in self.switch.ports if port in links and not links[port].up)

    @cached_property
    def triggers(self) -> Mapping[Key, statistics.TriggerRow] | None:
        rows = self.table(show.TRIGGERS, statistics.triggers)
        return None if rows is None else {row[:2]: row for row in rows}

    @cached_property
    def ingress_drops(self) -> Sequence[statistics.IngressDrops] | None:
        return self.table(show.INGRESS_DROPS, statistics.ingress_drops)

    @cached_property
    def pfc(self) -> Mapping[Key, displays.PfcRow] | None:
        return self._attempt(show.PFC, lambda: _by_queue(self.snapshot.rows(show.PFC, displays.pfc)))

    @cached_property
    def queues(self) -> Mapping[Key, statistics.QueueRow] | None:
        return self._queues(statistics.queues)

    @cached_property
    def used_queues(self) -> Collection[statistics.QueueRow] | None:
        """At least those that ever counted a packet. None if they were not asked for, or not read."""
        if not self.holds(show.QUEUES):
            return None
        found = self.queues if "queues" in vars(self) else self._queues(statistics.used_queues)
        return None if found is None else found.values()

    def _queues(
        self, reader: Callable[[str, str | None], Sequence[statistics.QueueRow]]
    ) -> Mapping[Key, statistics.QueueRow] | None:
        def read() -> list[statistics.QueueRow]:
            forms = self.snapshot.asked(show.QUEUES)
            if not forms:
                raise NoTableError("the snapshot does not hold it")
            parse = self.snapshot.parse
            return [row for form in forms for row in parse(form, reader, show.split_scope(form)[1])]

        return self._attempt(show.QUEUES, lambda: _by_queue(read()))

    def report(
        self,
        code: str,
        severity: Severity,
        message: str,
        help: str,
        port: str | None = None,
        evidence: str = "",
        source: Source | None = None,
        past: bool = False,
        cause: str = "",
        dropped: int = 0,
    ) -> None:
        """Keep a port's numbers in `evidence`, so that equal causes become one finding."""
        place = Place(self.switch.name, port)
        lines = (f"{place}: {evidence}",) if evidence else ()
        lost = ((place, dropped),) if dropped else ()
        self.results.append(
            Finding(code, severity, message, help, (place,), source, lines, past, cause=cause, dropped=lost)
        )
        if severity != "info":
            self._found.add((code, port))

    def skip(
        self,
        code: str,
        reason: str,
        ports: Iterable[str | None] = (None,),
        kind: type[NotEvaluated] = NotEvaluated,
    ) -> None:
        if where := tuple(Place(self.switch.name, port) for port in ports):
            self.results.append(kind(code, reason, where))

    def lacks(self, command: str, port: str | None, queue: int | None = None) -> None:
        """A row that should be there is not. A port that is down need not have one."""
        if self.snapshot.pasted and all(show.split_scope(form)[1] for form in self.snapshot.asked(command)):
            for code in _needing(command):
                self.skip(code, f"{self._label}`{command}` was shown only for other ports", [port])
        elif port not in self.down:
            whole = "the port" if port else "the switch"
            subject = whole if queue is None else f"queue {queue} of {whole}"
            self.unclear(command, f"has no row for {subject}", port)

    def unclear(self, command: str, flaw: str, port: str | None = None) -> None:
        """The switch answered, but not with all that the display holds."""
        self.tally.doubt(_needing(command), Place(self.switch.name, port))
        help = "run the command on the switch, and compare"
        self.report(UnknownError.code, "unknown", f"{self._label}`{command}` {flaw}", help, port)

    def unlisted(self, command: str, ports: Iterable[str]) -> None:
        """For a table that a switch may keep to the ports that have something to count."""
        up = [port for port in ports if port not in self.down]
        for code in _needing(command):
            self.skip(code, f"`{command}` does not list the port", up)

    def _attempt(self, command: str, read: Callable[[], Table], optional: bool = False) -> Table | None:
        try:
            return read()
        except UnknownError as error:
            if optional and isinstance(error, NoTableError):
                return None
            unread = f"{self._label}`{command}` cannot be read"  # the error may quote a line of counts
            message = f"{unread}: {error}"
            if left_out := self.snapshot.pasted and not self.holds(command):
                message = f"`{command}` is not {'repeated ' * bool(self._label)}in the log"
            if left_out or self._is_excused(command, error):
                for code in _needing(command):
                    self.skip(code, message)
            else:
                self.tally.doubt(_needing(command), Place(self.switch.name))
                cause = error.findings[0]
                help = cause.help or "run the command on the switch with the same account"
                self.report(cause.code, "unknown", message, help, source=cause.source, cause=unread)
            return None

    def _is_excused(self, command: str, error: UnknownError) -> bool:
        if command in _REQUIRED or not isinstance(error, NoTableError):
            return False
        unconfirmed = command in _STATISTICS and not self.switch.dialect.statistics_confirmed
        # A switch that is busy, or lists no port at all, has not said that it lacks the display.
        failed = "busy" in str(error) or (command == show.PORT_DETAILS and "no table" in str(error))
        optional = command == show.NEIGHBORS or (command in HEALTH_COMMANDS and not failed)
        return unconfirmed or optional or not isinstance(error, DisplayRefusedError)


def _needing(command: str) -> list[str]:
    return codes_where(lambda check: command in check.needs)


def _by_queue(rows: Sequence[Counts]) -> dict[Key, Counts]:
    found = dict(zip(map(itemgetter(0, 1), rows), rows, strict=True))
    if len(found) < len(rows) and len(found) < len(set(rows)):
        raise UnknownError("a queue is listed twice, with different counts", "keep one reply in each file")
    return found
