"""`fabricc demo`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from fabric import api
from fabric.cli import options, output
from fabric.errors import FabriccError
from fabric.report.document import Report

if TYPE_CHECKING:
    from fabric.twins.lab import RunningLab

REPORT = Path("fabricc-demo/report.html")
_SAMPLES_APART_S = 150  # on the lab's clock; queue counters can lag by two minutes


def demo(
    scenario: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Then stage trouble, such as a `storm`, and diagnose it. Exits as verify does.",
        ),
    ] = None,
    target: Annotated[
        Path, Option("--output", "-o", metavar="PATH", help="The HTML report, or a folder for it.")
    ] = REPORT,
    fail_on: options.FailOn = None,
) -> None:
    """Do the whole job on emulated switches: compile, push, reboot, verify, report.

    It connects to nothing but its own lab on this machine.

    Example: fabricc demo --scenario storm
    """
    from fabric import resources
    from fabric.lab.spec import LabOptions, options_from
    from fabric.report import formats, terminal
    from fabric.twins.lab import running_lab

    options_from((), (), scenario=scenario)  # refuses a wrong name before the work begins
    target = target if target.suffix and not target.is_dir() else target / REPORT.name
    example = api.load(resources.folder("inventory"))
    output.emit(f"{len(example.switches)} factory switches, {len(example.servers)} servers, and this plan:\n")
    output.emit("".join(f"    {line}\n" for line in (example.folder / "plan.yaml").read_text().splitlines()))
    with (
        TemporaryDirectory(prefix="fabricc-demo-") as folder,
        running_lab(example, None, LabOptions(), Path(folder)) as running,
    ):
        report = _whole_job(running, scenario)
    output.console().print(terminal.styled(report), end="")
    output.emit(formats.render(report, "html"), target)
    output.emit(f"\nThe report is {target}. For your own fabric, start with `fabricc init`.")
    raise Exit(report.verdict.exit_code_on(fail_on or ()))


def _whole_job(running: "RunningLab", scenario: str | None) -> Report:
    from fabric.cli.rollout_console import RolloutConsole
    from fabric.lab.scenarios import play

    site = api.load(running.inventory)
    with _step("fabricc apply --allow reboot,outage"), RolloutConsole(yes=True) as console:
        applied = api.apply(site, allow="reboot,outage", operator=console, state=site.folder / ".fabricc")
    if applied.exit_code:
        raise FabriccError.of(applied.verdict.findings)
    with _step("fabricc nic apply --allow shutdown"):
        nics = api.apply_nics(site, allow="shutdown")
    if not scenario:
        with _step("fabricc verify"):
            report = api.verify(site)
    else:
        play(running.lab, scenario, seed=0)
        with _step(f"fabricc verify --interval {_SAMPLES_APART_S}    # with the lab playing `{scenario}`"):
            report = _diagnose(running)
    return replace(report, title="demo", verdict=report.verdict + nics, changes=applied.report.changes)


def _diagnose(running: "RunningLab") -> Report:
    """Two snapshots, with the lab's clock moved on between them so that nobody has to wait."""

    site = api.load(running.inventory)
    earlier = api.collect(site)
    running.lab.advance(_SAMPLES_APART_S)
    later = {
        host: replace(
            snapshot, taken={command: at + _SAMPLES_APART_S for command, at in snapshot.taken.items()}
        )
        for host, snapshot in api.collect(site).items()
    }
    return api.verify(site, source=later, since=earlier)


@contextmanager
def _step(command: str) -> Iterator[None]:
    output.console().print(f"\n$ {command}", style="bold")
    started = time.monotonic()
    yield
    output.emit(f"Done in {time.monotonic() - started:.1f} s.")
