import random
from itertools import combinations

import pytest

from fabric.checks.cycles import channel_loads, find_cycle
from fabric.checks.failures import bounce_margin, fewest_failures
from fabric.checks.mesh import Mesh


def mesh(pairs, bearers, **more):
    cables = {name: {} for pair in [*pairs, bearers] for name in pair}
    for a, b in pairs:
        cables[a][b] = cables[b][a] = cables[a].get(b, 0) + 1
    return Mesh(cables, frozenset(bearers), **more)


def clos(leaves, spines, extra=(), also_bearing=(), **more):
    names = [f"L{n}" for n in range(1, leaves + 1)]
    pairs = [(leaf, f"S{n}") for leaf in names for n in range(1, spines + 1)]
    return mesh([*pairs, *extra], [*names, *also_bearing], **more)


def ring(size):
    names = [f"L{n}" for n in range(size)]
    return mesh(list(zip(names, names[1:] + names[:1], strict=True)), names)


def tiers(graph):
    return {name: "LSC".index(name[0]) for name in graph.cables}


def naive_dependencies(graph):
    """Walk every shortest path from each source to each destination."""
    edges = {}
    for destination in graph.bearers:
        distance, queue = {destination: 0}, [destination]
        for name in queue:
            for neighbour in graph.cables[name]:
                if neighbour not in distance:
                    distance[neighbour] = distance[name] + 1
                    queue.append(neighbour)
        paths = [[source] for source in graph.bearers if source in distance]
        for path in paths:
            paths += [[*path, n] for n in graph.cables[path[-1]] if distance[n] == distance[path[-1]] - 1]
            if len(path) > 2:
                u, v, w = path[-3:]
                if not {(u, v), (v, w)} & graph.lossy and not {u, w} <= graph.guarded.get(v, set()):
                    edges.setdefault(((u, v), (v, w)), set()).add((path[0], destination))
    return edges


def naive_has_cycle(edges):
    edges = set(edges)
    while True:
        reached = {second for _, second in edges}
        kept = {edge for edge in edges if edge[0] in reached}
        if kept == edges:
            return bool(edges)
        edges = kept


def cyclic_sets(graph, failures):
    sets = list(combinations(graph.pairs, failures))
    return sum(find_cycle(graph.without(pairs)) is not None for pairs in sets), len(sets)


def test_a_healthy_clos_has_16_channels_and_24_dependencies():
    loads = channel_loads(clos(4, 2))
    channels = [(u, v) for u in loads for v in loads[u]]
    assert len(channels) == 16
    assert sum(bool(loads[u][v] & load) for u, v in channels for load in loads[v].values()) == 24
    assert find_cycle(clos(4, 2)) is None


def test_two_failures_give_a_cycle_that_they_are_not_on():
    cycle = find_cycle(clos(4, 2).without([("L1", "S1"), ("L2", "S2")]))
    assert [hop[:2] for hop in cycle] == [("L3", "S1"), ("S1", "L4"), ("L4", "S2"), ("S2", "L3")]


@pytest.mark.parametrize(
    ("leaves", "spines", "failures", "expected"),
    [
        (4, 2, 1, (0, 8)),
        (4, 2, 2, (12, 28)),
        (3, 2, 1, (0, 6)),
        (3, 2, 2, (0, 15)),
        (3, 2, 3, (0, 20)),
        (3, 2, 4, (0, 15)),
        (4, 3, 2, (0, 66)),
        (4, 3, 3, (36, 220)),
    ],
)
def test_how_many_failure_sets_give_a_cycle(leaves, spines, failures, expected):
    assert cyclic_sets(clos(leaves, spines), failures) == expected


@pytest.mark.parametrize(
    ("graph", "cyclic"),
    [
        (ring(4), True),
        (ring(3), False),
        (clos(4, 2, also_bearing=["S1", "S2"]), True),
        (clos(4, 2, also_bearing=["S1"]), False),
        (clos(4, 2, extra=[("L1", "L2"), ("L3", "L4")]), False),
    ],
)
def test_shapes(graph, cyclic):
    assert (find_cycle(graph) is not None) == cyclic


def random_mesh(chance):
    names = [f"L{n}" for n in range(chance.randint(4, 10))]
    density = chance.uniform(0.2, 0.6)
    pairs = [pair for pair in combinations(names, 2) if chance.random() < density]
    lossy = [pair for pair in pairs if chance.random() < 0.05]
    return mesh(
        pairs,
        chance.sample(names, chance.randint(1, len(names))),
        lossy=frozenset(lossy + [pair[::-1] for pair in lossy]),
        guarded={name: frozenset(chance.sample(names, 3)) for name in names if chance.random() < 0.2},
    )


def test_the_fast_search_agrees_with_a_naive_one_and_its_cycles_are_real():
    chance, cyclic = random.Random(1), 0
    for _ in range(1500):
        graph = random_mesh(chance)
        edges, cycle = naive_dependencies(graph), find_cycle(graph)
        assert (cycle is not None) == naive_has_cycle(edges)
        if cycle:
            cyclic += 1
            for hop, following in zip(cycle, cycle[1:] + cycle[:1], strict=True):
                assert hop.flow in edges[hop[:2], following[:2]]
    assert 200 < cyclic < 1300


@pytest.mark.parametrize(
    ("graph", "cables"),
    [
        (clos(4, 1), None),
        (clos(3, 2), None),
        (clos(4, 2), 2),
        (clos(4, 3), 3),
        (clos(4, 2, extra=clos(4, 2).pairs), 4),
        (clos(200, 16), 16),
    ],
)
def test_fewest_failures(graph, cables):
    margin = fewest_failures(graph, tiers(graph))
    assert margin.exact
    assert (margin.failures and margin.failures.cables) == cables


def test_each_leaf_keeps_an_uplink_in_the_bounce_margin():
    graph = mesh([("L1", "S1"), ("L1", "S2"), *[("L2", "S1")] * 3, *[("L2", "S2")] * 2], ["L1", "L2"])
    assert bounce_margin(graph, tiers(graph)) == ((("L1", "S1"), ("L2", "S2")), 3)


def test_fewest_failures_agree_with_trying_every_set():
    chance, found = random.Random(2), 0
    for _ in range(40):
        pairs = [
            pair for pair in clos(chance.randint(3, 5), 2).pairs for _ in range(chance.choice((1, 1, 2)))
        ]
        pairs += [("L1", "L2")] * (chance.random() < 0.3)
        graph = mesh(pairs, sorted({a for a, _ in pairs}))
        costs = [
            sum(graph.cables[a][b] for a, b in failed)
            for size in (1, 2, 3)
            for failed in combinations(graph.pairs, size)
            if naive_has_cycle(naive_dependencies(graph.without(failed)))
        ]
        margin = fewest_failures(graph, tiers(graph), effort=3000)
        if costs:
            assert margin.safe < min(costs)
        if margin.exact and margin.failures and len(margin.failures.pairs) <= 3:
            found += 1
            assert margin.failures.cables == min(costs)
    assert found > 10
