"""Collective benchmarks, judged by their large sizes against the line rate of the servers' cables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from fabric.checks.rules.words import counted, listed
from fabric.cluster.speedup.logs import COLLECTIVES, Benchmark, Sample
from fabric.cluster.speedup.outcome import Chart, Line, Outcome
from fabric.errors import InputError
from fabric.files import MIB
from fabric.findings import Finding, NotEvaluated, Place, Severity, Verdict
from fabric.site.model import Site
from fabric.site.ports import Port

CODE = "bandwidth-low"
PASS_MARK = 80.0
LARGE = 32 * MIB  # below this, latency decides the result
_SIZES_JUDGED = 3
_COLLAPSED = 1.0  # GB/s
_IMPLAUSIBLE = 200  # percent; a tree on two nodes reaches twice a ring's bus bandwidth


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
class _Measured:
    run: Benchmark
    collective: str | None
    ranks: int | None
    nodes: int | None
    curve: Sequence[Sample]  # one for each size above 0, in order
    line_gbps: float | None

    @property
    def name(self) -> str:
        source = self.run.source
        return Path(source.file).name + (f":{source.line}" if (source.line or 0) > 1 else "")

    @property
    def busbw(self) -> float | None:
        large = [sample.busbw for sample in self.curve if sample.size >= LARGE and sample.busbw is not None]
        # The median forgives one noisy size, but congestion shows first at the largest.
        return min(median(large[-_SIZES_JUDGED:]), large[-1]) if large else None

    @property
    def ceiling(self) -> float | None:
        """The bus bandwidth at line rate. In a ring, each server sends at just that rate."""
        if not (self.line_gbps and self.ranks and self.nodes and self.nodes > 1):
            return None
        if self.collective == "alltoall":  # here, each rank sends its own share to every rank outside
            local = self.ranks / self.nodes
            return self.line_gbps / 8 * (self.ranks - 1) / (local * (self.ranks - local))
        return self.line_gbps / 8 if self.collective in (None, *COLLECTIVES) else None

    @property
    def percent(self) -> float | None:
        return 100 * self.busbw / self.ceiling if self.busbw is not None and self.ceiling else None


def judge_benchmarks(runs: Sequence[Benchmark], setup: Setup) -> Outcome:
    measured = [_measure(run, setup) for run in runs]
    verdict = Verdict.of(result for each in measured for result in _judged(each, setup))
    header = ("Run", "Collective", "Ranks", "Nodes", "Largest size, GB/s", "Judged", "Line rate", "Share")
    percents = [each.percent for each in measured if each.percent is not None]
    lowest = f"{'at worst ' * (len(percents) > 1)}{min(percents, default=0):.1f}% of line rate"
    return Outcome(
        f"Bus bandwidth: {lowest if percents else 'not compared with a line rate'}",
        verdict,
        [header, *map(_row, measured)],
        [_chart(each, setup.mark) for each in measured if each.curve],
        {"pass_mark_percent": setup.mark, "benchmarks": list(map(_facts, measured))},
    )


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


def _measure(run: Benchmark, setup: Setup) -> _Measured:
    hosts = list(dict.fromkeys(run.hosts.values()))
    collective, ranks = setup.collective or run.collective, setup.ranks or len(run.hosts) or None
    nodes = setup.nodes or len(hosts) or None
    if ranks and nodes and nodes > ranks:
        help = "`--ranks` counts the accelerators of all servers together"
        raise InputError(f"{nodes} servers cannot share {counted(ranks, 'rank')}", help, run.source)
    by_size: dict[int, list[Sample]] = {}
    for sample in sorted(run.samples, key=lambda each: each.size):
        by_size.setdefault(sample.size, []).append(sample)
    factor = _bus_factor(collective, ranks)
    curve = []
    for size, samples in by_size.items():
        algbw, printed = (
            median(each.algbw for each in samples),
            [each.busbw for each in samples if each.busbw is not None],
        )
        if size:
            curve.append(Sample(size, algbw, median(printed) if printed else factor and algbw * factor))
    line = setup.line_gbps or (line_rate_gbps(setup.site, hosts) if setup.site else None)
    return _Measured(run, collective, ranks, nodes, curve, line)


def _bus_factor(collective: str | None, ranks: int | None) -> float | None:
    if collective is None or not ranks:
        return None
    others = (ranks - 1) / ranks
    return {"all_reduce": 2 * others, "broadcast": 1.0, "reduce": 1.0}.get(collective, others)


def _judged(measured: _Measured, setup: Setup) -> Iterator[Finding | NotEvaluated]:
    run, busbw, percent, pass_mark = measured.run, measured.busbw, measured.percent, setup.mark
    hosts = tuple(map(Place, dict.fromkeys(run.hosts.values())))

    def finding(code: str, severity: Severity, message: str, help: str) -> Finding:
        return Finding(code, severity, message, help, hosts, run.source)

    diagnose = "run `fabricc nic verify`, and `fabricc verify --interval 10` while the benchmark runs"
    if run.corrupt:
        yield finding(
            "benchmark-failed",
            "error",
            "the collective returned wrong values",
            "test the NICs, links and accelerators",
        )
    if run.tool == "hccl_test" and run.last_size is None:
        message = "the log lacks its first line, so it does not show whether the run finished"
        yield finding("sample-incomplete", "unknown", message, "give the log from `the minbytes is` on")
    elif not run.finished:
        reached = f"after {size_text(run.samples[-1].size)}" if run.samples else "before its first result"
        yield finding("benchmark-failed", "error", f"the run died, or its log ends, {reached}", diagnose)
    elif not measured.curve:
        message = "the log has no results under a `size count ...` header"
        yield finding("sample-incomplete", "unknown", message, "give the whole log")
    elif measured.nodes == 1:
        yield NotEvaluated(CODE, "a run on one host does not cross the fabric", hosts)
    elif measured.curve[-1].size < LARGE:
        message = f"no size reaches {size_text(LARGE)}, so the run shows latency, not bandwidth"
        yield finding("sample-incomplete", "unknown", message, "run it with `-e 1G` or more")
    elif busbw is None or not (measured.nodes and measured.ranks):
        known = {
            "collective": busbw is not None or measured.collective,
            "ranks": measured.ranks,
            "nodes": measured.nodes,
        }
        lacking = [name for name, value in known.items() if not value]
        help = f"pass {listed(f'`--{name}`' for name in lacking)}"
        yield finding("sample-incomplete", "unknown", f"the log does not name its {listed(lacking)}", help)
    elif busbw < _COLLAPSED:
        message = f"large sizes reach only {busbw:.2f} GB/s, the usual sign of RoCE without flow control"
        yield finding(CODE, "error", message, diagnose)
    elif percent is None:
        reason, help = (
            ("this collective has no known ceiling", f"run one of {', '.join(COLLECTIVES)}")
            if measured.line_gbps
            else ("the cabling gives no line rate for these hosts", "pass `-i` or `--line-rate`")
        )
        if setup.pass_mark is None:
            yield NotEvaluated(CODE, f"{reason}: {help}", hosts)
        else:
            yield finding("sample-incomplete", "unknown", f"the pass mark cannot be applied: {reason}", help)
    elif not pass_mark <= percent <= _IMPLAUSIBLE:
        share = f"large sizes reach {busbw:.2f} GB/s, {percent:.1f}% of "
        share += f"the {measured.ceiling:.4g} GB/s that the line rate allows"
        if percent < pass_mark:
            yield finding(CODE, "error", f"{share}; the pass mark is {pass_mark:g}%", diagnose)
        else:
            help = (
                "check that the cabling lists every NIC of these servers, and that RoCE carried the traffic"
            )
            yield finding("benchmark-implausible", "warning", share, help)


def size_text(size: float) -> str:
    power = min(4, max(0, int(size).bit_length() - 1) // 10)
    return f"{size / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB', 'TiB')[power]}"


def _row(measured: _Measured) -> list[str]:
    def figure(value: float | None, form: str) -> str:
        return "-" if value is None else form.format(value)

    counts = (figure(count, "{}") for count in (measured.ranks, measured.nodes))
    rates = (figure(rate, "{:.2f}") for rate in (measured.busbw, measured.ceiling))
    largest = "-"
    for size, algbw, busbw in measured.curve[-1:]:
        largest = f"{size_text(size)}: " + (f"{algbw:.2f} (algbw)" if busbw is None else f"{busbw:.2f}")
    return [
        measured.name,
        measured.collective or "-",
        *counts,
        largest,
        *rates,
        figure(measured.percent, "{:.1f}%"),
    ]


def _facts(measured: _Measured) -> dict[str, Any]:
    run = measured.run
    return {
        "file": run.source.file,
        "line": run.source.line,
        "tool": run.tool,
        "collective": measured.collective,
        "ranks": measured.ranks,
        "nodes": measured.nodes,
        "finished": run.finished,
        "average_busbw": run.average,
        "largest": measured.curve[-1]._asdict() if measured.curve else None,
        "busbw": measured.busbw,
        "line_rate_gbps": measured.line_gbps,
        "percent_of_line_rate": measured.percent and round(measured.percent, 1),
    }


def _chart(measured: _Measured, pass_mark: float) -> Chart:
    curve, lines = measured.curve, []
    if ceiling := measured.ceiling:
        ends = (curve[0].size, curve[-1].size)
        lines.append(Line("Line rate", "ideal", [(size, ceiling) for size in ends]))
        lines.append(
            Line(f"Pass mark, {pass_mark:g}%", "mark", [(size, ceiling * pass_mark / 100) for size in ends])
        )
    points = [(sample.size, sample.algbw if sample.busbw is None else sample.busbw) for sample in curve]
    kind = "Algorithm" if curve[0].busbw is None else "Bus"
    return Chart(
        measured.name,
        "Message size",
        f"{kind} bandwidth, GB/s",
        [*lines, Line("Measured", "measured", points)],
    )
