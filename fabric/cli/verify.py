"""`fabricc verify`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fabric import api
from fabric.cli import options
from fabric.cli.output import Reporting, progress


def verify(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    source: options.From = None,
    since: options.Since = None,
    interval: options.Interval = None,
    servers: Annotated[
        str | None, Option(metavar="HOSTLIST", help="Answer for the job on these servers: is it the network?")
    ] = None,
    hostfile: Annotated[
        Path | None, Option(metavar="FILE", help="The same, for the servers in a launcher's host file.")
    ] = None,
    at: options.At = None,
    window: options.Window = None,
    reporting: Reporting = options.REPORTING,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Prove the plan on the switches, and trace pause storms.

    Example: fabricc verify --interval 30 -o report.html
    """
    options.require_newer(source, since)
    site = api.load(inventory)
    reporting.finish(
        api.verify(
            site,
            limit=limit,
            source=source,
            since=since,
            interval=interval,
            servers=servers,
            hostfile=hostfile,
            at=at,
            window=window,
            ssh=ssh,
            progress=progress,
        )
    )
