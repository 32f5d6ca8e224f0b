"""The file of `watch --record`: each round's replies, its peaks, and the episodes that were found."""

import errno
import fcntl
import json
import lzma
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from pydantic import TypeAdapter

from fabric.checks.live.diagnosis import Diagnosis
from fabric.errors import InputError, UnknownError
from fabric.findings import Finding
from fabric.observe import packing
from fabric.observe.episodes import Episode, episodes_of
from fabric.report.window import Peaks, Span, peaks_of
from fabric.vrp.snapshot import Snapshot

VERSION = 1
_APPLICATION = int.from_bytes(b"fabr")
_WHOLE_EVERY = 256  # rounds
_EPISODE = TypeAdapter(Episode)
_DAMAGE = (sqlite3.Error, lzma.LZMAError, ValueError, LookupError, TypeError)
_NO_ROUND = "the recording holds no round", "wait for the first rounds of `watch`"
# Small pages, since a page is wasted from where the next row does not fit.
_SCHEMA = f"""
PRAGMA page_size = 512;
PRAGMA auto_vacuum = FULL;
BEGIN;
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
CREATE TABLE rounds (number INTEGER PRIMARY KEY, since REAL, time REAL, pace REAL, peaks TEXT);
CREATE INDEX rounds_by_time ON rounds (time);
CREATE TABLE replies (round INTEGER, host TEXT, base INTEGER, packed BLOB, PRIMARY KEY (round, host));
CREATE TABLE episodes (id INTEGER PRIMARY KEY, start REAL, end REAL, episode TEXT);
CREATE INDEX episodes_by_end ON episodes (end);
COMMIT;
"""


class StoredRound(NamedTuple):
    number: int
    since: float | None  # the round before, unless the watch had only just started
    time: float
    pace: float  # the seconds in which the next round was due
    peaks: Mapping[str, Peaks]  # of each switch that was asked

    @property
    def span(self) -> Span:
        return Span(self.since or self.time, self.time)

    @property
    def patience(self) -> float:
        """A round that comes later than this shows only averages, in which trouble can hide."""
        return 3 * self.pace + 10

    @property
    def has_rates(self) -> bool:
        return self.since is not None and self.time - self.since <= self.patience


class Recording:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def ends(self) -> tuple[StoredRound, StoredRound]:
        first, last = (self._rounds(f"ORDER BY time {order} LIMIT 1") for order in ("ASC", "DESC"))
        if not first:
            raise UnknownError(*_NO_ROUND)
        return first[0], last[0]

    def rounds(self, start: float, end: float) -> list[StoredRound]:
        """Those that cover any of this time."""
        next_round = "coalesce((SELECT min(time) FROM rounds WHERE time >= ?2), ?2)"
        return self._rounds(f"WHERE time BETWEEN ?1 AND {next_round} ORDER BY time", start, end)

    def _rounds(self, which: str, *values: float) -> list[StoredRound]:
        rows = self._database.execute(f"SELECT * FROM rounds {which}", values)
        return [StoredRound._make((*row[:-1], json.loads(row[-1]))) for row in rows]

    def episodes(self, start: float, end: float) -> list[Episode]:
        query = "SELECT episode FROM episodes WHERE end > ? AND start < ? ORDER BY +id"
        return [_EPISODE.validate_json(text) for (text,) in self._database.execute(query, (start, end))]

    def snapshots(self, host: str, *numbers: int) -> list[Snapshot]:
        known: dict[int | None, packing.Replies] = {}  # neighbouring rounds share most of their bases
        return [packing.snapshot_of(host, self._replies(number, host, known)) for number in numbers]

    def _replies(
        self, number: int | None, host: str, known: dict[int | None, packing.Replies]
    ) -> packing.Replies:
        if number not in known:
            query = "SELECT base, packed FROM replies WHERE round = ? AND host = ?"
            row = self._database.execute(query, (number, host)).fetchone()
            known[number] = packing.unpack(row[1], self._replies(row[0], host, known)) if row else {}
        return known[number]


