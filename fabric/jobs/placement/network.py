"""Network communication distance (NCD): how many layers of switches traffic must climb."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property

from fabric.checks.rails import Switches, nics_of
from fabric.errors import FabriccError, InputError
from fabric.findings import Place
from fabric.grouping import connected_parts
from fabric.site.model import Site
from fabric.site.problems import suggestion

LAYERS = ("leaf", "spine", "core")
DISTANCES = (1, 2, 3, 10)  # meeting at a leaf, a spine, a core, or only further round

Reach = tuple[Switches, ...]  # for each distance: the leaves, spines, cores and connected parts that are met


class Network:
    """The data cables between servers and switches. Servers forward nothing."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._layer = {name: LAYERS.index(switch.role) for name, switch in site.switches.items()}
        self._neighbours: dict[str, set[str]] = {name: set() for name in site.switches}
        self.reach, self._above = cache(self._reach), cache(self._climb)
        # One object for equal sets: thousands of leaves see the same cores.
        self._shared: Callable[[Switches], Switches] = cache(lambda switches: switches)
        ports: dict[str, dict[str, str]] = defaultdict(dict)
        for link in site.fabric_links:
            for near, far in ((link.a, link.b), (link.b, link.a)):
                if far.host in self._layer and near.host in self._layer:
                    self._neighbours[near.host].add(far.host)
                elif far.host in self._layer:
                    ports[near.host][str(near.port)] = far.host
        self._parts: dict[str, str] = {}  # for each switch, one that stands for its connected part
        for part in connected_parts(self._neighbours):
            self._parts |= dict.fromkeys(part, min(part))
        # The switch at the end of each port, for the servers that have any, in inventory order.
        self.ports = {name: ports[name] for name in site.servers if name in ports}
        if not self.ports:
            raise InputError("no server is cabled to a switch", "list the servers' cables in cabling.csv")

    def nics(self, server: str) -> dict[str, Switches]:
        return nics_of(self.site.servers[server], self.ports[server])

    def switches(self, end: Place) -> Switches:
        """Those that a server, a bond or a port is cabled to; none if it has no such NIC."""
        ports = self.ports[end.host]
        if end.port is None:
            return frozenset(ports.values())
        members = self.site.servers[end.host].bonds.get(end.port, (end.port,))
        return frozenset(ports[member] for member in members if member in ports)

    def end(self, text: str) -> Place:
        """`host` or `host:port`."""
        host, _, port = (text, "", "") if text in self.site.servers else text.partition(":")
        end = Place(self.server(host), port or None)
        if not self.switches(end):
            legal = ", ".join(dict.fromkeys([*self.ports[end.host], *self.nics(end.host)]))
            raise InputError(f"`{end.host}` has no data cable at `{port}`", f"use one of {legal}")
        return end

    def server(self, name: str) -> str:
        """The inventory's spelling of a cabled server's name."""
        name = self.known(name)
        if name not in self.ports:
            raise InputError(f"`{name}` has no data cable to a switch", "add its cables to cabling.csv")
        return name

    def known(self, name: str) -> str:
        if name in self.site.servers:
            return name
        if name.lower() in self._aliases:
            return self._aliases[name.lower()]
        help = suggestion(name, self.site.servers, "name a host whose role is `server`")
        raise InputError(f"the inventory has no server `{name[:80]}`", help)

    @cached_property
    def _aliases(self) -> Mapping[str, str]:
        """Lower-case names, the scheduler's too, since lists of free servers come from there."""
        servers = self.site.servers
        declared = {node_name(self.site, name).lower(): name for name in servers}
        return declared | {name.lower(): name for name in servers}

    def distance(self, a: Place, b: Place) -> int | None:
        """The least over all pairs of NICs; None where no path exists."""
        return 0 if a == b else _distance(self.reach(self.switches(a)), self.reach(self.switches(b)))

    def ncd(self, a: Place, b: Place) -> int:
        distance = self.distance(a, b)
        if distance is None:
            raise FabriccError(
                f"no path through switches joins `{a}` and `{b}`", "check the cabling's uplinks"
            )
        return distance

    def matrix(self, ends: Sequence[Place]) -> list[list[int | None]]:
        """Ends on the same switches share their work."""
        reaches = [self.reach(self.switches(end)) for end in ends]
        kinds = {reach: number for number, reach in enumerate(dict.fromkeys(reaches))}
        between = [[_distance(a, b) for b in kinds] for a in kinds]
        numbered = [(end, kinds[reach]) for end, reach in zip(ends, reaches, strict=True)]
        return [[0 if a == b else between[row][column] for b, column in numbered] for a, row in numbered]

    def _reach(self, switches: Switches) -> Reach:
        above = frozenset().union(*map(self._above, switches))
        layers = (frozenset(each for each in above if self._layer[each] == at) for at in range(len(LAYERS)))
        return tuple(map(self._shared, (*layers, frozenset(self._parts[switch] for switch in switches))))

    def _climb(self, switch: str) -> Switches:
        """The switch, and all that are reached from it going up."""
        above = (other for other in self._neighbours[switch] if self._layer[other] > self._layer[switch])
        return frozenset([switch]).union(*map(self._above, above))


def node_name(site: Site, server: str) -> str:
    """What the scheduler calls this server."""
    return str(site.servers[server].data.get("node_name") or server)


def _distance(a: Reach, b: Reach) -> int | None:
    meetings = zip(DISTANCES, a, b, strict=True)
    return next((distance for distance, ours, theirs in meetings if not ours.isdisjoint(theirs)), None)
