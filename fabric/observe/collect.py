"""Reading switches into snapshots. Only `display` commands are sent."""

import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from fabric.errors import FabriccError
from fabric.site.model import Site, Switch
from fabric.transport.failures import AccessError, OutOfStepError, finding_at
from fabric.transport.fleet import Fleet
from fabric.transport.options import Options
from fabric.transport.session import PRIVILEGE_HELP, Session
from fabric.vrp import commands as show
from fabric.vrp.snapshot import (
    ALL_COMMANDS,
    COUNTER_COMMANDS,
    Snapshot,
    commands_for,
    is_needless,
    may_be_needless,
)

Commands = Sequence[str] | Callable[[Switch], Iterable[str]]  # the same for all, or by switch


class _Compressed(Mapping[str, str]):
    """A switch's replies take half a megabyte as text, and a thousand switches may be held twice."""

    def __init__(self, outputs: Mapping[str, str]) -> None:
        self._packed = {command: zlib.compress(text.encode(), 1) for command, text in outputs.items()}

    def __getitem__(self, command: str) -> str:
        return zlib.decompress(self._packed[command]).decode()

    def __contains__(self, command: object) -> bool:
        return command in self._packed

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


def collect(
    site: Site,
    switches: Iterable[Switch],
    commands: Commands,
    options: Options,
    on_done: Callable[[str], None] | None = None,
) -> dict[str, Snapshot]:
    """A snapshot of every switch; that of one which could not be read holds the failure."""
    with Fleet(site, options) as fleet:
        return sample(fleet, switches, commands, on_done)


def sample(
    fleet: Fleet,
    switches: Iterable[Switch],
    commands: Commands,
    on_done: Callable[[str], None] | None = None,
    *,
    keep: bool = False,
) -> dict[str, Snapshot]:
    """As `collect`, over connections that the caller goes on to use."""

    def task(switch: Switch) -> Snapshot:
        wanted = commands(switch) if callable(commands) else commands
        snapshot = read_ahead(partial(fleet.session, switch), commands_for(switch, wanted))
        return replace(snapshot, outputs=_Compressed(snapshot.outputs))

    return {
        name: Snapshot(name, {}, {}, finding_at(name, result)) if isinstance(result, FabriccError) else result
        for name, result in fleet.run(switches, task, on_done, keep=keep).items()
    }


def read_ahead(
    log_in: Callable[[], Session], commands: Sequence[str], known: Snapshot | None = None
) -> Snapshot:
    """As `read`, typing the commands ahead. If the switch mishandles that, a new login reads all again."""
    try:
        return read(log_in(), commands, known, ahead=True)
    except OutOfStepError:
        return read(log_in(), commands, known)


def read(
    session: Session, commands: Sequence[str], known: Snapshot | None = None, ahead: bool = False
) -> Snapshot:
    """A refused command's error is kept as its output, for the checks to judge. A lost connection raises.

    What is `known` is not asked again.
    """
    outputs, taken = (dict(known.outputs), dict(known.taken)) if known else ({}, {})
    if strays := [command for command in commands if not command.startswith("display ")]:
        raise ValueError(f"`{strays[0]}` is not a display command")

    def ask(wanted: Iterable[str]) -> None:
        lines = [command for command in dict.fromkeys(wanted) if command not in outputs]
        replies = session.displays(lines) if ahead else map(session.display, lines)
        for command, output in zip(lines, replies, strict=True):
            outputs[command], taken[command] = output, time.time()
            if "current-configuration" in command and _is_denied(session, output):
                raise AccessError(f"the account's privilege level is too low for `{command}`", PRIVILEGE_HELP)

    ask(command for command in commands if not may_be_needless(command))
    configuration = outputs.get(show.CONFIGURATION)
    ask(command for command in commands if not (configuration and is_needless(command, configuration)))
    return Snapshot(session.name, outputs, taken, None)


def _is_denied(session: Session, output: str) -> bool:
    return not session.privileged and output.lstrip(" ^\n").startswith("Error")


def sample_twice(
    site: Site,
    switches: Sequence[Switch],
    interval_s: float,
    options: Options,
    on_done: Callable[[str], None] | None = None,
    first: Sequence[str] = COUNTER_COMMANDS,
) -> tuple[dict[str, Snapshot], dict[str, Snapshot]]:
    """The earlier and the later snapshots. A switch that fails the first time is not dialled again."""
    with Fleet(site, options) as fleet:
        earlier = sample(fleet, switches, first, on_done, keep=True)
        answering = [switch for switch in switches if not earlier[switch.name].failure]
        if answering:
            fleet.stop.wait(interval_s)
        return earlier, earlier | sample(fleet, answering, ALL_COMMANDS, on_done)
