"""A window of the past on one time axis: its episodes as bars, and each switch's worst port as a line."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fabric.report.window import PLOTTED, Span, Window, amount

WIDTH, HEIGHT = 600, 100  # a column shows the highest of its rounds, so no peak is lost in a long window
_NAMED = 3  # switches with a line of their own; the others share one
_OTHERS = "the others"

Columns = dict[int, float]


class Plot(NamedTuple):
    title: str
    top: str
    lines: Mapping[str, str]  # an SVG path by switch, the highest first


class Plots(NamedTuple):
    window: Window

    def columns(self, span: Span) -> range:
        start, end = self.window.span
        left, right = (round(WIDTH * (time - start) / ((end - start) or 1)) for time in span)
        left = min(max(left, 0), WIDTH - 1)
        return range(left, min(max(right, left + 1), WIDTH))

    @property
    def moment(self) -> int:
        return self.columns(Span(self.window.at, self.window.at)).start

    @property
    def ticks(self) -> list[str]:
        start, end = self.window.span
        times = (start + (end - start) * quarter / 4 for quarter in range(5))
        return [self.window.clock(Span(time, time), seconds=end - start < 600) for time in times]

    @property
    def plots(self) -> Iterator[Plot]:
        for index, (field, title) in enumerate(PLOTTED.items()):
            lines = self._lines(index)
            if top := max((max(line.values()) for line in lines.values()), default=0):
                label = f"{top:.0%}" if field == "load" else amount(top)
                yield Plot(title, label, {host: _steps(line, top) for host, line in lines.items()})

    def _lines(self, index: int) -> dict[str, Columns]:
        hosts: dict[str, Columns] = defaultdict(dict)
        for span, peaks in self.window.rounds:
            columns = self.columns(span)
            for host, own in peaks.items():
                if (value := own[index]) is not None:
                    _lift(hosts[host], dict.fromkeys(columns, value))
        ranked = sorted(hosts, key=lambda host: -max(hosts[host].values()))
        lines = {host: hosts[host] for host in ranked[:_NAMED] if any(hosts[host].values())}
        for host in ranked[len(lines) :]:
            _lift(lines.setdefault(_OTHERS, {}), hosts[host])
        return lines


def _lift(line: Columns, values: Columns) -> None:
    for column, value in values.items():
        line[column] = max(value, line.get(column, 0))


def _steps(line: Columns, top: float) -> str:
    """The line breaks where nothing was measured."""
    heights = {column: round(HEIGHT * (1 - value / top)) for column, value in sorted(line.items())}
    path = []
    for column, height in heights.items():
        if height != heights.get(column - 1):
            path.append(f"V{height}" if column - 1 in heights else f"M{column} {height}")
        if height != heights.get(column + 1):
            path.append(f"H{column + 1}")
    return "".join(path)
