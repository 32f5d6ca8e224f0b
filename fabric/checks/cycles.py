"""Cyclic buffer dependencies under shortest-path routing: what a PFC deadlock needs.

A channel is one direction between two switches. It depends on the next channel of any traffic that it
carries. Sets of destinations are integers, one bit each, so two channels depend on each other when
their sets meet, and the dependencies, of which there are far more than channels, are never listed.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import reduce
from itertools import islice
from operator import or_
from typing import NamedTuple

from fabric.checks.mesh import Mesh, Pair
from fabric.site.model import Link, Site

Loads = dict[str, dict[str, int]]  # the destinations on each channel, by its one end and its other

_SHORTEST_POSSIBLE = 4  # no shortest path runs along two sides of a triangle
_MOST_STARTS = 12  # searches for a still shorter cycle


class Dependency(NamedTuple):
    """A channel of a cycle, and a flow that crosses it and then the next one."""

    sender: str
    receiver: str
    flow: Pair


Cycle = tuple[Dependency, ...]


def cycle_among(site: Site, links: Iterable[Link]) -> Cycle | None:
    """A cycle under the plan's routing if only these links are up, server links included."""
    return None if site.plan.routing == "up-down" else find_cycle(Mesh.of(site, links))


def find_cycle(mesh: Mesh) -> Cycle | None:
    for part in mesh.parts():
        loads = channel_loads(part)
        out, into = _on_cycles(part, loads)
        if channels := _short_cycle(part, out, into):
            following = channels[1:] + channels[:1]
            return tuple(
                Dependency(u, v, _flow(part, loads, u, loads[u][v] & loads[v][w]))
                for (u, v), (_, w) in zip(channels, following, strict=True)
            )
    return None


def channel_loads(mesh: Mesh) -> Loads:
    """The destinations whose traffic really crosses each channel, with every equal-cost path in use."""
    rings = _distances(mesh)
    via: Loads = {}
    for u, neighbours in mesh.cables.items():
        a, b, c = rings[u]
        via[u] = {
            v: nearer
            for v in neighbours
            if (nearer := a & (theirs := rings[v])[2] | b & theirs[0] | c & theirs[1])
        }
    carried = {name: -1 if name in mesh.bearers else 0 for name in mesh.cables}
    grown: Collection[str] = mesh.bearers
    while grown:
        senders, grown = grown, set()
        for u in senders:
            here = carried[u]
            for v, nearer in via[u].items():
                if (more := carried[v] | here & nearer) != carried[v]:
                    carried[v] = more
                    grown.add(v)
    return {
        u: onward if carried[u] == -1 else {v: load for v in onward if (load := onward[v] & carried[u])}
        for u, onward in via.items()
    }


def _distances(mesh: Mesh) -> dict[str, list[int]]:
    """Each switch's destinations by distance modulo 3: enough to compare neighbours, who differ by 1."""
    rings = {name: [0, 0, 0] for name in mesh.cables}
    reached = {name: 1 << bit for bit, name in enumerate(sorted(mesh.bearers))}
    distance = 0
    while reached:
        arriving = dict.fromkeys(set().union(*(mesh.cables[name] for name in reached)), 0)
        for name, destinations in reached.items():
            rings[name][distance % 3] |= destinations
            for neighbour in mesh.cables[name]:
                arriving[neighbour] |= destinations
        reached = {name: new for name, bits in arriving.items() if (new := bits & ~sum(rings[name]))}
        distance += 1
    return rings


def _joined(near: Mapping[str, int], far: Mapping[str, int], guarded: Collection[str]) -> list[str]:
    """Those of a switch's channels in `far` that share traffic with one in `near`."""
    traffic = reduce(or_, near.values(), 0)
    if not guarded:
        return [name for name, load in far.items() if load & traffic]
    unguarded = reduce(or_, (load for name, load in near.items() if name not in guarded), 0)
    return [name for name, load in far.items() if load & (unguarded if name in guarded else traffic)]


def _on_cycles(mesh: Mesh, loads: Loads) -> tuple[Loads, Loads]:
    """Peel off each channel that nothing precedes or follows. The rest, by sender and by receiver."""
    out = {u: dict(onward) for u, onward in loads.items()}
    for u, v in mesh.lossy:
        out.get(u, {}).pop(v, None)
    into: Loads = {name: {} for name in loads}
    for u, onward in out.items():
        for v, load in onward.items():
            into[v][u] = load
    touched: Collection[str] = loads.keys()
    while touched:
        switches, touched = touched, set()
        for v in switches:
            for near, far in ((into, out), (out, into)):
                kept = _joined(near[v], far[v], mesh.guarded.get(v, ()))
                if len(kept) < len(far[v]):
                    dropped = far[v].keys() - kept
                    for w in dropped:
                        del far[v][w], near[w][v]
                    touched |= dropped
    return out, into


def _short_cycle(mesh: Mesh, out: Loads, into: Loads) -> list[Pair]:
    starts = ((u, v) for u in sorted(out) for v in sorted(out[u]))
    cycles = filter(None, (_cycle_through(mesh, out, into, start) for start in starts))
    best: list[Pair] = []
    for cycle in islice(cycles, _MOST_STARTS):
        best = min(best or cycle, cycle, key=len)
        if len(best) == _SHORTEST_POSSIBLE:
            break
    return best


def _cycle_through(mesh: Mesh, out: Loads, into: Loads, start: Pair) -> list[Pair]:
    """Breadth first. A level holds the channels that it reaches, by receiver and sender."""
    first, second = start
    levels: list[Loads] = [{second: {first: out[first][second]}}]
    unseen = {u: dict(onward) for u, onward in out.items()}
    while second in unseen[first]:
        level: Loads = {}
        for v, arrivals in levels[-1].items():
            for w in _joined(arrivals, unseen[v], mesh.guarded.get(v, ())):
                level.setdefault(w, {})[v] = unseen[v].pop(w)
        if not level:
            return []
        levels.append(level)
    cycle = [start]
    for level in reversed(levels[:-1]):
        v, w = cycle[-1]
        cycle.append((min(_joined({w: into[w][v]}, level[v], mesh.guarded.get(v, ()))), v))
    return cycle[:0:-1]


def _flow(mesh: Mesh, loads: Loads, sender: str, destinations: int) -> Pair:
    bit = destinations.bit_length() - 1
    while sender not in mesh.bearers:
        sender = next(name for name in mesh.cables[sender] if loads[name].get(sender, 0) >> bit & 1)
    return sender, sorted(mesh.bearers)[bit]
