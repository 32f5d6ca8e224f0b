"""What `apply` was asked to work on, and what `--resume` takes that to be."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from fabric.errors import FabriccError
from fabric.files import read_text, write_text
from fabric.journal.history import History, Run
from fabric.rollout.approval import plan_fingerprint
from fabric.site.model import Site

_LAST = "last-apply.json"


class Request(BaseModel):
    version: Literal[1] = 1
    hosts: list[str]
    prune: bool
    remove: bool
    saved: str | None  # the saved change's path
    plan: str  # the inventory's fingerprint


def remember(history: History, request: Request) -> None:
    """An `apply` that is refused leaves no run, and `--resume` must not then take the whole fabric."""
    if history.writable:
        write_text(history.state / _LAST, request.model_dump_json(), mode=0o600)


def forget(history: History) -> None:
    if history.writable:
        (history.state / _LAST).unlink(missing_ok=True)


def to_resume(history: History, site: Site) -> tuple[Request, Run | None]:
    """The unfinished run. Without one, what the last `apply` asked for, to be tried afresh."""
    of_switches = (
        run for run in reversed(history.runs.values()) if not run.start["command"].startswith("nic")
    )
    run = next(of_switches, None)
    if run and run.outcome == "done":
        run = None
    if run and run.start["command"] != "apply":
        raise FabriccError(f"the unfinished run {run.id} is a run of `{run.start['command']}`", ways_on(run))
    request = Request.model_validate(run.start["request"]) if run else _recall(history.state / _LAST)
    if request.plan != plan_fingerprint(site):
        raise FabriccError(
            "the plan, the switches or the cabling changed since the run to resume, so nothing was sent",
            "`fabricc apply` without `--resume` goes to the new plan, and tidies up after that run too",
        )
    return request, run


def ways_on(run: Run) -> str:
    back = f"`fabricc rollback {run.id}`"
    command: str = run.start["command"]
    match command:
        case "apply":
            return f"`fabricc apply --resume` finishes run {run.id}; {back} takes it back"
        case "reboot" if left := [host for host, own in run.switches.items() if not own.floor]:
            return f"`fabricc reboot {' '.join(left)}` does the rest; {back} only undrains"
        case "reboot":
            return f"{back} undrains"
        case "drain" | "undrain":
            return f"run `fabricc {command}` again" + f"; {back} undrains" * (command == "drain")
    return f"run `fabricc rollback {run.start.get('undoes', run.id)}` again"


def _recall(path: Path) -> Request:
    try:
        return Request.model_validate_json(read_text(path) if path.exists() else "")
    except ValidationError:
        raise FabriccError("there is no run to resume", "run `fabricc apply` without `--resume`") from None
