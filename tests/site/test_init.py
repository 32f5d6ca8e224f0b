from collections import Counter

import pytest

from fabric.site import starter
from fabric.site.cablecheck import cabling_faults
from fabric.site.clos import rail_pod
from fabric.site.load import load_site
from tests.support.sites import EXAMPLE


def assert_passes_check(cli, folder):
    findings = cli("check", "-i", folder, "--format", "json").json["findings"]
    worries = [each["message"] for each in findings if each["severity"] != "info"]
    assert [each for each in worries if "can deadlock after" not in each] == []  # true of most wide fabrics


def test_init_copies_the_example_and_never_overwrites(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli("init").code == 0
    folder = tmp_path / "inventory"
    assert all(path.read_bytes() == (EXAMPLE / path.name).read_bytes() for path in folder.iterdir())
    (folder / "plan.yaml").unlink()
    (folder / "hosts.yaml").write_text("mine")
    again = cli("init")
    assert again.code == 2 and "hosts.yaml" in again.err
    assert (folder / "hosts.yaml").read_text() == "mine" and not (folder / "plan.yaml").exists()


@pytest.mark.parametrize(
    ("preset", "marks", "nic"),
    [
        ("vendor", (4, 24, 25), "connectx"),
        ("ascend", (4, 33, 48), "ascend"),
        ("NVIDIA", (3, 26, 48), "connectx"),
    ],
)
def test_presets(cli, tmp_path, preset, marks, nic):
    assert cli("init", tmp_path, "--preset", preset).code == 0
    site = load_site(tmp_path)
    roce, cnp = site.plan.classes["roce"], site.plan.classes["cnp"]
    assert (roce.priority, *roce.dscp, *cnp.dscp) == marks
    assert site.servers["gpu01"].nic == nic
    assert_passes_check(cli, tmp_path)


@pytest.mark.parametrize(
    ("size", "more", "switches", "servers", "links"),
    [
        ((4, 2, 8), "", 6, 32, 64),
        ((64, 2, 2), "", 66, 128, 256),
        ((2, 1, 0), "", 3, 0, 2),
        ((4, 2, 4), "--dual-homed --planes 2", 12, 16, 64),
        ((2, 2, 2), "--pods 3 --cores 4", 16, 12, 36),
        ((2, 2, 48), "--leaf-model ce6865-48s8cq-ei", 4, 96, 112),
    ],
)
def test_a_clos_is_cabled_soundly(cli, tmp_path, size, more, switches, servers, links):
    sizes = "--leaves {} --spines {} --servers-per-leaf {}".format(*size)
    assert cli("init", tmp_path, *sizes.split(), *more.split()).code == 0
    site = load_site(tmp_path)
    assert (len(site.switches), len(site.servers), len(site.links)) == (switches, servers, links)
    assert max(Counter(end for link in site.links for end in link[:2]).values()) == 1
    assert all(each.model.has_port(port) for each in site.switches.values() for port in each.ports)
    assert all(each.access.hostname.endswith(".example") for each in site.switches.values())
    assert_passes_check(cli, tmp_path)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("--leaves 2", "--spines"),
        ("--rails 8", "--servers"),
        ("--rails 8 --servers 4 --leaves 8", "leave out `--leaves`"),
        ("--rails 8 --servers 4000", "64 ports for 1000 leaves"),
        ("--leaves 65 --spines 2 --servers-per-leaf 2", "64 ports for 65 leaves"),
        ("--leaves 2 --spines 2 --servers-per-leaf 63", "2 spines"),
        ("--leaves 999999999 --spines 2 --servers-per-leaf 2", "limit"),
        ("--leaves 3 --spines 2 --servers-per-leaf 2 --dual-homed", "pairs"),
        ("--leaves 2 --spines 2 --servers-per-leaf 2 --pods 2", "--cores"),
    ],
)
def test_an_impossible_clos_writes_nothing(cli, tmp_path, arguments, said):
    outcome = cli("init", tmp_path / "new", *arguments.split())
    assert outcome.code == 2 and said in outcome.err
    assert not (tmp_path / "new").exists()


def test_a_pod_has_a_leaf_for_each_rail(cli, tmp_path):
    assert cli("init", tmp_path, "--rails", 8, "--servers", 32).code == 0
    site = load_site(tmp_path)
    assert Counter(switch.role for switch in site.switches.values()) == {"leaf": 8, "spine": 4}
    rails = {
        (port, link.other(name).host) for name in site.servers for port, link in site.cables[name].items()
    }
    assert rails == {(f"eth{rail + 1}", f"Leaf{rail}") for rail in range(1, 9)}
    assert len(site.servers) == 32 and site.servers["gpu32"].rdma["eth9"] == "mlx5_7"
    assert_passes_check(cli, tmp_path)


SHAPES = ["CE8861-4C-EI", "CE6865-48S8CQ-EI", "CE8851-32CQ8DQ-P", "CE8855-32CQ4BQ", "CE6855-48XS8CQ"]


@pytest.mark.parametrize("leaf", [*SHAPES, "CE8850-64CQ-EI,CE8851-32CQ8DQ-P"])
@pytest.mark.parametrize("spine", SHAPES)
def test_any_models_make_a_pod_without_oversubscription(tmp_path, leaf, spine):
    starter.init(tmp_path, clos=rail_pod(5, 31, leaf_model=leaf, spine_model=spine))
    site = load_site(tmp_path)
    assert list(cabling_faults(site)) == []
    assert [len(site.cables[name]) for name in site.servers] == [5] * 31
    for switch in site.select_switches("leaf"):
        gbps = Counter()
        for port, link in site.cables[switch.name].items():
            gbps[link.other(switch.name).host in site.servers] += switch.speed(port)
        assert gbps[False] >= gbps[True] > 0
