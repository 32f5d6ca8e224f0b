"""`fabricc link`."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from fabric import api
from fabric.cli import options
from fabric.cli.conventions import with_groups
from fabric.cli.measurements import finish_with, optional_inventory
from fabric.cli.output import Reporting, confirm, emit, emit_json, note, progress
from fabric.findings import Verdict
from fabric.report.document import Report

if TYPE_CHECKING:
    from fabric.servers.prbs.plan import LinkPlan

app = typer.Typer(help="Test the NPU-to-NPU links between servers with a PRBS stream.")

Duration = Annotated[
    int | None,
    typer.Option(
        "--duration", min=3, max=14400, metavar="S", help="Seconds for each test; by default the tool's 3."
    ),
]


@app.command()
def plan(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    duration: Duration = None,
    format: options.TextOrJson = "text",
    output: options.Output = None,
) -> None:
    """List the tests for both directions of every `ub` link, in rounds. Offline.

    Example: fabricc link plan
    """
    from fabric.report import json_report
    from fabric.servers.prbs.plan import GAP_S

    planned = api.link_plan(api.load(inventory), limit=limit, duration=duration)
    skipped = Verdict.of(planned.skipped)
    if format == "json":
        rounds = [
            [
                {
                    "sender": test.sender.place._asdict(),
                    "receiver": test.receiver.place._asdict(),
                    "command": planned.command(test),
                }
                for test in tests
            ]
            for tests in planned.rounds
        ]
        facts = {"fewest_rounds": planned.fewest_rounds, "gap_s": GAP_S, "seconds": planned.seconds}
        emit_json(
            {"rounds": rounds, **facts, "not_evaluated": json_report.document(skipped)["not_evaluated"]},
            output,
        )
        return
    lines = [f"# {_summary(planned)}"]
    lines += [f"# Note: {reason}: {', '.join(map(str, where))}" for _, reason, where in skipped.not_evaluated]
    for number, tests in enumerate(planned.rounds, 1):
        lines += ["", f"# Round {number}; afterwards wait {GAP_S} s"]
        lines += [f"{planned.command(test)}   # {test}" for test in tests]
    emit("\n".join(lines), output)


@app.command()
@with_groups
def run(
    inventory: options.Inventory = options.INVENTORY,
    limit: options.Limit = None,
    duration: Duration = None,
    yes: options.Yes = False,
    save: Annotated[
        Path | None,
        typer.Option("--save", metavar="DIR", help="Keep each test's output here, for `link report`."),
    ] = None,
    reporting: Reporting = options.REPORTING,
    ssh: options.Ssh = options.SSH,
) -> None:
    """Check the servers, ask, and run the tests. This takes the NPU ports down.

    Example: fabricc link run --save results
    """
    from fabric.report.wording import names
    from fabric.servers.prbs.plan import GAP_S

    def ask(planned: "LinkPlan", servers: Collection[str]) -> None:
        note(
            f"{_summary(planned)}\nOnly the Atlas 650E supports this test. "
            f"It takes down the NPU ports of {names(servers)}."
        )
        confirm("Run the tests?", yes)

    @contextmanager
    def rounds(label: str, count: int) -> Iterator[Callable[..., None]]:
        try:
            with progress(label, count) as advance:
                yield advance
        except KeyboardInterrupt:
            note(f"Stopped. Wait {GAP_S} s, and see that the NPU ports are up, before another test or a job.")
            raise

    site = api.load(inventory)
    tested = api.link_run(
        site, confirm=ask, limit=limit, duration=duration, save=save, ssh=ssh, progress=rounds
    )
    _finish("link run", tested, reporting)


@app.command()
@with_groups
def report(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Output of ascend-dmi, or folders of it.")
    ],
    inventory: options.Inventory = options.INVENTORY,
    reporting: Reporting = options.REPORTING,
) -> None:
    """Judge saved PRBS output, in table or JSON form. An inventory only adds the servers' names.

    Example: fabricc link report results/*.txt
    """
    _finish("link report", api.link_report(files, optional_inventory(inventory)), reporting)


def _summary(planned: "LinkPlan") -> str:
    rounds = len(planned.rounds)
    bound = (
        "the fewest possible"
        if rounds == planned.fewest_rounds
        else f"no plan has under {planned.fewest_rounds}"
    )
    minutes, seconds = divmod(planned.seconds, 60)
    return f"{len(planned.tests):,} tests in {rounds} rounds ({bound}): at least {minutes} min {seconds} s."


def _finish(title: str, tested: api.LinkReport, reporting: Reporting) -> NoReturn:
    from fabric.servers.prbs.results import as_json, as_table

    results, verdict = tested
    finish_with(reporting, Report(title, verdict), as_table(results), {"results": [*map(as_json, results)]})
