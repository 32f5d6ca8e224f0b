"""Snapshots on disk. A host is a backup file, or a folder with a text file for each command."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal
from urllib.parse import quote, unquote

from pydantic import BaseModel, FiniteFloat, ValidationError

from fabric.errors import InputError, UnknownError
from fabric.files import decode, plain_newlines, read_bytes, read_text, write_text
from fabric.findings import Finding, NotEvaluated, Place, Source
from fabric.vrp import backups
from fabric.vrp.commands import CONFIGURATION
from fabric.vrp.redaction import redact

# Outputs, times, failure, and what a log holds that is not judged.
Contents = tuple[Mapping[str, str], Mapping[str, float], Finding | None, tuple[Finding | NotEvaluated, ...]]

_RECORD = "snapshot.json"  # when each command was answered, or why none was
_BACKUP_ENDINGS = (".cfg", ".txt", "")
_NO_BACKUPS = (".md", ".yaml", ".yml", ".json", ".csv", ".xlsx", ".db", ".html", ".new", ".bak", "~")


class _Failure(BaseModel):
    code: str
    message: str
    help: str


class _Record(BaseModel):
    version: Literal[1]
    taken: dict[str, FiniteFloat]
    sizes: dict[str, int] = {}  # in bytes, by file; older snapshots have none
    failure: _Failure | None = None


class Entries:
    """A folder's listing. Names match in any case, since RANCID writes them in lower case."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._is_folder = _listing(folder)
        self._lowered = {name.lower(): name for name in self._is_folder}

    def hosts(self) -> list[str]:
        found = []
        for name, is_folder in self._is_folder.items():
            if is_folder and any(
                file == _RECORD or _is_reply(file) for file in _listing(self._folder / name)
            ):
                found.append(unquote(name))
            elif not is_folder and not name.lower().endswith(_NO_BACKUPS) and not name.startswith("README"):
                found.append(name[:-4] if name.lower().endswith((".cfg", ".txt", ".log")) else name)
        return list(dict.fromkeys(found))

    def read(self, host: str) -> Contents:
        own = self._find(_folder_name(host), folder=True)
        outputs, taken, failure = _read_folder(host, own) if own else ({}, {}, None)
        if failure or CONFIGURATION in outputs:
            return outputs, taken, failure, ()
        paths = [path for ending in _BACKUP_ENDINGS if (path := self._find(host + ending, folder=False))]
        if not paths and (log := self._find(f"{host}.log", folder=False)):
            paths = [log]
        if not paths and not outputs:
            raise UnknownError(
                f"`{self._folder}` holds no backup or snapshot of the switch",
                "name a backup `<host>.cfg`, `<host>.txt` or `<host>`, or run `fabricc collect`",
            )
        texts = {read_text(path) for path in paths}
        if len(texts) > 1:
            names = " and ".join(f"`{path.name}`" for path in paths)
            raise UnknownError(f"the backups {names} differ", "keep only the current one")
        if not texts:
            return outputs, taken, None, ()
        try:
            backup = backups.read_backup(texts.pop())
        except UnknownError as error:
            raise UnknownError(str(error), error.findings[0].help, Source(str(paths[0]))) from None
        named = tuple(_named(part, host, paths[0]) for part in backup.passed_over)
        return {**backup.outputs, **outputs}, taken, None, named

    def _find(self, name: str, folder: bool) -> Path | None:
        actual = name if name in self._is_folder else self._lowered.get(name.lower())
        return self._folder / actual if actual and self._is_folder[actual] == folder else None


def _named(part: backups.PassedOver, host: str, path: Path) -> Finding | NotEvaluated:
    message, where = f"{part.what} in the log is passed over: {part.why}", (Place(host),)
    if not part.matters:
        return NotEvaluated("effective-state", message, where)
    help = "it could change the verdict: log each display once and whole, or run `fabricc collect`"
    return Finding(UnknownError.code, "unknown", message, help, where, Source(str(path), part.line))


