"""`fabricc verify`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Option

from fabric.cli import options, sources
from fabric.cli.output import finish, progress
from fabric.errors import InputError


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
    fail_on: options.FailOn = None,
    workers: options.Workers = options.WORKERS,
    timeout: options.Timeout = options.TIMEOUT_S,
    accept_new_host_keys: options.AcceptNewHostKeys = False,
) -> None:
    """Prove the plan on the switches, and trace pause storms.

    Example: fabricc verify --interval 30 -o report.html
    """
    if since and not source:
        raise InputError(
            "`--since` needs the newer snapshot too", "add `--from DIR`, or use `--interval` live"
        )

    from fabric.observe import verification
    from fabric.site.load import load_site

    site = load_site(inventory)
    switches = site.select_switches(limit)
    ssh = sources.ssh_options(workers, timeout, accept_new_host_keys)
    title, samples = (f"Sampling twice, {interval:g} s apart", 2) if interval else ("Reading switches", 1)
    with nullcontext() if source else progress(title, samples * len(switches)) as advance:
        on_read = (lambda name: advance(status=name)) if advance else None
        report = verification.verify(site, switches, source, since, interval, ssh, on_read)
    finish(report, format, output, fail_on)
