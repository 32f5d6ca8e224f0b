"""`fabricc diff`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from fabric.cli import options, output
from fabric.findings import ExitCode, FailOn

if TYPE_CHECKING:
    from fabric.observe.comparison import Comparison


class DiffFormat(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    html = "html"


def diff(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    source: options.From = None,
    prune: options.Prune = False,
    remove: options.Remove = False,
    rollback: Annotated[
        bool, Option("--rollback", help="Print the commands that would undo the change.")
    ] = False,
    format: Annotated[
        DiffFormat, Option(help="markdown and html are the document for a change board.")
    ] = DiffFormat.text,
    target: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Save the change for `apply FILE`; to .html or .md, write the document.",
        ),
    ] = None,
    fail_on: options.FailOn = None,
    workers: options.Workers = options.WORKERS,
    timeout: options.Timeout = options.TIMEOUT_S,
    accept_new_host_keys: options.AcceptNewHostKeys = False,
) -> None:
    """Show what differs between the switches and the plan. Changes nothing.

    Exits 0 if nothing differs, 1 if something does, 3 if a switch could not be read.

    Example: fabricc diff --from backups -o change.json
    """
    from fabric.cli import sources
    from fabric.observe.comparison import from_running
    from fabric.site.load import load_site
    from fabric.vrp.snapshot import READING_COMMANDS

    site = load_site(inventory)
    switches = site.select_switches(limit)
    comparison = from_running(
        site,
        switches,
        lambda: sources.snapshots(
            site, switches, READING_COMMANDS, source, workers, timeout, accept_new_host_keys
        ),
        prune=prune,
        remove=remove,
    )
    if format in (DiffFormat.markdown, DiffFormat.html):
        output.emit(_board_document(comparison, format), target)
    elif format == DiffFormat.json:
        output.emit_json(comparison.document())
    else:
        _show(comparison, rollback)
    if target and format in (DiffFormat.text, DiffFormat.json):
        _save(comparison, target, prune, remove)
    raise Exit(_exit_code(comparison, fail_on or ()))


def _exit_code(comparison: "Comparison", fail_on: FailOn) -> ExitCode:
    """`--fail-on` can only make it worse."""
    codes = (comparison.exit_code, comparison.verdict.exit_code_on(fail_on))
    return ExitCode.FAILED if ExitCode.FAILED in codes else ExitCode(max(codes))


def _show(comparison: "Comparison", rollback: bool) -> None:
    from fabric.compiler.hitless import spare_dscp_route
    from fabric.observe.comparison import status_of
    from fabric.report import change_text, wording

    output.emit(change_text.paste_text(comparison.changes, rollback=rollback, explained=not rollback))
    if route := change_text.route_text(spare_dscp_route(comparison.site, comparison.changes)):
        output.note(route)
    output.show_findings(comparison.verdict)
    by_status: dict[str, list[str]] = {}
    for change in comparison.changes:
        by_status.setdefault(status_of(change), []).append(change.switch.name)
    labels = {"differs": "To change", "same": "As planned", "refused": "Refused", "unknown": "Unknown"}
    for status, label in labels.items():
        if status in by_status:
            output.note(f"{label}: {wording.names(by_status[status], 8)}")


def _board_document(comparison: "Comparison", format: str) -> str:
    from fabric.report import change_document
    from fabric.rollout.waves import plan_waves

    waves = [
        change_document.WaveSummary(wave.hosts, wave.impact, wave.harm.servers, wave.harm.breaches)
        for wave in plan_waves(comparison.site, comparison.changes)
    ]
    return change_document.render(
        comparison.site, comparison.changes, waves, format, comparison.verdict.findings
    )


def _save(comparison: "Comparison", target: Path, prune: bool, remove: bool) -> None:
    from fabric.rollout.approval import save_change

    if comparison.verdict.status != "pass":
        output.note(f"{target} was not written: a change that leaves a switch out is not fit for approval.")
        return
    save_change(target, comparison.site, comparison.changes, prune=prune, remove=remove)
    output.note(f"Saved. `fabricc apply {target}` sends exactly this.")