class _Replies(Mapping[str, str]):
    """They stay on disk until they are needed, so that a large fabric fits in memory."""

    def __init__(self, folder: Path, files: Mapping[str, str], sizes: Mapping[str, int]) -> None:
        self._folder, self._files, self._sizes = folder, files, sizes

    def __getitem__(self, command: str) -> str:
        path = self._folder / self._files[command]
        try:
            data = read_bytes(path)
            # Finding the encoding of every reply would take a fifth of `verify`'s time.
            as_written = len(data) == self._sizes.get(path.name)
            return plain_newlines(data.decode(errors="replace")) if as_written else decode(data, str(path))
        except InputError as error:
            cause = error.findings[0]
            raise UnknownError(cause.message, cause.help, cause.source) from None

    def __contains__(self, command: object) -> bool:
        return command in self._files

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def write(
    folder: Path, host: str, outputs: Mapping[str, str], taken: Mapping[str, float], failure: Finding | None
) -> None:
    own = folder / _folder_name(host)
    files = {
        quote(command, safe=" :").replace(" ", "_") + ".txt": redact(outputs[command]) for command in outputs
    }
    stale = [name for name in _listing(own) if _is_reply(name) and name not in files] if own.is_dir() else []
    # Until the last write, the record says that the folder is not to be trusted.
    if len(files) > 1 or failure or own.is_dir():  # a first and only file appears whole or not at all
        unfinished = UnknownError("the snapshot was not finished", "collect it again")
        _write_record(own, {}, {}, unfinished.findings[0])
    for name, text in files.items():
        write_text(own / name, text)
    try:
        for name in stale:
            (own / name).unlink()
    except OSError as error:
        raise InputError(f"cannot remove `{error.filename}`: {error.strerror}", "use a new folder") from None
    sizes = {name: len(text.encode(errors="backslashreplace")) for name, text in files.items()}
    _write_record(own, taken, sizes, failure)


def _write_record(
    folder: Path, taken: Mapping[str, float], sizes: Mapping[str, int], failure: Finding | None
) -> None:
    cause = failure and {"code": failure.code, "message": failure.message, "help": failure.help}
    record = {"version": 1, "taken": dict(taken), "sizes": sizes, "failure": cause}
    write_text(folder / _RECORD, json.dumps(record, indent=2) + "\n")


def _read_folder(host: str, folder: Path) -> tuple[Mapping[str, str], Mapping[str, float], Finding | None]:
    names = _listing(folder)
    files = {unquote(name[:-4].replace("_", " ")): name for name in names if _is_reply(name)}
    record = _read_record(folder / _RECORD) if _RECORD in names else _Record(version=1, taken={})
    cause = record.failure
    failure = Finding(cause.code, "unknown", cause.message, cause.help, (Place(host),)) if cause else None
    return _Replies(folder, files, record.sizes), record.taken, failure


def _read_record(path: Path) -> _Record:
    try:
        return _Record.model_validate_json(read_text(path))
    except ValidationError:
        message = "the file is not a snapshot's record of version 1"
        raise UnknownError(message, "collect again", Source(str(path))) from None


def _listing(folder: Path) -> dict[str, bool]:
    """Whether each entry is a folder. Hidden ones, pipes and devices are left out."""
    try:
        with os.scandir(folder) as entries:
            visible = sorted(
                (entry for entry in entries if entry.name[0] != "."), key=lambda entry: entry.name
            )
            return {entry.name: entry.is_dir() for entry in visible if entry.is_file() or entry.is_dir()}
    except OSError as error:
        raise InputError(
            f"cannot read the folder `{folder}`: {error.strerror}",
            "name a folder of backups, or one that `fabricc collect` wrote; a recording takes `--at`",
        ) from None


def _folder_name(host: str) -> str:
    """A host's name cannot lead out of the folder."""
    name = host.replace("%", "%25").replace("/", "%2F").replace("\\", "%5C")
    return "%2E" + name[1:] if name.startswith(".") else name


def _is_reply(name: str) -> bool:
    return name.startswith("display_") and name.endswith(".txt")
