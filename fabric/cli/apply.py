"""`fabricc apply`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from fabric.cli import options, output, rollout_console, sources
from fabric.errors import InputError, UnknownError
from fabric.findings import Finding
from fabric.rollout.operator import Settings, parse_allowances

if TYPE_CHECKING:
    from fabric.site.model import Site
    from fabric.vrp.snapshot import Snapshot

_REHEARSAL_SPEED = 4  # reboots take about a second, and a trial is still long enough for a big lab


def apply(
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A change saved by `fabricc diff -o`.")
    ] = None,
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    allow: options.Allow = None,
    yes: options.Yes = False,
    dry_run: rollout_console.DryRun = False,
    prune: options.Prune = False,
    remove: options.Remove = False,
    resume: Annotated[bool, Option("--resume", help="Finish the last run, with its allowances.")] = False,
    keep_on_failure: rollout_console.Keep = False,
    lab: Annotated[bool, Option("--lab", help="Rehearse on emulated twins; change no real switch.")] = False,
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="With --lab: build the twins from these backups.")
    ] = None,
    interval: Annotated[
        float | None,
        Option("--interval", min=0.01, metavar="S", help="Compare counters this long after each wave."),
    ] = None,
    format: options.Report = None,
    path: options.Output = None,
    fail_on: options.FailOn = None,
    workers: options.Workers = options.WORKERS,
    timeout: options.Timeout = options.TIMEOUT_S,
    reboot_timeout: rollout_console.RebootTimeout = rollout_console.REBOOT_TIMEOUT_S,
    accept_new_host_keys: options.AcceptNewHostKeys = False,
) -> None:
    """Show the change, ask, push it in waves, verify and save.

    A failure undoes the run on every switch. For factory switches:
    fabricc apply --allow reboot,outage
    """
    from fabric.rollout import approval, operations
    from fabric.site.load import load_site
    from fabric.vrp.snapshot import READING_COMMANDS

    if source and not lab:
        raise InputError(
            "`--from` works only with `--lab`", "to see the change offline, use `fabricc diff --from`"
        )
    if resume and lab:
        raise InputError("a rehearsal has no run to resume", "leave out `--resume` or `--lab`")
    settings = Settings(parse_allowances(allow), dry_run, keep_on_failure, reboot_timeout, interval)
    ssh = sources.ssh_options(workers, timeout, accept_new_host_keys)
    site = load_site(inventory)
    with ExitStack() as stack:
        console = stack.enter_context(rollout_console.console_for(yes or lab, format, path))
        if lab:
            chosen = (
                approval.approved_switches(approval.load_change(file), site)
                if file
                else site.select_switches(limit)
            )
            found = sources.snapshots(
                site, chosen, READING_COMMANDS, source, workers, timeout, accept_new_host_keys
            )
            site = stack.enter_context(_twins(site, found))
            settings = replace(settings, state=site.folder / ".fabricc")  # whatever FABRICC_STATE says
        result = operations.apply(
            site, ssh, settings, console, limit=limit, prune=prune, remove=remove, saved=file, resume=resume
        )
    if lab:
        result = replace(result, proposal=replace(result.proposal, title="apply --lab"))
        output.note("This was a rehearsal on emulated twins. No real switch was changed.")
    rollout_console.finish(result, format, path, fail_on)


@contextmanager
def _twins(site: "Site", snapshots: "dict[str, Snapshot]") -> "Iterator[Site]":
    """The same site, with every switch's address and credentials replaced by those of its twin."""
    from fabric.cli.lab import running_lab
    from fabric.lab.spec import LabOptions
    from fabric.site.load import load_site
    from fabric.vrp.backups import outputs_in
    from fabric.vrp.commands import CONFIGURATION
    from fabric.vrp.snapshot import reading_of

    unreadable: list[Finding] = []
    for snapshot in snapshots.values():
        try:
            reading_of(snapshot)
        except UnknownError as error:
            unreadable += error.findings
    if unreadable:
        raise UnknownError.of(unreadable)
    backups = {
        host: outputs_in(snapshot.outputs[CONFIGURATION])[CONFIGURATION]
        for host, snapshot in snapshots.items()
    }
    with (
        TemporaryDirectory(prefix="fabricc-rehearsal-") as folder,
        running_lab(site, backups, LabOptions(time_scale=_REHEARSAL_SPEED), Path(folder)) as running,
    ):
        twins = load_site(running.inventory).switches
        switches = {
            name: replace(switch, access=twins[name].access) for name, switch in site.switches.items()
        }
        yield replace(site, folder=running.inventory, switches=switches)
