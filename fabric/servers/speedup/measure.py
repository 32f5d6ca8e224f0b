"""A run's bandwidth at large sizes, and the most that its servers' cables allow."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import median

from fabric.errors import InputError
from fabric.grouping import grouped
from fabric.servers.speedup.benchmark import COLLECTIVES, LARGE, Benchmark, SizeResult
from fabric.site.model import Site
from fabric.site.ports import Port
from fabric.words import counted

PASS_MARK = 80.0
SIZES_JUDGED = 3


@dataclass(frozen=True)
class Setup:
    """What the log may not say. What is given here wins."""

    site: Site | None = None
    line_gbps: float | None = None  # of all of one server's NICs together
    collective: str | None = None
    ranks: int | None = None
    nodes: int | None = None
    pass_mark: float | None = None

    @property
    def mark(self) -> float:
        return PASS_MARK if self.pass_mark is None else self.pass_mark


@dataclass(frozen=True)
class Measured:
    run: Benchmark
    setup: Setup

    def __post_init__(self) -> None:
        if self.ranks and self.nodes and self.nodes > self.ranks:
            message = f"{self.nodes} servers cannot share {counted(self.ranks, 'rank')}"
            raise InputError(
                message, "`--ranks` counts the accelerators of all servers together", self.run.source
            )

    @property
    def name(self) -> str:
        source = self.run.source
        return Path(source.file).name + (f":{source.line}" if (source.line or 0) > 1 else "")

    @property
    def collective(self) -> str | None:
        return self.setup.collective or self.run.collective

    @cached_property
    def groups(self) -> list[Counter[str]]:
        """Each group's ranks by host. The table is that of the first."""
        ranks = (rank for _, rank in sorted(self.run.ranks.items()))
        return [Counter(rank.host for rank in group) for group in grouped(ranks, lambda rank: rank.group)]

    @cached_property
    def ranks_cut(self) -> bool:
        """Whether the list of ranks has a gap, or ends before the number that the bandwidths imply."""
        run = self.run
        if not run.ranks or run.copies > 1 or len(run.ranks) == self.setup.ranks:
            return False
        if run.elided or max(run.ranks) >= len(run.ranks) or len(run.ranks) % (run.ranks_a_process or 1):
            return True
        listed = self.groups[0].total()
        bounds = [(_bus_factor(name, listed), _bus_factor(name, math.inf)) for name in self._candidates]
        large = [sample for sample in run.samples if sample.size >= LARGE]
        return bool(large) and all(
            not self._fits(sample, listed)
            and any(low * sample.algbw < (sample.busbw or 0) < high * sample.algbw for low, high in bounds)
            for sample in large
        )

    @property
    def ranks(self) -> int | None:
        return self.setup.ranks or (None if self.ranks_cut else len(self.run.ranks) or None)

    @property
    def nodes(self) -> int | None:
        return self.setup.nodes or (None if self.ranks_cut else len(self.run.hosts) or None)

    @property
    def without_mpi(self) -> bool:
        """Such a build starts once on each host, and each copy takes itself for the whole job."""
        run = self.run
        return run.copies > 1 and bool(run.ranks) and max(run.ranks) < run.ranks_a_process

    @property
    def split_inside(self) -> bool:
        whole = not self.ranks_cut and len(self.groups) > 1
        return whole and all(len(group) == 1 for group in self.groups)

    @cached_property
    def sharing(self) -> int | None:
        """How many groups share each server's NICs. None unless all groups, and all servers, are alike."""
        if len(self.groups) < 2:
            return 1
        shapes = {(group.total(), len(group)) for group in self.groups}
        counts = set(Counter(host for group in self.groups for host in group).values())
        return counts.pop() if len(shapes) == len(counts) == 1 and not self.ranks_cut else None

    @property
    def _group(self) -> tuple[int | None, int | None]:
        """The ranks and nodes of one collective."""
        if len(self.groups) > 1:
            return self.groups[0].total(), len(self.groups[0])
        return self.ranks, self.nodes

    @property
    def _candidates(self) -> Sequence[str]:
        return [name for name in COLLECTIVES if self.collective in (None, name)]

    def _fits(self, sample: SizeResult, ranks: int) -> bool:
        """Whether the two bandwidths, printed with two decimals, are in the ratio that these ranks give."""
        return sample.busbw is None or any(
            math.isclose(sample.algbw * _bus_factor(name, ranks), sample.busbw, rel_tol=2e-4, abs_tol=0.016)
            for name in self._candidates
        )

    @property
    def misfits(self) -> list[SizeResult]:
        ranks, _ = self._group
        if not (ranks and self._candidates and self.sharing) or self.run.copies > 1:
            return []
        samples = (*self.run.samples, *self.run.in_place)
        return [sample for sample in samples if sample.size >= LARGE and not self._fits(sample, ranks)]

    @cached_property
    def curve(self) -> list[SizeResult]:
        ranks, _ = self._group
        return _curve(
            self.run.samples, _bus_factor(self.collective, ranks) if self.collective and ranks else None
        )

    @property
    def busbw(self) -> float | None:
        return _large_busbw(self.curve)

    @property
    def in_place_busbw(self) -> float | None:
        return _large_busbw(_curve(self.run.in_place, None))

    @cached_property
    def line_gbps(self) -> float | None:
        site = self.setup.site
        return self.setup.line_gbps or (line_rate_gbps(site, self.run.hosts) if site else None)

    @property
    def ceiling(self) -> float | None:
        """One group's bus bandwidth at line rate. In a ring, each server sends at just that rate."""
        ranks, nodes = self._group
        if not (self.line_gbps and self.sharing and ranks and nodes and nodes > 1 and self.run.copies == 1):
            return None
        rate = self.line_gbps / 8 / self.sharing
        if self.collective == "alltoall":  # here, each rank sends its own share to every rank outside
            local = ranks / nodes
            return rate * (ranks - 1) / (local * (ranks - local))
        return rate if self._candidates else None

    @property
    def percent(self) -> float | None:
        return 100 * self.busbw / self.ceiling if self.busbw is not None and self.ceiling else None


