"""`fabricc nic`."""

from collections.abc import Sequence
from pathlib import Path
from shlex import quote
from typing import TYPE_CHECKING, Annotated

import typer

from fabric.cli import options
from fabric.cli.output import confirm, emit, emit_json, finish, note, progress
from fabric.errors import InputError
from fabric.findings import ExitCode, Verdict

if TYPE_CHECKING:
    from fabric.servers.nic.over_ssh import NicChange

app = typer.Typer(help="Set up and prove the servers' NICs, from the same plan.")


@app.command("compile")
def compile_(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    format: options.TextOrJson = options.Format.text,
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
    from fabric.site.load import load_site

    site = load_site(inventory)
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
    for _, reason, where in gaps.not_evaluated:
        note(f"note: {reason} ({where[0]}{f' and {len(where) - 1} more' if where[1:] else ''})")


@app.command()
def env(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    mpirun: Annotated[
        bool, typer.Option("--mpirun", help="As -x options, without which Open MPI drops them.")
    ] = False,
    format: options.TextOrJson = options.Format.text,
    output: options.Output = None,
) -> None:
    """Print the NCCL, UCX and HCCL variables that the plan needs.

    Example: eval "$(fabricc nic env)"
    """
    from fabric.servers.nic.environment import server_variables
    from fabric.site.load import load_site

    site = load_site(inventory)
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
def verify(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from", metavar="DIR", help="Read pasted output in DIR/<host>/*.txt; connect to nothing."
        ),
    ] = None,
    format: options.Report = None,
    output: options.Output = None,
    fail_on: options.FailOn = None,
    workers: options.Workers = options.WORKERS,
    timeout: options.Timeout = options.TIMEOUT_S,
    accept_new_host_keys: options.AcceptNewHostKeys = False,
) -> None:
    """Prove that the NICs mark and pause as the switches do. Read-only.

    Example: fabricc nic verify --limit 'gpu0*'
    """
    from fabric.cli.sources import ssh_options
    from fabric.report.document import Report
    from fabric.servers.nic.pasted import verify_pasted
    from fabric.site.load import load_site

    site = load_site(inventory)
    servers = site.select_servers(limit)
    if source:
        finish(Report("nic verify", verify_pasted(site, servers, source), site), format, output, fail_on)

    from fabric.servers.nic.over_ssh import verify_nics
    from fabric.transport.fleet import Fleet

    ssh = ssh_options(workers, timeout, accept_new_host_keys)
    with Fleet(site, ssh) as fleet, progress("Reading NICs", len(servers)) as advance:
        verdict = verify_nics(fleet, site, servers, lambda name: advance(status=name))
    finish(Report("nic verify", verdict, site), format, output, fail_on)


@app.command()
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
    format: options.Report = None,
    output: options.Output = None,
    fail_on: options.FailOn = None,
    workers: options.Workers = options.WORKERS,
    timeout: options.Timeout = options.TIMEOUT_S,
    accept_new_host_keys: options.AcceptNewHostKeys = False,
) -> None:
    """Show what the NICs lack, ask, set it with sudo, and read it back.

    Example: fabricc nic apply --allow shutdown
    """
    from fabric.cli.sources import ssh_options
    from fabric.report import formats
    from fabric.report.document import Report
    from fabric.rollout.operator import parse_allowances
    from fabric.servers.nic import over_ssh
    from fabric.site.load import load_site
    from fabric.transport.fleet import Fleet
    from fabric.words import counted

    if dry_run and (format or formats.for_path(output)) not in ("text", "json"):
        raise InputError("a dry run is shown as text or JSON only", "use `--format json`, or a .txt file")
    shutdown = "shutdown" in parse_allowances(allow)
    site = load_site(inventory)
    servers = site.select_servers(limit)
    with Fleet(site, ssh_options(workers, timeout, accept_new_host_keys)) as fleet:
        with progress("Reading NICs", len(servers)) as advance:
            changes = over_ssh.plan_nics(
                fleet, site, servers, persist=persist, on_done=lambda name: advance(status=name)
            )
        pending = [change for change in changes if change.pending]
        if dry_run:
            if (format or formats.for_path(output)) == "json":
                emit_json({"servers": list(map(_as_json, changes))}, output)
            else:
                emit(_preview(pending), output)
            raise typer.Exit(ExitCode.FAILED if pending else ExitCode.OK)
        (emit if format in (None, "text") else note)(_preview(pending) + "\n\n")
        over_ssh.require_allowance(pending, shutdown)
        if pending:
            confirm(f"Change {counted(len(pending), 'server')}?", yes)
        with progress("Setting NICs", len(pending)) as advance:
            verdict = over_ssh.apply_nics(
                fleet, site, changes, allow_shutdown=shutdown, on_done=lambda name: advance(status=name)
            )
    finish(Report("nic apply", verdict, site), format, output, fail_on)


def _preview(pending: Sequence["NicChange"]) -> str:
    """Servers with the same change are shown once."""
    from fabric.report.wording import names
    from fabric.servers.nic.scripts import SCRIPT_PATH, UNIT_NAME

    hosts: dict[tuple[str, ...], list[str]] = {}
    for change in pending:
        lines = [
            command + ("   # bounces the link" if step.bounces else "")
            for _, step in change.steps
            for command in step.commands
        ]
        if change.install:
            lines.append(
                f"# install the script of `fabricc nic compile` as {SCRIPT_PATH}, and enable {UNIT_NAME}"
            )
        hosts.setdefault(tuple(lines), []).append(change.server.name)
    blocks = ["\n  ".join([f"{names(alike)}:", *lines]) for lines, alike in hosts.items()]
    return "\n\n".join(blocks) or "The NICs need no change."


def _as_json(change: "NicChange") -> dict[str, object]:
    steps = [
        {"port": port.name, "impact": "shutdown" if step.bounces else "hitless", "commands": step.commands}
        for port, step in change.steps
    ]
    return {"name": change.server.name, "steps": steps, "install": change.install}
