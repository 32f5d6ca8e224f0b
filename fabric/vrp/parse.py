"""One saved `display` output as plain rows."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from fabric.errors import InputError
from fabric.vrp import commands as show
from fabric.vrp import displays, events, port_details, statistics, transceivers

_READERS: Mapping[str, Callable[[str], Iterable[NamedTuple]]] = {
    show.DCB: displays.dcb,
    show.PFC: displays.pfc,
    show.PFC_BUFFER: displays.pfc_buffer,
    show.AI_ECN: displays.ai_ecn,
    show.NEIGHBORS: displays.neighbors,
    show.VERSION: lambda text: [displays.version(text)],
    show.INTERFACES: displays.interfaces,
    show.TRIGGERS: statistics.triggers,
    show.QUEUES: statistics.queues,
    show.MARKS: statistics.marks,
    show.ECN_THRESHOLDS: statistics.ecn_thresholds,
    show.INGRESS_DROPS: statistics.ingress_drops,
    show.COMMITS: displays.commits,
    show.COMMITS.removesuffix(" verbose"): displays.commits,
    show.PORT_DETAILS: port_details.details,
    show.TRANSCEIVERS: transceivers.transceivers,
    show.TRANSCEIVERS.replace("verbose", "brief"): transceivers.transceivers,
    show.ALARMS: events.alarms,
    show.ALARMS.replace("active", "history"): events.alarms,
    show.LOG: events.log,
    show.CLOCK: events.clock,
}
# Read for the checks, and no part of the documented rows.
_UNLISTED = frozenset({"started", "protocol", "drop_rate", "last_drop", "tail_drop"})


def parse(command: str, text: str) -> list[dict[str, Any]]:
    """The command is written in full, with or without `interface X`. Raises UnknownError on other text."""
    name, port = show.split_scope(command)
    if name not in _READERS:
        known = ", ".join(f"`{known}`" for known in _READERS)
        raise InputError(f"there is no parser for `{command}`", f"write one of these in full: {known}")
    if name == show.PORT_DETAILS:
        return [row | {"port": row["port"] or port} for row in port_details.all_values(text)]
    rows = statistics.queues(text, port) if name == show.QUEUES else _READERS[name](text)
    return [_plain(row) for row in rows]


def _plain(row: NamedTuple) -> dict[str, Any]:
    values = {name: value for name, value in row._asdict().items() if name not in _UNLISTED}
    if isinstance(row, displays.BufferRow):  # each dialect prints its own columns
        return {
            name: value._asdict() if isinstance(value, displays.Amount) else value
            for name, value in values.items()
            if value is not None
        }
    return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}