def line_rate_gbps(site: Site, hosts: Sequence[str]) -> float | None:
    """Of the slowest of these servers, or of all if none is named. None if the cabling lacks one of them."""
    names = {name.lower(): name for name in site.servers}
    servers = [names.get(host.lower()) or names.get(host.lower().partition(".")[0]) for host in hosts]
    rates = []
    for server in servers or [name for name in site.servers if site.cables[name]]:
        ends = [link.other(server) for link in site.cables[server].values()] if server else []
        speeds = [
            site.switches[host].speed(port) if host in site.switches and isinstance(port, Port) else None
            for host, port in ends
        ]
        if not speeds or None in speeds:
            return None
        rates.append(sum(filter(None, speeds)))
    return min(rates, default=None)


def _curve(samples: Sequence[SizeResult], factor: float | None) -> list[SizeResult]:
    """One sample for each size above 0, in order. `factor` gives the bus bandwidth where none is printed."""
    curve = []
    for repeats in grouped(sorted(samples, key=lambda each: each.size), lambda each: each.size):
        algbw = median(each.algbw for each in repeats)
        printed = [each.busbw for each in repeats if each.busbw is not None]
        if size := repeats[0].size:
            curve.append(SizeResult(size, algbw, median(printed) if printed else factor and algbw * factor))
    return curve


def _large_busbw(curve: Sequence[SizeResult]) -> float | None:
    large = [sample.busbw for sample in curve if sample.size >= LARGE and sample.busbw is not None]
    # The median forgives one noisy size, but congestion shows first at the largest.
    return min(median(large[-SIZES_JUDGED:]), large[-1]) if large else None


def _bus_factor(collective: str, ranks: float) -> float:
    others = 1 - 1 / ranks
    return {"all_reduce": 2 * others, "broadcast": 1.0, "reduce": 1.0}.get(collective, others)
