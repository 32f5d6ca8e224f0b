"""`fabricc collect`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fabric import api
from fabric.cli import options, output
from fabric.findings import Verdict
from fabric.rendering import render
from fabric.report.document import Report, verbose


def collect(
    folder: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the snapshot.")],
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    probe: Annotated[
        bool, Option("--probe", help="Also try fabricc's assumptions, and write DIR.zip for a bug report.")
    ] = False,
    format: options.TextOrJson = "text",
    fail_on: options.FailOn = None,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Save the switches' configuration and counters, without secrets.

    Example: fabricc collect -o monday, and later, offline: fabricc verify --from monday
    """
    from fabric.observe.probe import write_bundle
    from fabric.vrp.snapshot import write_snapshots

    site = api.load(inventory)
    if probe:
        snapshots, report = api.probe(site, limit=limit, ssh=ssh, progress=output.progress)
        verbose.set(True)  # the notes are the answer
        write_snapshots(folder, snapshots)
        output.note(f"Wrote {write_bundle(folder, snapshots, render(report, 'json'))}")
    else:
        snapshots = api.collect(site, limit=limit, ssh=ssh, progress=output.progress)
        write_snapshots(folder, snapshots)
        verdict = Verdict.of((each.failure for each in snapshots.values() if each.failure), snapshots)
        report = Report(f"collect into {folder}", verdict, site)
    output.Reporting(format, None, fail_on or ()).finish(report)
