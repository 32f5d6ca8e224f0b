"""Physical port names: `<speed>GE<slot>/<card>/<index>[:<lane>]`."""

import re
from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter
from typing import Self

from fabric.site.problems import UnreadableError, shown
from fabric.words import runs

MAX_PORTS = 4096  # in one list, once its ranges are written out

_RANGE = re.compile(r"([^-~\u2013]+?)\s*(?:-|~|\u2013|\sto\s)\s*([^-~\u2013]+)", re.IGNORECASE)
_NAME = re.compile(r"([0-9]{1,4})\s*GE\s*([0-9]{1,3})/([0-9]{1,3})/([0-9]{1,4})(?::([1-9]))?", re.IGNORECASE)


class Port(str):
    """A port as the switch prints it. It is that string, with its parts at hand, and it sorts by number."""

    gbps: int  # of the type name; a breakout lane keeps its parent's name and is slower
    slot: int
    card: int
    number: int
    lane: int  # 0 unless the port is split
    order: tuple[int, int, int, int, int]

    def __new__(cls, text: str) -> Self:
        match = _NAME.fullmatch(text.strip())
        if not match:
            raise ValueError(f"`{text}` is not a port name such as 100GE1/0/1")
        gbps, slot, card, number, lane = (int(part or 0) for part in match.groups())
        port = super().__new__(cls, f"{gbps}GE{slot}/{card}/{number}" + (f":{lane}" if lane else ""))
        port.gbps, port.slot, port.card, port.number, port.lane = gbps, slot, card, number, lane
        port.order = (slot, gbps, card, number, lane)
        return port

    def __reduce__(self) -> tuple[object, tuple[str]]:
        """Back from another process it is the usual object, which a dictionary finds much sooner."""
        return parse_port, (str(self),)

    def __lt__(self, other: str) -> bool:
        return self.order < other.order if isinstance(other, Port) else str.__lt__(self, other)

    def __gt__(self, other: str) -> bool:
        return self.order > other.order if isinstance(other, Port) else str.__gt__(self, other)

    @property
    def parent(self) -> "Port":
        """The port that a breakout lane was split from."""
        return Port(self.partition(":")[0]) if self.lane else self


@lru_cache(maxsize=16384)  # a fabric repeats a few names, in every row and table
def parse_port(text: str) -> Port | None:
    """The port for any spelling (`100ge 1/0/1`), or None for another kind of interface."""
    try:
        return Port(text)
    except ValueError:
        return None


def sort_ports(ports: Iterable[Port]) -> tuple[Port, ...]:
    return tuple(sorted(ports, key=attrgetter("order")))


def port_runs(ports: Iterable[Port]) -> list[tuple[Port, Port]]:
    """The first and last port of each run of neighbours. A breakout lane stands alone."""
    return [(run[0], run[-1]) for run in runs(sort_ports(ports), _precedes)]


def _precedes(one: Port, other: Port) -> bool:
    return not other.lane and one.order == (other.slot, other.gbps, other.card, other.number - 1, 0)


def ports_between(first: Port, last: Port) -> list[Port]:
    """Both ends and all between, on one card or, for lanes, within one split port."""
    if first.lane and first.parent == last.parent:
        return [Port(f"{first.parent}:{lane}") for lane in range(first.lane, last.lane + 1)]
    if first.lane or last.lane or first.order[:3] != last.order[:3]:
        raise ValueError(f"`{first}` to `{last}` is not a range on one card")
    prefix = first.rpartition("/")[0]
    names = (f"{prefix}/{number}" for number in range(first.number, last.number + 1))
    return [parse_port(name) or Port(name) for name in names]


def port_ranges(names: Iterable[str]) -> list[str]:
    """Names in their short form, `100GE1/0/1-6`; those that are no switch port follow unchanged."""
    parsed = {name: parse_port(name) for name in names}
    ends = port_runs(filter(None, parsed.values()))
    ranges = [str(first) if first == last else f"{first}-{last.number}" for first, last in ends]
    return ranges + [name for name, port in parsed.items() if not port]


def expand_ports(texts: Iterable[str]) -> tuple[Port, ...]:
    """The ports of a list such as `[100GE1/0/1-6, 100GE1/0/9:1-4]`, in order, each once."""
    ports: set[Port] = set()
    count = 0
    for text in texts:
        ports.update(expanded := _expand(text))
        if (count := count + len(expanded)) > MAX_PORTS:
            raise UnreadableError(f"the list passes the limit of {MAX_PORTS:,} ports", "check its ranges")
    return sort_ports(ports)


@lru_cache(maxsize=256)  # hosts repeat the same ranges
def _expand(text: str) -> tuple[Port, ...]:
    if port := parse_port(text):
        return (port,)
    fix = "write ports as `100GE1/0/1`, `100GE1/0/1-6` or, for lanes, `100GE1/0/1:1-4`"
    span = _RANGE.fullmatch(text.strip()) if len(text) < 80 else None
    if not span or not (first := parse_port(span[1])):
        raise UnreadableError(f"{shown(text)} is not a port or a range of ports", fix)
    end = span[2]
    if end.isascii() and end.isdigit():
        if int(end) > MAX_PORTS:
            raise UnreadableError(f"{shown(text)} passes the limit of {MAX_PORTS:,} ports", "check its end")
        end = first.rstrip("0123456789") + end
    try:
        ports = ports_between(first, Port(end))
    except ValueError:
        ports = []
    if not ports:
        raise UnreadableError(f"{shown(text)} is not a rising range on one card", fix)
    return tuple(ports)
