"""Every managed port as a cell: shaded by its pause rate, and outlined if a finding names it."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from fabric.checks.live.diagnosis import PortRates
from fabric.findings import SEVERITIES, Finding
from fabric.report.document import TONES, Report
from fabric.site.model import Switch
from fabric.site.ports import Port, port_ranges

LEVELS = (10, 100, 1000, 2500)  # pause frames a second at which the shade deepens
PITCH = 14  # of a cell in a strip
_DETAILED = 24  # switches whose cells carry their figures
_WIDE_STORM = 24  # paused cables; the victims of a wider one share one pale shade, so that its origin shows


class Cell(NamedTuple):
    label: str
    shade: str
    named: bool  # by a finding
    title: str


class HeatRow(NamedTuple):
    host: str
    health: str
    ports: str
    cells: list[Cell]


class Strip(NamedTuple):
    """A row as one path for each shade, since tens of thousands of elements make a browser slow."""

    host: str
    health: str
    paths: dict[str, str]


class HeatMap(NamedTuple):
    rows: list[HeatRow]
    strips: list[Strip]
    columns: int
    measured: bool
    has_held: bool
    levels: Sequence[int] = LEVELS

    @property
    def strip_width(self) -> int:
        return PITCH * self.columns


def heat_map(report: Report) -> HeatMap | None:
    site = report.site
    switches = [s for s in site.switches.values() if s.ports and s.name in report.by_host] if site else []
    if not switches:
        return None
    ports = _Ports(report)
    if len(switches) > _DETAILED:
        switches.sort(key=ports.urgency)
    return HeatMap(
        [ports.row(switch) for switch in switches[:_DETAILED]],
        [ports.strip(switch) for switch in switches[_DETAILED:]],
        max(len(switch.ports) for switch in switches),
        bool(report.ports),
        bool(ports.held),
    )


def _pauses(row: PortRates) -> float:
    return max(row.received_rate or 0, row.transmitted_rate or 0)


class _Ports:
    def __init__(self, report: Report) -> None:
        self._report = report
        self._origins = {storm.origin.host for storm in report.storms}
        wide = (storm for storm in report.storms if len(storm.hops) > _WIDE_STORM)
        self.held = {end for storm in wide for hop in storm.hops for end in hop[:2]}
        self._busiest: dict[str, dict[str, PortRates]] = {}  # each port's most paused queue
        for row in sorted(report.ports, key=_pauses):
            self._busiest.setdefault(row.host, {})[row.port] = row
        self._named: dict[tuple[str, str | None], list[Finding]] = {}
        for finding in sorted(report.verdict.findings, key=lambda each: SEVERITIES.index(each.severity)):
            # A storm's victims show by their shade; the mark is kept for its origin.
            where = finding.where[:1] if report.is_trace(finding) else finding.where
            for place in where if finding.severity != "info" else ():
                self._named.setdefault(place, []).append(finding)

    def urgency(self, switch: Switch) -> tuple[bool, int, float]:
        rank = TONES.index(self._report.tone(switch.name))
        pauses = sum(map(_pauses, self._busiest.get(switch.name, {}).values()))
        return switch.name not in self._origins, rank, -pauses

    def row(self, switch: Switch) -> HeatRow:
        cells = [self._cell(switch.name, port) for port in switch.ports]
        return HeatRow(
            switch.name, self._report.tone(switch.name), ", ".join(port_ranges(switch.ports)), cells
        )

    def strip(self, switch: Switch) -> Strip:
        paths: dict[str, str] = {}
        start = 0
        for shade, run in groupby(self._shade(switch.name, port) for port in switch.ports):
            length = PITCH * len(list(run))
            paths[shade] = f"{paths.get(shade, '')}M{start} 6h{length - 2}"
            start += length
        return Strip(switch.name, self._report.tone(switch.name), paths)

    def _shade(self, host: str, port: str) -> str:
        if not self._report.ports:
            findings = self._named.get((host, port)) or self._named.get((host, None))
            unjudged = self._report.health(host) == "unjudged"
            return findings[0].severity if findings else "unread" if unjudged else "clear"
        row = self._busiest.get(host, {}).get(port)
        if row and row.up is False:
            return "down"
        if not row or (row.received_rate is None and row.transmitted_rate is None):
            return "unread"
        if (host, port) in self.held and (host, port) not in self._named:
            return "held"
        return f"h{bisect_right(LEVELS, _pauses(row))}"

    def _cell(self, host: str, port: Port) -> Cell:
        findings = self._named.get((host, port), [])
        link = self._report.site and self._report.site.cables[host].get(port)
        lines = [f"{host} {port}" + (f" to {link.other(host)}" if link else "")]
        if row := self._busiest.get(host, {}).get(port):
            lines += _figures(row)
        lines += dict.fromkeys(f"{finding.severity}: {finding.code}" for finding in findings)
        label = f":{port.lane}" if port.lane > 1 else str(port.number)
        return Cell(label, self._shade(host, port), bool(findings and self._report.ports), "\n".join(lines))


def _figures(row: PortRates) -> Sequence[str]:
    rates = {
        "pauses received": row.received_rate,
        "pauses sent": row.transmitted_rate,
        "packets": row.packet_rate,
        "drops": row.drop_rate,
        "ECN marks": row.mark_rate,
    }
    known = [f"{name} {rate:,.0f}/s" for name, rate in rates.items() if rate is not None]
    return ["link down"] if row.up is False else [f"queue {row.queue}", *known]
