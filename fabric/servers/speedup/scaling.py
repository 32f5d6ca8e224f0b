"""Speedup: the throughput of N nodes over N times that of one."""

from collections.abc import Iterable
from decimal import ROUND_DOWN, Decimal
from statistics import median
from typing import NamedTuple

from fabric.errors import InputError
from fabric.findings import Finding, NotEvaluated, Proof, Source, Verdict
from fabric.servers.speedup.outcome import Chart, Outcome, Series

CODE = "speedup-low"
_SMALLEST, _LARGEST = Decimal("1e-9"), Decimal("1e18")
_MAX_NODES = 1_000_000
_TOO_GOOD = 110


class ScalingRun(NamedTuple):
    nodes: int
    throughput: Decimal  # of all the nodes together
    source: Source | None = None


def judge_scaling(
    runs: Iterable[ScalingRun], pass_mark: Decimal | None = None, unread: Iterable[Finding] = ()
) -> Outcome:
    """Runs on equal numbers of nodes count by their median. Every size is held to the mark."""
    by_nodes: dict[int, list[Decimal]] = {}
    for run in runs:
        _require_possible(run)
        by_nodes.setdefault(run.nodes, []).append(run.throughput)
    totals = {nodes: median(by_nodes[nodes]) for nodes in sorted(by_nodes)}
    if 1 not in totals:
        raise InputError(
            "there is no run on one node to compare with", "add a row for it, or pass `--single`"
        )
    if len(totals) == 1:
        raise InputError(
            "there is no run on more than one node", "give the throughput of 2 or more nodes together"
        )
    percents = {nodes: 100 * total / (totals[1] * nodes) for nodes, total in totals.items()}
    most = max(totals)
    return Outcome(
        f"Speedup on {most} nodes: {percents[most]:.1f}%",
        Verdict.of([*_judged(percents, pass_mark), *unread]),
        [
            ("Nodes", "Throughput", "Ideal", "Speedup"),
            *((str(n), _figure(totals[n]), _figure(n * totals[1]), f"{percents[n]:.1f}%") for n in totals),
        ],
        [_chart(totals, pass_mark)],
        {
            "speedup_percent": float(f"{percents[most]:.1f}"),
            "nodes": most,
            "pass_mark_percent": None if pass_mark is None else float(pass_mark),
            "runs": [
                {"nodes": n, "throughput": float(totals[n]), "speedup_percent": float(f"{percents[n]:.1f}")}
                for n in totals
            ],
        },
    )


def _require_possible(run: ScalingRun) -> None:
    if not 1 <= run.nodes <= _MAX_NODES:
        raise InputError(f"{run.nodes} is not a number of nodes", f"give 1 to {_MAX_NODES:,}", run.source)
    if not run.throughput.is_finite() or not _SMALLEST <= run.throughput <= _LARGEST:
        raise InputError(f"{run.throughput} is not a throughput", "give a number above 0", run.source)


def _judged(
    percents: dict[int, Decimal], pass_mark: Decimal | None
) -> Iterable[Finding | NotEvaluated | Proof]:
    if pass_mark is None:
        yield NotEvaluated(CODE, "no pass mark was given: pass `--pass-mark PERCENT`")
    for nodes, percent in list(percents.items())[1:]:
        yield Proof("benchmark-implausible", int(percent <= _TOO_GOOD), 1, "sizes")
        if pass_mark is not None:
            yield Proof(CODE, int(percent >= pass_mark), 1, "sizes")
        if pass_mark is not None and percent < pass_mark:
            shown = percent.quantize(Decimal("0.01"), ROUND_DOWN)  # never rounded up to the mark
            message = (
                f"the speedup on {nodes} nodes is {shown}%, below the pass mark of {_figure(pass_mark)}%"
            )
            yield Finding(
                CODE,
                "error",
                message,
                "run `fabricc verify --interval 10` and `fabricc nic verify` under load",
            )
        elif percent > _TOO_GOOD:
            message = f"the speedup on {nodes} nodes is {percent:.1f}%, well above linear"
            help = "check that the runs used the same unit, model and batch size a node"
            yield Finding("benchmark-implausible", "warning", message, help)


def _chart(totals: dict[int, Decimal], pass_mark: Decimal | None) -> Chart:
    def linear(share: Decimal) -> list[tuple[float, float]]:
        return [(nodes, float(nodes * totals[1] * share)) for nodes in (1, max(totals))]

    lines = [Series("Linear scaling", "ideal", linear(Decimal(1)))]
    if pass_mark is not None:
        lines.append(Series(f"Pass mark, {_figure(pass_mark)}%", "mark", linear(pass_mark / 100)))
    lines.append(Series("Measured", "measured", [(nodes, float(total)) for nodes, total in totals.items()]))
    return Chart("Scaling", "Nodes", "Throughput", lines)


def _figure(value: Decimal) -> str:
    return f"{value.normalize():,f}"
