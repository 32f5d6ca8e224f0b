"""`fabricc compile`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from fabric import api
from fabric.cli import options, output
from fabric.words import counted


def compile_(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    format: options.TextOrJson = "text",
    target: Annotated[
        Path | None,
        Option(
            "--output", "-o", metavar="DIR", help="Write DIR/<host>.cfg; with --format json, this one file."
        ),
    ] = None,
    base: Annotated[
        Path | None, Option(metavar="FILE", help="Your Jinja2 template, for the lines before the QoS.")
    ] = None,
    fail_on: options.FailOn = None,
) -> None:
    """Print the commands for factory switches, offline.

    Example: fabricc compile --limit leaf -o commands
    """
    from fabric.report.change_text import paste_text

    compiled = api.compile(api.load(inventory), limit=limit, base=base)
    output.show_findings(compiled.verdict)
    if format == "json":
        output.emit_json(compiled.document(), target)
    elif target:
        for change in compiled.changes:
            output.emit(paste_text([change]), target / f"{change.switch.name}.cfg")
        output.note(f"Wrote {counted(len(compiled.changes), 'file')} to {target}")
    else:
        output.emit(paste_text(compiled.changes))
    raise Exit(compiled.verdict.exit_code_on(fail_on or ()))
