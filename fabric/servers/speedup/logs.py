"""The logs of nccl-tests and hccl_test, as runs.

Other lines may fall anywhere among theirs, and a launcher or logger may put anything before each, so
every pattern is searched for, never matched from the line's start.
"""

import math
import re
from collections.abc import Iterator, Sequence

from fabric.findings import Source
from fabric.servers.speedup.benchmark import (
    COLLECTIVES,
    LARGE,
    Benchmark,
    BenchmarkRank,
    SizeResult,
    Tool,
    Unread,
)

_NUMBER = r"[0-9]{1,15}(?:\.[0-9]{1,15})?(?:e[+-][0-9]{1,2})?"
_SIZE = r"(?<![\w.])([0-9]{1,15})"
_END = "# Avg bus bandwidth"
_HEADINGS: dict[Tool, tuple[str, ...]] = {  # in the order printed
    "nccl-tests": (
        "# nccl-tests version",
        "# Collective test starting",
        "# nThread",
        "# Using devices",
        "# Rank ",
        "# size count",
    ),
    "hccl_test": ("the minbytes is", "data_size(Bytes)"),
}
_FAILURES: dict[Tool, re.Pattern[str]] = {
    "nccl-tests": re.compile(r": Test (?:(?:NCCL |CUDA )?failure|timeout) "),
    "hccl_test": re.compile(r"(?:hccl|acl) interface return err|This is an error in "),
}
_RANK = re.compile(r"# Rank ([0-9]{1,7}) (?:Group ([0-9]{1,10}) )?Pid [0-9]+ on (\S+) device")
_NCCL_ROW = re.compile(rf"{_SIZE} [0-9]+ (?:u?int|b?float|half|double|char|fp?8)\w*.*")
_HCCL_ROW = re.compile(rf"{_SIZE} ?\| ?({_NUMBER}) ?\| ?({_NUMBER}) ?\| ?(success|failed|NULL)\b")
_WRONG = "the collective returned wrong values"

_LIKE_RESULT = re.compile(
    r"[0-9] [0-9]+\.[0-9]+ [0-9]+\.[0-9]|[0-9] ?\| ?[0-9]+\.[0-9]+ ?\||\| ?(?:success|NULL)"
    r"|Rank \S+ .{0,30}Pid|# size count|Out of bounds|Avg bus"
)
_LIKE_ERROR = re.compile(
    r"(?i)segmentation fault|core dumped|\b(?:killed|aborted|fatal|cancelled|traceback|mismatch)\b"
    r"|exited (?:on|with(?! (?:exit )?(?:code|status) 0\b))|non-zero (?:exit|status)"
    r"|bad termination|(?:srun|slurmstepd): error"
)
_LIKE_COMPLAINT = re.compile(
    r"(?i)(?<![\w./=-])(?:(?<!\b0 )errors(?!: 0\b)|error|fail(?:ed|ure)?|timed out|NCCL WARN)\b(?![./=-]\w)"
)


def read_benchmarks(name: str, text: str) -> list[Benchmark]:
    lines = list(_lines(name, text))
    reader, overlaps, until = _LogReader(), _overlaps(lines), -1
    for index, line in enumerate(lines):
        reader.read(line, may_start=index > until)
        if index in overlaps and index > until:
            until, reader.runs[-1].copies = overlaps[index]
    return reader.runs


def _lines(name: str, text: str) -> Iterator[Source]:
    """Without NCCL's own notes, which may start in the middle of a row."""
    for number, raw in enumerate(text.splitlines(), 1):
        line, note, _ = raw[:2000].partition(" NCCL INFO ")
        if words := line.split()[: -2 if note else None]:
            yield Source(name, number, " ".join(words))


def _overlaps(lines: Sequence[Source]) -> dict[int, tuple[int, int]]:
    """For each start that has a footer: where that is, and how many programs ran up to there."""
    found: dict[int, tuple[int, int]] = {}
    waiting: list[tuple[int, int]] = []
    ended = 0
    # Which line a program prints first depends on its release.
    kept = (start for start in _HEADINGS["nccl-tests"][:3] if any(start in line.text for line in lines))
    first = next(kept, None)
    for index, line in enumerate(lines):
        if first and first in line.text:
            waiting.append((index, ended))
        elif _END in line.text and waiting:
            start, ended_before = waiting.pop()
            ended += 1
            if ended - ended_before > 1:
                found[start] = index, ended - ended_before
    return found


