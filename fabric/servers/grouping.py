"""Things in groups: by a key, or by what connects them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

Item = TypeVar("Item")


def grouped(items: Iterable[Item], key: Callable[[Item], Hashable]) -> tuple[tuple[Item, ...], ...]:
    """In the order of their first members."""
    groups: dict[Hashable, list[Item]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return tuple(map(tuple, groups.values()))


def connected_parts(neighbours: Mapping[str, Collection[str]]) -> Iterator[set[str]]:
    unvisited = dict(neighbours)
    while unvisited:
        part, waiting = set(), [next(iter(unvisited))]
        while waiting:
            part.add(name := waiting.pop())
            waiting += unvisited.pop(name, ())
        yield part
