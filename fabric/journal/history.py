"""What the journals say: each run, and where each switch stands after all of them."""

import shutil
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Self

from fabric.compiler.change import Stage
from fabric.errors import FabriccError, InputError
from fabric.journal import store

PLAIN_REBOOT = "reboot"  # the purpose of one that no setting calls for
_YEAR_9999_S = 253e9
# What is looked up long after loading, when a damaged line could no longer be named.
_READ_LATER: dict[str, dict[str, type | UnionType]] = {
    "start": {"command": str, "user": str, "time": int | float},
    "begin": {"purpose": str, "shuts": dict, "reboot": bool},
    "note": {"lines": list},
}


@dataclass
class Standing:
    """What fabricc has left on one switch."""

    run: int = 0  # the last one that touched it
    in_doubt: store.Event | None = None  # the `begin` of a stage whose outcome is not known
    shut: dict[str, bool] = field(default_factory=dict)  # ports not yet reopened, and whether each was up
    unsaved: bool = False
    saving: bool = False  # `save` was sent, and the answer is not known
    reboot_owed: store.Event | None = None  # the `begin` of a stage that still needs its reboot
    rebooting_since: float | None = None
    low_latency_booted: bool = False
    drain: store.Event | None = None  # from before its first line until neither configuration holds it
    held: bool = False  # the drain was asked for by name, so it outlasts its run
    saved_drained: bool = False

    def take(self, event: store.Event) -> None:
        match event["event"]:
            case "begin":
                self.in_doubt = event
            case "committed" if self.in_doubt:
                self._commit(self.in_doubt)
            case "reverted":
                self.in_doubt = None
            case "astray":
                self.shut = {**self.shut, **event["shuts"]}
                self.unsaved |= event["unsaved"]
            case "opened":
                self.shut = {port: up for port, up in self.shut.items() if port not in event["ports"]}
            case "save" | "save-refused":
                self.saving = event["event"] == "save"
                self.saved_drained = bool(self.drain)
            case "drain":
                self.drain = event
            case "held":
                self.held = self.unsaved = True
            case "undrained":
                self.drain, self.held, self.saved_drained = None, False, False
            case "saved" | "matches-startup":
                self.unsaved = self.saving = False
            case "reboot-refused":
                self.rebooting_since = None
            case "reboot":
                self.rebooting_since = event["time"]
            case "rebooted":
                self.low_latency_booted = bool(self.reboot_owed and self.reboot_owed["low_latency"])
                self.reboot_owed = self.rebooting_since = None
            case "low-latency-active":
                self.low_latency_booted = True
            case "reboot-needless":
                self.reboot_owed = self.rebooting_since = None

    def _commit(self, begin: store.Event) -> None:
        self.in_doubt = None
        self.unsaved, self.saving = True, False
        self.shut = {**self.shut, **begin["shuts"]}
        if begin["reboot"]:
            self.reboot_owed = begin
            self.low_latency_booted &= begin["purpose"] == PLAIN_REBOOT

    @property
    def maybe_shut(self) -> tuple[str, ...]:
        return tuple({**self.shut, **(self.in_doubt["shuts"] if self.in_doubt else {})})

    @property
    def undrain_owed(self) -> bool:
        return bool(self.drain) and not self.held

    @property
    def settled(self) -> bool:
        return not (self.in_doubt or self.shut or self.unsaved or self.reboot_owed or self.undrain_owed)


