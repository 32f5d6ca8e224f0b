"""Follows paused cables, in the direction of the data, to where the pauses begin."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from fabric.checks.cycles import channel_loads
from fabric.checks.live.counters import faces_server
from fabric.checks.live.diagnosis import Hop, Storm, StormKind
from fabric.checks.live.traffic import Traffic, stall_rate
from fabric.checks.mesh import Mesh, far_end
from fabric.findings import Place
from fabric.grouping import by_key
from fabric.site.model import TIERS, Site

UNLISTED = Place("")  # the far end of a port that the cabling leaves out

# A trickle of background pauses downstream does not explain a flood upstream.
_LEAST_CAUSE = 0.1
# Victims are shared among this many origins. Later ones get only those still unclaimed, to stay linear.
_FULL_WALKS = 16


@dataclass(eq=False)
class PausedBundle:
    """The paused cables from one device to another: all of them between switches, else one."""

    sender: str
    receiver: str
    hops: list[Hop] = field(default_factory=list)
    rate: float = 0
    share: float = 0  # of the rate that holds the link shut, 1 at most
    stalled: bool = False  # proved to be held shut
    suspect: bool = False  # paused enough for that, and not seen to move
    deadlocking: bool = False


class Trace(NamedTuple):
    storm: Storm
    start: tuple[PausedBundle, ...]  # the origin's own channels; for a deadlock, the cycle in order
    stalled: bool  # it holds a link shut that no worse origin explains


def trace(site: Site, traffic: Mapping[str, Traffic], down: Collection[Place]) -> list[Trace]:
    """Every origin whose pauses pass the spreading rate somewhere."""
    routes = _Routes(site, down)
    return [
        found
        for priority, channels in sorted(_paused_channels(site, traffic).items())
        for found in _Tracer(site, traffic, routes, priority, channels).origins()
    ]


def _paused_channels(site: Site, traffic: Mapping[str, Traffic]) -> dict[int, list[PausedBundle]]:
    limits = site.plan.thresholds
    cables: dict[tuple[int, Place, Place], tuple[float, float]] = {}
    for host, measured in traffic.items():
        for (port, queue), rates in measured.rates.items():
            received, sent = rates.received_rate or 0, rates.transmitted_rate or 0
            if received <= limits.noise_floor and sent <= limits.noise_floor:
                continue
            near = Place(host, port)
            far = far_end(site, near) or UNLISTED
            for cable, rate in (((queue, near, far), received), ((queue, far, near), sent)):
                if rate > limits.noise_floor:
                    cables[cable] = max(
                        cables.get(cable, (0, 0)), (rate, rate / stall_rate(measured.speeds[port]))
                    )
    channels: dict[int, dict[object, PausedBundle]] = defaultdict(dict)
    for (queue, sender, receiver), (rate, share) in cables.items():
        between_switches = sender.host in site.switches and receiver.host in site.switches
        name = (sender.host, receiver.host) if between_switches else (sender, receiver)
        channel = channels[queue].setdefault(name, PausedBundle(sender.host, receiver.host))
        channel.hops.append(Hop(sender, receiver, rate))
        channel.rate, channel.share = max(channel.rate, rate), max(channel.share, min(share, 1))
        if (own := traffic.get(sender.host)) and (key := (sender.port or "", queue)) in own.rates:
            channel.deadlocking |= key in own.deadlocks
            if own.is_flooded(key, limits):
                channel.stalled |= own.stalled.get(key, False)
                channel.suspect |= own.stalled.get(key, True)
    for channel in (channel for named in channels.values() for channel in named.values()):
        least = min(_LEAST_CAUSE * channel.rate, limits.spreading_rate)  # below it, a cable is no victim
        channel.hops = sorted(
            (hop for hop in channel.hops if hop.rate >= least), key=lambda hop: -round(hop.rate)
        )
    return {queue: list(named.values()) for queue, named in channels.items()}


class _Routes:
    """Whether any traffic crosses two channels in a row, on the links that are up."""

    def __init__(self, site: Site, down: Collection[Place]) -> None:
        self._site, self._down = site, down

    @cached_property
    def _loads(self) -> dict[str, Mapping[str, int]]:
        links = [
            link for link in self._site.fabric_links if link.a not in self._down and link.b not in self._down
        ]
        return {
            name: out
            for part in Mesh.of(self._site, links).parts()
            for name, out in channel_loads(part).items()
        }

    def joins(self, first: PausedBundle, second: PausedBundle) -> bool:
        switches = self._site.switches
        u, v, w = first.sender, first.receiver, second.receiver
        if u not in switches or w not in switches:
            return first.hops[0].receiver != second.hops[0].sender
        if self._site.plan.routing == "up-down":
            start, middle, end = (TIERS[switches[name].role] for name in (u, v, w))
            if start > middle < end:
                return False
        return bool(self._loads.get(u, {}).get(v, 0) & self._loads.get(v, {}).get(w, 0))


class _Tracer:
    """One priority."""

    def __init__(
        self,
        site: Site,
        traffic: Mapping[str, Traffic],
        routes: _Routes,
        priority: int,
        channels: list[PausedBundle],
    ) -> None:
        self._site, self._traffic, self._routes, self._priority = site, traffic, routes, priority
        self._channels = sorted(channels, key=lambda channel: (not channel.stalled, -channel.rate))
        self._leaving: dict[str, list[PausedBundle]] = defaultdict(list)
        # Into a switch, above the spreading rate.
        self._flooding: dict[str, list[PausedBundle]] = defaultdict(list)
        for channel in self._channels:
            if channel.sender in site.switches:
                self._leaving[channel.sender].append(channel)
            if channel.receiver in site.switches and channel.rate > site.plan.thresholds.spreading_rate:
                self._flooding[channel.receiver].append(channel)
        self._claimed: set[PausedBundle] = set()  # by any origin
        self._explained: set[PausedBundle] = set()  # by an origin that holds links shut
        self._walks = 0

    def origins(self) -> Iterator[Trace]:
        ends = [channel for channel in self._channels if self._is_end(channel)]
        edges = [end for end in ends if end.receiver not in self._traffic]
        # Two stuck NICs stall a whole ring of cables between their leaves, so they go before any cycle.
        for end in edges:
            if end.suspect:
                yield self._at_edge(end)
        yield from self._deadlocks()
        spreading_rate = self._site.plan.thresholds.spreading_rate
        for end in edges:
            if not end.suspect and end.rate > spreading_rate:
                yield self._at_edge(end)
        paused = (end for end in ends if end.rate > spreading_rate and end not in self._explained)
        congested = by_key((end.receiver, end) for end in paused if end.receiver in self._traffic)
        for host, inputs in congested.items():
            for kind, port in self._causes_inside(host):
                yield self._walk(kind, Place(host, port), inputs)
        for end in edges:  # a trickle is an origin only of a flood that nothing else explains
            if end.rate <= spreading_rate and not end.suspect and any(self._behind(end, self._claimed)):
                yield self._at_edge(end)
        for channel in self._channels:  # held shut by pauses that go round in circles
            if channel.stalled and channel not in self._explained:
                yield self._walk("congested-port", channel.hops[0].receiver._replace(port=None), [channel])

    def _causes(self, first: PausedBundle, second: PausedBundle) -> bool:
        return second.share >= _LEAST_CAUSE * first.share and self._routes.joins(first, second)

    def _is_end(self, channel: PausedBundle) -> bool:
        return not any(self._causes(channel, onward) for onward in self._leaving.get(channel.receiver, ()))

    def _behind(self, channel: PausedBundle, known: Collection[PausedBundle] = ()) -> Iterator[PausedBundle]:
        feeders = self._flooding.get(channel.sender, ())
        return (feeder for feeder in feeders if feeder not in known and self._causes(feeder, channel))

    def _at_edge(self, end: PausedBundle) -> Trace:
        """The pauses come from a server, or from a device whose counters are not at hand."""
        hop = end.hops[0]
        if hop.sender.host in self._site.switches and faces_server(
            self._site, end.sender, hop.sender.port or ""
        ):
            return self._walk("stuck-nic" if end.suspect else "slow-receiver", hop.sender, [end])
        return self._walk("untraced", hop.sender, [end])

    def _deadlocks(self) -> Iterator[Trace]:
        """Cables that count deadlocks come first. Where counters prove a cycle, routes do not matter."""
        inner = [channel for channel in self._channels if channel.receiver in self._traffic]
        searches: list[tuple[list[PausedBundle], Callable[[PausedBundle, PausedBundle], bool]]] = [
            ([channel for channel in inner if channel.deadlocking], lambda first, second: True),
            (
                [channel for channel in inner if channel.stalled],
                lambda first, second: second.receiver != first.sender,
            ),
            ([channel for channel in inner if channel.suspect], self._routes.joins),
        ]
        for held, waits_for in searches:
            while cycle := _cycle([channel for channel in held if channel not in self._explained], waits_for):
                yield self._walk("deadlock", min(channel.hops[0].sender for channel in cycle), cycle)

    def _causes_inside(self, host: str) -> list[tuple[StormKind, str | None]]:
        """The ports that are saturated and mark; else the one that marks most, or is busiest."""
        traffic = self._traffic[host]
        pressure = {
            port: (
                traffic.marks.get(port, 0),
                traffic.busy.get(port, 0) if rates.load is None else rates.load,
            )
            for (port, queue), rates in traffic.rates.items()
            if queue == self._priority
        }
        saturated = [
            port for port, (_, load) in pressure.items() if load >= self._site.plan.thresholds.saturated_share
        ]
        blind = [port for port, queue in traffic.blind if queue == self._priority]
        if blind and not saturated:  # a stuck NIC may be behind it, so no other port gets the blame
            return [("untraced", blind[0] if len(blind) == 1 else None)]
        ranked = sorted(saturated or pressure, key=pressure.__getitem__, reverse=True)
        marking = [port for port in ranked[:2] if saturated and pressure[port][0]]
        worst = ranked[0] if ranked and any(pressure[ranked[0]]) else None
        return [("congested-port", port) for port in marking] or [("congested-port", worst)]

    def _walk(self, kind: StormKind, origin: Place, start: Iterable[PausedBundle]) -> Trace:
        """Against the data, breadth first, to every victim."""
        switches, start = self._site.switches, tuple(start)
        self._walks += 1
        known = set(start) if self._walks <= _FULL_WALKS else self._claimed
        known.update(start)
        stuck = kind == "deadlock" or any(channel.suspect for channel in start)
        depths = {
            channel: int(channel.sender in switches and channel.receiver in switches) for channel in start
        }
        tree = list(start)
        for channel in tree:
            for feeder in self._behind(channel, known):
                if feeder in self._explained and not stuck:
                    continue  # a worse origin stops it anyway
                known.add(feeder)
                depths[feeder] = depths[channel] + (feeder.sender in switches)
                tree.append(feeder)
        self._claimed.update(tree)
        stalled = any(channel.stalled and channel not in self._explained for channel in tree)
        if stalled or kind == "deadlock" or (start[0].suspect and kind != "congested-port"):
            self._explained.update(tree)
        far = far_end(self._site, origin) if origin.host in switches else None
        senders = {channel.sender for channel in tree} - {UNLISTED.host}
        storm = Storm(
            kind,
            self._priority,
            origin,
            far if far and far.host not in switches else None,
            max(channel.rate for channel in start),
            tuple(hop for channel in tree for hop in channel.hops if UNLISTED not in hop[:2]),
            max(depths.values()),
            tuple(sorted(name for name in senders if name not in switches)),
        )
        return Trace(storm, start, stalled or any(channel.stalled for channel in start))


def _cycle(
    channels: list[PausedBundle], waits_for: Callable[[PausedBundle, PausedBundle], bool]
) -> list[PausedBundle]:
    leaving = by_key((channel.sender, channel) for channel in channels)
    graph = TopologicalSorter[PausedBundle](dict.fromkeys(channels, ()))
    for channel in channels:
        for onward in leaving.get(channel.receiver, ()):
            if waits_for(channel, onward):
                graph.add(onward, channel)
    try:
        graph.prepare()
    except CycleError as found:
        return list(found.args[1][:-1])
    return []
