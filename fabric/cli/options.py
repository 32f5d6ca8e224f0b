"""Options that several commands share, so that each is spelt and explained once."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import BadParameter, Option

from fabric.cli.conventions import group
from fabric.cli.output import Reporting, password
from fabric.errors import InputError
from fabric.transport.options import Options

INVENTORY = Path("inventory")

Format = Literal["text", "json"]
ReportFormat = Literal["text", "json", "html", "junit", "markdown", "csv", "prometheus"]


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
From = Annotated[
    Path | None, Option("--from", metavar="DIR", help="Read backups or a snapshot; connect to nothing.")
]
At = Annotated[
    str | None,
    Option("--at", metavar="TIME", help="Look back to 02:10 or an ISO time; --from may be a recording."),
]
Window = Annotated[
    str | None, Option("--window", metavar="SPAN", help="How much time around --at. By default 20m.")
]
Since = Annotated[
    Path | None, Option(metavar="DIR", help="An older snapshot, to take rates against that of --from.")
]
Interval = Annotated[
    float | None,
    Option(metavar="S", help="Take two samples so many seconds apart; offline, the time between them."),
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
Ssh = Options


def require_newer(source: Path | None, since: Path | None) -> None:
    if since and not source:
        raise InputError(
            "`--since` needs the newer snapshot too", "add `--from DIR`, or use `--interval` live"
        )


def _ssh(
    workers: Annotated[int, Option(min=1, metavar="N", help="Devices to talk to at once.")] = Options.workers,
    timeout: Annotated[
        float, Option(min=0.01, metavar="S", help="Seconds to wait for a connection or a reply.")
    ] = Options.timeout,
    accept_new_host_keys: Annotated[
        bool,
        Option(
            "--accept-new-host-keys",
            help="Trust and record keys never seen before. A changed key is refused.",
        ),
    ] = False,
    line_by_line: Annotated[
        bool, Option("--line-by-line", help="Type no `display` command ahead of its prompt.")
    ] = False,
) -> Options:
    """A missing password is asked for, if there is a terminal to ask on."""
    on_terminal = sys.stdin.isatty() and sys.stderr.isatty()
    return Options(
        timeout, workers, accept_new_host_keys, password if on_terminal else None, line_by_line=line_by_line
    )


def _reporting(
    format: Annotated[
        ReportFormat | None, Option(help="Output format. By default text, or what the ending of -o says.")
    ] = None,
    output: Output = None,
    fail_on: FailOn = None,
) -> Reporting:
    return Reporting(format or "text", output, fail_on or ())


SSH = group(_ssh)
REPORTING = group(_reporting)
