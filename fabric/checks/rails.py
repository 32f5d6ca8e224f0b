"""Rails: the same NIC of neighbouring servers belongs on the same leaf. `check` and `topology` both ask."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from fabric.checks.mesh import peers
from fabric.findings import Place
from fabric.site.model import Server, Site

RAIL_HELP = "collectives run at the speed of the slowest rail: compare the cabling with `fabricc discover`"

Switches = frozenset[str]


class Stray(NamedTuple):
    nic: Place
    switches: Switches
    usual: Switches


def nics_of(server: Server, ports: Mapping[str, str]) -> dict[str, Switches]:
    """Each NIC's switches, from the switch at each port. A bond is one NIC."""
    nics = {port: frozenset((switch,)) for port, switch in ports.items()}
    for bond, members in server.bonds.items():
        if switches := frozenset(ports[member] for member in members if nics.pop(member, None)):
            nics[bond] = switches
    return nics


def homes(popularity: Counter[Switches]) -> dict[Switches, Switches]:
    """For each set of switches, the most usual set of its cluster.

    A set joins the cluster with which it shares most switches, if that is at least half. So one stray
    cable does not fuse two clusters, as it would if any shared switch were enough.
    """
    founders: dict[str, list[Switches]] = defaultdict(list)
    home: dict[Switches, Switches] = {}
    for switches, _ in popularity.most_common():
        shared = Counter(founder for switch in sorted(switches) for founder in founders[switch])
        close = (
            other for other, count in shared.most_common() if 2 * count >= min(len(switches), len(other))
        )
        home[switches] = next(close, switches)
        for switch in switches if home[switches] is switches else ():
            founders[switch].append(switches)
    return home


def strays(neighbours: Mapping[str, Mapping[str, Switches]]) -> Iterator[Stray]:
    """From each server's NICs: those that share no switch with the same NIC of most of these servers."""
    rails: dict[str, dict[str, Switches]] = defaultdict(dict)
    for server, nics in neighbours.items():
        for nic, switches in nics.items():
            rails[nic][server] = switches
    for nic, cabled in rails.items():
        usual = Counter(cabled.values()).most_common(1)[0][0]
        for server, switches in cabled.items():
            if switches.isdisjoint(usual):
                yield Stray(Place(server, nic), switches, usual)


def strays_of(site: Site) -> Iterator[Stray]:
    """Servers are neighbours if they share most of their leaves."""
    if all(len(site.cables[name]) < 2 for name in site.servers):
        return
    nics, leaves = {}, {}
    for name, server in site.servers.items():
        ports = {port: end.host for port, end in peers(site, name).items() if end.host in site.switches}
        if own := frozenset(peer for peer in ports.values() if site.switches[peer].role == "leaf"):
            nics[name], leaves[name] = nics_of(server, ports), own
    home = homes(Counter(leaves.values()))
    groups: dict[Switches, dict[str, dict[str, Switches]]] = defaultdict(dict)
    for name, own in leaves.items():
        groups[home[own]][name] = nics[name]
    for neighbours in groups.values():
        yield from strays(neighbours)
