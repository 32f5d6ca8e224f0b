"""What a rule says about a policy, before it is tied to a plan line and to places."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fabric.findings import Finding, Place, Severity, Source
from fabric.site.dialects import Dialect
from fabric.site.overrides import Applied
from fabric.site.yamlfile import KeyPath
from fabric.words import span


class Problem(NamedTuple):
    path: KeyPath  # of the value in the plan
    message: str
    help: str
    code: str = "value-unsupported"
    severity: Severity = "error"
    evidence: tuple[str, ...] = ()

    def at(self, source: Source | None, where: Iterable[Place]) -> Finding:
        return Finding(self.code, self.severity, self.message, self.help, tuple(where), source, self.evidence)

    def finding(self, applied: Applied, where: Iterable[Place]) -> Finding:
        return self.at(applied.source(*self.path), where)


def dotted(path: KeyPath) -> str:
    return f"`{'.'.join(map(str, path))}`"


def within(path: KeyPath, value: int, legal: range, dialect: Dialect | None = None) -> Iterator[Problem]:
    """Without a dialect, the range holds for every switch."""
    if value not in legal:
        whose = f" on {dialect.name}" if dialect else ""
        assumed = " (an unconfirmed range)" if dialect and not dialect.limits_confirmed else ""
        yield Problem(
            path,
            f"{dotted(path)} is {value}, outside {span(legal)}{whose}{assumed}",
            f"use a value from {legal[0]} to {legal[-1]}",
        )


def settable(path: KeyPath, value: int, legal: range | None, dialect: Dialect) -> Iterator[Problem]:
    """For a range of `Dialect` that is None where there is no command."""
    if legal is None:
        yield lacking(path, dialect)
    else:
        yield from within(path, value, legal, dialect)


def lacking(path: KeyPath, dialect: Dialect, instead: str = "remove it") -> Problem:
    return Problem(
        path,
        f"{dotted(path)} cannot be set on {dialect.name}: no command for it is known",
        f"{instead}, or move it to an override that matches the other models",
    )
