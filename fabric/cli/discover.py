"""`fabricc discover`."""

from typing import Annotated

from typer import Exit, Option

from fabric import api
from fabric.cli import options
from fabric.cli.output import emit, emit_json, note, progress, show_findings
from fabric.errors import InputError
from fabric.files import read_text


def discover(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    source: options.From = None,
    strangers: Annotated[bool, Option("--all", help="Keep neighbours that the inventory lacks.")] = False,
    force: Annotated[bool, Option("--force", help="Replace a file that holds other cables.")] = False,
    format: options.TextOrJson = "text",
    output: options.Output = None,
    fail_on: options.FailOn = None,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Write the cabling as LLDP sees it.

    Example: fabricc discover -o inventory/cabling.csv
    """
    from fabric.report import json_report

    site = api.load(inventory)
    found = api.discover(site, limit=limit, source=source, strangers=strangers, ssh=ssh, progress=progress)
    if output and output.is_dir():
        output /= f"cabling.{'json' if format == 'json' else 'csv'}"
    if format == "json":
        emit_json({**json_report.document(found.verdict), "cables": found.records}, output)
        raise Exit(found.verdict.exit_code_on(fail_on or ()))
    show_findings(found.verdict)
    # LLDP misses silent servers and dead cables, which a sheet kept by hand may hold.
    if output and output.is_file() and not force and read_text(output) not in ("", found.csv):
        raise InputError(
            f"`{output}` holds other text, so it was kept", "name another file, or pass `--force`"
        )
    if found.links:
        emit(found.csv, output)
    if output:
        note(f"{len(found.links)} cables written to {output}" if found.links else "no cable was found")
    raise Exit(found.verdict.exit_code_on(fail_on or ()))
