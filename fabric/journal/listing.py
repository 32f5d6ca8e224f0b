"""The journal for people and for scripts: the runs, and where each left its switches."""

from collections.abc import Iterable, Iterator
from operator import itemgetter
from typing import Any, Literal, NamedTuple

from fabric.grouping import by_key
from fabric.journal.history import PLAIN_REBOOT, History, Progress, Run, Standing
from fabric.report import wording
from fabric.site.ports import port_ranges

Position = Literal["unchanged", "changed", "undone", "partial", "unknown"]


class SwitchResult(NamedTuple):
    name: str
    state: Position
    stage: str | None  # partial: the last stage in effect; unknown: the one that may or may not be
    unsaved: bool  # fabricc left it running something other than its startup file
    reboot_pending: bool
    shut: tuple[str, ...]  # the ports that are, or may be, left shut
    unanswered: str | None  # `save` or `reboot`, if it was sent and its outcome is not known
    drained: bool = False  # it holds a drain, or would boot with one

    def __str__(self) -> str:
        where = {
            "unchanged": "not changed",
            "changed": "changed",
            "undone": "undone",
            "partial": f"changed as far as `{self.stage}`"
            if self.stage
            else "undone, but for `low-latency fabric`",
            "unknown": f"just before or just after `{self.stage}`"
            if self.stage
            else "not known to be as the run left it",
        }[self.state]
        saved = ["not saved"] if self.unsaved else ["saved"] if self.state in ("changed", "partial") else []
        verb = "may be" if self.state == "unknown" else "are"
        shut = [f"ports {', '.join(port_ranges(self.shut))} {verb} shut"] * bool(self.shut)
        reboot = ["a reboot is pending"] * self.reboot_pending
        if self.unanswered == "save":
            saved = ["`save` was sent, and may or may not have worked"]
        elif self.unanswered == "reboot":
            reboot = ["told to reboot, and not seen back"]
        return "; ".join([where, *saved, *reboot, *shut, *["drained"] * self.drained])


def switch_result(host: str, progress: Progress, standing: Standing) -> SwitchResult:
    state, stage = _position(progress, standing)
    unanswered = "save" if standing.saving else "reboot" if standing.rebooting_since else None
    owed, drained = bool(standing.reboot_owed), bool(standing.drain)
    return SwitchResult(host, state, stage, standing.unsaved, owed, standing.maybe_shut, unanswered, drained)


def _position(progress: Progress, standing: Standing) -> tuple[Position, str | None]:
    if standing.in_doubt:
        return "unknown", standing.in_doubt["purpose"]
    if progress.astray:
        return "unknown", None
    match progress.phase:
        case "finished":
            return "changed", None
        case "rolling-back":
            return "unknown", "rollback configuration"
        case "undone" if progress.floor:
            return "partial", progress.begun[progress.floor - 1]["purpose"]
        case "undone":
            kept = any(begin["reboot"] and begin["purpose"] != PLAIN_REBOOT for begin in progress.begun)
            return "partial" if kept else "undone", None
    return ("partial", progress.begun[-1]["purpose"]) if progress.begun else ("unchanged", None)


def grouped(switches: Iterable[SwitchResult]) -> Iterator[str]:
    hosts = by_key((str(switch), switch.name) for switch in switches)
    return (f"  {wording.names(own)}: {state}" for state, own in hosts.items())


def _switches(run: Run) -> list[SwitchResult]:
    return [
        switch_result(host, progress, run.left.get(host, Standing()))
        for host, progress in run.switches.items()
    ]


def _note(run: Run) -> list[str]:
    return list(run.notes[-1]["lines"]) if run.notes else []


def document(history: History) -> dict[str, Any]:
    runs = [
        {
            "run": run.id,
            "command": run.start["command"],
            "undoes": run.start.get("undoes"),
            "part_of": run.start.get("part_of"),
            "started": wording.moment(run.start["time"]),
            "user": run.start["user"],
            "message": "; ".join(run.messages) or None,
            "status": run.status,
            "failures": run.failures,
            "notes": _note(run),
            "folder": str(run.folder),
            "switches": [switch._asdict() for switch in _switches(run)],
        }
        for run in history.runs.values()
    ]
    blank = dict.fromkeys(("command", "undoes", "part_of", "started", "user", "message"))
    runs += [
        {
            "run": run,
            **blank,
            "status": "damaged",
            "failures": [str(error)],
            "notes": [],
            "folder": str(history.folder(run)),
            "switches": [],
        }
        for run, error in history.damaged.items()
    ]
    return {"runs": sorted(runs, key=itemgetter("run")), "drained": _drained(history)}


def _drained(history: History) -> list[str]:
    return [host for host, standing in history.standings.items() if standing.drain]


def text(history: History) -> str:
    lines = []
    for number in sorted({*history.runs, *history.damaged}):
        if error := history.damaged.get(number):
            lines += [f"Run {number}  damaged", f"  error: {error}", f"  help: {error.findings[0].help}"]
            continue
        run = history.runs[number]
        started = wording.moment(run.start["time"])
        lines.append(f"Run {run.id}  {started}  {run.start['user']}  {run.title}: {run.status}")
        lines += (f"  message: {wording.one_line(message)}" for message in run.messages)
        lines += (f"  error: {failure}" for failure in wording.capped(run.failures, 5))
        lines += (f"  {line}" for line in _note(run))
        lines += grouped(_switches(run))
    if drained := _drained(history):
        lines.append(f"Still drained: {wording.names(drained)}")
    return wording.harmless("\n".join(lines)) or "No run has changed a switch yet."
