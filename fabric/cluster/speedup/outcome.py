"""What `speedup` found, ready for text, JSON and HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fabric.findings import Verdict

Point = tuple[float, float]


class Line(NamedTuple):
    label: str
    role: Literal["measured", "ideal", "mark"]
    points: Sequence[Point]


class Chart(NamedTuple):
    title: str
    x_axis: Literal["Nodes", "Message size"]
    y_axis: str
    lines: Sequence[Line]


@dataclass(frozen=True)
class Outcome:
    headline: str
    verdict: Verdict
    table: Sequence[Sequence[str]]  # the first row is the header
    charts: Sequence[Chart]
    facts: Mapping[str, Any]  # for JSON

    def as_text(self) -> str:
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        rows = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table)
        return "\n".join([self.headline, "", *rows, ""])
