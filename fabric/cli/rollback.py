"""`fabricc rollback` and `fabricc history`."""

from typing import Annotated

from typer import Argument, Option

from fabric import api
from fabric.cli import options, output, rollout_console
from fabric.cli.output import Reporting


def rollback(
    run: Annotated[
        int | None, Argument(metavar="[RUN]", help="A run from `fabricc history`; by default the last apply.")
    ] = None,
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    allow: options.Allow = None,
    yes: options.Yes = False,
    dry_run: rollout_console.DryRun = False,
    keep_low_latency: Annotated[
        bool,
        Option("--keep-low-latency", help="Leave `low-latency fabric` as it is, so that nothing reboots."),
    ] = False,
    keep_on_failure: rollout_console.Keep = False,
    waves: rollout_console.Waves = rollout_console.WAVES,
    reporting: Reporting = options.REPORTING,
    reboot_timeout: rollout_console.RebootTimeout = rollout_console.REBOOT_TIMEOUT_S,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Take a run back, finished or not.

    It undoes just what that run changed, in waves, and saves:
    fabricc rollback 7 --allow loss
    """
    with rollout_console.console_for(yes, reporting) as console:
        result = api.rollback(
            api.load(inventory),
            run,
            allow=allow,
            limit=limit,
            dry_run=dry_run,
            keep_low_latency=keep_low_latency,
            keep_on_failure=keep_on_failure,
            reboot_timeout=reboot_timeout,
            operator=console,
            ssh=ssh,
            **waves,
        )
    rollout_console.finish(result, reporting)


def history(
    inventory: options.Inventory = options.INVENTORY,
    format: options.TextOrJson = "text",
    path: options.Output = None,
) -> None:
    """List the runs, and what they have left unfinished.

    It reads only the journal:
    fabricc history --format json
    """
    output.emit_answer(api.history(inventory), format, path)
