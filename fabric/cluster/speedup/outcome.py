"""What `speedup` found, ready for text, JSON and HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fabric.cluster.columns import columns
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
        return f"{self.headline}\n\n{columns(self.table[0], self.table[1:])}\n"
