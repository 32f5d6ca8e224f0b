"""One command, with the difference that it closes."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

# A command is a macro's name and its arguments. A view is the commands that lead into it.
Command = tuple[str, *tuple[Hashable, ...]]
View = tuple[Command, ...]

SYSTEM: View = ()


class Difference(NamedTuple):
    feature: str  # name, group, trust, domain, scheduling, pfc, deadlock, ecn, low-latency or shutdown
    setting: str
    actual: str
    wanted: str
    port: str | None = None


class Edit(NamedTuple):
    """Where actual equals wanted, the command only writes a default out or repeats a dependent setting."""

    difference: Difference
    command: Command | None  # None: entering the view is all there is to do
    view: View = SYSTEM


def differ(feature: str, setting: str, actual: object, wanted: object) -> Difference:
    return Difference(feature, setting, _shown(actual), _shown(wanted))


def listed(items: Iterable[object]) -> str:
    return " ".join(map(str, items)) or "none"


def _shown(value: object) -> str:
    return (
        {True: "on", False: "off"}[value]
        if isinstance(value, bool)
        else "not set"
        if value is None
        else str(value)
    )
