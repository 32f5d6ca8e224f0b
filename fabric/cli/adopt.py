"""`fabricc import`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from fabric import api
from fabric.cli import options, output
from fabric.report.document import Report
from fabric.words import listed


def adopt(
    backups: Annotated[Path, Option("--from", metavar="DIR", help="Backups, or a snapshot from `collect`.")],
    folder: Annotated[
        Path, Option("--output", "-o", metavar="DIR", help="Where to write the inventory.")
    ] = options.INVENTORY,
    models: Annotated[
        list[str] | None,
        Option(
            "--model", metavar="[HOSTS=]MODEL", help="For backups that do not tell their model. Repeatable."
        ),
    ] = None,
    dialect: Annotated[
        str | None,
        Option(metavar="NAME", help="For models that the catalogue lacks: V200, V300-A or V300-B."),
    ] = None,
    keep_outliers: Annotated[
        bool, Option("--keep-outliers", help="Write what differs from the majority as overrides.")
    ] = False,
    format: options.TextOrJson = "text",
    fail_on: options.FailOn = None,
) -> None:
    """Write an inventory and plan from backups, and list the outliers.

    Example: fabricc import --from backups -o inventory --model 'leaf*=CE8861-4C-EI'
    """

    files, verdict = api.import_backups(
        backups, folder, models=models or (), dialect=dialect, keep_outliers=keep_outliers
    )
    output.note(f"Wrote {listed([*map(str, files)])}. Check each host's `hostname` and `role`.")
    output.Reporting(format, None, fail_on or ()).finish(Report("import", verdict))
