"""`fabricc collect`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fabric.cli import options, output, sources


def collect(
    folder: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the snapshot.")],
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    format: options.TextOrJson = options.Format.text,
    fail_on: options.FailOn = None,
    workers: options.Workers = options.WORKERS,
    timeout: options.Timeout = options.TIMEOUT_S,
    accept_new_host_keys: options.AcceptNewHostKeys = False,
) -> None:
    """Save the switches' configuration and counters, without secrets.

    Example: fabricc collect -o monday, and later, offline: fabricc verify --from monday
    """
    from fabric.findings import Verdict
    from fabric.report.document import Report
    from fabric.site.load import load_site
    from fabric.vrp.snapshot import ALL_COMMANDS, write_snapshots

    site = load_site(inventory)
    switches = site.select_switches(limit)
    snapshots = sources.snapshots(site, switches, ALL_COMMANDS, None, workers, timeout, accept_new_host_keys)
    write_snapshots(folder, snapshots)
    verdict = Verdict.of((each.failure for each in snapshots.values() if each.failure), snapshots)
    output.finish(Report(f"collect into {folder}", verdict, site), format, None, fail_on)
