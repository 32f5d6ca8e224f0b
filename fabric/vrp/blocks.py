"""Displays that print a block of `label : value` for each port. Labels move between releases."""

import re
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import lru_cache
from typing import TypeVar

from fabric.errors import UnknownError
from fabric.vrp.displays import port_name
from fabric.vrp.tables import quoted

Value = TypeVar("Value")

OTHER_LAYOUT = "check that this is the whole output of that command; this release may print another layout"
_TIME = re.compile(r"(.+?)[ T]+(\d\d:\d\d:\d\d)(?:\.\d+)? ?(Z|[+-]\d\d:\d\d)?(?: DST)?")
_DATES = ("%Y-%m-%d", "%m-%d-%Y", "%b %d %Y", "%Y/%m/%d")


def split(text: str, title: re.Pattern[str]) -> tuple[list[str], list[str]]:
    """The ports and their blocks. A block begins at a `title` that follows a single word."""
    names, starts, ends = [], [], []
    for found in title.finditer(text):
        line = text.rfind("\n", 0, found.start()) + 1
        name = text[line : found.start()].strip()
        if name and " " not in name and not name.startswith("Description"):
            names.append(port_name(name))
            ends.append(line)
            starts.append(found.end())
    return names, [text[start:end] for start, end in zip(starts, [*ends[1:], None], strict=False)]


def column(blocks: Sequence[str], label: str, read: Callable[[str], Value]) -> list[Value | None]:
    """What the label's group holds in each block; None for a dash, and where the label is not printed."""
    values: list[Value | None] = []
    for found in map(re.compile(label).search, blocks):
        try:
            values.append(read(found[1]) if found and found[1] not in ("-", "--") else None)
        except ValueError:
            raise UnknownError(
                f"{quoted(found[0] if found else '')} is not understood", OTHER_LAYOUT
            ) from None
    return values


@lru_cache(maxsize=4096)  # ports went up together, and are read within the same seconds
def iso_time(printed: str) -> str:
    """On the switch's own clock, with an offset only if it prints one. Raises ValueError."""
    if found := _TIME.fullmatch(printed.strip()):
        for form in _DATES:
            try:
                day = datetime.strptime(found[1], form).date()
            except ValueError:
                continue
            return datetime.fromisoformat(f"{day}T{found[2]}{found[3] or ''}").isoformat()
    raise ValueError(printed)


def seconds_between(earlier: str, later: str) -> float:
    """Of two times of one switch."""
    start, end = datetime.fromisoformat(earlier), datetime.fromisoformat(later)
    if not (start.tzinfo and end.tzinfo):
        start, end = start.replace(tzinfo=None), end.replace(tzinfo=None)
    return (end - start).total_seconds()
