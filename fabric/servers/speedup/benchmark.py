"""One run of a collective benchmark, as its log tells it."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fabric.files import MIB
from fabric.findings import Severity, Source

COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "reduce")
LARGE = 32 * MIB  # below this, latency decides the result

Tool = Literal["nccl-tests", "hccl_test"]


class SizeResult(NamedTuple):
    size: int
    algbw: float  # 1e9 bytes a second
    busbw: float | None


class BenchmarkRank(NamedTuple):
    host: str
    group: int  # NCCL_TESTS_SPLIT runs a collective in each group, all at once


class Unread(NamedTuple):
    """A line that looks like a result or an error, and is no part of the figures."""

    source: Source
    kind: Literal["result", "error", "complaint"]
    severity: Severity = "unknown"


@dataclass
class Benchmark:
    tool: Tool
    source: Source
    collective: str | None = None
    ranks: dict[int, BenchmarkRank] = field(default_factory=dict)
    elided: bool = False  # dots stand for some of the ranks
    ranks_a_process: int = 1
    copies: int = 1  # programs that printed into one another
    columns: list[str] = field(default_factory=list)
    samples: list[SizeResult] = field(default_factory=list)
    in_place: list[SizeResult] = field(default_factory=list)
    mistimed: list[Source] = field(default_factory=list)  # rows whose bandwidth is not size over time
    average: float | None = None  # over all sizes, and so no measure of a fabric
    checked: bool = False  # whether it compared the values that it received
    summed_up: bool = False  # whether it gave its count of wrong values
    failure: tuple[str, Source] | None = None
    finished: bool = False
    last_size: int | None = None
    step: tuple[int, int] | None = None  # a factor and an increment
    unread: list[Unread] = field(default_factory=list)

    @property
    def hosts(self) -> list[str]:
        return list(dict.fromkeys(rank.host for rank in self.ranks.values()))

    def fail(self, how: str, source: Source) -> None:
        self.failure = self.failure or (how, source)


def size_text(size: float) -> str:
    power = min(4, max(0, int(size).bit_length() - 1) // 10)
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"
