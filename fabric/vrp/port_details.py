"""`display interface`: each port's state, errors and byte counts."""

import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from fabric.errors import UnknownError
from fabric.vrp.blocks import OTHER_LAYOUT, column, iso_time, split
from fabric.vrp.displays import rows_of
from fabric.vrp.tables import no_table, reply_of

_TITLE = re.compile(r" current state *: *")
_DESCRIPTION = re.compile(r"\n *Description *:.*")  # the user's own text, which may look like any label
_OUTPUT = re.compile(r"Output *: *\n")  # several labels stand under both `Input:` and this
_COUNT = r" *: *([^\s,]*)"
_REST = r" *: *(-(?=\s|$)|.*)"


class PortDetail(NamedTuple):
    """None is what the switch does not print. Times are ISO 8601, on its own clock."""

    port: str  # empty if the text begins below the port's name
    state: str  # as printed: UP, DOWN, Administratively DOWN, ERROR DOWN(link-flap)
    gbps: float | None
    frame: int | None
    fec: str | None
    crc: int | None
    giants: int | None
    in_errors: int | None
    in_bytes: int | None
    in_packets: int | None
    out_bytes: int | None
    last_up: str | None
    last_down: str | None
    cleared: str | None  # when the counters were
    time: str | None  # when the block was printed
    out_discards: int | None
    whole: bool  # the block reaches the counters of its output

    @property
    def up(self) -> bool:
        return self.state.upper().startswith("UP")

    @property
    def error_down(self) -> str | None:
        """The cause, if the switch itself has shut the port."""
        found = None if self.state == "UP" else re.match(r"(?i)error[ -]down *\(?([^)]*)", self.state)
        return (found[1] or "not printed") if found else None


def _count(token: str) -> int:
    if not token.isdigit() or len(token) > 20:
        raise ValueError(token)
    return int(token)


def _gbps(mbps: str) -> float | None:
    if mbps.upper() == "AUTO":
        return None
    return _count(mbps) / 1000 if _count(mbps) % 1000 else _count(mbps) // 1000


def _time(printed: str) -> str | None:
    return None if printed.strip() == "never" else iso_time(printed)


Labels = Mapping[str, tuple[str, Callable[[str], object]]]
_LABELS: Labels = {
    "gbps": (f"Speed{_COUNT}", _gbps),
    "frame": (r"Maximum Frame Length is *([^\s,]*)", _count),
    "fec": (r"Fec *: *([^\s,]+)", str),
    "crc": (f"CRC{_COUNT}", _count),
    "giants": (f"Giants{_COUNT}", _count),
    "in_errors": (f"Total Error{_COUNT}", _count),
    "in_bytes": (r"Input *: *(?:\d+ packets, *)?(\S*) bytes", _count),
    "in_packets": (r"Input *: *(?:\d+ bytes, *)?(\S*) packets", _count),
    "out_bytes": (r"Output *: *(?:\d+ packets, *)?(\S*) bytes", _count),
    "last_up": (f"physical up time{_REST}", _time),
    "last_down": (f"physical down time{_REST}", _time),
    "cleared": (f"Statistics last cleared{_REST}", _time),
    "time": (f"Current system time{_REST}", _time),
}
# No check needs these, so only `fabricc parse` spends time on them.
_MORE_LABELS: Labels = {
    "routed": (r"(Switch|Route) Port", "Route".__eq__),
    "mtu": (r"Maximum Transmit Unit is *([^\s,]*)", _count),
    "in_flow_control": (f"Input Flow-control{_COUNT}", "ENABLE".__eq__),
    "out_flow_control": (f"Output Flow-control{_COUNT}", "ENABLE".__eq__),
    "out_packets": (r"Output *: *(?:\d+ bytes, *)?(\S*) packets", _count),
    "in_unicast": (f"Unicast{_COUNT}", _count),
    "in_discards": (f"Discard{_COUNT}", _count),
    "in_pauses": (f"Pause{_COUNT}", _count),
    "frames": (f"Frames{_COUNT}", _count),
    "jabbers": (f"Jabbers{_COUNT}", _count),
}


def details(text: str) -> tuple[PortDetail, ...]:
    """Trunks and other logical interfaces too, which print few of the values."""
    names, states, blocks, outputs = _blocks(text)
    columns = (column(blocks, *label) for label in _LABELS.values())
    discards = column(outputs, f"Discard{_COUNT}", _count)
    return rows_of(PortDetail, names, states, *columns, discards, ("Discard" in each for each in outputs))


def all_values(text: str) -> list[dict[str, Any]]:
    _, _, blocks, outputs = _blocks(text)
    more = {name: column(blocks, *label) for name, label in _MORE_LABELS.items()}
    more["out_pauses"] = column(outputs, f"Pause{_COUNT}", _count)
    return [
        {name: None if value == "" else value for name, value in row._asdict().items() if name != "whole"}
        | {name: values[number] for name, values in more.items()}
        for number, row in enumerate(details(text))
    ]


def _blocks(text: str) -> tuple[list[str], list[str], list[str], list[str]]:
    """Each port's name, its state, its block as far as the output's counters, and those."""
    text = reply_of(text)
    names, blocks = split(text, _TITLE)
    if not names and "CRC" in text and "Total Error" in text:
        names, blocks = [""], ["\n" + text]
    if not names:
        raise no_table(text) or UnknownError("the text names no port", OTHER_LAYOUT)
    states = [block.partition("\n")[0].partition("(ifindex")[0].strip() for block in blocks]
    parts = [[*_OUTPUT.split(_DESCRIPTION.sub("", block, 1), 1), ""] for block in blocks]
    return names, states, [part[0] for part in parts], [part[1] for part in parts]
