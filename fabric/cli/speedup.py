"""`fabricc speedup`."""

import math
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from fabric.cli import options
from fabric.cli.measurements import finish_with, optional_site
from fabric.cli.output import Reporting
from fabric.errors import InputError
from fabric.report.document import Report

if TYPE_CHECKING:
    from fabric.servers.speedup.scaling import ScalingRun


Collective = Literal["all_reduce", "all_gather", "reduce_scatter", "alltoall", "broadcast", "reduce"]


def speedup(
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="[FILE]...", help="Tables of nodes and throughput, or logs of nccl-tests or hccl_test."
        ),
    ] = None,
    single: Annotated[float | None, Option(metavar="X", help="The throughput of one node alone.")] = None,
    total: Annotated[
        float | None, Option(metavar="Y", help="The throughput of all the nodes together.")
    ] = None,
    nodes: Annotated[int | None, Option(min=1, metavar="N", help="How many servers took part.")] = None,
    pass_mark: Annotated[
        float | None,
        Option(
            min=0,
            max=1000,
            metavar="PERCENT",
            help="Fail below this. Speedup has no default; for logs it is 80% of line rate.",
        ),
    ] = None,
    line_rate: Annotated[
        float | None,
        Option(
            min=1,
            metavar="GBPS",
            help="For logs: Gb/s of one server's NICs together, in place of the cabling's.",
        ),
    ] = None,
    collective: Annotated[Collective | None, Option(help="For logs that do not name it.")] = None,
    ranks: Annotated[
        int | None, Option(min=1, max=10**7, metavar="N", help="For hccl_test logs: NPUs in all.")
    ] = None,
    inventory: options.Inventory = options.INVENTORY,
    reporting: Reporting = options.REPORTING,
) -> None:
    """Judge how training or a collective benchmark scales.

    Example: fabricc speedup --single 1000 --total 8370 --nodes 9 -o scaling.html
    """
    from fabric.servers.speedup import bandwidth, page, scaling
    from fabric.servers.speedup.measure import Setup
    from fabric.servers.speedup.outcome import passed_over
    from fabric.servers.speedup.sources import read_files

    if not all(math.isfinite(value or 0) for value in (pass_mark, line_rate)):
        raise InputError("`--pass-mark` and `--line-rate` take a number", "give one, such as 90")
    runs, benchmarks, unread = read_files(files or ())
    if benchmarks:
        if single is not None or total is not None:
            raise InputError(
                "`--single` and `--total` do not apply to a benchmark log", "give one or the other"
            )
        setup = Setup(optional_site(inventory), line_rate, collective, ranks, nodes, pass_mark)
        outcome = bandwidth.judge_benchmarks(benchmarks, setup)
    else:
        if line_rate or collective or ranks:
            raise InputError(
                "`--line-rate`, `--collective` and `--ranks` apply only to a benchmark log",
                "leave them out, or give the log",
            )
        given = _given_runs(single, total, nodes, has_table=bool(runs))
        sizes = {run.nodes for run in given}
        if replaced := [run.source for run in runs if run.nodes in sizes and run.source]:
            why = "gives way to `--single` or `--total`"
            unread.append(passed_over(replaced, "info", why, "leave the option out to use it"))
        runs = given + [run for run in runs if run.nodes not in sizes]
        outcome = scaling.judge_scaling(runs, None if pass_mark is None else Decimal(str(pass_mark)), unread)
    report = Report("speedup", outcome.verdict)
    finish_with(reporting, report, outcome.as_text(), outcome.facts, page.render(outcome))


def _given_runs(
    single: float | None, total: float | None, nodes: int | None, has_table: bool
) -> list["ScalingRun"]:
    from fabric.servers.speedup.scaling import ScalingRun

    if (total is None) != (nodes is None) or not (has_table or None not in (single, total)):
        raise InputError(
            "there is too little to compute a speedup from",
            "give `--single X --total Y --nodes N`, or a file",
        )
    return [
        ScalingRun(count, Decimal(str(value)))
        for count, value in ((1, single), (nodes, total))
        if count and value is not None
    ]
