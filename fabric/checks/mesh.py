"""The switches and the cables between them, as a graph."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from fabric.findings import Place
from fabric.site.model import Link, Site

Pair = tuple[str, str]


def peers(site: Site, host: str) -> dict[str, Place]:
    """The far end of each cabled port."""
    return {port: link.other(host) for port, link in site.cables[host].items() if port}


def far_end(site: Site, near: Place) -> Place | None:
    link = site.cables.get(near.host, {}).get(near.port)
    return link.other(near.host) if link else None


@dataclass(frozen=True)
class Mesh:
    cables: Mapping[str, Mapping[str, int]]  # how many, by switch and neighbour
    bearers: frozenset[str]  # the switches with hosts: where traffic starts and ends
    lossy: frozenset[Pair] = frozenset()  # neighbours without PFC between them, in both orders
    # Deadlock prevention: traffic between two of these neighbours of a switch leaves the priority.
    guarded: Mapping[str, frozenset[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, site: Site, links: Iterable[Link] | None = None) -> "Mesh":
        """From the links that are up; by default, all."""
        cables: dict[str, dict[str, int]] = {name: {} for name in site.switches}
        bearers = set()
        for link in site.fabric_links if links is None else links:
            a, b = link.a.host, link.b.host
            if a in cables and b in cables:
                cables[a][b] = cables[b][a] = cables[a].get(b, 0) + 1
            else:
                bearers.add(a if a in cables else b)
        return cls(cables, frozenset(bearers.intersection(cables) | _leaves_with_unlisted_hosts(site)))

    @property
    def pairs(self) -> list[Pair]:
        return [(a, b) for a, neighbours in self.cables.items() for b in neighbours if a < b]

    def without(self, pairs: Iterable[Pair]) -> "Mesh":
        """After every cable between each pair has failed."""
        cables = dict(self.cables)
        for pair in pairs:
            for near, far in (pair, pair[::-1]):
                cables[near] = {name: count for name, count in cables[near].items() if name != far}
        return replace(self, cables=cables)

    def parts(self) -> Iterator["Mesh"]:
        """The connected parts."""
        seen: set[str] = set()
        for start in self.cables:
            if start in seen:
                continue
            seen.add(start)
            members = [start]
            for member in members:
                if not seen.issuperset(self.cables[member]):
                    members += (name for name in self.cables[member] if name not in seen)
                    seen.update(self.cables[member])
            cables = {name: self.cables[name] for name in members}
            yield replace(self, cables=cables, bearers=self.bearers.intersection(cables))


def _leaves_with_unlisted_hosts(site: Site) -> set[str]:
    """A cabling sheet may leave the servers out."""
    no_servers = not any(site.cables[name] for name in site.servers)
    return {
        name
        for name, switch in site.switches.items()
        if switch.role == "leaf" and (no_servers or len(switch.ports) > len(site.cables[name]))
    }
