"""A stretch of the past, as the reports show it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from fabric.findings import Finding, Severity

if TYPE_CHECKING:
    from fabric.checks.live.diagnosis import Diagnosis

# The fields of `PortRates` and `PortHealth` whose peak on a switch is plotted. Recordings hold this order.
PLOTTED = {
    "received_rate": "Pauses received a second",
    "transmitted_rate": "Pauses sent a second",
    "drop_rate": "Lossless drops a second",
    "mark_rate": "ECN marks a second",
    "load": "Load of the lossless queue",
    "damage_rate": "Damaged frames a second",
}
Peaks = Sequence[float | None]


class Span(NamedTuple):
    start: float  # seconds since the epoch
    end: float


class Incident(NamedTuple):
    """What began and ended together."""

    span: Span
    severity: Severity
    text: str


class Window(NamedTuple):
    at: float
    span: Span
    events: Sequence[Incident] = ()
    gaps: Sequence[Span] = ()
    rounds: Sequence[tuple[Span, Mapping[str, Peaks]]] = ()

    def clock(self, span: Span, seconds: bool | None = None) -> str:
        """Local, as `02:08-02:31`; with seconds if it is short, and with the date of any other day."""
        start, end, at = map(datetime.fromtimestamp, (*span, self.at))
        if seconds is None:
            seconds = span.end - span.start < 60 or self.span.end - self.span.start < 600
        form = "%H:%M:%S" if seconds else "%H:%M"
        if not start.date() == end.date() == at.date():
            return " to ".join(dict.fromkeys(f"{each:%b %d {form}}" for each in (start, end)))
        return "-".join(dict.fromkeys(f"{each:{form}}" for each in (start, end)))

    @property
    def title(self) -> str:
        at = datetime.fromtimestamp(self.at).astimezone()
        return f"{self.clock(self.span)}, around {at:%Y-%m-%d %H:%M:%S %Z}"

    @property
    def lines(self) -> list[str]:
        return [f"{self.clock(event.span)} {event.text}" for event in self.events]

    def dated(self, finding: Finding) -> Finding:
        """With its time in its message, so that every format shows it."""
        if finding.start is None or finding.end is None or finding.past:
            return finding
        return replace(finding, message=f"{self.clock(Span(finding.start, finding.end))}: {finding.message}")


def iso(epoch_s: float) -> str:
    return datetime.fromtimestamp(epoch_s).astimezone().isoformat(timespec="milliseconds")


def amount(number: float) -> str:
    """Such as `8.1 M`."""
    for limit, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if number >= limit:
            return f"{number / limit:.1f}".removesuffix(".0") + f" {prefix}"
    return f"{number:.0f}" if number >= 10 else f"{number:.2g}"


def peaks_of(diagnosis: "Diagnosis") -> dict[str, Peaks]:
    rows: dict[str, list[object]] = {host: [] for host in diagnosis.verdict.hosts}
    for row in diagnosis.ports:
        rows[row.host].append(row)
    for end in diagnosis.links:
        rows[end.host].append(end)
    return {host: [_peak(own, field) for field in PLOTTED] for host, own in rows.items()}


def _peak(rows: Iterable[object], field: str) -> float | None:
    known = [value for row in rows if (value := getattr(row, field, None)) is not None]
    return float(f"{max(known):.3g}") if known else None
