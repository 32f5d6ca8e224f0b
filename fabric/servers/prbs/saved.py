"""Files of link results: how they are saved, and whose a saved or pasted one is."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from fabric.errors import InputError
from fabric.files import MIB, read_text, write_text
from fabric.findings import NotEvaluated, Source
from fabric.servers.prbs.ascend_dmi import looks_like_result, read_output
from fabric.servers.prbs.plan import LinkPlan, LinkTest, NpuPort
from fabric.servers.prbs.results import LinkResult, results_of
from fabric.servers.stray import is_output, looks_like_error, quoted
from fabric.vrp.terminal_text import clean

_FORMAT = 1
_SIZE_LIMIT = 16 * MIB
_HEADING = re.compile(
    r"# fabricc link test \(format ([0-9]{1,4})\): (?:(\S+) npu([0-9]{1,3}) -> (\S+) npu([0-9]{1,3}))?"
)
_HOSTS = re.compile(r"--host +([^\s:,]+):1,([^\s:,]+):1")
_DEVICES = [
    re.compile(rf" (?:--?{short}|--device-{long})[ =]+([0-9]{{1,3}})\b")
    for short, long in (("ds", "src"), ("dd", "dst"))
]


@dataclass
class _Run:
    line: int
    test: LinkTest | None = None
    command: str = ""
    lines: list[str] = field(default_factory=list)


def save_output(folder: Path, test: LinkTest, command: str, output: str) -> None:
    name = "--".join(f"{npu.host}-npu{npu.number}" for npu in test)
    write_text(
        folder / f"{name}.txt", f"# fabricc link test (format {_FORMAT}): {test}\n$ {command}\n{output}"
    )


def start_folder(folder: Path, plan: LinkPlan) -> None:
    """A file for each test, so that one that never runs reads as "no result", never as an earlier pass."""
    for test in plan.tests:
        save_output(folder, test, plan.command(test), "this test has not run\n")


def read_results(
    paths: Iterable[Path], hosts: Mapping[str, str] | None = None
) -> tuple[list[LinkResult], list[NotEvaluated]]:
    """Of files or folders, with what was passed over. `hosts` has the server for a command line's address."""
    results: list[LinkResult] = []
    unused: list[str] = []
    for path in paths:
        entries = sorted(path.glob("[!.]*")) if path.is_dir() else [path]
        files = [each for each in entries if each == path or is_output(each, _SIZE_LIMIT, looks_like_result)]
        if not files:
            raise InputError(f"`{path}` holds no .txt file", "give the output of `ascend-dmi -pc`")
        unused += sorted(each.name for each in {*entries} - {*files})
        for file in files:
            first, *runs = _runs(_lines(file), file, hosts or {})
            if runs and not any(looks_like_result(line) or looks_like_error(line) for line in first.lines):
                unused += read_output("\n".join(first.lines)).strays
            else:
                runs.insert(0, first)
            for run in runs:
                devices = [int(found[1]) for pattern in _DEVICES if (found := pattern.search(run.command))]
                results += results_of(run.test, "\n".join(run.lines), Source(str(file), run.line), devices)
    return results, [NotEvaluated("link-degraded", f"passed over {quoted(unused)}")] if unused else []


def _runs(lines: Iterable[tuple[int, str]], path: Path, hosts: Mapping[str, str]) -> list[_Run]:
    """The first holds what stands before any heading or command line."""
    runs = [_Run(1)]
    for number, line in lines:
        if heading := _HEADING.match(line.strip()):
            if int(heading[1]) != _FORMAT or not heading[2]:
                raise InputError(
                    "this result is in an unknown format", "upgrade fabricc", Source(str(path), number)
                )
            ends = NpuPort(heading[2], int(heading[3])), NpuPort(heading[4], int(heading[5]))
            runs.append(_Run(number, LinkTest(*ends)))
        elif "ascend-dmi " in line and re.search(r" (--?pc|--prbs-check)\b", line):
            if runs[-1].command or not runs[-1].test:
                runs.append(_Run(number, _test_in(line, hosts)))
            runs[-1].command = line
        else:
            runs[-1].lines.append(line)
    return runs


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """With their numbers. A command that goes on after a backslash is one line."""
    pieces: list[str] = []
    for number, line in enumerate(
        [*clean(read_text(path, _SIZE_LIMIT)).replace("\xa0", " ").splitlines(), ""], 1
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
    return LinkTest(NpuPort(sender, int(source[1])), NpuPort(receiver, int(destination[1])))
