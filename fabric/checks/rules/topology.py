"""The shape of the fabric: cabling that looks like a mistake, and switches that nothing can replace."""

import re
from collections import Counter
from collections.abc import Iterator
from math import inf

from fabric.checks.mesh import Mesh
from fabric.checks.rails import RAIL_HELP, strays_of
from fabric.checks.rules.survey import Result
from fabric.findings import Finding, NotEvaluated, Place, Source
from fabric.grouping import by_key
from fabric.site.cablecheck import unlisted_servers
from fabric.site.model import Server, Site, Switch
from fabric.site.ports import Port
from fabric.words import counted, listed

_NAMES_SHOWN = 6
# The usual reach in metres at 25 Gb/s and above, by a word in the cabling's `medium`. The first match holds.
_REACH_M = {
    r"lr\d?": 10_000,
    r"fr\d?|cwdm4": 2000,
    r"dr\d?|psm4": 500,
    r"aoc|sr\d?|om[345]|mmf|multimode": 100,
    r"dac|twinax|cr\d?": 7,
}


def rules(site: Site, mesh: Mesh) -> Iterator[Result]:
    yield from _too_long(site)
    yield from _unlisted_servers(site)
    yield from _same_tier(site)
    yield from _odd_uplinks(site)
    yield from _rails(site)
    if (limit := site.plan.topology.oversubscription) is not None:
        for leaf in (switch for switch in site.switches.values() if switch.role == "leaf"):
            yield from _oversubscription(site, leaf, limit)
    yield from _planes(site, mesh)
    yield from _single_points(site, mesh)


def irregular(message: str, help: str, source: Source | None, *where: Place) -> Finding:
    return Finding("cabling-irregular", "warning", message, help, where, source)


def _unlisted_servers(site: Site) -> Iterator[Finding]:
    if servers := unlisted_servers(site):
        ends = {link.other(name): link for name in servers for link in site.cables[name].values()}
        yield irregular(
            f"the inventory has no servers, but the cabling shows {len(servers):,}, such as `{servers[0]}`",
            "their switch ports are managed; list the servers to use `nic`, `topology` and `place`",
            next(iter(ends.values())).source,
            *ends,
        )


def _too_long(site: Site) -> Iterator[Finding]:
    measured = [link for link in site.fabric_links if link.medium and link.length_m]
    for medium in dict.fromkeys(str(link.medium) for link in measured):
        reach = next((m for word, m in _REACH_M.items() if re.search(rf"\b(?:{word})\b", medium)), inf)
        if links := [link for link in measured if link.medium == medium and (link.length_m or 0) > reach]:
            yield Finding(
                "length-assumed",
                "warning",
                f"a `{medium}` cable is longer than the {reach:,} m that this medium usually reaches",
                "check the length and its unit: the headroom checks rest on it",
                tuple(end for link in links for end in (link.a, link.b)),
                links[0].source,
            )


def _same_tier(site: Site) -> Iterator[Finding]:
    roles = {name: switch.role for name, switch in site.switches.items()}
    links = [
        link
        for link in site.fabric_links
        if link.kind == "data" and link.a.host in roles and roles[link.a.host] == roles.get(link.b.host)
    ]
    if links:
        yield irregular(
            "switches of one tier are cabled to each other, which opens paths that bounce",
            "correct the row; if it is meant, as for an M-LAG pair, give it `kind` `peer`",
            links[0].source,
            *(end for link in links for end in (link.a, link.b)),
        )


def _odd_uplinks(site: Site) -> Iterator[Finding]:
    """A leaf's pod is that of the spines which most of the leaves on its own spines have."""
    alike: dict[frozenset[tuple[str, int]], list[str]] = {}
    for name, switch in site.switches.items():
        if switch.role == "leaf":
            spines = Counter(end.host for end in site.uplinks(name).values())
            alike.setdefault(frozenset(spines.items()), []).append(name)
    ranked = sorted(alike, key=lambda kind: (-len(alike[kind]), -sum(count for _, count in kind)))
    usual: dict[str, int] = {}  # by spine, the rank of the commonest kind of leaf below it
    for rank, kind in enumerate(ranked):
        votes = Counter(usual[spine] for spine, _ in kind if spine in usual)
        if not votes:
            usual.update((spine, rank) for spine, _ in kind)
            continue
        majority = ranked[votes.most_common(1)[0][0]]
        for leaf in alike[kind]:
            yield _odd_leaf(site, leaf, dict(kind), dict(majority), alike[majority][0])


def _odd_leaf(site: Site, leaf: str, actual: dict[str, int], usual: dict[str, int], like: str) -> Finding:
    spines = sorted(spine for spine in actual | usual if actual.get(spine) != usual.get(spine))
    links = {port: link for port, link in site.cables[leaf].items() if link.other(leaf).host in spines}
    extra = [link for link in links.values() if actual[peer := link.other(leaf).host] > usual.get(peer, 0)]
    return irregular(
        f"`{leaf}` has "
        + _some([f"{counted(actual.get(s, 0), 'uplink')} to `{s}`, not {usual.get(s, 0)}" for s in spines])
        + f", unlike `{like}` and most of its pod",
        "compare its cables with that leaf's: unequal uplinks make hot links",
        next((link.source for link in (*reversed(extra), *links.values())), None),
        *([Place(leaf, port) for port in links] or [Place(leaf)]),
    )


