"""The servers whose ring crosses the fewest high layers.

A ring that keeps each group together leaves each group once. So its hops of distance 10, of 3 or more and
of 2 or more are the numbers of core, spine and leaf groups that it uses, and choosing is a knapsack over
the tree, solved exactly by keeping for each cost only the selection that holds most servers.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from fabric.errors import InputError
from fabric.findings import Finding, Place
from fabric.jobs.placement.network import DISTANCES, LAYERS, Network
from fabric.jobs.placement.rails import stray_rails
from fabric.jobs.placement.tree import SwitchGroup, build_tree, walk
from fabric.site.hostlist import expand
from fabric.words import counted

_TIER_BITS = 32  # a cost is one integer, with each tier's count of groups in a field of its own


@dataclass(frozen=True)
class Ring:
    nodes: tuple[str, ...]
    distances: tuple[int, ...]  # from each node to the next; the last one closes the ring
    findings: tuple[Finding, ...] = ()

    def hops(self, closed: bool = True) -> dict[int, int]:
        """How many hops have each distance, the furthest first."""
        counts = Counter(self.distances if closed else self.distances[:-1])
        return {distance: counts[distance] for distance in reversed(DISTANCES)}

    def cost(self) -> tuple[int, ...]:
        return tuple(self.hops().values())


class _Selection(NamedTuple):
    cost: int
    size: int
    leaves: tuple[SwitchGroup, ...]


def free_servers(
    network: Network, among: str | None = None, exclude: str | None = None, limit: str | None = None
) -> set[str]:
    """`among` and `exclude` are host lists; `limit` holds globs and groups."""
    free = {server.name for server in network.site.select_servers(limit)} & network.ports.keys()
    if among is not None:
        free &= set(map(network.known, expand(among)))
    return free - set(map(network.known, expand(exclude or "")))


def place(network: Network, count: int, free: Collection[str] | None = None, nic: str | None = None) -> Ring:
    """The best `count` of the free servers, in ring order. Miscabled ones are avoided, all else equal."""
    roots = build_tree(network, nic)
    usable = set(network.ports if free is None else free)
    most = _room(roots, usable)
    if not 1 <= count <= most:
        joined = " in one connected part of the fabric" if len(roots) > 1 else ""
        offered = "1 server is" if most == 1 else f"{most} servers are"
        raise InputError(
            f"cannot place {counted(count, 'node')}: {offered} free{joined}",
            f"ask for 1 to {most} nodes" if most else "free some servers, or exclude fewer",
        )
    ring = _ring(network, roots, _choose(roots, usable, count), nic)
    if not ring.findings:
        return ring
    sound = usable - {finding.where[0].host for finding in stray_rails(network, usable, nic)}
    if _room(roots, sound) < count:
        return ring
    return min(_ring(network, roots, _choose(roots, sound, count), nic), ring, key=Ring.cost)


def _room(roots: Sequence[SwitchGroup], free: set[str]) -> int:
    return max(len(free.intersection(root.all_servers())) for root in roots)


def _choose(roots: Sequence[SwitchGroup], free: set[str], count: int) -> tuple[str, ...]:
    fronts = (_front(root, len(LAYERS) + 1, free, count) for root in roots)
    best = min((front[-1] for front in fronts if front[-1].size == count), key=lambda each: each.cost)
    chosen = set(best.leaves)
    ordered = (server for group in walk(roots) if group in chosen for server in group.servers)
    return tuple(islice(filter(free.__contains__, ordered), count))


def score(network: Network, order: Iterable[str], nic: str | None = None) -> Ring:
    """The ring that visits these servers in this order."""
    nodes = tuple(network.end(f"{name}:{nic}").host if nic else network.server(name) for name in order)
    if not nodes:
        raise InputError("the order names no server", "give a host list such as `gpu[01-04]`")
    name, times = Counter(nodes).most_common(1)[0]
    if times > 1:
        raise InputError(f"the order names `{name}` {times} times", "name each server once")
    return _ring(network, build_tree(network, nic), nodes, nic)


def best_order(network: Network, ring: Ring, nic: str | None = None) -> Ring:
    """The same servers in a better order, or `ring` itself if the tree gives none."""
    members, roots = set(ring.nodes), build_tree(network, nic)
    nodes = tuple(server for root in roots for server in root.all_servers() if server in members)
    return min(ring, _ring(network, roots, nodes, nic), key=Ring.cost)


def _ring(network: Network, roots: Sequence[SwitchGroup], nodes: tuple[str, ...], nic: str | None) -> Ring:
    ends = [Place(node, nic) for node in nodes]
    distances = tuple(map(network.ncd, ends, [*ends[1:], ends[0]])) if len(ends) > 1 else ()
    return Ring(nodes, distances, tuple(stray_rails(network, nodes, nic, whole=() if nic else roots)))


def _front(group: SwitchGroup, parent_tier: int, free: set[str], count: int) -> list[_Selection]:
    """The selections worth having from this group, by rising cost and size, after the empty one."""
    nothing = _Selection(0, 0, ())
    # Where the fabric skips a tier, the group stands for that tier too.
    fee = sum(1 << _TIER_BITS * (tier - 1) for tier in range(group.tier, parent_tier))
    if not group.children:
        size = min(count, len(free.intersection(group.servers)))
        return [nothing, _Selection(fee, size, (group,))] if size else [nothing]
    front = [nothing]
    fronts = [_front(child, group.tier, free, count) for child in group.children]
    if all(child.tier == 1 for child in group.children):
        for leaf in sorted((each[-1] for each in fronts), key=lambda leaf: -leaf.size):
            if leaf.size and front[-1].size < count:
                front.append(_both(front[-1], leaf, count))
    else:
        for other in _useful(fronts, count):
            front = _merge(front, other, count)
    return [nothing, *(each._replace(cost=each.cost + fee) for each in front[1:])]


def _useful(fronts: list[list[_Selection]], count: int) -> Iterator[list[_Selection]]:
    """Of siblings that offer the same, no more than it takes to hold the job."""
    offered: Counter[tuple[tuple[int, int], ...]] = Counter()
    for front in fronts:
        offer = tuple((each.cost, each.size) for each in front)
        if offered[offer] < count:
            offered[offer] += front[-1].size
            yield front


def _merge(ours: list[_Selection], theirs: list[_Selection], count: int) -> list[_Selection]:
    largest: dict[int, tuple[int, _Selection, _Selection]] = {}
    for b in theirs:
        for a in ours:
            cost, size = a.cost + b.cost, min(count, a.size + b.size)
            if cost not in largest or size > largest[cost][0]:
                largest[cost] = size, a, b
            if size == count:
                break
    front: list[_Selection] = []
    for cost in sorted(largest):
        size, a, b = largest[cost]
        if not front or size > front[-1].size:
            front.append(_both(a, b, count) if b.size else a)
    return front


def _both(a: _Selection, b: _Selection, count: int) -> _Selection:
    return _Selection(a.cost + b.cost, min(count, a.size + b.size), a.leaves + b.leaves)
