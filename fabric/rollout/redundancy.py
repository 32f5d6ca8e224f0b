"""What it costs to take cables out of service, on top of those that are already down."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from fabric.checks.cycles import cycle_among
from fabric.findings import Place
from fabric.site.model import Site
from fabric.site.ports import Port

TIERS = {"leaf": 1, "spine": 2, "core": 3}  # a server is 0

Cables = set[int] | frozenset[int]  # positions in `Site.fabric_links`
Group = Mapping[str, list[int]]  # switches that stand in for each other, with the cables to each


@dataclass(frozen=True)
class Harm:
    servers: frozenset[str] = frozenset()  # cut off, on one rail at least
    breaches: frozenset[str] = frozenset()  # the rules of redundancy that are broken, in words

    def __bool__(self) -> bool:
        return bool(self.servers or self.breaches)

    def __or__(self, other: "Harm") -> "Harm":
        return Harm(self.servers | other.servers, self.breaches | other.breaches)

    @classmethod
    def total(cls, harms: Iterable["Harm"]) -> "Harm":
        distinct = set(harms)
        servers = frozenset(server for harm in distinct for server in harm.servers)
        return cls(servers, frozenset(breach for harm in distinct for breach in harm.breaches))

    def __sub__(self, other: "Harm") -> "Harm":
        return Harm(self.servers - other.servers, self.breaches - other.breaches)


class Redundancy:
    """The cabling as groups of cables that stand in for each other."""

    def __init__(self, site: Site, down: Collection[Place] = frozenset()) -> None:
        self.site = site
        self.links = site.fabric_links
        self.dead = {cable for cable, link in enumerate(self.links) if link.a in down or link.b in down}
        self.cables: dict[str, dict[str | None, int]] = defaultdict(dict)
        self.uplinks: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self.downlinks: dict[str, list[int]] = defaultdict(list)
        self.peers: dict[str, set[str]] = defaultdict(set)
        self.nics: dict[Place, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        self.nics_on: dict[str, set[Place]] = defaultdict(set)
        self._nic_of: dict[int, Place] = {}
        self._climbs_from: dict[int, str] = {}
        self._uplink_speeds: dict[str, dict[int, int]] = defaultdict(dict)
        for cable, link in enumerate(self.links):
            self._add(cable, *sorted((link.a, link.b), key=lambda end: self._tier(end.host)))

    def _tier(self, host: str) -> int:
        return TIERS[self.site.switches[host].role] if host in self.site.switches else 0

    def _add(self, cable: int, low: Place, high: Place) -> None:
        self.cables[low.host][low.port] = self.cables[high.host][high.port] = cable
        if self._tier(low.host) == self._tier(high.host):
            self.peers[low.host].add(high.host)
            self.peers[high.host].add(low.host)
            return
        self.downlinks[high.host].append(cable)
        if self._tier(low.host):
            self.uplinks[low.host][high.host].append(cable)
            self._uplink_speeds[low.host][cable] = self._speed(cable)
            self._climbs_from[cable] = low.host
            return
        server = self.site.servers.get(low.host)
        bonds = (name for name, members in (server.bonds if server else {}).items() if low.port in members)
        nic = Place(low.host, next(bonds, low.port))
        self.nics[nic][high.host].append(cable)
        self.nics_on[high.host].add(nic)
        self._nic_of[cable] = nic

    def cables_of(self, host: str, ports: Iterable[str] | None = None) -> frozenset[int]:
        """The live cables on some ports of a switch, or on all."""
        own = self.cables[host]
        chosen = own.values() if ports is None else (own[port] for port in ports if port in own)
        return frozenset(chosen) - self.dead

    def rail_mates(self, host: str) -> set[str]:
        """The switches that hold another unbonded NIC of a server that depends on this one."""
        servers = {nic.host for nic in self.nics_on[host] if len(self.nics[nic]) == 1}
        return {mate for server in servers for mate in self._sole_switches[server]} - {host}

    @cached_property
    def _sole_switches(self) -> Mapping[str, set[str]]:
        switches: dict[str, set[str]] = defaultdict(set)
        for nic, group in self.nics.items():
            if len(group) == 1:
                switches[nic.host].update(group)
        return switches

    def harms_near(self, cables: Cables, gone: Cables) -> Iterator[Harm]:
        """Each harm around `cables` once all of `gone` is out. `gone` includes them and the dead ones."""
        nics = {self._nic_of[cable] for cable in cables if cable in self._nic_of}
        for host in {self._climbs_from[cable] for cable in cables if cable in self._climbs_from}:
            if self.nics_on[host] and not self._reaches_up(host, gone):
                nics |= self.nics_on[host]  # its servers say it all
            elif breaches := frozenset(self._uplink_breaches(host, gone)):
                yield Harm(breaches=breaches)
        for nic in nics:
            if not self._works(nic, gone) and self._works(nic, self.dead):
                yield Harm(frozenset({nic.host}))
            elif self._overdrawn(self.nics[nic], gone):
                yield Harm(breaches=frozenset({f"too many switches of {nic} are out"}))

    def _works(self, nic: Place, gone: Cables) -> bool:
        return any(
            not gone.issuperset(cables) and self._reaches_up(host, gone)
            for host, cables in self.nics[nic].items()
        )

    def _reaches_up(self, host: str, gone: Cables) -> bool:
        return not self.uplinks[host] or not gone.issuperset(self._uplink_speeds[host])

    def _overdrawn(self, group: Group, gone: Cables) -> bool:
        out = sum(map(gone.issuperset, group.values()))
        limit = self.site.plan.rollout.max_out_per_group
        return out > limit and out > sum(map(self.dead.issuperset, group.values()))

    def _uplink_breaches(self, host: str, gone: Cables) -> Iterator[str]:
        if self.downlinks[host] and gone.issuperset(self.downlinks[host]):
            return  # it carries nothing meanwhile
        if self._overdrawn(self.uplinks[host], gone):
            yield f"too many switches above {host} are out"
        speeds, share = self._uplink_speeds[host], self.site.plan.rollout.min_uplink_share
        if sum(speed for cable, speed in speeds.items() if cable not in gone) < share * sum(speeds.values()):
            yield f"{host} keeps under {share:.0%} of its uplink capacity"

    def _speed(self, cable: int) -> int:
        host, port = self.links[cable].a
        assert isinstance(port, Port)
        return self.site.switches[host].speed(port) or port.gbps // 4

    def harm_across(self, gone: Cables) -> Harm:
        """The harm that only the whole fabric shows: leaves that lose each other, and a deadlock cycle."""
        before, after = self._reach_now, self._reach(gone)
        live = sum(self._bits[host] for host in after)
        parted = [host for host, reach in after.items() if before[host] & live & ~reach]
        if parted:
            return Harm(frozenset(nic.host for host in parted for nic in self.nics_on[host]))
        if self._has_cycle(gone, after) and not self._has_cycle_now:
            return Harm(breaches=frozenset({"the detours can form a PFC deadlock cycle"}))
        return Harm()

    @cached_property
    def _bits(self) -> Mapping[str, int]:
        return {host: 1 << position for position, host in enumerate(self.site.switches)}

    @cached_property
    def _reach_now(self) -> Mapping[str, int]:
        return self._reach(self.dead)

    def _reach(self, gone: Cables) -> dict[str, int]:
        """For each leaf in service, the leaves that it reaches by an up-down path, as bits."""
        leaves = [
            host
            for host, switch in self.site.switches.items()
            if switch.role == "leaf"
            and self._reaches_up(host, gone)
            and not (self.downlinks[host] and gone.issuperset(self.downlinks[host]))
        ]
        hops = [
            (low, high)
            for low in sorted(self.site.switches, key=self._tier)
            for high, cables in self.uplinks[low].items()
            if not gone.issuperset(cables)
        ]
        reach = dict.fromkeys(self.site.switches, 0) | {host: self._bits[host] for host in leaves}
        for low, high in hops:
            reach[high] |= reach[low]
        for low, high in reversed(hops):
            reach[low] |= reach[high]
        return {host: reach[host] for host in leaves}

    @cached_property
    def _has_cycle_now(self) -> bool:
        return self._has_cycle(self.dead, self._reach_now)

    def _has_cycle(self, gone: Cables, reach: Mapping[str, int]) -> bool:
        if self.site.plan.routing == "up-down":
            return False
        if self._is_leaf_and_spine and _are_islands(reach, self._bits):
            return False  # every path is leaf, spine, leaf
        return bool(
            cycle_among(self.site, [link for cable, link in enumerate(self.links) if cable not in gone])
        )

    @cached_property
    def _is_leaf_and_spine(self) -> bool:
        return all(
            switch.role == "leaf" or not (self.uplinks[host] or self.nics_on[host] or self.peers[host])
            for host, switch in self.site.switches.items()
        )


def _are_islands(reach: Mapping[str, int], bits: Mapping[str, int]) -> bool:
    """Whether each leaf reaches just those leaves that reach the same ones as itself."""
    islands: dict[int, int] = defaultdict(int)
    for host, others in reach.items():
        islands[others] |= bits[host]
    return all(others == members for others, members in islands.items())
