"""Things in groups: by a key, or by what connects them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

Key = TypeVar("Key")
Item = TypeVar("Item")


def by_key(pairs: Iterable[tuple[Key, Item]]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for key, item in pairs:
        groups.setdefault(key, []).append(item)
    return groups


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> tuple[tuple[Item, ...], ...]:
    """In the order of their first members."""
    return tuple(map(tuple, by_key((key(item), item) for item in items).values()))


def connected_parts(neighbours: Mapping[str, Collection[str]]) -> Iterator[set[str]]:
    unvisited = dict(neighbours)
    while unvisited:
        part, waiting = set(), [next(iter(unvisited))]
        while waiting:
            part.add(name := waiting.pop())
            waiting += unvisited.pop(name, ())
        yield part
