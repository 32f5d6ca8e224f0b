"""`fabricc apply`."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fabric import api
from fabric.cli import options, output, rollout_console
from fabric.cli.output import Reporting
from fabric.errors import InputError
from fabric.rollout.operator import parse_allowances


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
    migrate: Annotated[
        bool, Option("--migrate", help="Move RoCE to another DSCP or queue without loss, NICs included.")
    ] = False,
    idle_for: Annotated[
        float | None,
        Option("--idle-for", metavar="S", help="Seconds that a migration's old queue must be idle (300)."),
    ] = None,
    wait: Annotated[
        float, Option("--wait", metavar="S", help="Go on looking this long for the old queue to fall idle.")
    ] = 0,
    keep_on_failure: rollout_console.Keep = False,
    lab: Annotated[bool, Option("--lab", help="Rehearse on emulated twins; change no real switch.")] = False,
    source: Annotated[
        Path | None, Option("--from", metavar="DIR", help="With --lab: build the twins from these backups.")
    ] = None,
    interval: Annotated[
        float | None,
        Option("--interval", min=0.01, metavar="S", help="Compare counters this long after each wave."),
    ] = None,
    waves: rollout_console.Waves = rollout_console.WAVES,
    reporting: Reporting = options.REPORTING,
    reboot_timeout: rollout_console.RebootTimeout = rollout_console.REBOOT_TIMEOUT_S,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Show the change, ask, push it in waves, verify and save.

    A failure undoes the run on every switch. For factory switches:
    fabricc apply --allow reboot,outage
    """
    if source and not lab:
        raise InputError(
            "`--from` works only with `--lab`", "to see the change offline, use `fabricc diff --from`"
        )
    if resume and lab:
        raise InputError("a rehearsal has no run to resume", "leave out `--resume` or `--lab`")
    if migrate and lab:
        raise InputError("a rehearsal has no servers to move", "rehearse a migration with `fabricc lab`")
    allowed = parse_allowances(allow)  # a mistake here must not wait for the twins
    site = api.load(inventory)
    with ExitStack() as stack:
        console = stack.enter_context(rollout_console.console_for(yes or lab, reporting))
        if lab:
            site = stack.enter_context(api.rehearsal(site, limit, file, source, ssh, output.progress))
            waves["before_wave"] = waves["after_wave"] = "true"  # the real hooks would drain real switches
        result = api.apply(
            site,
            allow=allowed,
            limit=limit,
            saved=file,
            prune=prune,
            remove=remove,
            resume=resume,
            migrate=migrate,
            idle_for=idle_for,
            wait=wait,
            dry_run=dry_run,
            keep_on_failure=keep_on_failure,
            reboot_timeout=reboot_timeout,
            interval=interval,
            state=site.folder / ".fabricc" if lab else None,  # whatever FABRICC_STATE says
            operator=console,
            ssh=ssh,
            **waves,
        )
    if lab:
        result = replace(result, proposal=replace(result.proposal, title="apply --lab"))
        output.note(
            "This was a rehearsal on emulated twins. No real switch was changed, and no hook was run."
        )
    rollout_console.finish(result, reporting)
