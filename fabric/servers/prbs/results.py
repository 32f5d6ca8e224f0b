"""Results of link tests, and what they say."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from decimal import Context
from pathlib import Path
from typing import Any

from fabric.findings import Finding, NotEvaluated, Place, Proof, Severity, Source, Verdict
from fabric.report.columns import columns
from fabric.servers.prbs.ascend_dmi import BER_LIMIT, Measurement, SerdesLane, looks_like_result, read_output
from fabric.servers.prbs.plan import LinkTest
from fabric.servers.stray import looks_like_error, quoted

FAILED = "mpirun failed: "  # ends the output of a run that failed, whatever lanes it printed

_FAULTS = {  # by a lane's condition: what is wrong, and what to do
    "weak-signal": (
        "has too weak a signal (alos 1), so its error count proves nothing",
        "reseat the cable at both ends, and check that it joins these two NPUs",
    ),
    "saturated": (
        "saturated its error counter, so its rate is only a lower bound",
        "run the test once more before replacing the cable: a late transmitter does this too",
    ),
    "too-many-errors": (
        "has a bit error rate of {ber} ({errors:,} errors), " + f"not below {BER_LIMIT:e}",
        "clean and reseat both ends, then replace the cable if the errors stay",
    ),
}


@dataclass(frozen=True)
class LinkResult:
    """The output names neither server, so `test` is known only from what was kept beside it."""

    test: LinkTest | None
    measurement: Measurement | None
    source: Source | None = None
    said: str = ""  # in place of a measurement
    doubts: tuple[str, ...] = ()  # why good lanes do not make it pass
    strays: tuple[str, ...] = ()  # harmless lines that were passed over

    @property
    def label(self) -> str:
        if self.test:
            return str(self.test)
        file = Path(self.source.file).name if self.source else ""
        return f"{file} device {self.measurement.device}" if self.measurement else file

    @property
    def places(self) -> tuple[Place, ...]:
        if self.test:
            return tuple(npu.place for npu in self.test)
        device = f"npu{self.measurement.device}" if self.measurement else None
        return (Place(Path(self.source.file).name, device),) if self.source else ()

    @property
    def lanes(self) -> tuple[SerdesLane, ...]:
        return self.measurement.lanes if self.measurement else ()

    @property
    def status(self) -> str:
        conditions = {lane.condition for lane in self.lanes}
        if conditions & _FAULTS.keys():
            return "fail"
        return "pass" if conditions == {"pass"} and not self.doubts else "unknown"

    @property
    def worst(self) -> SerdesLane | None:
        return max(self.lanes, key=lambda lane: (lane.condition != "pass", lane.ber), default=None)


def results_of(
    test: LinkTest | None, output: str, source: Source | None = None, devices: Collection[int] = ()
) -> list[LinkResult]:
    """Never none: output without a measurement is a result that says so. `devices` are the command's."""
    said = "".join(output.strip().splitlines()[-1:])[:200]
    measurements, strays = read_output(output)
    grave = [line for line in strays if looks_like_result(line) or looks_like_error(line)]
    unread = [f"the output also has {quoted(grave)}"] if grave else []
    results = []
    for each in measurements or [None]:
        doubts = [*each.flaws(), *unread] if each else []
        if each and devices and each.device not in devices:
            doubts.append(f"the output is of device {each.device}, which the command does not name")
        results.append(
            LinkResult(test, each, source, said, tuple(doubts), () if grave or not each else tuple(strays))
        )
    return results


def judge_results(results: Sequence[LinkResult], untested: int = 0) -> Verdict:
    hosts = (place.host for result in results for place in result.places)
    passed = sum(result.status == "pass" for result in results)
    proof = Proof("link-degraded", passed, len(results) + untested, "link tests")
    return Verdict.of([*(finding for result in results for finding in _findings(result)), proof], hosts)


def _findings(result: LinkResult) -> Iterator[Finding | NotEvaluated]:
    def gap(message: str, severity: Severity = "unknown", evidence: tuple[str, ...] = ()) -> Finding:
        help = "run the test again, and keep its output unedited"
        message = f"{result.label}: {message}"
        return Finding("sample-incomplete", severity, message, help, result.places, result.source, evidence)

    for lane in result.lanes:
        if lane.condition in _FAULTS:
            fault, help = _FAULTS[lane.condition]
            fault = fault.format(ber=ber_text(lane), errors=lane.errors)
            message = f"{result.label}: lane {lane.number} {fault}"
            yield Finding("link-degraded", "error", message, help, result.places, result.source)
    if not result.lanes:
        cause = "the output is empty, cut off or an error"
        yield gap(f"no result, since {cause}", evidence=(result.said,) if result.said else ())
    elif any(lane.condition == "no-result" for lane in result.lanes):
        yield gap("no result, since the stream ran for 0 ms")
    elif len(result.lanes).bit_count() > 1 and not result.doubts:
        yield gap(f"{len(result.lanes)} lanes are an unusual number, so one may be missing", "warning")
    yield from map(gap, result.doubts)
    if result.strays:
        yield NotEvaluated("link-degraded", f"passed over {quoted(result.strays)}", result.places)


def ber_text(lane: SerdesLane) -> str:
    return f"{lane.ber.normalize(Context(prec=4)):e}" if lane.ber else "0"


def as_json(result: LinkResult) -> dict[str, Any]:
    ends = {role: npu.place._asdict() for role, npu in result.test._asdict().items()} if result.test else {}
    measured = result.measurement
    return {
        "sender": ends.get("sender"),
        "receiver": ends.get("receiver"),
        "file": result.source.file if result.source else None,
        "device": measured.device if measured else None,
        "pattern": measured.pattern if measured else None,
        "status": result.status,
        "worst_lane": result.worst.number if result.worst else None,
        "lanes": [
            {
                "lane": lane.number,
                "errors": lane.errors,
                "ber": float(lane.ber),
                "alos": int(lane.weak),
                "time_ms": lane.time_ms,
                "condition": lane.condition,
            }
            for lane in result.lanes
        ],
    }


def as_table(results: Sequence[LinkResult]) -> str:
    def figures(worst: SerdesLane | None) -> tuple[object, ...]:
        return (worst.number, worst.errors, ber_text(worst)) if worst else ("-", "-", "-")

    head = ("Link", "Result", "Lanes", "Worst lane", "Errors", "Bit error rate")
    rows = ((each.label, each.status, len(each.lanes), *figures(each.worst)) for each in results)
    return columns(head, rows) + "\n"
