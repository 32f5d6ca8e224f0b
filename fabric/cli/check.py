"""`fabricc check`."""

from fabric.cli import options
from fabric.cli.output import finish
from fabric.errors import InputError


def check(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    source: options.From = None,
    format: options.Report = None,
    output: options.Output = None,
    fail_on: options.FailOn = None,
) -> None:
    """Prove the plan and the cabling lossless, offline.

    Example: fabricc check -i inventory

    With --from, the same checks audit backups as they are.
    """
    from fabric.checks import static
    from fabric.report.document import Report
    from fabric.site.load import load_site
    from fabric.vrp.snapshot import read_snapshots

    if source and not inventory.exists():
        raise InputError(
            f"there is no inventory folder `{inventory}` to say what the backups should hold",
            "`fabricc import --from DIR` writes one from them",
        )
    site = load_site(inventory)
    switches = site.select_switches(limit)
    if source:
        verdict = static.check_snapshots(site, read_snapshots(source, [switch.name for switch in switches]))
    else:
        verdict = static.check_plan(site, switches)
    finish(Report("check", verdict, site), format, output, fail_on)
