"""`fabricc nic`."""

from collections.abc import Sequence
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated

import typer

from fabric import api
from fabric.cli import options, rollout_console
from fabric.cli.conventions import with_groups
from fabric.cli.output import Reporting, confirm, emit, emit_json, note, progress, show_set_aside
from fabric.errors import InputError
from fabric.findings import ExitCode, Verdict
from fabric.report.document import Report
from fabric.words import counted

if TYPE_CHECKING:
    from fabric.servers.nic.over_ssh import NicChange

app = typer.Typer(help="Set up and prove the servers' NICs, from the same plan.")


@app.command("compile")
def compile_(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    format: options.TextOrJson = "text",
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="DIR",
            help="Write <host>.sh and <host>.service here; with JSON, a file.",
        ),
    ] = None,
) -> None:
    """Write each server's NIC script and systemd unit, offline.

    Example: fabricc nic compile -o nics
    """
    from fabric.report import json_report
    from fabric.servers.nic import scripts

    site = api.load(inventory)
    compiled = scripts.compile_nics(site, site.select_servers(limit))
    gaps = Verdict.of(compiled.gaps)
    if format == "json":
        servers = [
            {"name": host, "script": text, "unit": compiled.unit} for host, text in compiled.scripts.items()
        ]
        emit_json({"servers": servers, "not_evaluated": json_report.document(gaps)["not_evaluated"]}, output)
        return
    if output:
        scripts.write_scripts(compiled, output)
        note(
            f"Wrote to {output}. Install <host>.sh as {scripts.SCRIPT_PATH} "
            f"and <host>.service as {scripts.UNIT_PATH}."
        )
    else:
        emit(scripts.as_text(compiled))
    show_set_aside(gaps)


@app.command()
def env(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    mpirun: Annotated[
        bool, typer.Option("--mpirun", help="As -x options, without which Open MPI drops them.")
    ] = False,
    format: options.TextOrJson = "text",
    output: options.Output = None,
) -> None:
    """Print the NCCL, UCX and HCCL variables that the plan needs.

    Example: eval "$(fabricc nic env)"
    """
    from fabric.servers.nic.environment import server_variables

    site = api.load(inventory)
    variables = server_variables(site, site.select_servers(limit) if limit or site.servers else ())
    if format == "json":
        emit_json({"variables": variables}, output)
    elif mpirun:
        emit(" ".join(f"-x {name}={quote(value)}" for name, value in variables.items()), output)
    else:
        emit("\n".join(f"export {name}={_assignable(value)}" for name, value in variables.items()), output)


def _assignable(value: str) -> str:
    """zsh reads a bare `=name` as the path of that program."""
    return f"'{value}'" if value.startswith("=") and quote(value) == value else quote(value)


@app.command()
@with_groups
def verify(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="DIR", help="Read pasted output in DIR/<host>/*.txt; connect to nothing."
        ),
    ] = None,
    reporting: Reporting = options.REPORTING,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Prove that the NICs mark and pause as the switches do. Read-only.

    Example: fabricc nic verify --limit 'gpu0*'
    """
    site = api.load(inventory)
    verdict = api.verify_nics(site, limit=limit, source=source, ssh=ssh, progress=progress)
    reporting.finish(Report("nic verify", verdict, site))


@app.command()
@with_groups
def apply(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    yes: options.Yes = False,
    allow: options.Allow = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show the change; exit 1 if there is one.")
    ] = False,
    persist: Annotated[
        bool, typer.Option(help="Install the script and the unit that set the NICs at boot.")
    ] = True,
    message: rollout_console.Message = None,
    reporting: Reporting = options.REPORTING,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Show what the NICs lack, ask, set it with sudo, and read it back.

    Example: fabricc nic apply --allow shutdown
    """
    from fabric.servers.nic.over_ssh import preview_of

    if dry_run and reporting.format not in ("text", "json"):
        raise InputError("a dry run is shown as text or JSON only", "use `--format json`, or a .txt file")

    def preview(changes: Sequence["NicChange"]) -> None:
        pending = [change for change in changes if change.pending]
        if not dry_run:
            (emit if reporting.format == "text" else note)(preview_of(pending) + "\n\n")
            return
        if reporting.format == "json":
            emit_json({"servers": list(map(_as_json, changes))}, reporting.path)
        else:
            emit(preview_of(pending), reporting.path)
        raise typer.Exit(ExitCode.FAILED if pending else ExitCode.OK)

    site = api.load(inventory)
    verdict = api.apply_nics(
        site,
        allow=allow,
        limit=limit,
        persist=persist,
        dry_run=dry_run,
        message=message,
        preview=preview,
        confirm=lambda pending: confirm(f"Change {counted(len(pending), 'server')}?", yes),
        ssh=ssh,
        progress=progress,
    )
    reporting.finish(Report("nic apply", verdict, site))


@app.command()
@with_groups
def rollback(
    inventory: options.Inventory = options.INVENTORY,
    yes: options.Yes = False,
    allow: options.Allow = None,
    dry_run: rollout_console.DryRun = False,
    reporting: Reporting = options.REPORTING,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Take the last `nic apply` back. `fabricc rollback RUN` takes an older one.

    Example: fabricc nic rollback --allow shutdown
    """
    with rollout_console.console_for(yes, reporting) as console:
        site = api.load(inventory)
        result = api.rollback(site, nics=True, allow=allow, dry_run=dry_run, operator=console, ssh=ssh)
    rollout_console.finish(result, reporting)


def _as_json(change: "NicChange") -> dict[str, object]:
    steps = [
        {"port": port.name, "impact": "shutdown" if step.bounces else "hitless", "commands": step.commands}
        for port, step in change.steps
    ]
    return {"name": change.server.name, "steps": steps, "install": change.install}
