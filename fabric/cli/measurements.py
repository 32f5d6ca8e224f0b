"""Commands that judge measurements: the inventory is optional, and figures show beside the findings."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import typer

from fabric.cli import options
from fabric.cli.output import Reporting, emit, note
from fabric.report.document import Report


def optional_inventory(inventory: Path) -> Path | None:
    """Only the default folder may be absent."""
    return None if inventory == options.INVENTORY and not inventory.is_dir() else inventory


def finish_with(
    reporting: Reporting, report: Report, table: str, facts: Mapping[str, Any], html: str | None = None
) -> NoReturn:
    """As `finish`, with `table` above the text, `facts` in the JSON, and `html` for the usual page."""
    from fabric.report import json_report, terminal
    from fabric.vrp.terminal_text import clean

    format, output, fail_on = reporting
    if format == "json":
        document = {"version": 1, **facts, **json_report.document(report.verdict)}
        text = json.dumps(document, indent=2, ensure_ascii=False)
    elif format == "html" and html:
        text = html
    elif format == "text" and output:
        text = f"{clean(table)}\n{terminal.render(report)}"
    else:
        if format == "text":
            emit(clean(table) + "\n")
        reporting.finish(report)
    if not emit(text, output):
        note(f"{table}\n{terminal.render(report)}")
    raise typer.Exit(report.verdict.exit_code_on(fail_on))
