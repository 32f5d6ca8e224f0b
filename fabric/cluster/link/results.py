"""Results of link tests: whose they are, how they are saved, and what they say."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Context
from pathlib import Path
from typing import Any

from fabric.cluster.columns import columns
from fabric.cluster.link.plan import LinkPlan, LinkTest, Npu
from fabric.cluster.link.prbs import BER_LIMIT, Lane, Measurement, read_measurements
from fabric.errors import InputError
from fabric.files import MIB, read_text, write_text
from fabric.findings import Finding, Place, Source, Verdict
from fabric.switch.terminal_text import clean

FAILED = "mpirun failed: "  # ends the output of a run that failed, whatever lanes it printed
_FORMAT = 1
_HEADING = re.compile(
    r"# fabricc link test \(format ([0-9]{1,4})\): (?:(\S+) npu([0-9]{1,3}) -> (\S+) npu([0-9]{1,3}))?"
)
_HOSTS = re.compile(r"--host +([^\s:,]+):1,([^\s:,]+):1")
_DEVICES = [
    re.compile(rf" (?:--?{short}|--device-{long})[ =]+([0-9]{{1,3}})\b")
    for short, long in (("ds", "src"), ("dd", "dst"))
]


@dataclass(frozen=True)
class Result:
    """The output names neither server, so `test` is known only from what was kept beside it."""

    test: LinkTest | None
    measurement: Measurement | None
    source: Source | None = None
    said: str = ""  # in place of a measurement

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
    def lanes(self) -> tuple[Lane, ...]:
        return self.measurement.lanes if self.measurement else ()

    @property
    def status(self) -> str:
        conditions = {lane.condition for lane in self.lanes}
        return (
            "fail" if conditions - {"pass", "no-result"} else "pass" if conditions == {"pass"} else "unknown"
        )

    @property
    def worst(self) -> Lane | None:
        return max(self.lanes, key=lambda lane: (lane.condition != "pass", lane.ber), default=None)


def results_of(test: LinkTest | None, output: str, source: Source | None = None) -> list[Result]:
    """Never none: output without a measurement is a result that says so."""
    said = "".join(output.strip().splitlines()[-1:])[:200]
    measurements = read_measurements(output)
    if not measurements or (said.startswith(FAILED) and None not in measurements):
        measurements.append(None)
    return [Result(test, each, source, said) for each in measurements]


def save_output(folder: Path, test: LinkTest, command: str, output: str) -> None:
    name = "--".join(f"{npu.host}-npu{npu.number}" for npu in test)
    write_text(
        folder / f"{name}.txt", f"# fabricc link test (format {_FORMAT}): {test}\n$ {command}\n{output}"
    )


def start_folder(folder: Path, plan: LinkPlan) -> None:
    """A file for each test, so that one that never runs reads as "no result", never as an earlier pass."""
    for test in plan.tests:
        save_output(folder, test, plan.command(test), "this test has not run\n")


def read_results(paths: Iterable[Path], hosts: Mapping[str, str] | None = None) -> list[Result]:
    """Files, or folders of them. `hosts` gives the server for an address in a pasted command line."""
    results = []
    for path in paths:
        files = sorted(path.glob("[!.]*.txt")) if path.is_dir() else [path]
        if not files:
            raise InputError(f"`{path}` holds no .txt file", "give the output of `ascend-dmi -pc`")
        for file in files:
            for test, line, output in _runs(file, hosts or {}):
                results += results_of(test, output, Source(str(file), line))
    return results


def _runs(path: Path, hosts: Mapping[str, str]) -> list[tuple[LinkTest | None, int, str]]:
    runs: list[tuple[LinkTest | None, int, list[str]]] = [(None, 1, [])]
    headed = 0
    for number, line in _lines(path):
        if heading := _HEADING.match(line.strip()):
            if int(heading[1]) != _FORMAT or not heading[2]:
                raise InputError(
                    "this result is in an unknown format", "upgrade fabricc", Source(str(path), number)
                )
            runs.append(
                (LinkTest(Npu(heading[2], int(heading[3])), Npu(heading[4], int(heading[5]))), number, [])
            )
            headed = len(runs)
        elif "ascend-dmi " in line and re.search(r" (--?pc|--prbs-check)\b", line):
            if headed != len(runs):
                runs.append((_test_in(line, hosts), number, []))
            headed = 0
        else:
            runs[-1][2].append(line)
    texts = [(test, number, "\n".join(lines)) for test, number, lines in runs]
    return texts if len(texts) == 1 or read_measurements(texts[0][2]) else texts[1:]


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """With their numbers. A command that goes on after a backslash is one line."""
    pieces: list[str] = []
    for number, line in enumerate(
        [*clean(read_text(path, 16 * MIB)).replace("\xa0", " ").splitlines(), ""], 1
    ):
        pieces.append(line.rstrip().removesuffix("\\"))
        if not line.rstrip().endswith("\\"):
            yield number - len(pieces) + 1, " ".join(pieces)
            pieces.clear()


def _test_in(command: str, hosts: Mapping[str, str]) -> LinkTest | None:
    addresses = _HOSTS.search(command)
    source, destination = (pattern.search(command) for pattern in _DEVICES)
    if not (addresses and source and destination):
        return None
    sender, receiver = (hosts.get(address, address) for address in addresses.groups())
    return LinkTest(Npu(sender, int(source[1])), Npu(receiver, int(destination[1])))


def judge_results(results: Sequence[Result]) -> Verdict:
    hosts = (place.host for result in results for place in result.places)
    return Verdict.of((finding for result in results for finding in _findings(result)), hosts)


def _findings(result: Result) -> Iterator[Finding]:
    def finding(message: str, help: str) -> Finding:
        return Finding(
            "link-degraded", "error", f"{result.label}: {message}", help, result.places, result.source
        )

    for lane in result.lanes:
        match lane.condition:
            case "weak-signal":
                message = (
                    f"lane {lane.number} has too weak a signal (alos 1), so its error count proves nothing"
                )
                yield finding(
                    message, "reseat the cable at both ends, and check that it joins these two NPUs"
                )
            case "saturated":
                message = f"lane {lane.number} saturated its error counter, so its rate is only a lower bound"
                yield finding(
                    message,
                    "run the test once more before replacing the cable: a late transmitter does this too",
                )
            case "too-many-errors":
                rate = f"{ber_text(lane)} ({lane.errors:,} errors)"
                message = f"lane {lane.number} has a bit error rate of {rate}, not below {BER_LIMIT:e}"
                yield finding(
                    message, "clean and reseat both ends, then replace the cable if the errors stay"
                )
    if not result.lanes or any(lane.condition == "no-result" for lane in result.lanes):
        cause = "the stream ran for 0 ms" if result.lanes else "the output is empty, cut off or an error"
        evidence = (result.said,) if result.said and not result.lanes else ()
        message = f"{result.label}: no result, since {cause}"
        yield Finding(
            "sample-incomplete",
            "unknown",
            message,
            "run the test again",
            result.places,
            result.source,
            evidence,
        )


def ber_text(lane: Lane) -> str:
    return f"{lane.ber.normalize(Context(prec=4)):e}" if lane.ber else "0"


def as_json(result: Result) -> dict[str, Any]:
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


def as_table(results: Sequence[Result]) -> str:
    def figures(worst: Lane | None) -> tuple[object, ...]:
        return (worst.number, worst.errors, ber_text(worst)) if worst else ("-", "-", "-")

    head = ("Link", "Result", "Lanes", "Worst lane", "Errors", "Bit error rate")
    rows = ((each.label, each.status, len(each.lanes), *figures(each.worst)) for each in results)
    return columns(head, rows) + "\n"
