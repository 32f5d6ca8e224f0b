"""`fabricc demo`."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from fabric import api
from fabric.cli import options, output
from fabric.errors import FabriccError
from fabric.report.document import Report
from fabric.site.hostlist import fold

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
    """Do the whole job on emulated switches, and write a report.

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
    output.emit(
        f"{len(example.switches)} emulated factory switches, {len(example.servers)} servers, and this plan:"
    )
    plan = (example.folder / "plan.yaml").read_text().splitlines()
    output.emit("".join(f"  {line}\n" for line in plan if line and not line.startswith("version")))
    with (
        TemporaryDirectory(prefix="fabricc-demo-") as folder,
        running_lab(example, None, LabOptions(), Path(folder)) as running,
    ):
        report = _whole_job(running, scenario)
    if report.unfolded or report.verdict.exit_code:
        output.console().print(terminal.styled(report), end="")
    else:
        output.console().print(terminal.proofs(report.verdict) + terminal.verdict_line(report))
    output.emit(formats.render(report, "html"), target)
    output.emit(f"\n{target} shows what changed. For your own fabric: `fabricc init`.")
    raise Exit(report.verdict.exit_code_on(fail_on or ()))


def _whole_job(running: "RunningLab", scenario: str | None) -> Report:
    from fabric.lab.scenarios import play

    site = api.load(running.inventory)
    _prompt("fabricc apply --allow reboot,outage")
    applied = api.apply(site, allow="reboot,outage", state=site.folder / ".fabricc")
    if applied.exit_code:
        raise FabriccError.of(applied.verdict.findings)
    names = fold(switch.name for switch in applied.switches)
    output.emit(
        f"{names}: changed over SSH, rebooted, verified and saved in {len(applied.proposal.waves)} waves"
    )
    _prompt("fabricc nic apply --allow shutdown")
    nics = api.apply_nics(site, allow="shutdown", state=site.folder / ".fabricc")
    output.emit(f"{fold(site.servers)}: {nics.status}")
    if not scenario:
        _prompt("fabricc verify")
        report = api.verify(site)
    else:
        play(running.lab, scenario, seed=0)
        _prompt(f"fabricc verify --interval {_SAMPLES_APART_S}    # with the lab playing `{scenario}`")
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


def _prompt(command: str) -> None:
    output.console().print(f"\n$ {command}", style="bold")
