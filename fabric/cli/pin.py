"""`fabricc pin`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

from typer import Exit, Option

from fabric.cli.options import FailOn, Output, TextOrJson
from fabric.cli.output import emit, emit_json
from fabric.errors import InputError
from fabric.findings import ExitCode, Verdict

if TYPE_CHECKING:
    from fabric.jobs.pinning.machine import Machine
    from fabric.jobs.pinning.plan import Pinning


Launcher = Literal["openmpi", "openmpi5", "intel", "mvapich2", "srun", "bsub"]


class _Answer(NamedTuple):
    document: dict[str, Any]
    paragraphs: tuple[str, ...] = ()
    verdict: Verdict = Verdict()
    failed: bool = False


def _option(short: str, long: str, help: str, metavar: str | None = None) -> Any:
    """The long names take underscores, as in check_app_pinning.py."""
    return Option(short, long, help=help, metavar=metavar, show_default=False)


def pin(
    pattern: Annotated[
        str | None, _option("-anp", "--application_name_pattern", "Check this running program.", "TEXT")
    ] = None,
    print_syntax: Annotated[
        bool, _option("-pps", "--print_pinning_syntax", "Print launcher arguments, and write their files.")
    ] = False,
    force: Annotated[bool, _option("-f", "--force", "Give the arguments despite warnings.")] = False,
    nodes: Annotated[int | None, _option("-nv", "--total_number_vms", "Nodes; 1 by default.", "N")] = None,
    processes: Annotated[
        int | None,
        _option("-nppv", "--number_processes_per_vm", "Processes a node; fills it by default.", "N"),
    ] = None,
    threads: Annotated[
        int | None, _option("-ntpp", "--number_threads_per_process", "Threads a process; 1 by default.", "N")
    ] = None,
    launcher: Annotated[
        Launcher | None,
        _option(
            "-mt", "--mpi_type", "openmpi (4.1; default), openmpi5, intel, mvapich2, srun or bsub.", "NAME"
        ),
    ] = None,
    topology: Annotated[
        Path | None, Option("--topology", metavar="FILE", help="Read hwloc XML, not this machine.")
    ] = None,
    fail_on: FailOn = None,
    format: TextOrJson = "text",
    output: Output = None,
) -> None:
    """Pin processes to cores, or check a running program's pinning.

    Without options, shows this machine's NUMA domains, caches and devices.
    With -pps, writes AZ_MPI_NP and AZ_MPI_ARGS to the current folder.

    Example: fabricc pin -pps -nv 4 -nppv 8 -ntpp 12 -mt srun
    """
    from fabric.jobs.pinning import views
    from fabric.jobs.pinning.advice import left_out
    from fabric.jobs.pinning.hwloc import read_machine
    from fabric.jobs.pinning.plan import plan_pinning, remove_files
    from fabric.jobs.pinning.sysfs import live_machine
    from fabric.report import json_report
    from fabric.report.wording import harmless

    given = {"nodes": nodes, "processes": processes, "threads": threads, "launcher": launcher}
    request: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if (request or force) and not print_syntax and pattern is None:
        raise InputError(
            "these options need an action", "add `-pps` for arguments, or `-anp NAME` for a check"
        )
    if print_syntax:
        remove_files(Path())
    machine = read_machine(topology) if topology else live_machine()
    described = views.machine_document(machine)
    judging = print_syntax or pattern is not None
    doubts = Verdict.of(left_out(machine, "unknown" if judging and not force else "warning"))
    answers = [
        _Answer({"machine": described}, (views.machine_text(described), views.verdict_text(doubts)), doubts)
    ]
    if pattern is not None:
        answers.append(_check(machine, pattern))
    if print_syntax:
        answers.append(_arguments(plan_pinning(machine, **request), force, doubts.status == "unknown"))

    verdict = sum((answer.verdict for answer in answers), Verdict())
    failed = any(answer.failed for answer in answers)
    if format == "json":
        document = json_report.document(verdict) | ({"status": "fail"} if failed else {})
        emit_json(
            document | {key: value for answer in answers for key, value in answer.document.items()}, output
        )
    else:
        text = "\n\n".join(paragraph for answer in answers for paragraph in answer.paragraphs if paragraph)
        emit(harmless(text), output)
    raise Exit(ExitCode.FAILED if failed else verdict.exit_code_on(fail_on or ()))


def _check(machine: "Machine", pattern: str) -> _Answer:
    from fabric.jobs.pinning import views
    from fabric.jobs.pinning.audit import audit
    from fabric.jobs.pinning.processes import find_processes, gpu_users

    processes, users = find_processes(pattern), gpu_users(machine)
    rows, verdict = views.process_rows(machine, processes, users), audit(machine, processes, users)
    paragraphs = (views.processes_text(rows), views.verdict_text(verdict) or "No warnings.")
    warned = any(finding.severity == "warning" for finding in verdict.findings)
    return _Answer({"processes": rows}, paragraphs, verdict, warned)


def _arguments(pinning: "Pinning", force: bool, in_doubt: bool) -> _Answer:
    from fabric.jobs.pinning import views
    from fabric.jobs.pinning.plan import write_files

    verdict = Verdict.of([*pinning.warnings, *pinning.proved])
    warnings = views.verdict_text(verdict)
    if (pinning.warnings or in_doubt) and not force:
        withheld = "No arguments were written. Change the numbers, or pass --force."
        return _Answer({"arguments": None}, (warnings, withheld), verdict, failed=bool(pinning.warnings))
    write_files(pinning, Path())
    return _Answer(views.pinning_document(pinning), (warnings, views.pinning_text(pinning)), verdict)
