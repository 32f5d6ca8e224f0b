"""`fabricc diff`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from fabric import api
from fabric.cli import options, output
from fabric.errors import InputError
from fabric.grouping import by_key
from fabric.rendering import render

if TYPE_CHECKING:
    from fabric.observe.comparison import Comparison


DiffFormat = Literal["text", "json", "markdown", "html"]


def diff(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    source: options.From = None,
    factory: Annotated[
        bool, Option("--factory", help="For switches that are not racked yet; connect to nothing.")
    ] = False,
    prune: options.Prune = False,
    remove: options.Remove = False,
    rollback: Annotated[
        bool, Option("--rollback", help="Print the commands that would undo the change.")
    ] = False,
    format: Annotated[
        DiffFormat, Option(help="markdown and html are the document for a change board.")
    ] = "text",
    target: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Save the change for `apply FILE`; to .html or .md, write the document.",
        ),
    ] = None,
    ticket: Annotated[
        str, Option("--message", "-m", metavar="TEXT", help="A ticket or reason, for the document.")
    ] = "",
    fail_on: options.FailOn = None,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Show what differs between the switches and the plan. Changes nothing.

    Exits 0 if nothing differs, 1 if something does, 3 if a switch could not be read.

    Example: fabricc diff --from backups -o change.json
    """
    is_document = format in ("markdown", "html")
    if ticket and not is_document:
        raise InputError(
            "`-m` is only for the change document", "add `-o change.html`, or give it to `apply`"
        )
    if factory and (source or prune or remove or (target and not is_document)):
        raise InputError(
            "`--factory` reads no switch: it takes no `--from`, `--prune` or `--remove`, and saves nothing",
            "write the document with `-o change.html`; `apply` shows the same fingerprint later",
        )
    with api.read_ahead(source, inventory) if source and limit is None else nullcontext(source) as evidence:
        site = api.load(inventory)
        if factory:
            comparison = api.compile(site, limit=limit)
        else:
            comparison = api.diff(
                site,
                limit=limit,
                source=evidence,
                prune=prune,
                remove=remove,
                ssh=ssh,
                progress=output.progress,
            )
    if format == "text":
        _show(comparison, rollback)
    else:
        output.emit(render(comparison, format, ticket=ticket), None if format == "json" else target)
    if target and not is_document:
        _save(comparison, target, prune, remove)
    raise Exit(comparison.exit_code_on(fail_on or ()))


def _show(comparison: "Comparison", rollback: bool) -> None:
    from fabric.compiler.hitless import route_steps
    from fabric.observe.comparison import status_of
    from fabric.report import change_document, change_text, wording

    output.emit(change_text.paste_text(comparison.changes, rollback=rollback, explained=not rollback))
    if route := change_text.route_text(route_steps(comparison.site, comparison.changes)):
        output.note(route)
    output.show_findings(comparison.verdict)
    output.show_set_aside(comparison.verdict)
    by_status = by_key((status_of(change), change.switch.name) for change in comparison.changes)
    labels = {"differs": "To change", "same": "As planned", "refused": "Refused", "unknown": "Unknown"}
    for status, label in labels.items():
        if status in by_status:
            output.note(f"{label}: {wording.names(by_status[status], 8)}")
    if "differs" in by_status:
        output.note(f"Fingerprint: {change_document.fingerprint(comparison.changes)}")


def _save(comparison: "Comparison", target: Path, prune: bool, remove: bool) -> None:
    from fabric.rollout.approval import save_change

    if comparison.verdict.status != "pass":
        output.note(f"{target} was not written: a change that leaves a switch out is not fit for approval.")
        return
    save_change(target, comparison.site, comparison.changes, prune=prune, remove=remove)
    output.note(f"Saved. `fabricc apply {target}` sends exactly this.")