@dataclass
class Progress:
    """One switch within one run."""

    batch: int = 0  # the newest list of stages that names it
    done: int | None = 0  # how many of those are in effect; None once it has left that way
    begun: list[store.Event] = field(default_factory=list)  # every `begin` that may have taken effect
    floor: int = 0  # how many of those came before its last reboot
    saved_above_floor: bool = False
    phase: Literal["open", "finished", "rolling-back", "undone"] = "open"
    astray: bool = False  # it was found otherwise than the run left it, or could not be looked at

    @property
    def above_floor(self) -> list[store.Event]:
        return self.begun[self.floor :]

    def take(self, event: store.Event) -> None:
        match event["event"]:
            case "begin":
                self.begun.append(event)
            case "reverted":
                self.begun.pop()
            case "committed":
                self.phase = "open"
                on_course = self.done is not None and not event.get("partly")
                self.done = self.begun[-1]["stage"] + 1 if on_course else None
            case "save":
                self.saved_above_floor = True
            case "rebooted":
                self.floor, self.saved_above_floor = len(self.begun), False
            case "finished":
                self.phase, self.astray = "finished", False
            case "astray":
                self.done, self.astray = None, True
            case "roll-back":
                self.phase, self.done = "rolling-back", None
            case "undone":
                self.phase, self.done, self.astray = "undone", None, False


@dataclass
class Run:
    id: int
    folder: Path
    start: store.Event
    switches: dict[str, Progress] = field(default_factory=dict)
    left: dict[str, Standing] = field(default_factory=dict)  # each switch after this run's last word on it
    allow: Sequence[str] = ()
    batches: int = 0
    outcome: str | None = None  # done, failed or stopped; None while it runs, and after a kill
    failures: list[str] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)  # of `-m`, at the start and at each resumption
    notes: list[store.Event] = field(default_factory=list)  # of a run that is not one list of waves
    _stages: dict[int, dict[str, tuple[Stage, ...]]] = field(default_factory=dict)

    def take(self, event: store.Event) -> None:
        match event["event"]:
            case "start" | "resume":
                self.outcome, self.failures, self.allow = None, [], event["allow"]
                if event.get("message") not in (None, "", *self.messages):
                    self.messages.append(str(event["message"]))
            case "batch":
                self.batches = event["batch"]
                for host in event["hosts"]:
                    progress = self.switches.setdefault(host, Progress())
                    progress.batch, progress.done = self.batches, None if event["undo"] else 0
            case "note":
                self.notes.append(event)
            case "failure":
                self.failures.append(event["message"])
            case "gap" if self.outcome is None:
                self.outcome = "failed"
                self.failures.append("the journal could not be written to the end")
                for progress in self.switches.values():
                    if progress.begun or progress.phase == "finished":  # a drain begins no stage
                        progress.take({"event": "astray"})
            case "end":
                self.outcome = event["outcome"]
            case _ if "host" in event:
                self.switches[event["host"]].take(event)

    @property
    def status(self) -> str:
        return self.outcome or ("running" if store.is_being_written(self.folder) else "interrupted")

    @property
    def title(self) -> str:
        if "undoes" in self.start and "title" not in self.start:
            return f"rollback of run {self.start['undoes']}"
        return str(self.start.get("title", self.start["command"]))

    def stages(self, batch: int, host: str) -> tuple[Stage, ...]:
        if batch not in self._stages:
            self._stages[batch] = store.read_stages(self.folder, batch)
        return self._stages[batch][host]

    def begun_on(self, host: str) -> list[store.Event]:
        return self.switches[host].begun if host in self.switches else []

    def stage_of(self, begin: store.Event) -> Stage:
        return self.stages(begin["batch"], begin["host"])[int(begin["stage"])]


