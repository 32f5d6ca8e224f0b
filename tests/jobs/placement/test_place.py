import random
import re
from itertools import combinations, permutations

import pytest

from fabric.jobs.placement.choose import place
from fabric.jobs.placement.network import Network
from tests.support.fabrics import four_tiers, rails, site_of, write_fabric
from tests.support.judges import mpirun
from tests.support.sites import EXAMPLE


def random_tree(chance, count):
    """Each server's core, spine and leaf, in no order."""
    widths = [chance.randint(1, 3) for _ in range(3)]
    spots = ["".join(str(chance.randrange(width)) for width in widths) for _ in range(count)]
    paths = {f"n{n}": (f"c{spot[:1]}", f"s{spot[:2]}", f"l{spot}") for n, spot in enumerate(spots)}
    uplinks = {
        lower: [upper] for path in paths.values() for upper, lower in zip(("c", *path), path, strict=False)
    }
    return paths, Network(site_of({name: path[2:] for name, path in paths.items()}, uplinks))


def cost(paths, ring):
    hops = zip(ring, (*ring[1:], ring[0]), strict=True)
    shared = [len(set(paths[a]) & set(paths[b])) for a, b in hops]
    return [shared.count(layers) for layers in (0, 1, 2)]


@pytest.mark.parametrize("seed", range(12))
def test_equals_brute_force_over_all_rings(seed):
    chance = random.Random(seed)
    paths, network = random_tree(chance, 8)
    free = chance.sample(sorted(paths), 7)
    for count in range(1, 8):
        ring = place(network, count, free)
        rings = (
            (first, *rest) for first, *others in combinations(free, count) for rest in permutations(others)
        )
        assert len(set(ring.nodes) & set(free)) == len(ring.nodes) == count
        assert cost(paths, ring.nodes) == min(cost(paths, each) for each in rings)
        assert list(ring.hops().values())[:3] == cost(paths, ring.nodes)


@pytest.mark.parametrize("seed", range(6))
def test_equals_brute_force_over_all_sets_of_leaves(seed):
    chance = random.Random(seed)
    paths, network = random_tree(chance, 60)
    spots = list(paths.values())
    leaves = chance.sample(sorted(set(spots)), min(10, len(set(spots))))
    free = [name for name, path in paths.items() if path in leaves]
    options = [
        ([len(set(tier)) for tier in zip(*chosen, strict=True)], sum(map(spots.count, chosen)))
        for size in range(1, len(leaves) + 1)
        for chosen in combinations(leaves, size)
    ]
    for count in range(1, len(free) + 1):
        used = [paths[name] for name in place(network, count, free).nodes]
        groups = [len(set(tier)) for tier in zip(*used, strict=True)]
        assert groups == min(option for option, room in options if room >= count)


def test_a_good_and_a_bad_order(cli, tmp_path):
    write_fabric(tmp_path, *four_tiers())
    orders = "node[1-4]", "node[1,3,2,4]"
    good, bad = (cli("place", "-i", tmp_path, "--order", order, "--format", "json").json for order in orders)
    assert (good["open_hops"]["2"], bad["open_hops"]["2"]) == (1, 3)
    assert (good["hops"]["2"], bad["hops"]["2"]) == (2, 4)
    assert bad["best"]["nodes"] == good["nodes"]
    assert "A better order: node1,node2,node3,node4" in cli("place", "-i", tmp_path, "--order", orders[1]).out
    assert "better" not in cli("place", "-i", tmp_path, "--order", "node[4,3,2,1]").out


def test_one_stray_cable_does_not_fuse_two_groups(cli, tmp_path):
    servers, uplinks = rails()
    servers["gpu01"][3] = "Leaf8"
    write_fabric(tmp_path, servers, uplinks)
    outcome = cli("place", "-i", tmp_path, "--nodes", 3, "--exclude", "gpu02", "--format", "hostlist")
    assert (outcome.out, outcome.err) == ("gpu[04-06]\n", "")
    assert "miscabled-rail" in cli("place", "-i", tmp_path, "--nodes", 6).err


