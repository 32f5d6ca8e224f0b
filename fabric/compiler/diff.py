"""The edits between two states. They compare settings by effect, never lines."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import NamedTuple

from fabric.qos.setting import Edit, Setting, Turn
from fabric.qos.settings import PORT_SETTINGS, SWITCH_SETTINGS
from fabric.qos.state import Interface, State
from fabric.site.dialects import Dialect

Edits = tuple[tuple[Setting, Edit], ...]  # in the order of typing


class CommitEdits(NamedTuple):
    """What ports will refer to comes first; what they referred to goes last."""

    first: Edits
    ports: Mapping[str, Edits]
    last: Edits


class Difference(NamedTuple):
    setting: Setting
    label: str
    actual: str
    wanted: str
    port: str | None = None

    def __str__(self) -> str:
        return f"{self.label} is {self.actual}, but the plan wants {self.wanted}"


def edits(dialect: Dialect, old: State, new: State) -> CommitEdits:
    found = _in_turn(
        (setting, edit) for setting in SWITCH_SETTINGS for edit in setting.edits(dialect, old, new)
    )
    first = tuple(each for each in found if each[1].turn <= Turn.BIND)
    return CommitEdits(first, _ports(dialect, old, new), found[len(first) :])


def differences(dialect: Dialect, actual: State, wanted: State) -> list[Difference]:
    """Every setting whose effect differs."""
    if actual == wanted:
        return []
    first, ports, last = edits(dialect, actual, wanted)
    found = (
        Difference(setting, edit.label or setting.label, _shown(edit.actual), _shown(edit.wanted), port)
        for port, own in ((None, first + last), *ports.items())
        for setting, edit in own
        if edit.actual != edit.wanted
    )
    return list(dict.fromkeys(found))


def _ports(dialect: Dialect, old: State, new: State) -> dict[str, Edits]:
    if old.interfaces is new.interfaces:
        return {}
    known: dict[tuple[int, int], Edits] = {}  # equal ports are mostly one object
    ports, blank = {}, Interface()
    for name, now in new.interfaces.items():
        was = old.interfaces.get(name, blank)
        if (own := known.get(pair := (id(was), id(now)))) is None:
            own = known[pair] = () if was == now else _port_edits(dialect, was, now)
        if own:
            ports[name] = own
    return ports


@lru_cache(maxsize=4096)  # most ports of a fabric change alike
def _port_edits(dialect: Dialect, old: Interface, new: Interface) -> Edits:
    return _in_turn((setting, edit) for setting in PORT_SETTINGS for edit in setting.edits(dialect, old, new))


def _in_turn(found: Iterable[tuple[Setting, Edit]]) -> Edits:
    return tuple(sorted(found, key=lambda each: each[1].turn))


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "not set" if value is None else str(value)