def _rails(site: Site) -> Iterator[Finding]:
    """One finding for each server, since a swap moves two cables."""
    servers = by_key((stray.nic.host, stray) for stray in strays_of(site))
    for server, strays in servers.items():
        moves = [
            f"rail `{nic.port}` goes to {_quoted(switches)}, but its neighbours use {_quoted(usual)}"
            for nic, switches, usual in strays
        ]
        nics, bonds = [stray.nic for stray in strays], site.servers[server].bonds
        ports = (port for nic in nics for port in bonds.get(str(nic.port), (nic.port,)))
        links = [site.cables[server][port] for port in ports if port in site.cables[server]]
        where = (*nics, *(link.other(server) for link in links))
        yield Finding("miscabled-rail", "warning", _some(moves), RAIL_HELP, where, links[0].source)


def _quoted(names: frozenset[str]) -> str:
    return listed(f"`{name}`" for name in sorted(names))


def _oversubscription(site: Site, leaf: Switch, limit: float) -> Iterator[Result]:
    down: list[int] = []
    up: list[int] = []
    for port, link in site.cables[leaf.name].items():
        peer = site.switches.get(link.other(leaf.name).host)
        if isinstance(port, Port) and not (peer and peer.role == "leaf"):
            (up if peer else down).append(leaf.speed(port) or 0)
    if 0 in down + up:
        yield NotEvaluated("cabling-irregular", "a breakout lane's speed is not known", (Place(leaf.name),))
    elif up and sum(down) > limit * sum(up):
        yield irregular(
            f"{sum(down)} Gb/s of servers share {sum(up)} Gb/s of uplinks: "
            f"{sum(down) / sum(up):.3g}:1, above the plan's {limit:g}:1",
            "add uplinks, or raise `topology.oversubscription`",
            site.plan_lines.get(("topology", "oversubscription")),
            Place(leaf.name),
        )


def _planes(site: Site, mesh: Mesh) -> Iterator[Result]:
    parts = sorted((list(part.cables) for part in mesh.parts()), key=len, reverse=True)
    planes = site.plan.topology.planes
    if len(parts) > planes:
        yield irregular(
            f"the fabric falls into {len(parts):,} unconnected parts, but the plan declares {planes}",
            f"add the missing cables; if they are separate planes, set `topology: {{planes: {len(parts)}}}`",
            site.plan_lines.get(("topology", "planes")),
            *(Place(name) for part in parts[planes:] for name in part),
        )


def _single_points(site: Site, mesh: Mesh) -> Iterator[Finding]:
    cutting = {name for part in mesh.parts() for name in _splitters(part)}
    isolating = {name for server in site.servers.values() for name in _sole_switches(site, server)}
    isolating.intersection_update(site.switches)
    harms = ["isolates servers"] * bool(isolating) + ["splits the fabric"] * bool(cutting)
    if harms:
        yield Finding(
            "no-redundancy",
            "info",
            f"losing any one of these switches {' or '.join(harms)}",
            "a reboot is an outage: use two spines, and bond servers to two leaves",
            tuple(Place(name) for name in site.switches if name in cutting or name in isolating),
        )


def _sole_switches(site: Site, server: Server) -> Iterator[str]:
    """Only a bond makes NICs redundant."""
    peers = {nic: link.other(server.name).host for nic, link in site.cables[server.name].items()}
    for members in server.bonds.values():
        switches = {peers.pop(nic) for nic in members if nic in peers}
        if len(switches) == 1:
            yield from switches
    yield from peers.values()


def _splitters(part: Mesh) -> Iterator[str]:
    """The switches without which some hosts cannot reach others (depth first, with low points)."""
    root = next(iter(part.cables))
    order, low, below, cut_off = {root: 0}, {root: 0}, Counter[str](), Counter[str]()
    groups: Counter[str] = Counter()  # of hosts that a switch's loss would leave by themselves
    stack = [(root, iter(part.cables[root]))]
    while stack:
        name, neighbours = stack[-1]
        if child := next((peer for peer in neighbours if peer not in order), None):
            order[child] = low[child] = len(order)
            stack.append((child, iter(part.cables[child])))
            continue
        stack.pop()
        low[name] = min([low[name], *map(order.__getitem__, part.cables[name])])
        below[name] += name in part.bearers
        elsewhere = len(part.bearers) - cut_off[name] - (name in part.bearers)
        if groups[name] + bool(elsewhere) > 1:
            yield name
        if stack:
            parent = stack[-1][0]
            low[parent] = min(low[parent], low[name])
            below[parent] += below[name]
            if low[name] >= order[parent] and below[name]:
                groups[parent] += 1
                cut_off[parent] += below[name]


def _some(parts: list[str]) -> str:
    more = [f"{len(parts) - _NAMES_SHOWN} more differences"] * (len(parts) > _NAMES_SHOWN)
    return "; ".join(parts[:_NAMES_SHOWN] + more)
