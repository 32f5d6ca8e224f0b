"""The fabric's routing as time passes: who peers with whom, and how much each cable carries for it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from fabric.lab.routing.paths import BgpFeed, NextHop, Selection, Ways, by_bgp, flows, shortest
from fabric.lab.routing.router import FAMILIES, Offer, Router, value
from fabric.lab.spec import End
from fabric.lab.stanzas import headers
from fabric.lab.traffic import Load, Meter, line_rate

if TYPE_CHECKING:
    from fabric.lab.network import Lab

PEERING_S = 3.0  # from a link's coming up to its neighbours'
_KEEPALIVES = 1e-6  # of the usual load: a drained cable is not silent
_MAX_COST = 65535


class BgpSession(NamedTuple):
    switch: str
    peer: str  # its address
    family: int


class Underlay:
    """Each leaf has one prefix, and sends as much to each other leaf. It rests until a switch routes."""

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._now = lab.timeline.now
        self.routers: dict[str, Router] = {}
        self.prefixes: Counter[BgpSession] = Counter()
        self.neighbours: dict[End, End] = {}  # OSPF's, by interface
        self._owners: dict[str, End] = {}  # of each address
        self._usable_from: dict[End, float] = {}  # for a port that came up
        self._booted: dict[tuple[str, int | None], float] = {}  # by switch and BGP family; None is OSPF
        self._advertised: dict[BgpSession, Offer] = {}
        self._updates: set[BgpSession] = set()
        self._cables: dict[End, list[End]] = {}  # the usable ports of each interface
        self._alarm = 0.0  # the last one set: a boot brings many links up at once
        self._chosen_from: object = None
        self._shares: dict[End, float] = {}

    def link_came_up(self, end: End) -> None:
        if self.routers:
            self._usable_from[end] = self._wake_after(PEERING_S)

    def booted(self, switch: str) -> None:
        for protocol in (None, *FAMILIES) if switch in self.routers else ():
            seconds = Router(self._lab.switches[switch].running).startup_seconds(protocol)
            self._booted[switch, protocol] = self._now() if seconds else -math.inf  # typed later, it waits
            self._wake_after(seconds)

    def end_bgp_startup(self, switch: str) -> None:
        for family in FAMILIES:
            self._booted.pop((switch, family), None)
        self.update()

    def update(self, *changed: str) -> None:
        """Follow a change to these switches' configurations or links, or the passing of time."""
        switches = self._lab.switches
        configs = (switches[name].running for name in changed)
        if not self.routers and not any(headers(one, "bgp") or headers(one, "ospf") for one in configs):
            return
        self.routers |= {
            name: Router(switches[name].running) for name in (changed if self.routers else switches)
        }
        self._owners = {
            address: End(name, interface)
            for name, router in self.routers.items()
            for address, interface in router.addresses.items()
        }
        self._cables = {}
        for end in self._fabric_ports():
            if end not in self._lab.down and self._usable_from.get(end, 0) <= self._now():
                self._cables.setdefault(self._interface(end), []).append(end)
        self._advertise()
        self._choose_paths()
        self._set_meters()

    def state(self, session: BgpSession) -> str:
        """A peer that the lab does not play is taken to be well."""
        router, far = self.routers[session.switch], self._owners.get(session.peer)
        if router.ignores(session.peer):
            return "Idle"
        return "Established" if far is None or self._answering(session) else "Connect"

    def sessions(self, switch: str, family: int) -> list[BgpSession]:
        router = self.routers[switch]
        return [BgpSession(switch, peer, family) for peer in router.peers if router.exchanges(peer, family)]

    def _wake_after(self, seconds: float) -> float:
        seconds /= self._lab.options.time_scale
        due = self._now() + seconds
        if 0 < seconds < math.inf and self._alarm != due:
            self._alarm = due
            self._lab.timeline.after(seconds, self.update)
        return due

    def _starting(self, switch: str, protocol: int | None) -> bool:
        seconds = self.routers[switch].startup_seconds(protocol) / self._lab.options.time_scale
        return self._now() < self._booted.get((switch, protocol), -math.inf) + min(seconds, 1e9)

    def _fabric_ports(self) -> Iterator[End]:
        """Both ends of each cable between switches."""
        switches = self._lab.switches
        for ends in self._lab.peers.items():
            if all(end.device in switches and end.port in switches[end.device].plugged for end in ends):
                yield ends[0]

    def _interface(self, end: End) -> End:
        interface = self._lab.switches[end.device].running.interfaces.get(end.port)
        return End(end.device, (interface and interface.trunk) or end.port)

    def _facing(self, interface: End) -> End | None:
        ports = self._cables.get(interface)
        return self._interface(self._lab.peers[ports[0]]) if ports else None

    def _answering(self, session: BgpSession) -> BgpSession | None:
        """The other half of a session that is up. One between loopbacks needs both switches on a cable."""
        far = self._owners.get(session.peer)
        ours = self.routers[session.switch]
        if far is None or ours.ignores(session.peer):
            return None
        theirs, near = self.routers[far.device], self._facing(far)
        if far.port.startswith(("LoopBack", "Vlanif")):
            linked = {session.switch, far.device} <= {end.device for end in self._cables}
            addresses = [one for one, name in ours.addresses.items() if linked and name[:4] == far.port[:4]]
        else:
            addresses = [one for one, name in ours.addresses.items() if near == (session.switch, name)]
        for address in addresses:
            numbers = ours.peer_number(session.peer), theirs.peer_number(address)
            willing = theirs.exchanges(address, session.family) and not theirs.ignores(address)
            if (
                willing
                and numbers == (theirs.number, ours.number)
                and (":" in address) == (":" in session.peer)
            ):
                return BgpSession(far.device, address, session.family)
        return None

    def _wanted(self, session: BgpSession) -> Offer:
        switch, peer, family = session
        return self.routers[switch].offer(peer, family, self._starting(switch, family))

    def _advertise(self) -> None:
        """A new session hears at once. Any other waits a whole update interval, which is the worst case."""
        sessions = (
            one for name in self.routers for family in FAMILIES for one in self.sessions(name, family)
        )
        wanted = {session: self._wanted(session) for session in sessions if self._answering(session)}
        self._advertised = {one: self._advertised.get(one, offer) for one, offer in wanted.items()}
        late: dict[int, list[BgpSession]] = {}
        for session, offer in wanted.items():
            if offer != self._advertised[session] and session not in self._updates:
                self._updates.add(session)
                seconds = self.routers[session.switch].update_interval(session.peer, session.family)
                late.setdefault(seconds, []).append(session)
        for seconds, due in late.items():
            self._lab.timeline.after(seconds / self._lab.options.time_scale, partial(self._send, due))

    def _send(self, sessions: list[BgpSession]) -> None:
        self._updates.difference_update(sessions)
        for session in sessions:
            self._advertised.pop(session, None)
        self.update()

    def _feeds(self, family: int) -> list[BgpFeed]:
        feeds = []
        for session, offer in self._advertised.items():
            via, receiver = self._owners[session.peer], self._answering(session)
            if session.family == family and via in self._cables and receiver:
                loops = value(self.routers[via.device].about(receiver.peer, family), "(allow-as-loop).*")
                feeds.append(BgpFeed(NextHop(via, session.switch), receiver.peer, offer, bool(loops)))
        return sorted(
            feeds, key=lambda feed: [part.zfill(3) for part in self.routers[feed.hop.to].id.split(".")]
        )

    def _ospf_costs(self) -> dict[NextHop, int]:
        areas = {end: self.routers[end.device].area(end.port) for end in self._cables}
        facing = ((end, self._facing(end)) for end, area in areas.items() if area)
        self.neighbours = {end: far for end, far in facing if far and areas.get(far) == areas[end]}
        stubs = {name for name, router in self.routers.items() if router.stub or self._starting(name, None)}
        return {
            NextHop(end, far.device): _MAX_COST if end.device in stubs else 1
            for end, far in self.neighbours.items()
        }

    def _static_hops(self, switch: str) -> list[NextHop]:
        owners = filter(None, map(self._owners.get, self.routers[switch].static_next_hops))
        return [
            NextHop(via, far.device) for far in owners if (via := self._facing(far)) and via.device == switch
        ]

    def _sharing_subnets(self, leaf: str, leaves: list[str]) -> list[str]:
        """The leaves of bonded servers all lead to the same subnet."""
        own = self.routers[leaf].subnets
        return [other for other in leaves if other == leaf or own & self.routers[other].subnets]

    def _choose_paths(self) -> None:
        """Each protocol and family that has neighbours carries an equal part of the traffic."""
        costs, feeds = self._ospf_costs(), {family: self._feeds(family) for family in FAMILIES}
        choosers = {
            family: {name: Selection.of(router, family) for name, router in self.routers.items()}
            for family in FAMILIES
        }
        leaves = [name for name, switch in self._lab.switches.items() if switch.spec.role == "leaf"]
        pinned = {leaf: hops for leaf in leaves if (hops := self._static_hops(leaf))}
        if self._chosen_from == (costs, feeds, choosers, pinned):
            return
        self._chosen_from, self.prefixes = (costs, feeds, choosers, pinned), Counter()
        racks = [self._sharing_subnets(leaf, leaves) for leaf in leaves]
        origins = [{leaf: _MAX_COST * self.routers[leaf].stub_subnets for leaf in rack} for rack in racks]
        ways: list[Ways] = [shortest(origin, costs) for origin in origins if costs]
        for family in filter(feeds.get, FAMILIES):
            for rack in racks:
                found, accepted = by_bgp(rack, feeds[family], choosers[family])
                ways.append(found)
                self.prefixes.update(
                    BgpSession(feed.hop.via.device, feed.address, family) for feed in accepted
                )
        if ways or self._shares:
            ways = [[(name, pinned.get(name, hops)) for name, hops in one] for one in ways]
            cables = {
                NextHop(self._interface(end), self._lab.peers[end].device): 1 for end in self._fabric_ports()
            }
            even = flows((shortest(dict.fromkeys(rack, 0), cables) for rack in racks), leaves)
            sent = flows(ways, leaves)
            protocols = len(ways) / len(leaves) or 1
            self._shares = {via: sent[via] / protocols / (even[via] or len(leaves)) for via, _ in cables}

    def _set_meters(self) -> None:
        """Traffic to a leaf's own servers stays on their cables, whatever the routes are."""
        between_switches = set(self._fabric_ports())
        for end in self._lab.peers if self._shares else ():
            switch = self._lab.switches.get(end.device)
            if not switch or end.port not in switch.plugged:
                continue
            full, load = line_rate(switch.speed(end.port)), self._lab.options.routed_load
            usual = Meter(Load(packets=load * full), since=self._now(), running=switch.is_up(end.port))
            meter = switch.meters.setdefault(end.port, usual)
            if end in between_switches:
                meter.settle(self._now())
                share = max(self._shares.get(self._interface(end), 0), _KEEPALIVES)
                meter.routed = min(share, full / (meter.rates.packets or 1))
