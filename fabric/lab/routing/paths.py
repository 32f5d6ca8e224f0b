"""The ways to one leaf, as BGP and OSPF choose them, and the traffic that follows them."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from fabric.lab.routing.router import Offer, Router, value
from fabric.lab.spec import End

_ROUNDS = 16  # more than any path has hops


class NextHop(NamedTuple):
    """From an interface, a port or a trunk, to the next switch."""

    via: End
    to: str


class Selection(NamedTuple):
    """How a switch chooses among BGP routes."""

    number: str
    paths: int
    rules: frozenset[str]

    @classmethod
    def of(cls, router: Router, family: int) -> "Selection":
        lines = router.families[family]
        paths = value(lines, r"maximum load-balancing (?:[ei]bgp )?(\d+).*")
        return cls(router.number, int(paths or 1), frozenset(lines))


class BgpFeed(NamedTuple):
    """One direction of a BGP session: the routes that come against a hop."""

    hop: NextHop
    address: str
    offer: Offer
    allows_loop: bool


class BgpRoute(NamedTuple):
    switches: tuple[str, ...]  # from the next one to the leaf
    path: tuple[str, ...] = ()
    med: int = 0
    preference: int = 100


# Each switch's next hops to one leaf, the farthest switch first.
Ways = list[tuple[str, list[NextHop]]]


def shortest(origins: Mapping[str, int], costs: Mapping[NextHop, int]) -> Ways:
    """`origins` are the leaves that have the prefix, each with the cost that it gives it."""
    into: dict[str, list[NextHop]] = {}
    for hop in costs:
        into.setdefault(hop.to, []).append(hop)
    distance, ways = dict(origins), dict[str, list[NextHop]]()
    waiting = sorted((cost, leaf) for leaf, cost in origins.items())
    while waiting:
        far, switch = heapq.heappop(waiting)
        for hop in into.get(switch, ()) if far == distance[switch] else ():
            source, cost = hop.via.device, far + costs[hop]
            if source in origins:
                continue
            if cost < distance.get(source, math.inf):
                distance[source], ways[source] = cost, []
                heapq.heappush(waiting, (cost, source))
            if cost == distance[source]:
                ways[source].append(hop)
    return sorted(ways.items(), key=lambda item: -distance[item[0]])


def by_bgp(
    leaves: Sequence[str], feeds: Sequence[BgpFeed], switches: Mapping[str, Selection]
) -> tuple[Ways, list[BgpFeed]]:
    """Also the feeds over which the prefix of these leaves is accepted."""
    best = own = dict.fromkeys(leaves, BgpRoute(()))
    for _ in range(_ROUNDS):
        heard: dict[str, dict[BgpFeed, BgpRoute]] = {}
        for feed in feeds:
            if feed.hop.to in best and (route := _received(feed, best[feed.hop.to], switches)):
                heard.setdefault(feed.hop.via.device, {})[feed] = route
        before = best
        best = {name: _best(routes.values(), switches[name]) for name, routes in heard.items()} | own
        if best == before:
            break
    ways = []
    for name, routes in sorted(heard.items(), key=lambda item: -len(best[item[0]].switches)):
        equal = [feed.hop for feed, route in routes.items() if _balances(route, best[name], switches[name])]
        ways.append((name, equal[: switches[name].paths]))
    return ways, [feed for routes in heard.values() for feed in routes]


def _received(feed: BgpFeed, route: BgpRoute, switches: Mapping[str, Selection]) -> BgpRoute | None:
    here, sender, offer = feed.hop.via.device, feed.hop.to, feed.offer
    ours, theirs = switches[here].number, switches[sender].number
    if offer.denied or here in route.switches:
        return None
    trail, path = (sender, *route.switches), offer.prepended + route.path
    if ours == theirs:
        preference = route.preference if offer.preference is None else offer.preference
        return BgpRoute(trail, path, route.med if offer.med is None else offer.med, preference)
    return None if ours in path and not feed.allows_loop else BgpRoute(trail, (theirs, *path), offer.med or 0)


def _best(routes: Iterable[BgpRoute], switch: Selection) -> BgpRoute:
    """Of routes in the order of their senders' router IDs, which settles a tie."""
    by_length = "bestroute as-path-ignore" not in switch.rules
    any_med = "compare-different-as-med" in switch.rules
    best, *others = routes
    for route in others:
        by_med = any_med or route.path[:1] == best.path[:1]
        old, new = (
            (-one.preference, len(one.path) * by_length, one.med * by_med, len(one.switches))
            for one in (best, route)
        )
        best = route if new < old else best
    return best


def _balances(route: BgpRoute, best: BgpRoute, switch: Selection) -> bool:
    rules = switch.rules
    same_path = (
        route.path == best.path
        or ("load-balancing as-path-relax" in rules and len(route.path) == len(best.path))
        or not rules.isdisjoint({"load-balancing as-path-ignore", "bestroute as-path-ignore"})
    )
    same_med = route.med == best.med or "load-balancing med-ignore" in rules
    as_near = len(route.switches) == len(best.switches)  # which keeps the lab's traffic out of loops
    return same_path and same_med and as_near and route.preference == best.preference


def flows(all_ways: Iterable[Ways], leaves: Sequence[str]) -> dict[End, float]:
    """What leaves each interface when every leaf sends one unit along the ways to each of the others."""
    sent: dict[End, float] = defaultdict(float)
    for ways in all_ways:
        arrived = defaultdict(float, dict.fromkeys(leaves, 1.0))
        for switch, hops in ways:
            for hop in hops:
                sent[hop.via] += arrived[switch] / len(hops)
                arrived[hop.to] += arrived[switch] / len(hops)
    return sent
