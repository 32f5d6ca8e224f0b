"""The logs of nccl-tests and hccl_test, as runs. Other lines may fall anywhere among theirs."""

import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fabric.findings import Source

COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "reduce")

Tool = Literal["nccl-tests", "hccl_test"]

_HEADINGS: dict[Tool, tuple[str, ...]] = {  # in the order printed
    "nccl-tests": (
        "# nccl-tests version",
        "# Collective test starting",
        "# nThread",
        "# Using devices",
        "# size count",
    ),
    "hccl_test": ("the minbytes is", "data_size"),
}
_NCCL_FAILURE = re.compile(r": Test (?:NCCL |CUDA )?failure ")
_PREFIX = re.compile(r"^(?:\[[0-9]+,[0-9]+\] ?<std(?:out|err)>:|[0-9]{1,6}: )")  # of mpirun and srun
_RANK = re.compile(r"# +Rank +([0-9]{1,7}) .{0,80}? on +(\S+) +device")
_HCCL_START = re.compile(r"the minbytes is [0-9]+, maxbytes is ([0-9]{1,15})")
_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,15})?(?:e[+-][0-9]{1,2})?"
_HCCL_ROW = re.compile(rf"([0-9]{{1,15}}) *\| *({_NUMBER}) *\| *{_NUMBER} *\| *(success|failed|NULL)\b")


class Sample(NamedTuple):
    size: int
    algbw: float  # 1e9 bytes a second
    busbw: float | None


@dataclass
class Benchmark:
    tool: Tool
    source: Source
    collective: str | None = None
    hosts: dict[int, str] = field(default_factory=dict)  # by rank
    samples: list[Sample] = field(default_factory=list)
    average: float | None = None  # over all sizes, and so no measure of a fabric
    corrupt: bool = False
    finished: bool = False
    columns: list[str] = field(default_factory=list)
    last_size: int | None = None


def read_benchmarks(name: str, text: str) -> list[Benchmark]:
    """A run starts at whichever of its heading lines was kept, or at a failure that no open run explains."""
    runs: list[Benchmark] = []
    reached = 0  # how far the last run's heading got
    for number, raw in enumerate(text.splitlines(), 1):
        line = " ".join(_PREFIX.sub("", raw[:2000]).split())
        if heading := _heading(line):
            tool, position = heading
            if not runs or runs[-1].tool != tool or position <= reached:
                runs.append(Benchmark(tool, Source(name, number)))
            reached = position
        elif _NCCL_FAILURE.search(line) and (not runs or runs[-1].finished):
            runs.append(Benchmark("nccl-tests", Source(name, number)))
            reached = len(_HEADINGS["nccl-tests"])
        if runs:
            (_nccl_line if runs[-1].tool == "nccl-tests" else _hccl_line)(runs[-1], line)
    return runs


def _heading(line: str) -> tuple[Tool, int] | None:
    for tool, starts in _HEADINGS.items():
        if line.startswith(starts):
            return tool, [line.startswith(start) for start in starts].index(True)
    return None


def _nccl_line(run: Benchmark, line: str) -> None:
    if match := re.match(r"# Collective test starting: (\w+?)(?:_perf)?$", line):
        run.collective = match[1]
    elif match := _RANK.match(line):
        run.hosts[int(match[1])] = match[2]
    elif line.startswith("# size count"):
        run.columns = line.split()[1:]
    elif line.startswith("# Out of bounds values"):
        run.corrupt |= "FAILED" in line
    elif match := re.match(rf"# Avg bus bandwidth ?: ({_NUMBER})", line):
        run.average, run.finished = float(match[1]), True
    elif "busbw" in run.columns and re.match(r"[0-9]{1,15} [0-9]+ ", line):
        _nccl_row(run, line.split())


def _nccl_row(run: Benchmark, cells: list[str]) -> None:
    """The out-of-place half counts. Old releases leave `redop` and `root` blank where they do not apply."""
    optional = sum(name in run.columns for name in ("redop", "root"))
    at = run.columns.index("busbw") - min(optional, max(0, len(run.columns) - len(cells)))
    if len(cells) < len(run.columns) - optional or not all(
        re.fullmatch(_NUMBER, cell) for cell in cells[at - 2 : at + 1]
    ):
        return
    run.samples.append(Sample(int(cells[0]), float(cells[at - 1]), float(cells[at])))
    shift = run.columns.index("busbw") - at
    wrong = (
        cells[index - shift]
        for index, name in enumerate(run.columns)
        if name == "#wrong" and index - shift < len(cells)
    )
    run.corrupt |= any(re.fullmatch(_NUMBER, count) and float(count) for count in wrong)


def _hccl_line(run: Benchmark, line: str) -> None:
    if match := _HCCL_START.match(line):
        run.last_size = int(match[1])
    elif line.startswith("data_size"):
        run.columns = line.split("|")
    elif (match := _HCCL_ROW.match(line)) and float(match[2]):
        # The printed bandwidth is in GB/s or GiB/s, depending on the release.
        run.samples.append(Sample(int(match[1]), int(match[1]) / float(match[2]) / 1e3, None))
        run.corrupt |= match[3] == "failed"
        run.finished = _is_last([sample.size for sample in run.samples[-3:]], run.last_size)


def _is_last(sizes: list[int], limit: int | None) -> bool:
    """hccl_test prints no footer: it is done when its next size, by step or factor, would pass the limit."""
    if limit is None or len(sizes) == 1 or not sizes[-2]:
        return sizes[-1] == limit
    step = sizes[-1] - sizes[-2]
    by_step = len(sizes) < 3 or step == sizes[-2] - sizes[-3]
    return sizes[-1] >= limit or (sizes[-1] + step if by_step else sizes[-1] ** 2 // sizes[-2]) > limit
