"""`fabricc verify`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fabric.cli import options
from fabric.cli.output import finish, progress
from fabric.errors import FabriccError, InputError

_LONGEST_INTERVAL_S = 366 * 86400


def verify(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    source: options.From = None,
    since: Annotated[
        Path | None, Option(metavar="DIR", help="An older snapshot, to take rates against that of --from.")
    ] = None,
    interval: Annotated[
        float | None,
        Option(metavar="S", help="Take two samples so many seconds apart; offline, the time between them."),
    ] = None,
    format: options.Report = None,
    output: options.Output = None,
    workers: options.Workers = options.WORKERS,
    timeout: options.Timeout = options.TIMEOUT_S,
    accept_new_host_keys: options.AcceptNewHostKeys = False,
) -> None:
    """Prove the plan on the switches, and trace pause storms.

    Example: fabricc verify --interval 30 -o report.html
    """
    _check_usage(source, since, interval)

    from fabric.checks.static import impossibilities
    from fabric.checks.verify import examine
    from fabric.cli import sources
    from fabric.report.document import Report
    from fabric.rollout.reboots import BootProof
    from fabric.site.load import load_site
    from fabric.switch.snapshot import VERIFY_COMMANDS, read_snapshots

    site = load_site(inventory)
    switches = site.select_switches(limit)
    if problems := impossibilities(site):
        raise FabriccError.of(problems)
    read = BootProof(site).reading
    if interval and not source:
        from fabric.rollout.sampling import sample_twice

        ssh = sources.ssh_options(workers, timeout, accept_new_host_keys)
        with progress(f"Sampling twice, {interval:g} s apart", 2 * len(switches)) as advance:
            first, later = sample_twice(site, switches, interval, ssh, lambda name: advance(status=name))
        diagnosis = examine(site, later, first, read=read)
    else:
        later = sources.snapshots(
            site, switches, VERIFY_COMMANDS, source, workers, timeout, accept_new_host_keys
        )
        diagnosis = examine(site, later, read_snapshots(since, later) if since else None, interval, read)
    finish(Report("verify", diagnosis.verdict, site, diagnosis), format, output)


def _check_usage(source: Path | None, since: Path | None, interval: float | None) -> None:
    if interval is not None and not 0 < interval <= _LONGEST_INTERVAL_S:
        raise InputError(
            f"`--interval {interval:g}` is no usable time", "give seconds, such as `--interval 30`"
        )
    if since and not source:
        raise InputError(
            "`--since` needs the newer snapshot too", "add `--from DIR`, or use `--interval` live"
        )
    if source and interval and not since:
        raise InputError("one snapshot gives no rates", "add `--since DIR` with an older one")
