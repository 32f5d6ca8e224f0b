"""What `diff` needs of each switch. Many backups are read on a second core, while the site loads."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fabric import parallel
from fabric.errors import UnknownError
from fabric.findings import Finding
from fabric.observe.evidence import Evidence, gather
from fabric.observe.progress import Progress
from fabric.observe.reboots import BootProof
from fabric.site.model import Site, Switch
from fabric.transport.options import Options
from fabric.vrp.commands import CONFIGURATION
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import READING_COMMANDS, Snapshot, each_snapshot


class SwitchReading(NamedTuple):
    outcome: Reading | tuple[Finding, ...]
    rest: Snapshot  # without its replies, which would fill the memory; a drain keeps the configuration

    def reading(self) -> Reading:
        if isinstance(self.outcome, Reading):
            return self.outcome
        raise UnknownError.of(self.outcome)


@dataclass(frozen=True)
class _ReadAhead:
    """It serves as the folder's path."""

    folder: Path
    entries: int
    readings: Callable[[], dict[str, SwitchReading]]

    def __fspath__(self) -> str:
        return str(self.folder)


@contextmanager
def read_ahead(folder: Path, inventory: Path) -> Iterator[Evidence]:
    """Yields the source for `readings_of`. Whatever is wrong with the folder is reported there."""
    try:
        entries = len(list(folder.iterdir()))
    except OSError:
        entries = 0
    with parallel.beside(
        lambda: _read(each_snapshot(folder), BootProof(inventory), False), entries
    ) as result:
        yield _ReadAhead(folder, entries, result) if entries >= parallel.LEAST_SWITCHES else folder


def readings_of(
    site: Site, switches: Sequence[Switch], source: Evidence | None, ssh: Options, progress: Progress
) -> dict[str, SwitchReading]:
    proof, drains = BootProof(site), site.plan.rollout.drain != "none"
    if not isinstance(source, str | os.PathLike):
        snapshots = gather(site, switches, READING_COMMANDS, source, ssh, progress)
        return _read(((switch.name, snapshots[switch.name]) for switch in switches), proof, drains)
    read = {}
    # A folder that mostly holds other switches is not worth waiting for.
    if isinstance(source, _ReadAhead) and source.entries <= 2 * len(switches) and not drains:
        read = source.readings()
    others = [switch.name for switch in switches if switch.name not in read]
    read |= _read(each_snapshot(Path(source), others), proof, drains)
    return {switch.name: read[switch.name] for switch in switches}


def _read(
    snapshots: Iterable[tuple[str, Snapshot]], proof: BootProof, keep_text: bool
) -> dict[str, SwitchReading]:
    read = {}
    for name, snapshot in snapshots:
        kept = [CONFIGURATION] if keep_text and CONFIGURATION in snapshot.outputs else []
        rest = Snapshot(
            snapshot.host, {key: snapshot.outputs[key] for key in kept}, {}, None, snapshot.passed_over
        )
        try:
            read[name] = SwitchReading(proof.reading(snapshot), rest)
        except UnknownError as error:
            read[name] = SwitchReading(error.findings, rest)
    return read
