"""Interface names."""

import re
from functools import lru_cache
from typing import NamedTuple

_PHYSICAL = re.compile(r"(\d{2,3})GE(\d{1,3})/(\d{1,3})/(\d{1,3})(?::(\d))?", re.IGNORECASE | re.ASCII)
_NAME = re.compile(r"(\d*[a-z][a-z-]*)(\d[\d/:.]{0,20})", re.IGNORECASE | re.ASCII)
_SPEEDS = (10, 25, 40, 50, 100, 200, 400, 800)
# In the order in which a configuration lists them.
_TYPES = (
    *("Vlanif", "MEth", "Eth-Trunk", "Stack-Port"),
    *(f"{speed}GE" for speed in _SPEEDS),
    *("LoopBack", "Tunnel", "Nve", "NULL"),
)


class Physical(NamedTuple):
    gbps: int
    member: int
    card: int
    number: int
    lane: int = 0

    def __str__(self) -> str:
        lane = f":{self.lane}" if self.lane else ""
        return f"{self.gbps}GE{self.member}/{self.card}/{self.number}{lane}"


@lru_cache(maxsize=8192)
def physical(name: str) -> Physical | None:
    found = _PHYSICAL.fullmatch(name)
    return Physical(*(int(part or 0) for part in found.groups())) if found else None


def interface_type(word: str) -> str | None:
    """The type that a word names or abbreviates."""
    found = [kind for kind in _TYPES if kind.lower().startswith(word.lower())]
    return found[0] if len(found) == 1 and not word.isdigit() else None


def canonical(name: str) -> str | None:
    """`100GE1/0/1` for `100ge 1/0/1`; None for what is no interface."""
    found = _NAME.fullmatch(name.replace(" ", ""))
    kind = found and interface_type(found[1])
    return kind + found[2] if found and kind else None


def is_trunk(name: str) -> bool:
    return name.startswith("Eth-Trunk") and "." not in name


def listing_order(name: str) -> tuple[int, ...]:
    if port := physical(name.partition(".")[0]):
        return (_TYPES.index("10GE"), port.member, port.gbps, *port[2:])
    found = _NAME.fullmatch(name)
    if not found or found[1] not in _TYPES:
        return (len(_TYPES),)
    return (_TYPES.index(found[1]), *map(int, re.findall(r"\d+", found[2])))
