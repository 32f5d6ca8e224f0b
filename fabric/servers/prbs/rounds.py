"""Sharing tests out among rounds, with a server in one test a round: edge colouring of a multigraph."""

import random
from collections import defaultdict
from collections.abc import Sequence

from fabric.grouping import by_key, connected_parts

Pair = tuple[str, str]

_ATTEMPTS = 4000  # evictions spent on one test before another round is opened


def fewest_possible(pairs: Sequence[Pair]) -> int:
    """The busiest server sets one lower bound; an odd group, in which one always rests, sets another."""
    peers = by_key(way for pair in pairs for way in (pair, pair[::-1]))  # one entry for each test
    parts = connected_parts(peers)
    crowded = (-(-sum(len(peers[host]) for host in part) // 2 // (len(part) // 2)) for part in parts)
    return max((*map(len, peers.values()), *crowded), default=0)


def assign_rounds(pairs: Sequence[Pair]) -> list[int]:
    """The round of each pair. The same pairs always get the same rounds."""
    colouring = _Colouring(pairs, fewest_possible(pairs))
    for index in range(len(pairs)):
        colouring.place(index)
    return colouring.round_of


class _Colouring:
    def __init__(self, pairs: Sequence[Pair], rounds: int) -> None:
        self.pairs, self.rounds = pairs, rounds
        self.round_of = [-1] * len(pairs)
        self._busy: dict[str, dict[int, int]] = defaultdict(dict)  # by host and round: the pair's index
        self._taken: dict[str, int] = defaultdict(int)  # the same rounds, as bits
        self._random = random.Random(0)

    def place(self, index: int) -> None:
        for _ in range(_ATTEMPTS):
            one, other = self.pairs[index]
            if shared := self._free(one) & self._free(other):
                self._put(index, (shared & -shared).bit_length() - 1)
                return
            if self._random.random() < 0.5:
                one, other = other, one
            mine, theirs = self._any_free(one), self._any_free(other)
            # Swapping two rounds along a chain frees `mine` for both, unless the chain comes back to `one`.
            self._swap(other, mine, theirs)
            if mine in self._busy[one]:
                evicted = self._busy[one][mine]
                self._take_out(evicted)
                self._put(index, mine)
                index = evicted
        self.rounds += 1
        self._put(index, self.rounds - 1)

    def _swap(self, host: str, first: int, second: int) -> None:
        chain = []
        while (index := self._busy[host].get(first)) is not None:
            chain.append((index, second))
            one, other = self.pairs[index]
            host, first, second = other if host == one else one, second, first
        for index, _ in chain:
            self._take_out(index)
        for index, number in chain:
            self._put(index, number)

    def _free(self, host: str) -> int:
        return ~self._taken[host] & ((1 << self.rounds) - 1)

    def _any_free(self, host: str) -> int:
        free = self._free(host)
        start = self._random.randrange(self.rounds)
        later = (free >> start << start) or free
        return (later & -later).bit_length() - 1

    def _put(self, index: int, number: int) -> None:
        self.round_of[index] = number
        for host in self.pairs[index]:
            self._busy[host][number] = index
            self._taken[host] |= 1 << number

    def _take_out(self, index: int) -> None:
        for host in self.pairs[index]:
            del self._busy[host][self.round_of[index]]
            self._taken[host] ^= 1 << self.round_of[index]
