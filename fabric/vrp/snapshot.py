"""What one switch answered, live or from a folder, and the reading that follows from it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from fabric.errors import InputError, UnknownError
from fabric.findings import Finding, NotEvaluated, Place
from fabric.grouping import by_key
from fabric.site.units import Size
from fabric.vrp import backups, boot, displays, snapshot_files
from fabric.vrp import commands as show
from fabric.vrp.reading import Reading
from fabric.vrp.tables import NoTableError

if TYPE_CHECKING:
    from fabric.site.model import Switch

Row = TypeVar("Row")

READING_COMMANDS = (show.VERSION, show.CONFIGURATION, show.PFC_BUFFER, show.COMMITS)
VERIFY_COMMANDS = (
    *READING_COMMANDS,
    show.INTERFACES,
    show.DCB,
    show.PFC,
    show.TRIGGERS,
    show.AI_ECN,
    show.ECN_THRESHOLDS,
    show.NEIGHBORS,
    show.UNSAVED,
)
# All that the earlier of two samples needs.
COUNTER_COMMANDS = (
    *(show.VERSION, show.INTERFACES, show.PFC),
    *(f"{show.QUEUES} slot 1", show.MARKS, show.INGRESS_DROPS),
)
GATE_COMMANDS = tuple(dict.fromkeys(VERIFY_COMMANDS + COUNTER_COMMANDS))
# Long and slow to print, so read once, after the counters. Each dates its own events.
HEALTH_COMMANDS = (show.PORT_DETAILS, show.TRANSCEIVERS, show.ALARMS, show.LOG, show.CLOCK)
ALL_COMMANDS = GATE_COMMANDS + HEALTH_COMMANDS
# The words of a configuration that call for a display: static ECN, and negotiated PFC.
_ONLY_WITH = {show.ECN_THRESHOLDS: " wred ", show.DCB: " mode auto"}


@dataclass(frozen=True)
class Snapshot:
    host: str
    outputs: Mapping[str, str] = field(default_factory=dict, repr=False)  # by command; refusals too
    taken: Mapping[str, float] = field(default_factory=dict)  # by command, in seconds since the epoch
    failure: Finding | None = None  # why the switch could not be reached, or its backup read
    passed_over: tuple[Finding | NotEvaluated, ...] = ()  # displays of a terminal log that were not read
    pasted: bool = False  # someone chose the displays and their ports, so a missing one is no fault
    # For a snapshot that is judged twice, as the later sample and then as the earlier: its slowest tables.
    kept: dict[tuple[str, object], Sequence[Any]] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def _commands(self) -> Mapping[str, Sequence[str]]:
        return by_key((show.split_scope(command)[0], command) for command in self.outputs)

    def asked(self, command: str) -> Sequence[str]:
        """The forms of a command that were answered: as it is, or for an interface or a slot."""
        return self._commands.get(command, ())

    def rows(self, command: str, reader: Callable[[str], Sequence[Row]]) -> Sequence[Row]:
        """Raises NoTableError if there is no such table, and UnknownError if it cannot be understood."""
        forms = self.asked(command)
        if not forms:
            raise NoTableError("the snapshot does not hold it")
        if len(forms) == 1:
            return self.parse(forms[0], reader)
        return [row for form in forms for row in self.parse(form, reader)]

    def parse(self, form: str, reader: Callable[..., Sequence[Row]], *more: object) -> Sequence[Row]:
        """The rows of one reply. `more` goes to the reader, and must follow from the form."""
        if self.kept and (form, reader) in self.kept:
            return self.kept.pop((form, reader))
        rows = reader(self.outputs[form], *more)
        if self.kept is not None and show.split_scope(form)[0] in (show.QUEUES, show.PORT_DETAILS):
            self.kept[form, reader] = rows
        return rows

    @property
    def is_backup(self) -> bool:
        """A configuration, without any display of what is in force."""
        return set(self._commands) <= {show.CONFIGURATION, show.VERSION}


def commands_for(switch: "Switch", commands: Iterable[str]) -> list[str]:
    """The commands for one switch: what is asked of `slot 1` is asked of each member of a stack."""
    slots = sorted({port.slot for port in switch.ports}) or [1]
    return [
        form
        for command in commands
        for form in (
            [f"{command[:-1]}{slot}" for slot in slots] if command.endswith(" slot 1") else [command]
        )
    ]


def may_be_needless(command: str) -> bool:
    return command in _ONLY_WITH


def is_needless(command: str, configuration: str) -> bool:
    """Whether a display could say nothing about a switch with this configuration."""
    return command in _ONLY_WITH and _ONLY_WITH[command] not in configuration


def reading_of(snapshot: Snapshot) -> Reading:
    """Raises UnknownError if the switch was not reached, or its configuration or version is unreadable."""
    if snapshot.failure:
        raise UnknownError.of(
            [replace(snapshot.failure, where=snapshot.failure.where or (Place(snapshot.host),))]
        )
    try:
        return _read(snapshot)
    except UnknownError as error:
        where = (Place(snapshot.host),)
        raise UnknownError.of(replace(finding, where=where) for finding in error.findings) from None


def _read(snapshot: Snapshot) -> Reading:
    from fabric.vrp.config import read_config

    if show.CONFIGURATION not in snapshot.outputs:
        raise UnknownError(f"the snapshot lacks `{show.CONFIGURATION}`", "collect it again")
    configuration = snapshot.outputs[show.CONFIGURATION]
    if not isinstance(configuration, backups.BareConfiguration):
        configuration = backups.read_backup(configuration).outputs[show.CONFIGURATION]
    reading = read_config(configuration)
    version = version_of(snapshot)
    if version:
        reading = replace(reading, model=version.model or reading.model, release=version.release)
    # Without these two displays, defaults are assumed and the reboot stays unproved; `verify` says so.
    with suppress(UnknownError):
        reading = replace(reading, thresholds=dict(snapshot.rows(show.PFC_BUFFER, _thresholds)))
    if reading.state.low_latency:
        active = _low_latency_active(snapshot, configuration, version)
        reading = replace(reading, low_latency_active=active)
    return reading


def version_of(snapshot: Snapshot) -> displays.Version | None:
    if show.VERSION not in snapshot.outputs:
        return None
    try:
        return displays.version(snapshot.outputs[show.VERSION])
    except UnknownError as error:
        raise UnknownError(f"`{show.VERSION}` cannot be read: {error}", error.findings[0].help) from None


@lru_cache(maxsize=displays.SHARED_REPLIES)
def _thresholds(text: str) -> Sequence[tuple[tuple[str, int], Size]]:
    return [((row.port, row.queue), row.xoff.size) for row in displays.pfc_buffer(text) if row.xoff]


def _low_latency_active(
    snapshot: Snapshot, configuration: str, version: displays.Version | None
) -> bool | None:
    if boot.is_unsaved(snapshot.outputs.get(show.UNSAVED, "")):
        return False
    commits: Sequence[displays.Commit] = ()
    with suppress(UnknownError):
        commits = snapshot.rows(show.COMMITS, displays.newest_commit)
    return boot.unchanged_since_boot(configuration, version, commits) or None


def read_snapshots(folder: Path, hosts: Iterable[str] | None = None) -> dict[str, Snapshot]:
    """One for each host, or for each that the folder holds. What is missing or unreadable is its failure."""
    return dict(each_snapshot(folder, hosts))


def each_snapshot(folder: Path, hosts: Iterable[str] | None = None) -> Iterator[tuple[str, Snapshot]]:
    entries = snapshot_files.Entries(folder)
    for host in entries.hosts() if hosts is None else hosts:
        try:
            yield host, Snapshot(host, *entries.read(host))
        except (InputError, UnknownError) as error:
            failure = replace(
                error.findings[0], code=UnknownError.code, severity="unknown", where=(Place(host),)
            )
            yield host, Snapshot(host, failure=failure)


def write_snapshots(folder: Path, snapshots: Mapping[str, Snapshot] | Iterable[Snapshot]) -> None:
    """Without secrets. Each replaces its host's older snapshot whole, so no stale reply remains."""
    for snapshot in snapshots.values() if isinstance(snapshots, Mapping) else snapshots:
        snapshot_files.write(folder, snapshot.host, snapshot.outputs, snapshot.taken, snapshot.failure)
