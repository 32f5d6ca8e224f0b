"""`fabricc ports`."""

from typing import Annotated, Literal

from typer import Exit, Option

from fabric import api
from fabric.cli import options, output


def ports(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    sort: Annotated[
        str, Option(metavar="KEY", help="worst, load, pauses, marks, drops, errors, light, flap or name.")
    ] = "worst",
    worst: Annotated[int | None, Option(metavar="N", help="Only the first N rows.")] = None,
    source: options.From = None,
    since: options.Since = None,
    interval: options.Interval = None,
    at: options.At = None,
    window: options.Window = None,
    format: Annotated[
        Literal["text", "json", "csv", "html"],
        Option(help="Output format. By default text, or what the ending of -o says."),
    ] = "text",
    target: options.Output = None,
    fail_on: options.FailOn = None,
    ssh: options.Ssh = options.SSH,
) -> None:
    """List each cable's load, pauses, drops, errors and light.

    The worst come first. Exits as verify does.

    Example: fabricc ports --interval 30 --worst 20
    """
    from fabric.report import headline, port_formats

    options.require_newer(source, since)
    table = api.ports(
        api.load(inventory),
        limit=limit,
        sort=sort,
        worst=worst,
        source=source,
        since=since,
        interval=interval,
        at=at,
        window=window,
        ssh=ssh,
        progress=output.progress,
    )
    output.emit(port_formats.render(table, format), target)
    if (target or format == "csv") and headline.worst(table):
        output.note(headline.line(table))
    raise Exit(table.verdict.exit_code_on(fail_on or ()))
