"""Pinning processes to cores."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, get_args

from fabric.api.arguments import (
    Folder,
    require_choice,
)
from fabric.errors import InputError
from fabric.findings import Verdict

if TYPE_CHECKING:
    from fabric.jobs.pinning.machine import Machine
    from fabric.jobs.pinning.plan import Pinning


Launcher = Literal["openmpi", "openmpi5", "intel", "mvapich2", "srun", "bsub"]


class PinReport(NamedTuple):
    document: dict[str, Any]
    text: str
    verdict: Verdict
    failed: bool = False  # the program is badly pinned, or the arguments were withheld for a warning


def pin(
    pattern: str | None = None,
    *,
    write_to: Folder | None = None,
    force: bool = False,
    nodes: int | None = None,
    processes: int | None = None,
    threads: int | None = None,
    launcher: Launcher | None = None,
    topology: Folder | None = None,
) -> PinReport:
    """Describe the machine, check the program that `pattern` names, and `write_to` a launcher's files."""
    from fabric.jobs.pinning import views
    from fabric.jobs.pinning.advice import left_out
    from fabric.jobs.pinning.hwloc import read_machine
    from fabric.jobs.pinning.plan import plan_pinning, remove_files
    from fabric.jobs.pinning.sysfs import live_machine
    from fabric.report import json_report
    from fabric.report.wording import harmless

    require_choice("launcher", launcher, get_args(Launcher))
    given = {"nodes": nodes, "processes": processes, "threads": threads, "launcher": launcher}
    request: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    judging = write_to is not None or pattern is not None
    if (request or force) and not judging:
        raise InputError(
            "these options need an action", "add `-pps` for arguments, or `-anp NAME` for a check"
        )
    if write_to is not None:
        remove_files(Path(write_to))
    machine = read_machine(Path(topology)) if topology else live_machine()
    described = views.machine_document(machine)
    doubts = Verdict.of(left_out(machine, "unknown" if judging and not force else "warning"))
    answers = [
        PinReport(
            {"machine": described},
            _paragraphs(views.machine_text(described), views.verdict_text(doubts)),
            doubts,
        )
    ]
    if pattern is not None:
        answers.append(_check(machine, pattern))
    if write_to is not None:
        answers.append(
            _arguments(plan_pinning(machine, **request), Path(write_to), force, doubts.status == "unknown")
        )

    verdict = sum((answer.verdict for answer in answers), Verdict())
    failed = any(answer.failed for answer in answers)
    document = json_report.document(verdict) | ({"status": "fail"} if failed else {})
    document |= {key: value for answer in answers for key, value in answer.document.items()}
    return PinReport(document, harmless(_paragraphs(*(answer.text for answer in answers))), verdict, failed)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _check(machine: Machine, pattern: str) -> PinReport:
    from fabric.jobs.pinning import views
    from fabric.jobs.pinning.audit import audit
    from fabric.jobs.pinning.processes import find_processes, gpu_users

    processes, users = find_processes(pattern), gpu_users(machine)
    rows, verdict = views.process_rows(machine, processes, users), audit(machine, processes, users)
    text = _paragraphs(views.processes_text(rows), views.verdict_text(verdict) or "No warnings.")
    warned = any(finding.severity == "warning" for finding in verdict.findings)
    return PinReport({"processes": rows}, text, verdict, warned)


def _arguments(pinning: Pinning, folder: Path, force: bool, in_doubt: bool) -> PinReport:
    from fabric.jobs.pinning import views
    from fabric.jobs.pinning.plan import write_files

    verdict = Verdict.of([*pinning.warnings, *pinning.proved])
    warnings = views.verdict_text(verdict)
    if (pinning.warnings or in_doubt) and not force:
        withheld = "No arguments were written. Change the numbers, or pass --force."
        return PinReport(
            {"arguments": None}, _paragraphs(warnings, withheld), verdict, failed=bool(pinning.warnings)
        )
    write_files(pinning, folder)
    return PinReport(
        views.pinning_document(pinning), _paragraphs(warnings, views.pinning_text(pinning)), verdict
    )
