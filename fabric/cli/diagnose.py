"""`fabricc diagnose`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fabric import api
from fabric.cli import options
from fabric.cli.output import Reporting


def diagnose(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Terminal logs, or pasted output.")],
    inventory: Annotated[
        Path | None, Option("--inventory", "-i", metavar="DIR", help="Also judge against this inventory.")
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="S", help="Seconds between a display and its repeat, if the log has no times."),
    ] = None,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="Of the switches that do not tell theirs.")
    ] = None,
    reporting: Reporting = options.REPORTING,
) -> None:
    """Judge terminal logs, with or without an inventory.

    Example: fabricc diagnose putty.log
    """
    site = api.load(inventory) if inventory else None
    reporting.finish(api.diagnose(files, site, interval=interval, model=model))