@pytest.fixture
def miscabled(tmp_path):
    """gpu02's second rail goes to the other group's leaf."""
    servers, uplinks = rails(width=2)
    servers["gpu02"][1] = "Leaf4"
    write_fabric(tmp_path, servers, uplinks)
    return tmp_path


@pytest.mark.parametrize(
    ("arguments", "chosen"),
    [
        (("--nodes", 2), "gpu[01,03]"),
        (("--nodes", 3), "gpu[04-06]"),
        (("--nodes", 3, "--exclude", "gpu06"), "gpu[01-03]"),
    ],
)
def test_a_miscabled_server_is_taken_only_if_it_saves_hops(cli, miscabled, arguments, chosen):
    assert cli("place", "-i", miscabled, *arguments, "--format", "hostlist").out == f"{chosen}\n"


@pytest.mark.parametrize(
    ("arguments", "blamed"),
    [
        (("topology", "--nic", "eth1"), ["eth1"]),
        (("topology", "--nic", "eth0"), []),
        (("topology", "--limit", "gpu02,gpu03"), ["eth1"]),
        (("ncd", "--nic", "eth1"), ["eth1"]),
        (("place", "--nodes", 6, "--nic", "eth1"), ["eth1"]),
    ],
)
def test_a_part_of_the_fabric_blames_the_same_cable_as_the_whole(cli, miscabled, arguments, blamed):
    findings = cli(*arguments, "-i", miscabled, "--format", "json").json["findings"]
    assert [each["where"] for each in findings] == [[{"host": "gpu02", "port": port}] for port in blamed]


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("openmpi", "gpu05 slots=2\ngpu06 slots=2\n"),
        ("mpich", "gpu05:2\ngpu06:2\n"),
        ("slurm", "gpu05\ngpu05\ngpu06\ngpu06\n"),
    ],
)
def test_host_files(cli, format, expected):
    free = ("--among", "gpu[03-07]", "--exclude", "gpu04")
    assert cli("place", "-i", EXAMPLE, "--nodes", 2, *free, "--slots", 2, "--format", format).out == expected


def test_open_mpi_fills_the_hosts_in_ring_order(cli, tmp_path):
    file = tmp_path / "hosts"
    cli("place", "-i", EXAMPLE, "--order", "gpu[05,02]", "--slots", 2, "--format", "openmpi", "-o", file)
    dry = ("--do-not-launch", "--do-not-resolve", "--display-map", "--bind-to", "none")
    output = mpirun(*dry, "--hostfile", file, "-np", 4, "true")
    assert re.findall(r"(?:Data for node|Process rank): (\w+)", output) == [
        "gpu05",
        "0",
        "1",
        "gpu02",
        "2",
        "3",
    ]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["--nodes", 10], "1 to 9"),
        (["--nodes", 0], "1 to 9"),
        (["--nodes", 8, "--exclude", "gpu[01-02]"], "1 to 7"),
        (["--nodes", 1, "--among", ""], "0 servers are free"),
        (["--nodes", 1, "--exclude", "gpu1"], "`gpu01`"),
        (["--nodes", 1, "--nic", "eth9"], "eth2"),
        (["--order", "gpu01,gpu02,GPU01"], "2 times"),
        ([], "--nodes N"),
    ],
)
def test_an_illegal_request_names_the_legal_values(cli, arguments, hint):
    outcome = cli("place", "-i", EXAMPLE, *arguments)
    assert outcome.code == 2 and hint in outcome.err


def test_no_job_spans_unconnected_parts(cli, tmp_path):
    write_fabric(tmp_path, {"a": ["Leaf1"], "b": ["Leaf2"], "c": ["Leaf2"]}, {})
    assert cli("place", "-i", tmp_path, "--nodes", 2, "--format", "json").json["nodes"] == ["b", "c"]
    assert "1 to 2" in cli("place", "-i", tmp_path, "--nodes", 3).err


def test_the_schedulers_names_go_in_and_come_out(cli, tmp_path):
    write_fabric(tmp_path, *four_tiers(), data={"node3": {"node_name": "rack2-1"}})
    outcome = cli("place", "-i", tmp_path, "--nodes", 2, "--among", "node[1,4],rack2-1", "--format", "mpich")
    assert outcome.out == "rack2-1:8\nnode4:8\n"
