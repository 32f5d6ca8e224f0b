import pytest

from tests.support.fabrics import four_tiers, rails, write_fabric
from tests.support.sites import EXAMPLE


@pytest.fixture
def ncd(cli, tmp_path):
    return lambda *arguments: cli("ncd", "-i", tmp_path, "--format", "json", *arguments)


def test_each_layer(ncd, tmp_path):
    write_fabric(tmp_path, *four_tiers())
    assert [ncd("node1", f"node{n}").json["ncd"] for n in range(1, 7)] == [0, 1, 2, 2, 3, 10]
    assert ncd("node1:eth0", "NODE3:eth0").json["ncd"] == 2
    assert ncd().json["matrix"][4] == [3, 3, 3, 3, 0, 10]
    assert ncd("node[1-2]", "node6").json["matrix"] == [[0, 1, 10], [1, 0, 10], [10, 10, 0]]


def test_servers_take_the_least_over_their_nics(ncd, tmp_path):
    bonds = {"bonds": {f"bond{n}": [f"eth{n}"] for n in range(8)}}
    write_fabric(tmp_path, *rails(1, 2, 8), data={"gpu01": bonds, "gpu02": bonds})
    assert ncd("gpu01:bond0", "gpu02:bond0").json["ncd"] == 1
    assert ncd("gpu01:bond0", "gpu02:bond1").json["ncd"] == 2
    assert ncd("gpu01:bond0", "gpu01:bond1").json["ncd"] == 2
    assert ncd("gpu01", "gpu02").json == {"version": 1, "ncd": 1, "findings": []}


def test_a_miscabled_rail_is_not_hidden(ncd, tmp_path):
    servers, uplinks = rails()
    servers["gpu01"][3] = "Leaf8"
    write_fabric(tmp_path, servers, uplinks)
    pair = ncd("gpu01", "gpu02")
    assert (pair.code, pair.json["ncd"]) == (0, 1)
    assert [each["message"][-28:] for each in pair.json["findings"]] == ["rail `eth3` is at distance 2"]
    assert [each["where"] for each in ncd().json["findings"]] == [[{"host": "gpu01", "port": "eth3"}]]
    assert ncd("gpu01", "gpu02", "--nic", "eth3").json["ncd"] == 2


def test_crossed_members_of_a_bond_are_no_fault(ncd, tmp_path):
    servers = {"a": ["Leaf1", "Leaf2"], "b": ["Leaf2", "Leaf1"]}
    write_fabric(
        tmp_path, servers, {}, data={name: {"bonds": {"bond0": ["eth0", "eth1"]}} for name in servers}
    )
    assert ncd("a", "b").json["findings"] == ncd().json["findings"] == []


def test_management_cables_and_servers_join_nothing(ncd, tmp_path):
    servers = {"a": ["Leaf1"], "b": ["Leaf2"], "both": ["Leaf1", "Leaf2"]}
    write_fabric(tmp_path, servers, {}, management=[("a", "mgmt0", "Leaf2", "100GE1/0/9")])
    assert ncd("a", "b").code == 1 and "no path" in ncd("a", "b").err
    assert ncd().json["matrix"][0] == [0, None, 1]
    assert ncd("a:mgmt0", "b").code == 2


def test_text_is_the_bare_number(cli):
    assert cli("ncd", "-i", EXAMPLE, "gpu01", "gpu04").out == "2\n"


@pytest.mark.parametrize(
    ("ends", "hint"),
    [(["gpu01"], "two ends"), (["gpu01", "gpu4"], "`gpu04`"), (["gpu01", "gpu02:eth9"], "eth2")],
)
def test_wrong_ends(cli, ends, hint):
    outcome = cli("ncd", "-i", EXAMPLE, *ends)
    assert outcome.code == 2 and hint in outcome.err
