"""`fabricc check`."""

from fabric.cli import options
from fabric.cli.output import finish


def check(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    format: options.Report = None,
    output: options.Output = None,
) -> None:
    """Prove the plan and the cabling lossless, offline.

    Example: fabricc check -i inventory
    """
    from fabric.checks import static
    from fabric.report.document import Report
    from fabric.site.load import load_site

    site = load_site(inventory)
    finish(Report("check", static.check(site, site.select_switches(limit)), site), format, output)