class Recorder(Recording):
    """Each round is one transaction, so a reader or a kill meets whole rounds only."""

    def __init__(self, path: Path, keep_s: float) -> None:
        self.stopped: Finding | None = None  # why the file takes no more; what it holds is whole
        self._path, self._keep_s = path, keep_s
        self._files = ExitStack()
        self._since: float | None = None
        self._open: dict[object, tuple[int | None, Episode]] = {}

    def __enter__(self) -> Self:
        try:
            self._open_file()
        except BaseException:
            self._files.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._files.close()

    def _open_file(self) -> None:
        try:
            self._path.open("ab").close()
            # Not on the file itself: on BSD and macOS that would lock out SQLite too.
            lock = Path(f"{self._path.resolve()}-lock")
            fcntl.flock(self._files.enter_context(lock.open("ab")), fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._files.callback(lock.unlink, missing_ok=True)
        except BlockingIOError:
            raise InputError(f"another `watch` records to `{self._path}`", "name another file") from None
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise InputError(
                    f"cannot write `{self._path}`: {error.strerror}", "name another file"
                ) from None
            self._stop(error.strerror)
            return
        with self._writing():
            self._database = self._files.enter_context(closing(sqlite3.connect(self._path.absolute())))
            if _is_empty(self._database, self._path):
                self._database.executescript(_SCHEMA)
            # With a log, readers never hold up the watch; it is folded into the file after every round.
            self._database.executescript("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 1")
            self._files.callback(self._fold_log)

    def _fold_log(self) -> None:
        """Without a log, the file can be read in a folder that cannot be written."""
        with suppress(sqlite3.Error):
            self._database.executescript("PRAGMA busy_timeout = 0; PRAGMA journal_mode = DELETE")

    def add(self, time: float, pace: float, snapshots: Mapping[str, Snapshot], diagnosis: Diagnosis) -> None:
        if self.stopped:
            return
        with self._writing(), self._database as database:
            peaks = json.dumps(peaks_of(diagnosis), separators=(",", ":"))
            row = (self._since, time, pace, peaks)
            number = database.execute("INSERT INTO rounds VALUES (NULL, ?, ?, ?, ?)", row).lastrowid or 0
            for host, snapshot in snapshots.items():
                base = self._replies(_base_of(number), host, {})
                packed = (number, host, _base_of(number) if base else None, packing.pack(snapshot, base))
                database.execute("INSERT INTO replies VALUES (?, ?, ?, ?)", packed)
            if self._since:  # one sample is judged by other rules
                found = episodes_of(diagnosis, self._since, time)
                self._continue([each for each in found if not each.finding.past])
            self._prune(time - self._keep_s)
        self._since = time

    def _continue(self, found: Sequence[Episode]) -> None:
        before, self._open = self._open, {}
        for key, episode in {each.key: each for each in found}.items():
            id, earlier = before.get(key, (None, None))
            whole = earlier.continued(episode) if earlier else episode
            row = (id, whole.start, whole.end, _EPISODE.dump_json(whole).decode())
            written = self._database.execute("INSERT OR REPLACE INTO episodes VALUES (?, ?, ?, ?)", row)
            self._open[key] = written.lastrowid, whole

    def _prune(self, oldest: float) -> None:
        """Older replies stay only while the first round, or the one before it, is stored against them."""
        execute = self._database.execute
        execute("DELETE FROM rounds WHERE time < ?", (oldest,))
        execute("DELETE FROM episodes WHERE end < ?", (oldest,))
        (first,) = execute("SELECT min(number) FROM rounds").fetchone()
        needed = [first - 1]
        while base := _base_of(needed[-1]):
            needed.append(base)
        marks = ",".join("?" * len(needed))
        execute(f"DELETE FROM replies WHERE round < ? AND round NOT IN ({marks})", (first, *needed))

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except _DAMAGE as error:
            self._stop(error)

    def _stop(self, cause: object) -> None:
        self._files.close()
        message = f"the recording `{self._path}` has stopped, and the watch goes on: {cause}"
        help = "its rounds so far are kept; make room or lower `--keep`, and restart `watch`"
        self.stopped = Finding("recording-stopped", "warning", message, help)


def _base_of(number: int) -> int | None:
    """The round that one is stored against: 8 on 7, 7 on 5, 5 on 1. Eight steps reach a whole one."""
    index = number - 1
    return (index & (index - 1)) + 1 if index > 0 and index % _WHOLE_EVERY else None


def _is_empty(database: sqlite3.Connection, path: Path) -> bool:
    """Raises if the file holds anything but a recording that this release can read."""
    application = version = tables = None
    try:
        application, version, tables = (
            database.execute(f"PRAGMA {name}").fetchone()[0]
            for name in ("application_id", "user_version", "schema_version")
        )
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_NOTADB:
            raise
    if application == 0 and not tables:
        return True
    if application != _APPLICATION:
        raise InputError(f"`{path}` is not a recording", "name a file of `fabricc watch --record`")
    if version != VERSION:
        raise InputError(f"`{path}` is a recording of version {version}, not {VERSION}", "upgrade fabricc")
    return False


@contextmanager
def read_recording(path: Path) -> Iterator[Recording]:
    """As it is at this moment, whatever `watch` adds or prunes meanwhile."""
    if not path.is_file():
        raise InputError(f"there is no recording `{path}`", "name a file of `fabricc watch --record`")
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
            database.execute("BEGIN")
            if _is_empty(database, path):
                raise UnknownError(*_NO_ROUND)
            yield Recording(database)
    except _DAMAGE as error:
        help = "check its permissions; copy a running one with `sqlite3 FILE '.backup COPY'`"
        raise UnknownError(f"the recording `{path}` cannot be read: {error}", help) from None
