"""`fabricc watch`."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from fabric import api
from fabric.cli import options, output
from fabric.findings import ExitCode, Verdict

if TYPE_CHECKING:
    from fabric.observe.watch import Round

Show = Callable[["Round"], None]


def watch(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    interval: Annotated[
        float, Option(min=0.01, max=86400, metavar="S", help="Seconds from one round to the next.")
    ] = 30,
    listen: Annotated[
        str | None,
        Option(metavar="[HOST:]PORT", help="Serve Prometheus metrics, on loopback unless a host is given."),
    ] = None,
    count: Annotated[int | None, Option(min=1, metavar="N", help="Stop after so many rounds.")] = None,
    record: Annotated[
        Path | None, Option(metavar="FILE", help="Store each round here, for `verify --at`.")
    ] = None,
    keep: Annotated[
        str | None,
        Option(metavar="SPAN", help=f"How long the recording keeps a round. By default {api.KEEP}."),
    ] = None,
    rules: Annotated[bool, Option("--rules", help="Print alert rules for Prometheus, and stop.")] = False,
    dashboard: Annotated[bool, Option("--dashboard", help="Print a Grafana dashboard, and stop.")] = False,
    format: options.TextOrJson = "text",
    fail_on: options.FailOn = None,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Verify again and again: a live table, a Prometheus endpoint, a recording.

    Example: fabricc watch --interval 15 --listen 9464
    """
    if rules or dashboard:
        from fabric import resources

        name = "alerts.yml" if rules else "grafana.json"
        output.emit((resources.folder("templates") / "prometheus" / name).read_text(encoding="utf-8"))
        return

    rounds = api.watch(
        inventory, limit=limit, interval=interval, count=count, record=record, keep=keep, ssh=ssh
    )
    code, stopped = ExitCode.UNKNOWN, None
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        shows = [stack.enter_context(_endpoint(listen, interval))] if listen is not None else []
        if format == "json":
            shows.append(_print_json)
        elif listen is None:
            shows.append(stack.enter_context(_table()))
        for latest in stack.enter_context(closing(rounds)):
            if not stopped and (stopped := latest.recorder and latest.recorder.stopped):
                output.show_findings(Verdict((stopped,)))
            code = latest.report.verdict.exit_code_on(fail_on or ())
            for show in shows:
                show(latest)
    raise Exit(code)


def _print_json(latest: "Round") -> None:
    from fabric.report.json_report import document

    print(json.dumps({**document(latest.report.verdict), "time": latest.report.created}), flush=True)


@contextmanager
def _endpoint(address: str, interval: float) -> Iterator[Show]:
    from fabric.observe.watch import listening, metrics

    with listening(address, metrics(None, interval)) as endpoint:
        print(f"serving {endpoint.url}", file=sys.stderr, flush=True)
        yield lambda latest: endpoint.publish(metrics(latest, interval))


@contextmanager
def _table() -> Iterator[Show]:
    """Redrawn on a terminal; into a file or a pipe, one after another."""
    from rich.live import Live

    from fabric.report.dashboard import board

    console = output.console()
    if not console.is_terminal:
        yield lambda latest: console.print(board(latest.report, len(latest.reached) + console.height))
        return
    console.soft_wrap = False  # the screen is redrawn by counting lines
    live = Live(console=console, auto_refresh=False, redirect_stderr=False)

    def redraw(latest: "Round") -> None:
        live.start()  # not before: the first round may ask for a password
        live.update(board(latest.report, console.height), refresh=True)

    try:
        yield redraw
    finally:
        live.stop()
