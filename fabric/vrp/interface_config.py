"""The lines under one `interface`, as an `Interface`."""

import re
from functools import lru_cache

from fabric.qos.reading import PORT_KEYWORDS, with_lines
from fabric.qos.state import Interface

_QOS = (
    "trust|qos|dcb|rpfc|flow-control|traffic-policy|port priority|port pfc-deadlock"
    "|abs-pfc|mice-elephant-flow|mac-security-profile"  # never `mka`, whose lines hold keys
)
_READ = "|".join(sorted(PORT_KEYWORDS)).replace(" ", r"[^\S\n]+")
_LINE = rf"\n[ \t]++(?:{_QOS}|undo (?:{_QOS})|{_READ})\b.*"
_RELEVANT = re.compile(rf"{_LINE}(?:{_LINE})*+")  # they mostly stand together, and one match is faster
_IS_QOS = re.compile(f"(?:undo )?(?:{_QOS})")


def read_interface(body: str) -> Interface:
    return interface_of(relevant_lines(body))


def relevant_lines(body: str) -> str:
    """Without descriptions, addresses and keys, in which equal ports differ."""
    return "".join(_RELEVANT.findall(body))


@lru_cache(maxsize=1024)  # most ports of a fabric have the same lines
def interface_of(lines: str) -> Interface:
    interface = with_lines(Interface(), (" ".join(line.split()) for line in lines.split("\n") if line))
    return interface._replace(foreign=tuple(filter(_IS_QOS.match, interface.foreign)))