class _LogReader:
    """A run starts at whichever of its heading lines was kept, or at a failure that no open run explains."""

    def __init__(self) -> None:
        self.runs: list[Benchmark] = []
        self._reached = 0  # how far the last run's heading got
        self._before: list[Unread] = []  # of the first run
        self._broken_size: int | None = None  # of a row whose figures may follow on a later line

    def read(self, line: Source, may_start: bool) -> None:
        run = self.runs[-1] if self.runs else None
        if heading := _heading(line.text):
            tool, position = heading
            again = position == self._reached and not _is_next_rank(run, line.text)
            if (
                not run
                or run.tool != tool
                or (may_start and (position < self._reached or again or run.samples))
            ):
                run = self._start(tool, line)
            self._reached = position
            if not _read_heading(run, line.text):
                self._pass_over(line)
        elif failed := next((tool for tool, words in _FAILURES.items() if words.search(line.text)), None):
            if not run or (may_start and run.finished):
                run = self._start(failed, line)
            run.fail("the run reported a failure", line)
        elif not (
            run and (self._nccl(run, line, may_start) if run.tool == "nccl-tests" else self._hccl(run, line))
        ):
            self._pass_over(line)

    def _start(self, tool: Tool, line: Source) -> Benchmark:
        run = Benchmark(tool, line._replace(text=""), unread=_outlived(self._before))
        self.runs.append(run)
        self._reached, self._before, self._broken_size = len(_HEADINGS[tool]), [], None
        return run

    def _pass_over(self, line: Source) -> None:
        unread = self.runs[-1].unread if self.runs else self._before
        if _LIKE_ERROR.search(line.text):
            unread.append(Unread(line, "error"))
        elif _LIKE_RESULT.search(line.text):
            unread.append(Unread(line, "result"))
        elif _LIKE_COMPLAINT.search(line.text):
            unread.append(Unread(line, "complaint"))

    def _nccl(self, run: Benchmark, line: Source, alone: bool) -> bool:
        """Whether the line is accounted for."""
        text = line.text
        if run.finished and alone:
            return False
        if match := re.search(r"# Out of bounds values ?: ([0-9]+) (OK|FAILED)", text):
            run.summed_up = True
            if match.groups() != ("0", "OK"):
                run.fail(_WRONG, line)
        elif match := re.search(rf"{_END} ?: (?:({_NUMBER})|-?nan|inf)( FAILED)?", text):
            run.average, run.finished = float(match[1]) if match[1] else None, True
            run.unread = _outlived(run.unread)
            if match[2]:
                run.fail("the run missed its own NCCL_TESTS_MIN_BW", line)
        elif match := re.search(r"# Reducing maxBytes to ([0-9]{1,15})", text):
            run.last_size = int(match[1])
        elif text.endswith(("...", "…")) and not run.columns and self._reached >= 3:
            run.elided |= not re.search(r"[a-z] ?(?:\.\.\.|…)$", text)  # not a program's "loading..."
            return False
        else:
            return "busbw" in run.columns and self._nccl_row(run, line)
        return True

    def _nccl_row(self, run: Benchmark, line: Source) -> bool:
        """Old releases leave `redop` and `root` blank where they do not apply."""
        first = run.columns.index("busbw") - 2
        names = run.columns[first:]
        if match := _NCCL_ROW.search(line.text):
            size, cells = int(match[1]), match[0].split()
            optional = sum(name in run.columns for name in ("redop", "root"))
            blank = min(optional, max(0, len(run.columns) - len(cells)))
            self._broken_size = None
            if not _add_row(run, size, names, cells[first - blank :], line):
                self._broken_size = size
                run.unread.append(Unread(line, "result", "unknown" if size >= LARGE else "info"))
            return True
        if self._broken_size is None or not _LIKE_RESULT.search(line.text):
            return False
        size, self._broken_size = self._broken_size, None
        if _add_row(run, size, names, line.text.split()[-len(names) :], line):
            del run.unread[max(at for at, each in enumerate(run.unread) if each.kind == "result")]
            return True
        return size < LARGE and not _LIKE_ERROR.search(line.text)

    def _hccl(self, run: Benchmark, line: Source) -> bool:
        """Rows speak for the root rank alone. Any other prints a line of its own, and only if it failed."""
        if match := re.search(r"(?:rank_id ([0-9]{1,7}), )?check result failed", line.text):
            run.fail(f"rank {match[1]} received wrong values" if match[1] else _WRONG, line)
            return True
        if not (match := _HCCL_ROW.search(line.text)) or not float(match[2]):
            return False
        size, time = int(match[1]), float(match[2])
        if run.samples and size < run.samples[-1].size:
            run = self._start("hccl_test", line)
        # The printed bandwidth is in GB/s or GiB/s, depending on the release.
        run.samples.append(SizeResult(size, size / time / 1e3, None))
        _check_time(run, size, time, float(match[3]), line)
        run.checked |= match[4] != "NULL"
        if match[4] == "failed":
            run.fail(_WRONG, line)
        run.finished = _is_last([sample.size for sample in run.samples[-3:]], run.last_size)
        return True


