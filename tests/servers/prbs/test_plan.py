from collections import Counter
from itertools import combinations, count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabric.servers.prbs.rounds import assign_rounds, fewest_possible
from tests.support.servers import write_ub_site
from tests.support.sites import EXAMPLE


def both_ways(links):
    return [(str(one), str(other)) for link in links for one, other in (link, link[::-1])]


def rounds_taken(pairs):
    numbers = assign_rounds(pairs)
    turns = Counter((host, number) for pair, number in zip(pairs, numbers, strict=True) for host in pair)
    assert max(turns.values()) == 1
    assert min(numbers) == 0
    return len(set(numbers))


def fits(pairs, rounds, taken=frozenset(), used=0):
    """By trying everything."""
    if not pairs:
        return True
    choices = ((number, {(host, number) for host in pairs[0]}) for number in range(min(rounds, used + 1)))
    return any(
        taken.isdisjoint(turns) and fits(pairs[1:], rounds, taken | turns, max(used, number + 1))
        for number, turns in choices
    )


@pytest.mark.parametrize(("servers", "rounds"), [(2, 16), (3, 48), (4, 48), (8, 112), (9, 144), (16, 240)])
def test_a_full_mesh_of_eight_npus_takes_the_fewest_rounds(servers, rounds):
    pairs = both_ways(list(combinations(range(servers), 2)) * 8)
    assert rounds_taken(pairs) == fewest_possible(pairs) == rounds


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(list(combinations(range(5), 2))), min_size=1, max_size=5))
def test_no_search_finds_a_shorter_plan(links):
    pairs = both_ways(links)
    shortest = next(rounds for rounds in count(1) if fits(pairs, rounds))
    assert fewest_possible(pairs) <= rounds_taken(pairs) == shortest


def test_each_direction_gets_the_documented_command(cli, tmp_path):
    folder = write_ub_site(tmp_path, ["a,npu0,b,npu3", "a,npu0,c,npu0", "a,npu1,a,npu2"])
    document = cli("link", "plan", "-i", folder, "--format", "json").json
    commands = [test["command"] for tests in document["rounds"] for test in tests]
    assert (len(document["rounds"]), len(commands), len(document["not_evaluated"])) == (4, 4, 1)
    assert commands[:2] == [
        "mpirun -n 2 --host 192.0.2.101:1,192.0.2.102:1 ascend-dmi -pc -lt crossMesh -ds 0 -dd 3 -q",
        "mpirun -n 2 --host 192.0.2.102:1,192.0.2.101:1 ascend-dmi -pc -lt crossMesh -ds 3 -dd 0 -q",
    ]


def test_a_limit_never_draws_in_another_server(cli, tmp_path):
    folder = write_ub_site(tmp_path, ["a,npu0,b,npu0", "a,npu1,c,npu0"])
    text = cli("link", "plan", "-i", folder, "--limit", "a,b", "--duration", 10).out
    assert (text.count("-dur 10"), "192.0.2.103" in text, "outside `--limit`" in text) == (2, False, True)


@pytest.mark.parametrize("address", ["192.0.2.101", "a,b", "$(id)", "-x"])
def test_an_address_that_mpirun_would_misread_is_refused(cli, tmp_path, address):
    hosts = write_ub_site(tmp_path, ["a,npu0,b,npu0"]) / "hosts.yaml"
    first, _, last = hosts.read_text().rpartition("nic: ascend")
    assert "{" in first  # the entries are in flow style
    hosts.write_text(f"{first}nic: ascend, mpi_address: '{address}'{last}")
    outcome = cli("link", "plan", "-i", tmp_path)
    assert (outcome.code, "mpi_address" in outcome.err) == (2, True)


def test_a_ub_link_must_join_npus(cli, tmp_path):
    outcome = cli("link", "plan", "-i", write_ub_site(tmp_path, ["a,npu0,b,eth2"]))
    assert (outcome.code, "cabling-invalid" in outcome.err) == (1, True)


def test_no_link_is_no_success(cli):
    assert cli("link", "plan", "-i", EXAMPLE).code == 2
