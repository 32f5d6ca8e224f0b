"""What `speedup` found, ready for text, JSON and HTML."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from fabric.findings import Finding, Severity, Source, Verdict
from fabric.report.columns import columns

Point = tuple[float, float]

_LINES_SHOWN = 10


class Series(NamedTuple):
    label: str
    role: Literal["measured", "ideal", "mark"]
    points: Sequence[Point]


class Chart(NamedTuple):
    title: str
    x_axis: str
    y_axis: str
    lines: Sequence[Series]
    x_is_bytes: bool = False  # and so on a scale of powers of two


@dataclass(frozen=True)
class Outcome:
    headline: str
    verdict: Verdict
    table: Sequence[Sequence[str]]  # the first row is the header
    charts: Sequence[Chart]
    facts: Mapping[str, Any]  # for JSON

    @property
    def worst(self) -> Finding | None:
        return next((each for each in self.verdict.findings if each.severity != "info"), None)

    @property
    def standing(self) -> str:
        """The verdict in a word, which is "pass" only if all was judged and nothing is in doubt."""
        if self.verdict.status != "pass":
            return self.verdict.status
        return "warning" if self.worst else "unjudged" if self.verdict.not_evaluated else "pass"

    def as_text(self) -> str:
        return f"{self.headline}\n\n{columns(self.table[0], self.table[1:])}\n"


def passed_over(lines: Sequence[Source], severity: Severity, why: str, help: str) -> Finding:
    more = f" ({len(lines) - 1} more like it)" if len(lines) > 1 else ""
    others = tuple(f"{line}: {line.text[:200]}" for line in lines[1:_LINES_SHOWN])
    return Finding("benchmark-unread", severity, f"a line {why}{more}", help, (), lines[0], others)