def _outlived(unread: Sequence[Unread]) -> list[Unread]:
    """Launchers and libraries complain of much that a run survives."""
    return [each._replace(severity="warning") if each.kind == "complaint" else each for each in unread]


def _heading(text: str) -> tuple[Tool, int] | None:
    for tool, starts in _HEADINGS.items():
        for position, start in enumerate(starts):
            if start in text:
                return tool, position
    return None


def _is_next_rank(run: Benchmark | None, text: str) -> bool:
    match = _RANK.search(text)
    return "# Rank " in text and not (run and match and int(match[1]) in run.ranks)


def _read_heading(run: Benchmark, text: str) -> bool:
    if match := re.search(r"# Collective test starting: (?:\S*/)?(\S+?)(?:_perf\S*)?(?: |$)", text):
        run.collective = match[1]
    elif match := _RANK.search(text):
        run.ranks[int(match[1])] = BenchmarkRank(match[3], int(match[2] or 0))
        run.elided |= text.endswith("...")
    elif match := re.search(r"# (size count .*)", text):
        run.columns = match[1].split()
        return len(re.findall(r"time algbw busbw (?:#wrong|error)\b", text)) == 2
    elif match := re.search(r"# nThread ([0-9]{1,4}) nGpus ([0-9]{1,4})", text):
        run.ranks_a_process = int(match[1]) * int(match[2])
        if match := re.search(r"maxBytes ([0-9]{1,15}) step: ([0-9]{1,15})\((factor|bytes)", text):
            run.last_size = int(match[1])
            run.step = (int(match[2]), 0) if match[3] == "factor" else (1, int(match[2]))
    elif match := re.search(r"the minbytes is [0-9]+, maxbytes is ([0-9]{1,15})", text):
        run.last_size = int(match[1])
    return bool(match) or "# Rank " not in text


def _add_row(run: Benchmark, size: int, names: Sequence[str], cells: Sequence[str], line: Source) -> bool:
    """Each half, out-of-place and then in-place, is a time, two bandwidths and the wrong values."""
    starts = [at - 2 for at, name in enumerate(names) if name == "busbw"]
    halves = [" ".join(cells[at : at + 4]) for at in starts]
    matches = [re.fullmatch(rf"({_NUMBER}) ({_NUMBER}) ({_NUMBER}) ({_NUMBER}|N/A)", half) for half in halves]
    if not starts or not all(matches):
        return False
    for match, samples in zip(filter(None, matches), (run.samples, run.in_place), strict=False):
        samples.append(SizeResult(size, float(match[2]), float(match[3])))
        if names[0] == "time" and run.collective in (None, *COLLECTIVES):
            _check_time(run, size, float(match[1]), float(match[2]), line)
        run.checked |= match[4] != "N/A"
        # The `error` of old releases is a rounding error, which only the footer judges.
        if "error" not in names and match[4] != "N/A" and float(match[4]):
            run.fail(_WRONG, line)
    return True


def _check_time(run: Benchmark, size: int, microseconds: float, algbw: float, line: Source) -> None:
    """The margin allows for GiB/s, and for a time printed with two digits."""
    if size >= LARGE and not (
        microseconds and math.isclose(size / microseconds / 1e3, algbw, rel_tol=0.1, abs_tol=0.01)
    ):
        run.mistimed.append(line)


def _is_last(sizes: list[int], limit: int | None) -> bool:
    """hccl_test prints no footer: it is done when its next size, by step or factor, would pass the limit."""
    if limit is None or len(sizes) == 1 or not sizes[-2]:
        return sizes[-1] == limit
    step = sizes[-1] - sizes[-2]
    by_step = len(sizes) < 3 or step == sizes[-2] - sizes[-3]
    return sizes[-1] >= limit or (sizes[-1] + step if by_step else sizes[-1] ** 2 // sizes[-2]) > limit
