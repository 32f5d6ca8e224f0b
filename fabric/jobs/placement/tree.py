"""The fabric as a tree, which schedulers need: rails and parallel switches merge into one group."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from fabric.checks.rails import Switches, homes
from fabric.errors import InputError
from fabric.findings import Place
from fabric.grouping import by_key
from fabric.jobs.placement.network import DISTANCES, LAYERS, Network, Reach

TIER_NAMES = (*LAYERS, "fabric")


@dataclass(eq=False)
class SwitchGroup:
    """Switches that serve the same servers. Tier 1 holds servers; higher tiers hold groups."""

    tier: int
    reach: Reach  # of its most usual member
    children: list["SwitchGroup"] = field(default_factory=list)
    servers: list[str] = field(default_factory=list)

    @property
    def switches(self) -> list[str]:
        return sorted(self.reach[self.tier - 1], key=lambda name: (len(name), name)) if self.tier <= 3 else []

    @property
    def name(self) -> str:
        """Not yet unique, nor fit for any scheduler."""
        if switches := self.switches:
            return switches[0] if len(switches) == 1 else f"{switches[0]}-group"
        return f"{self.servers[0]}-uplink" if self.servers else "fabric"

    @property
    def kind(self) -> str:
        return TIER_NAMES[self.tier - 1]

    @property
    def distance(self) -> int:
        """Between members that meet here."""
        return DISTANCES[self.tier - 1]

    def all_servers(self) -> list[str]:
        return [server for group in walk([self]) for server in group.servers]


def walk(groups: Iterable[SwitchGroup]) -> Iterator[SwitchGroup]:
    """Children before their parent."""
    for group in groups:
        yield from walk(group.children)
        yield group


def build_tree(
    network: Network, nic: str | None = None, servers: Iterable[str] | None = None
) -> list[SwitchGroup]:
    """One root for each connected part of the fabric. With `nic`, only that rail counts."""
    ends = (Place(server, nic) for server in (network.ports if servers is None else servers))
    attached = by_key((switches, end.host) for end in ends if (switches := network.switches(end)))
    if not attached:
        legal = dict.fromkeys(name for server in network.ports for name in network.nics(server))
        raise InputError(f"no selected server has a data cable at `{nic}`", f"use one of {', '.join(legal)}")
    groups = _leaf_groups(network, attached)
    for tier in range(2, len(TIER_NAMES) + 1):
        groups = _next_tier(groups, tier)
    return groups


def _leaf_groups(network: Network, attached: dict[Switches, list[str]]) -> list[SwitchGroup]:
    position = {server: number for number, server in enumerate(network.ports)}
    alike = [
        SwitchGroup(1, network.reach(switches), servers=servers) for switches, servers in attached.items()
    ]
    groups = []
    for cluster in _clusters(alike, 1):
        servers = sorted((server for each in cluster for server in each.servers), key=position.__getitem__)
        # Servers that hang on a spine share no leaf, even with each other.
        together = [servers] if cluster[0].reach[0] else [[server] for server in servers]
        groups += [SwitchGroup(1, cluster[0].reach, servers=members) for members in together]
    return groups


def _next_tier(groups: Sequence[SwitchGroup], tier: int) -> list[SwitchGroup]:
    position = {group: number for number, group in enumerate(groups)}
    return [
        SwitchGroup(tier, cluster[0].reach, sorted(cluster, key=position.__getitem__))
        if cluster[0].reach[tier - 1] and (tier <= len(LAYERS) or len(cluster) > 1)
        else cluster[0]
        for cluster in _clusters(groups, tier)
    ]


def _clusters(groups: Sequence[SwitchGroup], tier: int) -> list[list[SwitchGroup]]:
    """The groups that meet at this tier, the most usual one first."""
    popularity: Counter[Switches] = Counter()
    for group in groups:
        popularity[group.reach[tier - 1]] += len(group.all_servers())
    home = homes(popularity)
    clusters = by_key((home[group.reach[tier - 1]] or group, group) for group in groups)
    return [
        sorted(cluster, key=lambda group: group.reach[tier - 1] != founder)
        for founder, cluster in clusters.items()
    ]
