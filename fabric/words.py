"""Wording that the messages share."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def span(legal: range) -> str:
    return f"{legal[0]}-{legal[-1]}"


def listed(items: Iterable[object], joint: str = "and") -> str:
    """`a, b and c`."""
    *first, last = [str(item) for item in items] or ["none"]
    return f"{', '.join(first)} {joint} {last}" if first else last


def in_backticks(names: Iterable[object], joint: str = "or") -> str:
    return listed((f"`{name}`" for name in names), joint)


def runs(items: Iterable[Item], precedes: Callable[[Item, Item], bool]) -> list[list[Item]]:
    """Sorted items, cut wherever one does not directly precede the next."""
    found: list[list[Item]] = []
    for item in items:
        if found and precedes(found[-1][-1], item):
            found[-1].append(item)
        else:
            found.append([item])
    return found


def numbers(values: Iterable[int]) -> str:
    """`1, 2 and 32-39`."""
    found = runs(sorted(values), lambda one, other: one + 1 == other)
    return listed(part for run in found for part in ([f"{run[0]}-{run[-1]}"] if len(run) > 3 else run))


def named(noun: str, values: Iterable[int]) -> str:
    """`queue 4`, or `queues 3 and 4`."""
    distinct = set(values)
    return f"{noun if len(distinct) == 1 else _plural(noun)} {numbers(distinct)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else _plural(noun)}"


def kib(count: float) -> str:
    """Bytes as the switch's KB of 1,024, rounded up."""
    return f"{-int(-count // 1024):,} KB"


def singular(plural: str) -> str:
    return plural.removesuffix("es" if plural.endswith(("ches", "sses")) else "s")


def _plural(noun: str) -> str:
    return noun[:-1] + "ies" if noun.endswith("ty") else noun + ("es" if noun.endswith(("ch", "ss")) else "s")
