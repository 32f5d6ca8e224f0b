"""What `diff` needs of each switch. A large folder of backups is read on two cores."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from fabric.errors import UnknownError
from fabric.findings import Finding
from fabric.observe.evidence import Evidence, gather
from fabric.observe.progress import Progress
from fabric.observe.reboots import BootProof
from fabric.parallel import beside
from fabric.qos.state import State
from fabric.site.model import Site, Switch
from fabric.transport.options import Options
from fabric.vrp.commands import CONFIGURATION
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import READING_COMMANDS, Snapshot, each_snapshot

_OWN_SHARE = 0.2  # of the backups: this core also checks the plan


class SwitchReading(NamedTuple):
    outcome: Reading | tuple[Finding, ...]
    rest: Snapshot  # without its replies, which would fill the memory; a drain keeps the configuration

    def reading(self) -> Reading:
        if isinstance(self.outcome, Reading):
            return self.outcome
        raise UnknownError.of(self.outcome)


@contextmanager
def readings_of(
    site: Site, switches: Sequence[Switch], source: Evidence | None, ssh: Options, progress: Progress
) -> Iterator[Callable[[], list[SwitchReading]]]:
    """Yields a function that gives one for each switch, in order. Only that call dials."""
    proof, names = BootProof(site), [switch.name for switch in switches]

    def read(snapshot: Snapshot) -> SwitchReading:
        keep = site.plan.rollout.drain != "none" and CONFIGURATION in snapshot.outputs
        outputs = {CONFIGURATION: snapshot.outputs[CONFIGURATION]} if keep else {}
        rest = Snapshot(snapshot.host, outputs, passed_over=snapshot.passed_over)
        try:
            return SwitchReading(proof.reading(snapshot), rest)
        except UnknownError as error:
            return SwitchReading(tuple(error.findings), rest)

    def from_switches() -> list[SwitchReading]:
        snapshots = gather(site, switches, READING_COMMANDS, source, ssh, progress)
        return [read(snapshots[name]) for name in names]

    if not isinstance(source, str | PathLike):
        yield from_switches
        return
    folder, own = Path(source), int(_OWN_SHARE * len(names))
    with beside(lambda: list(map(read, each_snapshot(folder, names[own:]))), len(names)) as others:
        yield lambda: list(_reunited([*map(read, each_snapshot(folder, names[:own])), *others()]))


def _reunited(readings: Iterable[SwitchReading]) -> Iterator[SwitchReading]:
    """Equal states of the two processes become one object, which the planner's caches find at once."""
    states: dict[State, State] = {}
    for own in readings:
        if isinstance(own.outcome, Reading):
            state = own.outcome.state
            shared = states.setdefault(state.nameless, state.nameless)
            own = own._replace(outcome=replace(own.outcome, state=shared.named(state.sysname)))
        yield own
