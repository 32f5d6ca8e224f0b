"""Collective benchmarks, judged by their large sizes against the line rate of the servers' cables."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from fabric.findings import Finding, NotEvaluated, Place, Proof, Severity, Source, Verdict
from fabric.servers.speedup.benchmark import COLLECTIVES, LARGE, Benchmark, size_text
from fabric.servers.speedup.measure import SIZES_JUDGED, Measured, Setup
from fabric.servers.speedup.outcome import Chart, Outcome, Series, passed_over
from fabric.words import listed

CODE = "bandwidth-low"
_COLLAPSED = 1.0  # GB/s
_IMPLAUSIBLE = 200  # percent; a tree on two nodes reaches twice a ring's bus bandwidth
_DIAGNOSE = "run `fabricc nic verify`, and `fabricc verify --interval 10` while the benchmark runs"
_WHOLE_LOG = "give the whole log, as the benchmark printed it"

_Results = Iterator[Finding | NotEvaluated | Proof]


def judge_benchmarks(runs: Sequence[Benchmark], setup: Setup) -> Outcome:
    measured = [Measured(run, setup) for run in runs]
    verdict = Verdict.of(result for each in measured for result in _judged(each))
    if verdict.status == "pass" and not any(proof.check == CODE for proof in verdict.proved):
        message = "no run was held to a line rate, so nothing is proved of the fabric"
        help = "run one collective over several servers, and pass `-i` or `--line-rate`"
        verdict += Verdict.of([Finding("sample-incomplete", "unknown", message, help)])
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


def _places(run: Benchmark) -> tuple[Place, ...]:
    return tuple(map(Place, run.hosts))


def _finding(
    run: Benchmark, code: str, severity: Severity, message: str, help: str, line: Source | None = None
) -> Finding:
    return Finding(code, severity, message, help, _places(run), line or run.source)


def _incomplete(run: Benchmark, message: str, help: str = _WHOLE_LOG) -> Finding:
    return _finding(run, "sample-incomplete", "unknown", message, help)


def _judged(measured: Measured) -> _Results:
    run = measured.run
    if fault := _fault(run):
        yield from (fault, Proof("benchmark-failed", 0, 1, "runs"), Proof(CODE, 0, 1, "runs"))
        yield from _unread(run, "info")  # the verdict stands, whatever they say
        return
    yield from _unread(run)
    if measured.without_mpi:
        reason = f"{run.copies} copies of a build without MPI each ran alone: build it with `MPI=1`"
        yield NotEvaluated(CODE, reason, _places(run))
    elif measured.split_inside:
        yield NotEvaluated(CODE, "no group of the split leaves its server", _places(run))
    elif run.copies > 1:
        yield _incomplete(run, f"{run.copies} runs printed into one another", "give each run its own file")
    else:
        doubts = list(_gaps(measured))
        sure = not doubts and all(each.severity != "unknown" for each in run.unread)
        yield Proof("benchmark-failed", int(sure), 1, "runs")
        if not run.checked and run.samples:
            yield NotEvaluated("benchmark-failed", "the run did not check its values: pass it `-c 1`")
        yield from doubts[:1]
        yield from _contradictions(measured)
        if measured.curve:
            results = list(_bandwidth(measured))
            yield from results
            if not any(isinstance(result, NotEvaluated) for result in results):
                yield Proof(CODE, int(sure and not results), 1, "runs")


def _fault(run: Benchmark) -> Finding | None:
    if run.failure:
        how, line = run.failure
        return _finding(run, "benchmark-failed", "error", how, "test the NICs, links and accelerators", line)
    if run.tool == "hccl_test" and run.last_size is None:
        message = "the log lacks its first line, so it does not show whether the run finished"
        return _incomplete(run, message, "give the log from `the minbytes is` on")
    if not run.finished:
        reached = f"after {size_text(run.samples[-1].size)}" if run.samples else "before its first result"
        return _finding(
            run, "benchmark-failed", "error", f"the run died, or its log ends, {reached}", _DIAGNOSE
        )
    return None


def _unread(run: Benchmark, severity: Severity | None = None) -> Iterator[Finding]:
    lines: dict[tuple[str, Severity], list[Source]] = {}
    for each in run.unread:
        what = "a result" if each.kind == "result" else "an error"
        lines.setdefault((what, severity or each.severity), []).append(each.source)
    for (what, weight), sources in lines.items():
        help = "read it; if it is no part of a run, take it out of the log"
        yield passed_over(sources, weight, f"looks like {what}, and was not understood", help)


def _gaps(measured: Measured) -> Iterator[Finding]:
    """What shows that lines were taken out of a finished run."""
    run, sizes = measured.run, [sample.size for sample in measured.curve]
    if not sizes:
        yield _incomplete(run, "the log has no results under a `size count ...` header")
        return
    if run.tool == "nccl-tests" and not run.summed_up:
        yield _incomplete(run, "the log lacks its line `Out of bounds values`")
    if run.step and run.last_size and sizes[-1] < sizes[-1] * run.step[0] + run.step[1] <= run.last_size:
        yield _incomplete(run, f"the log lacks the rows after {size_text(sizes[-1])}")
    pairs = [(low, high) for low, high in pairwise(sizes[-SIZES_JUDGED - 1 :]) if high > LARGE]
    steps, factors = [high - low for low, high in pairs], [high / low for low, high in pairs]
    if pairs and not any(math.isclose(min(each), max(each), rel_tol=0.1) for each in (steps, factors)):
        yield _incomplete(run, "the log lacks a row among its largest sizes")


def _contradictions(measured: Measured) -> Iterator[Finding]:
    run = measured.run
    if run.mistimed:
        message = "a row's bandwidth is not its size over its time"
        yield _finding(run, "benchmark-implausible", "warning", message, _WHOLE_LOG, run.mistimed[0])
    elif misfits := measured.misfits:
        message = f"at {size_text(misfits[0].size)}, algbw and busbw do not fit this collective and its ranks"
        help = f"{_WHOLE_LOG}, and check `--collective` and `--ranks`"
        yield _finding(run, "benchmark-implausible", "warning", message, help)


def _bandwidth(measured: Measured) -> Iterator[Finding | NotEvaluated]:
    run, busbw = measured.run, measured.busbw
    if measured.nodes == 1:
        yield NotEvaluated(CODE, "a run on one host does not cross the fabric", _places(run))
    elif measured.curve[-1].size < LARGE:
        message = f"no size reaches {size_text(LARGE)}, so the run shows latency, not bandwidth"
        yield _incomplete(run, message, "run it with `-e 1G` or more")
    elif busbw is not None and busbw * (measured.sharing or 1) < _COLLAPSED and (run.ranks or measured.nodes):
        message = f"large sizes reach only {busbw:.2f} GB/s, the usual sign of RoCE without flow control"
        yield _finding(run, CODE, "error", message, _DIAGNOSE)
    elif measured.ranks_cut and not (measured.nodes and measured.ranks and measured.sharing):
        yield _incomplete(
            run, "the list of ranks is incomplete", f"{_WHOLE_LOG}, or pass `--ranks` and `--nodes`"
        )
    elif busbw is None or not (measured.nodes and measured.ranks):
        known = {
            "collective": busbw is not None or measured.collective,
            "ranks": measured.ranks,
            "nodes": measured.nodes,
        }
        lacking = [name for name, value in known.items() if not value]
        help = f"pass {listed(f'`--{name}`' for name in lacking)}"
        yield _incomplete(run, f"the log does not name its {listed(lacking)}", help)
    elif not measured.sharing:
        message = "the groups of the split are unequal, and the table speaks for one of them"
        yield _incomplete(run, message, "split the ranks evenly, or not at all")
    elif ceiling := measured.ceiling:
        yield from _against_line_rate(measured, busbw, ceiling)
    else:
        reason, help = (
            ("this collective has no known ceiling", f"run one of {', '.join(COLLECTIVES)}")
            if measured.line_gbps
            else ("the cabling gives no line rate for these hosts", "pass `-i` or `--line-rate`")
        )
        if measured.setup.pass_mark is None:
            yield NotEvaluated(CODE, f"{reason}: {help}", _places(run))
        else:
            yield _incomplete(run, f"the pass mark cannot be applied: {reason}", help)


def _against_line_rate(measured: Measured, busbw: float, ceiling: float) -> Iterator[Finding]:
    run, mark, in_place = measured.run, measured.setup.mark, measured.in_place_busbw

    def share(rate: float) -> str:
        whom = "" if measured.sharing == 1 else f" each of {measured.sharing} groups"
        allowed = f"the {ceiling:.4g} GB/s that the line rate allows{whom}"
        return f"large sizes reach {rate:.2f} GB/s, {100 * rate / ceiling:.1f}% of {allowed}"

    if 100 * busbw / ceiling < mark:
        yield _finding(run, CODE, "error", f"{share(busbw)}; the pass mark is {mark:g}%", _DIAGNOSE)
    elif 100 * busbw / ceiling > _IMPLAUSIBLE:
        help = "check that the cabling lists every NIC of these servers, and that RoCE carried the traffic"
        yield _finding(run, "benchmark-implausible", "warning", share(busbw), help)
    elif in_place is not None and 100 * in_place / ceiling < mark:
        yield _finding(
            run, CODE, "warning", f"in place, {share(in_place)}; the pass mark is {mark:g}%", _DIAGNOSE
        )


def _row(measured: Measured) -> list[str]:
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


def _facts(measured: Measured) -> dict[str, Any]:
    run = measured.run
    return {
        "file": run.source.file,
        "line": run.source.line,
        "tool": run.tool,
        "collective": measured.collective,
        "ranks": measured.ranks,
        "nodes": measured.nodes,
        "groups": len(measured.groups) or None,
        "finished": run.finished,
        "average_busbw": run.average,
        "largest": measured.curve[-1]._asdict() if measured.curve else None,
        "busbw": measured.busbw,
        "line_rate_gbps": measured.line_gbps,
        "percent_of_line_rate": measured.percent and round(measured.percent, 1),
    }


def _chart(measured: Measured, pass_mark: float) -> Chart:
    curve, lines = measured.curve, []
    if ceiling := measured.ceiling:
        ends = (curve[0].size, curve[-1].size)
        lines.append(Series("Line rate", "ideal", [(size, ceiling) for size in ends]))
        lines.append(
            Series(f"Pass mark, {pass_mark:g}%", "mark", [(size, ceiling * pass_mark / 100) for size in ends])
        )
    points = [(sample.size, sample.algbw if sample.busbw is None else sample.busbw) for sample in curve]
    kind = "Algorithm" if curve[0].busbw is None else "Bus"
    lines.append(Series("Measured", "measured", points))
    return Chart(measured.name, "Message size", f"{kind} bandwidth, GB/s", lines, x_is_bytes=True)
