"""The fewest cable failures that create a cyclic buffer dependency."""

from collections.abc import Iterator, Mapping
from itertools import combinations, islice, product
from typing import NamedTuple

from fabric.checks.cycles import Cycle, find_cycle
from fabric.checks.mesh import Mesh, Pair

EFFORT = 20_000  # for the exhaustive search: failure sets times the links of the mesh


class Failures(NamedTuple):
    """Neighbours that lose all the cables between them."""

    pairs: tuple[Pair, ...]
    cables: int


class Margin(NamedTuple):
    safe: int | None  # up to so many cable failures create no cycle; None: no number does
    failures: Failures | None = None  # the smallest set found that does
    cycle: Cycle = ()

    @property
    def exact(self) -> bool:
        return self.safe is None or (self.failures is not None and self.failures.cables == self.safe + 1)


def fewest_failures(mesh: Mesh, tiers: Mapping[str, int], effort: int = EFFORT) -> Margin:
    """For a connected mesh that has no cycle as it is."""
    pairs = mesh.pairs
    if len(pairs) < len(mesh.cables) or len(mesh.bearers) < 2:  # a tree, or no traffic
        return Margin(None)
    bounce = bounce_margin(mesh, tiers)
    cycle = find_cycle(mesh.without(bounce.pairs)) if bounce else None
    found = Margin(0, bounce, cycle) if cycle else Margin(0)
    if _two_tiers(mesh, tiers):  # there a cycle needs a bounce
        if not bounce:
            return Margin(None)
        found = found._replace(safe=bounce.cables - 1)
    return found if found.exact else _search(mesh, found, effort // len(pairs))


def bounce_margin(mesh: Mesh, tiers: Mapping[str, int]) -> Failures | None:
    """The fewest failures that leave two leaves without a common spine, while each keeps an uplink."""
    uplinks = {
        leaf: {name: count for name, count in mesh.cables[leaf].items() if tiers[name] > tiers[leaf]}
        for leaf in sorted(mesh.bearers)
    }
    widest = max((count for counts in uplinks.values() for count in counts.values()), default=0)
    offsets = {name: index * widest for index, name in enumerate(set().union(*uplinks.values()))}
    alike: dict[int, list[str]] = {}  # a bit for each cable, so that two masks share min(count) of a spine
    for leaf, counts in uplinks.items():
        mask = sum((1 << count) - 1 << offsets[name] for name, count in counts.items())
        alike.setdefault(mask, []).append(leaf)
    samples = [(mask, leaf) for mask, leaves in alike.items() for leaf in leaves[:2]]
    best: Failures | None = None
    for (a_mask, a), (b_mask, b) in combinations(samples, 2):
        at_least = (a_mask & b_mask).bit_count()
        if at_least and (not best or at_least < best.cables):
            cut = _separate(a, b, uplinks)
            best = cut if cut and (not best or cut.cables < best.cables) else best
    return best


def _separate(a: str, b: str, uplinks: Mapping[str, Mapping[str, int]]) -> Failures | None:
    """Cut each common spine from one leaf: the one with fewer cables to it, unless it needs the spine."""

    def cheapest_to_keep(leaf: str, other: str) -> list[str]:
        ours, theirs = uplinks[leaf], uplinks[other]
        return sorted(ours, key=lambda spine: max(0, theirs.get(spine, 0) - ours[spine]))[:2]

    def cut(a_keeps: str, b_keeps: str) -> Failures:
        losers = [
            (b if spine == a_keeps or (spine != b_keeps and uplinks[b][spine] < count) else a, spine)
            for spine, count in uplinks[a].items()
            if spine in uplinks[b]
        ]
        return Failures(tuple(sorted(losers)), sum(uplinks[leaf][spine] for leaf, spine in losers))

    kept = product(cheapest_to_keep(a, b), cheapest_to_keep(b, a))
    return min((cut(x, y) for x, y in kept if x != y), key=lambda each: each.cables, default=None)


def _two_tiers(mesh: Mesh, tiers: Mapping[str, int]) -> bool:
    """Hosts on leaves alone, links only between leaves and spines, and a spine common to any two leaves."""
    if any(tiers[name] > 1 for name in mesh.cables) or any(tiers[name] for name in mesh.bearers):
        return False
    if any(tiers[a] == tiers[b] for a, b in mesh.pairs):
        return False
    spines = {frozenset(mesh.cables[leaf]) for leaf in mesh.bearers}
    return not any(ours.isdisjoint(theirs) for ours, theirs in combinations(spines, 2))


def _search(mesh: Mesh, known: Margin, tries: int) -> Margin:
    """Try every set of one more cable, for as long as all of them fit in the tries that are left."""
    if tries <= 1:
        return known
    weighted = [((a, b), mesh.cables[a][b]) for a, b in mesh.pairs]
    total = sum(count for _, count in weighted)
    while known.safe is not None and not known.exact:
        cables = known.safe + 1
        sets = list(islice(_sets_of(weighted, cables), tries + 1))
        tries -= max(1, len(sets))
        if tries < 0:
            break
        for pairs in sets:
            if cycle := find_cycle(mesh.without(pairs)):
                return Margin(known.safe, Failures(pairs, cables), cycle)
        known = known._replace(safe=cables if cables < total else None)
    return known


def _sets_of(weighted: list[tuple[Pair, int]], cables: int) -> Iterator[tuple[Pair, ...]]:
    """Every choice of neighbours with exactly so many cables between them."""
    totals = [1]  # from each index on, as bits: the sums that the remaining choices can make
    for _, count in reversed(weighted):
        totals.append((totals[-1] | totals[-1] << count) & (2 << cables) - 1)
    totals.reverse()

    def choose(start: int, left: int) -> Iterator[tuple[Pair, ...]]:
        if not left:
            yield ()
            return
        for index in range(start, len(weighted)):
            pair, count = weighted[index]
            if count <= left and totals[index + 1] >> left - count & 1:
                yield from ((pair, *rest) for rest in choose(index + 1, left - count))

    return choose(0, cables)
