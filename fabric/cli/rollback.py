"""`fabricc rollback` and `fabricc history`."""

from typing import Annotated

from typer import Argument, Option

from fabric.cli import options, output, rollout_console, sources
from fabric.errors import InputError
from fabric.rollout.operator import Settings, parse_allowances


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
    format: options.Report = None,
    path: options.Output = None,
    fail_on: options.FailOn = None,
    workers: options.Workers = options.WORKERS,
    timeout: options.Timeout = options.TIMEOUT_S,
    reboot_timeout: rollout_console.RebootTimeout = rollout_console.REBOOT_TIMEOUT_S,
    accept_new_host_keys: options.AcceptNewHostKeys = False,
) -> None:
    """Take a run back, finished or not.

    It undoes just what that run changed, in waves, and saves:
    fabricc rollback 7 --allow loss
    """
    from fabric.rollout import operations
    from fabric.site.load import load_site

    settings = Settings(parse_allowances(allow), dry_run, keep_on_failure, reboot_timeout)
    ssh = sources.ssh_options(workers, timeout, accept_new_host_keys)
    with rollout_console.console_for(yes, format, path) as console:
        result = operations.rollback(
            load_site(inventory),
            ssh,
            settings,
            console,
            run=run,
            limit=limit,
            keep_low_latency=keep_low_latency,
        )
    rollout_console.finish(result, format, path, fail_on)


def history(
    inventory: options.Inventory = options.INVENTORY,
    format: options.TextOrJson = options.Format.text,
    path: options.Output = None,
) -> None:
    """List the runs, and what they have left unfinished.

    It reads only the journal:
    fabricc history --format json
    """
    from fabric.journal import listing
    from fabric.journal.history import History
    from fabric.journal.store import state_folder

    if not inventory.is_dir():
        raise InputError(f"there is no inventory folder `{inventory}`", "name it with `-i DIR`")
    runs = History(state_folder(inventory))
    if format == "json":
        output.emit_json(listing.document(runs), path)
    else:
        output.emit(listing.text(runs), path)
