"""Addresses, cables and roles. The imported inventories are only ever read with `--from`."""

import pytest
import yaml

from fabric.site.load import load_site
from fabric.vrp.commands import CONFIGURATION, NEIGHBORS
from fabric.vrp.snapshot import write_snapshots
from tests.support.observed import Fabric, edited
from tests.support.sites import example_text, make_site


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The example, with names that tell no role."""
    files = {
        kind: example_text(kind).replace("Leaf", "a").replace("Spine", "b") for kind in ("hosts", "cabling")
    }
    built = Fabric(make_site(tmp_path_factory.mktemp("site"), **files))
    return built.site, built.snapshots()


@pytest.fixture
def imported(cli, tmp_path):
    def run(snapshots):
        write_snapshots(tmp_path / "snapshot", snapshots)
        result = cli("import", "--from", tmp_path / "snapshot", "-o", tmp_path / "site", "--format", "json")
        assert result.code == 0, result.out
        places = [
            (each["code"], *at.values())
            for each in result.json["findings"]
            for at in each["where"][:1] or [{}]
        ]
        return load_site(tmp_path / "site"), places

    return run


def cables(site):
    return {frozenset(link[:2]) for link in site.links}


def test_lldp_gives_cables_servers_and_roles(built, imported, cli, tmp_path):
    site, findings = imported(built[1])
    assert (findings, cables(site), site.servers.keys()) == ([], cables(built[0]), built[0].servers.keys())
    assert {name for name, switch in site.switches.items() if switch.role == "leaf"} == {"a1", "a2", "a3"}
    assert site.switches["b1"].role == "spine"
    assert cli("verify", "-i", site.folder, "--from", tmp_path / "snapshot", "--fail-on", "warning").code == 0


def test_a_leaf_with_silent_servers_is_no_core(built, imported):
    site, _ = imported(edited(built[1], "a3", NEIGHBORS, r"^.*gpu.*\n", "", count=0))
    assert (site.switches["a3"].role, len(site.servers)) == ("leaf", 6)


@pytest.mark.parametrize("edit", [("gpu01", "localhost"), ("gpu01", "=cmd()"), ("eth2", "Ethernet1/1")])
def test_a_neighbour_that_is_no_named_server_is_left_out(built, imported, edit):
    site, findings = imported(edited(built[1], "a1", NEIGHBORS, *edit))
    assert [finding[:2] for finding in findings] == [("cabling-irregular", "a1")]
    assert site.servers.keys() == built[0].servers.keys() - {"gpu01"}


def test_a_cabling_that_cannot_be_loaded_costs_only_the_cabling(built, imported):
    site, findings = imported(edited(built[1], "a1", NEIGHBORS, "gpu01", "GPU04"))
    assert (len(site.switches), site.links, len(findings)) == (4, (), 1)


def test_a_bare_port_at_the_far_end_of_a_lossless_one_is_an_outlier(built, imported):
    port = next(iter(built[0].cables["b1"]))
    snapshots = edited(built[1], "b1", CONFIGURATION, rf"(^interface {port}\n)(?: .*\n)+", r"\1")
    site, findings = imported(edited(snapshots, "b1", CONFIGURATION, rf"^ group-member {port}\n", ""))
    assert port in site.switches["b1"].ports
    assert ("outlier", "b1", port) in findings


def test_the_address_is_the_management_ports_own_primary_one(built, imported, tmp_path):
    snapshots = built[1]
    for host, lines in {
        "a1": " ip address 192.0.2.99 255.255.255.0 sub\n ip address 192.0.2.11 255.255.255.0\n",
        "a2": " ip address 192.0.2.1 255.255.255.0\n",
        "a3": " ip address 192.0.2.1 255.255.255.0\n",
        "b1": " shutdown\n ip address 192.0.2.2 255.255.255.0\n",
    }.items():
        snapshots = edited(snapshots, host, CONFIGURATION, r"^interface MEth0/0/0\n", rf"\g<0>{lines}")
    _, findings = imported(snapshots)
    hosts = yaml.safe_load((tmp_path / "site" / "hosts.yaml").read_text())
    assert [hosts[name]["hostname"] for name in ("a1", "a2", "a3", "b1")] == ["192.0.2.11", "a2", "a3", "b1"]
    assert findings == [("outlier", "a2", None)]
