"""What every check returns, and every report shows."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal, NamedTuple

Severity = Literal["error", "unknown", "warning", "info"]
Status = Literal["pass", "fail", "unknown"]
FailOn = Collection[str]  # of "warning" and "not-evaluated"

SEVERITIES: tuple[Severity, ...] = ("error", "unknown", "warning", "info")


class ExitCode(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    UNKNOWN = 3


class Place(NamedTuple):
    host: str
    port: str | None = None

    def __str__(self) -> str:
        return f"{self.host} {self.port}" if self.port else self.host


class Source(NamedTuple):
    """A line of a user's file; in a workbook, a row of a sheet."""

    file: str
    line: int | None = None
    text: str = ""
    sheet: str | None = None

    def __str__(self) -> str:
        file = f"{self.file}[{self.sheet}]" if self.sheet else self.file
        return f"{file}:{self.line}" if self.line else file


@dataclass(frozen=True, slots=True)
class Finding:
    """One cause, with all its places. `message` says what is wrong, `help` what to do."""

    code: str
    severity: Severity
    message: str
    help: str = ""
    where: tuple[Place, ...] = ()
    source: Source | None = None
    evidence: tuple[str, ...] = ()  # the arithmetic or the device output behind the message
    past: bool = False  # of a count that may be much older than the samples
    start: float | None = None  # of an episode in the past, in seconds since the epoch
    end: float | None = None
    cause: str = ""  # what stays the same from round to round, where the message holds a measurement
    located: bool = False  # the message names its first place, a port
    dropped: tuple[tuple[Place, int], ...] = ()  # packets lost between the samples

    def by_place(self) -> tuple[dict[Place, list[str]], list[str]]:
        """The lines of evidence that each place heads, and those that hold for all."""
        own: dict[Place, list[str]] = {place: [] for place in self.where}
        headed, shared = {str(place): lines for place, lines in own.items()}, list[str]()
        for line in self.evidence:
            headed.get(line.partition(": ")[0], shared).append(line)
        return own, shared


class NotEvaluated(NamedTuple):
    """A check that did not apply or lacked an optional input: neither a pass nor a failure."""

    code: str
    reason: str
    where: tuple[Place, ...] = ()


class Waived(NotEvaluated):
    """A finding that the plan accepts."""


class Unconfirmed(NotEvaluated):
    """A cable that LLDP does not confirm. No counter is missing."""


class TooSoon(NotEvaluated):
    """Samples further apart would settle it."""


@dataclass(frozen=True, slots=True)
class Proof:
    """What a check that ran has counted: it applies to `of` things, and found `count` of them right."""

    check: str
    count: int
    of: int
    unit: str  # a plural, such as "ports"


@dataclass(frozen=True)
class Verdict:
    findings: tuple[Finding, ...] = ()
    not_evaluated: tuple[NotEvaluated, ...] = ()
    hosts: tuple[str, ...] = ()  # every host that was judged, healthy ones too
    proved: tuple[Proof, ...] = ()

    @classmethod
    def of(cls, results: Iterable[Finding | NotEvaluated | Proof], hosts: Iterable[str] = ()) -> "Verdict":
        """Merge results that differ only in their places, add up the proofs, and put the worst first."""
        findings: dict[Finding, tuple[dict[Place, None], dict[str, None], dict[tuple[Place, int], None]]] = {}
        skipped: dict[NotEvaluated, dict[Place, None]] = {}
        proved: dict[tuple[str, str], Proof] = {}
        for result in results:
            if isinstance(result, Proof):
                key = result.check, result.unit
                count, of = (proved[key].count, proved[key].of) if key in proved else (0, 0)
                proved[key] = replace(result, count=count + result.count, of=of + result.of)
                continue
            if isinstance(result, Finding):
                bare = replace(result, where=(), evidence=(), dropped=())
                places, evidence, dropped = findings.setdefault(bare, ({}, {}, {}))
                dropped.update(dict.fromkeys(result.dropped))
                evidence.update(dict.fromkeys(result.evidence))
            else:
                places = skipped.setdefault(result._replace(where=()), {})
            places.update(dict.fromkeys(result.where))
        merged = (
            replace(cause, where=tuple(places), evidence=tuple(evidence), dropped=tuple(dropped))
            for cause, (places, evidence, dropped) in findings.items()
        )
        return cls(
            tuple(sorted(merged, key=lambda finding: SEVERITIES.index(finding.severity))),
            tuple(cause._replace(where=tuple(places)) for cause, places in skipped.items()),
            tuple(dict.fromkeys(hosts)),
            tuple(proof for proof in proved.values() if proof.of),
        )

    def __add__(self, other: "Verdict") -> "Verdict":
        return Verdict.of([*self.results, *other.results], self.hosts + other.hosts)

    @property
    def results(self) -> tuple[Finding | NotEvaluated | Proof, ...]:
        return (*self.findings, *self.not_evaluated, *self.proved)

    @property
    def status(self) -> Status:
        severities = {finding.severity for finding in self.findings}
        return "fail" if "error" in severities else "unknown" if "unknown" in severities else "pass"

    @property
    def exit_code(self) -> ExitCode:
        return {"pass": ExitCode.OK, "fail": ExitCode.FAILED, "unknown": ExitCode.UNKNOWN}[self.status]

    def exit_code_on(self, fail_on: FailOn) -> ExitCode:
        """The exit code for someone who also counts warnings, or checks that were set aside."""
        if "warning" in fail_on and any(finding.severity == "warning" for finding in self.findings):
            return ExitCode.FAILED
        if "not-evaluated" in fail_on and self.not_evaluated and self.status == "pass":
            return ExitCode.UNKNOWN
        return self.exit_code
