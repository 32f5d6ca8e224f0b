"""`fabricc speedup`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fabric import api
from fabric.api.servers import Collective
from fabric.cli import options
from fabric.cli.measurements import finish_with, optional_inventory
from fabric.cli.output import Reporting
from fabric.report.document import Report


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
    from fabric.servers.speedup import page

    outcome = api.speedup(
        files or (),
        optional_inventory(inventory),
        single=single,
        total=total,
        nodes=nodes,
        pass_mark=pass_mark,
        line_rate=line_rate,
        collective=collective,
        ranks=ranks,
    )
    report = Report("speedup", outcome.verdict)
    finish_with(reporting, report, outcome.as_text(), outcome.facts, page.render(outcome))
