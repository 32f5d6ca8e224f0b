"""`fabricc check`."""

from fabric import api
from fabric.cli import options
from fabric.cli.output import Reporting
from fabric.errors import InputError


def check(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    source: options.From = None,
    reporting: Reporting = options.REPORTING,
) -> None:
    """Prove the plan and the cabling lossless, offline.

    Example: fabricc check -i inventory

    With --from, the same checks audit backups as they are.
    """
    if source and not inventory.exists():
        raise InputError(
            f"there is no inventory folder `{inventory}` to say what the backups should hold",
            "`fabricc import --from DIR` writes one from them",
        )
    reporting.finish(api.check(api.load(inventory), limit=limit, source=source))
