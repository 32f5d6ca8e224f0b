"""One screen of a fabric's health, for `watch`: a row for each switch, the worst first."""

from collections.abc import Iterable, Sequence

from rich.console import Group
from rich.table import Table
from rich.text import Text

from fabric import words
from fabric.checks.live.diagnosis import PortRates
from fabric.findings import Finding
from fabric.report import headline, terminal, wording
from fabric.report.document import TONES, Report
from fabric.report.wording import one_line

_FINDINGS = 5
_FIGURES = ("Up", "Pause in/s", "Pause out/s", "Drops/s", "Deadlocks")


def board(report: Report, height: int) -> Group:
    ports: dict[str, list[PortRates]] = {host: [] for host in report.verdict.hosts}
    for row in report.ports:
        ports[row.host].append(row)
    hosts = sorted(ports, key=lambda host: TONES.index(report.tone(host)))
    findings = [_finding_line(finding) for finding in report.verdict.findings[:_FINDINGS]]
    proved = [Text(f"proved: {headline.proved(report.verdict)}", "dim")] * bool(report.verdict.proved)
    # The verdict and the proof may each wrap once.
    room = max(height - len(findings) - 2 * len(proved) - bool(headline.worst(report)) - 5, 1)
    styles = terminal.host_styles(report)
    table = Table("Switch", "Result", box=None, pad_edge=False)
    for heading in _FIGURES:
        table.add_column(heading, justify="right")
    for host in hosts[:room]:
        health = report.tone(host)
        table.add_row(Text(one_line(host)), Text(health, styles[health]), *_figures(ports[host]))
    more = [Text(f"and {words.counted(len(hosts) - room, 'more switch')}", "dim")] * (len(hosts) > room)
    title = Text.assemble((f"{wording.moment(report.created)}  ", "dim"), terminal.verdict_line(report))
    return Group(title, *proved, table, *more, *findings, Text())


def _finding_line(finding: Finding) -> Text:
    named = finding.located or not finding.where
    text = finding.message if named else f"{wording.places(finding.where, 1)[0]}: {finding.message}"
    label = f"{finding.severity}[{finding.code}] ", terminal.STYLES[finding.severity]
    return Text.assemble(label, one_line(text))


def _figures(rows: Sequence[PortRates]) -> list[str]:
    """Pause rates are those of the worst port. What was not measured is a dash."""
    if not rows:
        return ["-"] * len(_FIGURES)
    links = {row.port: row.up for row in rows}
    return [
        "-" if None in links.values() else f"{sum(map(bool, links.values()))}/{len(links)}",
        _number(max(_known(row.received_rate for row in rows), default=None)),
        _number(max(_known(row.transmitted_rate for row in rows), default=None)),
        _number(sum(drops) if (drops := _known(row.drop_rate for row in rows)) else None),
        _number(sum(row.deadlocks for row in rows)),
    ]


def _known(values: Iterable[float | None]) -> list[float]:
    return [value for value in values if value is not None]


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:,.2g}" if 0 < value < 1 else f"{value:,.0f}"