class History:
    """All runs of one inventory. What is recorded through it is also taken into account at once."""

    def __init__(self, state: Path, writable: bool = False) -> None:
        self.state = state
        self.writable = writable
        self.runs: dict[int, Run] = {}
        self.standings: dict[str, Standing] = defaultdict(Standing)
        self._journals: dict[int, store.Journal] = {}
        self._opening = threading.Lock()
        self.damaged: dict[int, InputError] = {}  # the runs whose journal cannot be read
        self.write_failure: FabriccError | None = None  # after it, nothing more is written
        self._regardless = False
        names = (path.name for path in state.glob("runs/*"))
        for number in sorted(int(name) for name in names if name.isascii() and name.isdigit()):
            try:
                self._load(number)
            except InputError as error:
                self.damaged[number] = error
                self.runs.pop(number, None)
                self.standings.clear()  # that run may have changed any switch
        if writable:
            self.require_whole()

    def require_whole(self) -> None:
        for error in self.damaged.values():
            raise error

    def folder(self, run: int | str) -> Path:
        return self.state / "runs" / str(run)

    def _load(self, run: int) -> None:
        for line, event in store.read_events(self.folder(run)):
            try:
                needed = _READ_LATER.get(event["event"], {})
                if not all(isinstance(event[key], kind) for key, kind in needed.items()):
                    raise ValueError
                if event["event"] == "start" and not 0 <= event["time"] < _YEAR_9999_S:
                    raise ValueError
                self._take(run, event)
            except (LookupError, TypeError, ValueError):
                raise store.damaged(self.folder(run) / store.EVENTS, line) from None

    def _take(self, run: int, event: store.Event) -> None:
        if event["event"] == "start":
            if event["version"] not in (store.VERSION, store.WITH_DRAINS):
                raise ValueError
            self.runs[run] = Run(run, self.folder(run), event)
        self.runs[run].take(event)
        for host in event["hosts"] if event["event"] == "batch" else ():
            if self.standings[host].run != run:  # what earlier runs left, should this one not reach it
                self.runs[run].left[host] = replace(self.standings[host])
        if "host" in event:
            host = event["host"]
            if self.standings[host].run != run:
                self.standings[host] = self.runs[run].left[host] = replace(self.standings[host], run=run)
            self.standings[host].take(event)

    def record(self, run: int, kind: str, *, ahead: bool = False, **facts: Any) -> None:
        """What has happened is always taken into account. What goes `ahead` raises if it is not written."""
        if self.writable:
            self._write(run, lambda journal: journal.append(kind, ahead=ahead, **facts), ahead)
        self._take(run, {"event": kind, "time": time.time(), **facts})

    def _write(self, run: int, write: Callable[[store.Journal], object], ahead: bool) -> None:
        if not self.write_failure:
            try:
                with self._opening:  # opened twice, a journal would wait for its own lock
                    if run not in self._journals:
                        self._journals[run] = store.Journal(self.folder(run))
                write(self._journals[run])
            except FabriccError as error:
                self.write_failure = error
        if self.write_failure and ahead and not self._regardless:
            raise FabriccError.of(self.write_failure.findings)

    @contextmanager
    def regardless(self) -> Iterator[None]:
        """For what must be done even if it cannot be journalled."""
        self._regardless = True
        try:
            yield
        finally:
            self._regardless = False

    def start(self, version: int = store.VERSION, **facts: Any) -> Run:
        if self.write_failure:
            raise self.write_failure
        run = max(self.runs, default=0) + 1
        shutil.rmtree(self.folder("new"), ignore_errors=True)
        journal = self._journals[run] = store.Journal(self.folder("new"))
        event = journal.append("start", ahead=True, version=version, **facts)
        journal.publish(self.folder(run))
        self._take(run, event)
        return self.runs[run]

    def store(self, run: Run, stages: dict[str, tuple[Stage, ...]], undo: bool) -> None:
        """Record the stages that are about to be sent, as the run's next batch."""
        batch = run.batches + 1
        self._write(run.id, lambda journal: journal.store_stages(batch, stages), ahead=True)
        run._stages[batch] = stages
        self.record(run.id, "batch", ahead=True, batch=batch, hosts=list(stages), undo=undo)

    def find(self, run: int) -> Run:
        if run not in self.runs:
            raise InputError(f"there is no run {run}", "`fabricc history` lists the runs")
        return self.runs[run]

    def latest(self, command: str | None = None) -> Run | None:
        return next(
            (run for run in reversed(self.runs.values()) if command in (None, run.start["command"])), None
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        while self._journals:
            self._journals.popitem()[1].close(incomplete=bool(self.write_failure))
