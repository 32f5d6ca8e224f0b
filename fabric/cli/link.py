"""`fabricc link`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from fabric import api
from fabric.cli import options
from fabric.cli.conventions import with_groups
from fabric.cli.measurements import finish_with, optional_site
from fabric.cli.output import Reporting, confirm, emit, emit_json, note, progress
from fabric.findings import Verdict
from fabric.report.document import Report

if TYPE_CHECKING:
    from fabric.servers.prbs.plan import LinkPlan
    from fabric.servers.prbs.results import LinkResult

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
    from fabric.servers.prbs.plan import GAP_S, plan_links

    planned = plan_links(api.load(inventory), limit, duration)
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
    from fabric.servers.prbs import over_ssh
    from fabric.servers.prbs.plan import GAP_S, plan_links
    from fabric.transport.fleet import Fleet

    site = api.load(inventory)
    planned = plan_links(site, limit, duration)
    with Fleet(site, ssh) as fleet:
        chips = over_ssh.check_servers(fleet, site, planned)
        note(
            f"{_summary(planned)}\nOnly the Atlas 650E supports this test. "
            f"It takes down the NPU ports of {names(chips)}."
        )
        confirm("Run the tests?", yes)
        running = over_ssh.LinkRun(fleet, site, planned, chips, save)
        try:
            with progress("Rounds", len(planned.rounds)) as advance:
                verdict = running.run(advance)
        except KeyboardInterrupt:
            note(f"Stopped. Wait {GAP_S} s, and see that the NPU ports are up, before another test or a job.")
            raise
    _finish("link run", running.results, verdict, reporting)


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
    from fabric.servers.prbs.plan import mpi_address
    from fabric.servers.prbs.results import judge_results
    from fabric.servers.prbs.saved import read_results

    site = optional_site(inventory)
    servers = site.servers.values() if site else ()
    results, unused = read_results(files, {mpi_address(server): server.name for server in servers})
    _finish("link report", results, judge_results(results) + Verdict.of(unused), reporting)


def _summary(planned: "LinkPlan") -> str:
    rounds = len(planned.rounds)
    bound = (
        "the fewest possible"
        if rounds == planned.fewest_rounds
        else f"no plan has under {planned.fewest_rounds}"
    )
    minutes, seconds = divmod(planned.seconds, 60)
    return f"{len(planned.tests):,} tests in {rounds} rounds ({bound}): at least {minutes} min {seconds} s."


def _finish(title: str, results: Sequence["LinkResult"], verdict: Verdict, reporting: Reporting) -> NoReturn:
    from fabric.servers.prbs.results import as_json, as_table

    finish_with(reporting, Report(title, verdict), as_table(results), {"results": [*map(as_json, results)]})
