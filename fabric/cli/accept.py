"""`fabricc accept`."""

from typing import Annotated

from typer import Exit, Option

from fabric import api
from fabric.cli import options, output
from fabric.rendering import render


def accept(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    interval: Annotated[
        float | None, Option(metavar="S", help="Also judge the counters, over so many seconds of load.")
    ] = None,
    reporting: output.Reporting = options.REPORTING,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Prove switches, NICs and every cable, for the sign-off.

    Example: fabricc accept -o acceptance.html
    """
    from fabric.report import headline

    report = api.accept(
        api.load(inventory), limit=limit, interval=interval, ssh=ssh, progress=output.progress
    )
    if reporting.format != "html":
        reporting.finish(report)
    output.emit(render(report, "html"), reporting.path)
    output.note(headline.line(report))
    raise Exit(report.verdict.exit_code_on(reporting.fail_on))
