"""What a distance between whole servers hides."""

from collections.abc import Collection, Iterator, Sequence

from fabric.checks.rails import RAIL_HELP, strays
from fabric.findings import Finding, Place
from fabric.jobs.placement.network import Network
from fabric.jobs.placement.tree import SwitchGroup, build_tree, walk
from fabric.site.hostlist import fold


def uneven_rails(network: Network, a: Place, b: Place) -> Iterator[Finding]:
    """The NICs of the same name that are further apart than their two servers."""
    if a.port or b.port or a == b:
        return
    least, theirs = network.ncd(a, b), network.nics(b.host)
    for nic in (nic for nic in network.nics(a.host) if nic in theirs):
        ends = Place(a.host, nic), Place(b.host, nic)
        if (distance := network.distance(*ends)) != least:
            apart = f"is at distance {distance}" if distance else "has no path"
            message = f"`{a}` and `{b}` are at distance {least}, but their rail `{nic}` {apart}"
            yield Finding("miscabled-rail", "warning", message, RAIL_HELP, ends)


def stray_rails(
    network: Network, servers: Collection[str], nic: str | None = None, whole: Sequence[SwitchGroup] = ()
) -> Iterator[Finding]:
    """The NICs of these servers that share no leaf with the same NIC of most servers in their group.

    The groups are those of the `whole` tree: in one rail or a few servers, the stray could be the majority.
    """
    wanted = set(servers)
    for group in walk(whole or build_tree(network)):
        if wanted.isdisjoint(group.servers):
            continue
        for end, switches, usual in strays({server: network.nics(server) for server in group.servers}):
            if end.host in wanted and nic in (None, end.port):
                message = (
                    f"rail `{end.port}` goes to `{fold(switches)}`, but its neighbours use `{fold(usual)}`"
                )
                yield Finding("miscabled-rail", "warning", message, RAIL_HELP, (end,))


def gaps(network: Network, roots: Sequence[SwitchGroup]) -> Iterator[Finding]:
    """What keeps the tree from covering every server."""
    if uncabled := tuple(Place(name) for name in network.site.servers if name not in network.ports):
        message = "servers without a data cable to a switch are left out"
        yield Finding("server-uncabled", "warning", message, "add their cables to cabling.csv", uncabled)
    if len(roots) > 1:
        message = f"the fabric falls into {len(roots)} parts, and no job can span two"
        where = tuple(Place(root.all_servers()[0]) for root in roots)
        yield Finding("fabric-split", "warning", message, "check the cabling's uplinks", where)
