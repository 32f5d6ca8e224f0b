"""The journal on disk: one folder a run, with events that are only ever appended."""

import fcntl
import json
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from fabric.compiler.change import Stage
from fabric.compiler.codec import dump_stage, load_stage
from fabric.errors import FabriccError, InputError
from fabric.files import read_bytes
from fabric.findings import Source

VERSION = 1
WITH_DRAINS = 2  # a release that knows no drain must not take such a run for finished
EVENTS = "journal.jsonl"
_GAP = "incomplete-after-line-"

Event = Mapping[str, Any]


def state_folder(inventory: Path) -> Path:
    return Path(os.environ.get("FABRICC_STATE") or inventory / ".fabricc")


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise FabriccError(
            f"cannot write `{path}`: {error.strerror}",
            "make room there, and run it again; keep the folder, which knows what earlier runs left undone",
        ) from None


def open_private(path: Path | str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o600)


def _sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def exclusive(state: Path) -> Iterator[None]:
    """Keep other runs out. The kernel drops the lock when its holder dies, so none is ever stale."""
    with _writing(state):
        state.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = open(state / "lock", "r+b", buffering=0, opener=open_private)  # noqa: SIM115
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            holder = lock.read(20).decode(errors="replace").strip()
            raise FabriccError(
                f"another run (process {holder}) is working on this inventory, so nothing was sent",
                "wait for it to end; `fabricc history` shows how far it is",
            ) from None
        with _writing(state):
            lock.write(f"{os.getpid():<20}".encode())
        yield


class Journal:
    """Appends to one run's journal, from any thread."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._appending, self._syncing = threading.Lock(), threading.Lock()
        with _writing(folder):
            for level in (folder.parent, folder):
                level.mkdir(mode=0o700, exist_ok=True)
            self._file = open_private(folder / EVENTS, os.O_RDWR | os.O_APPEND)
            fcntl.flock(self._file, fcntl.LOCK_EX)  # tells `history` that the run is alive
            text = (folder / EVENTS).read_bytes()
            os.ftruncate(self._file, text.rfind(b"\n") + 1)  # a torn last line
        self._written = self._synced = text.count(b"\n")

    def publish(self, folder: Path) -> None:
        """Give a new run its number once its first event is on the disk, so no journal is ever empty."""
        with _writing(folder):
            _sync_folder(self.folder)
            self.folder = self.folder.rename(folder)
            for level in (folder.parent, folder.parent.parent):
                _sync_folder(level)

    def append(self, kind: str, *, ahead: bool = False, **facts: Any) -> Event:
        """Write an event. One that goes `ahead` of an action is on the disk when this returns.

        The others survive a kill as well. If a power cut loses one, the switch is read to find out.
        """
        event = {"event": kind, "time": round(time.time(), 3), **facts}
        line = json.dumps(event).encode() + b"\n"
        with _writing(self.folder), self._appending:
            end = os.lseek(self._file, 0, os.SEEK_END)
            if os.write(self._file, line) < len(line):
                os.ftruncate(self._file, end)
                raise OSError(0, "the disk is full")
            position = self._written = self._written + 1
        if ahead:
            self._sync(position)
        return event

    def _sync(self, position: int) -> None:
        """Threads that wait here together share one fsync."""
        with _writing(self.folder), self._syncing:
            if self._synced < position:
                written = self._written
                os.fsync(self._file)
                self._synced = written

    def store_stages(self, number: int, stages: Mapping[str, Sequence[Stage]]) -> None:
        """Keep the stages that later events name by `number` and position."""
        path = self.folder / f"stages-{number}.json"
        document = {host: [dump_stage(stage) for stage in own] for host, own in stages.items()}
        with _writing(path), open(path, "w", opener=open_private) as file:
            file.write(json.dumps({"version": VERSION, "switches": document}))
            file.flush()
            os.fsync(file.fileno())
            _sync_folder(self.folder)

    def close(self, incomplete: bool = False) -> None:
        if incomplete:
            with suppress(OSError):  # an empty file fits on a full disk
                (self.folder / f"{_GAP}{self._written}").touch()
        with suppress(FabriccError):  # all that must be on the disk has been written ahead
            self._sync(self._written)
        os.close(self._file)


def damaged(path: Path, line: int | None = None) -> InputError:
    return InputError(
        "the journal is damaged, or was written by a newer fabricc",
        f"upgrade fabricc; or check the run's switches by hand, then move `{path.parent}` away",
        Source(str(path), line),
    )


def read_events(folder: Path) -> Iterator[tuple[int, Event]]:
    """A run's events with their line numbers. A last line without its newline was never acted on."""
    path = folder / EVENTS
    lines = read_bytes(path, limit=1 << 30).split(b"\n")[:-1] if path.exists() else []
    if not lines:
        raise damaged(path)
    gaps = {mark.name for mark in folder.glob(f"{_GAP}*")}
    for number, line in enumerate(lines, start=1):
        try:
            yield number, json.loads(line)
        except (ValueError, RecursionError):
            raise damaged(path, number) from None
        if gaps and f"{_GAP}{number}" in gaps:
            yield number, {"event": "gap"}


def read_stages(folder: Path, number: int) -> dict[str, tuple[Stage, ...]]:
    path = folder / f"stages-{number}.json"
    try:
        switches = json.loads(read_bytes(path, limit=1 << 32))["switches"]
        return {host: tuple(map(load_stage, stages)) for host, stages in switches.items()}
    except (ValueError, LookupError, TypeError, AttributeError):
        raise damaged(path) from None


def is_being_written(folder: Path) -> bool:
    with (folder / EVENTS).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
