"""Options that several commands share, so that each is spelt and explained once."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

INVENTORY = Path("inventory")
WORKERS = 20
TIMEOUT_S = 30.0


class Format(StrEnum):
    text = "text"
    json = "json"


class ReportFormat(StrEnum):
    text = "text"
    json = "json"
    html = "html"
    junit = "junit"
    markdown = "markdown"
    csv = "csv"
    prometheus = "prometheus"


def _fail_on(text: str) -> frozenset[str]:
    kinds = frozenset(kind.strip().lower() for kind in text.split(","))
    if not kinds <= {"warning", "not-evaluated"}:
        raise BadParameter("give `warning`, `not-evaluated`, or both with a comma")
    return kinds


FailOn = Annotated[
    frozenset[str] | None,
    Option(
        "--fail-on",
        parser=_fail_on,
        metavar="KIND[,...]",
        help="Also fail on `warning` (exit 1), or on `not-evaluated` (exit 3).",
    ),
]
Inventory = Annotated[
    Path, Option("--inventory", "-i", envvar="FABRICC_INVENTORY", metavar="DIR", help="The inventory folder.")
]
Limit = Annotated[
    str | None,
    Option("--limit", metavar="PATTERN[,...]", help="Only these hosts: names, ranges, globs or groups."),
]
Output = Annotated[Path | None, Option("--output", "-o", metavar="PATH", help="Write here, not to stdout.")]
TextOrJson = Annotated[Format, Option("--format", help="Output format.")]
Report = Annotated[
    ReportFormat | None,
    Option("--format", help="Output format. By default text, or what the ending of -o says."),
]
From = Annotated[
    Path | None, Option("--from", metavar="DIR", help="Read backups or a snapshot; connect to nothing.")
]
Workers = Annotated[int, Option("--workers", min=1, metavar="N", help="Devices to talk to at once.")]
Timeout = Annotated[
    float, Option("--timeout", min=0.01, metavar="S", help="Seconds to wait for a connection or a reply.")
]
AcceptNewHostKeys = Annotated[
    bool,
    Option(
        "--accept-new-host-keys", help="Trust and record keys never seen before. A changed key is refused."
    ),
]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask for confirmation.")]
Allow = Annotated[
    str | None,
    Option(
        "--allow", metavar="IMPACT[,...]", help="What it may cost: loss, shutdown, reboot, outage or all."
    ),
]
Prune = Annotated[
    bool, Option("--prune", help="Also clean the group's ports that the inventory no longer lists.")
]
Remove = Annotated[bool, Option("--remove", help="Take away all that fabricc owns.")]
