import pytest

from fabric.checks.live.discovery import discover
from fabric.checks.verify import verify
from fabric.findings import Proof
from fabric.lab.spec import End
from fabric.vrp import commands as show
from tests.support.observed import Fabric, edited
from tests.support.sites import make_site


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    site = make_site(tmp_path_factory.mktemp("site"))
    return site, Fabric(site).snapshots()


def cable_findings(site, snapshots):
    return [found for found in verify(site, snapshots).findings if found.code == "link-degraded"]


def lldp(snapshots, pattern, replacement, host="Leaf1"):
    return edited(snapshots, host, show.NEIGHBORS, pattern, replacement)


def cables(links):
    return {frozenset((link.a, link.b)) for link in links}


def test_a_swap_is_one_finding(tmp_path):
    fabric = Fabric(make_site(tmp_path))
    fabric.lab.connect(End("Leaf1", "100GE1/0/4"), End("Spine1", "100GE1/0/4"))
    fabric.lab.connect(End("Leaf2", "100GE1/0/4"), End("Spine1", "100GE1/0/1"))
    (swap,) = cable_findings(fabric.site, fabric.snapshots())
    assert swap.message.startswith("swapped cables")
    assert set(map(str, swap.where)) == {
        "Leaf1 100GE1/0/4",
        "Leaf2 100GE1/0/4",
        "Spine1 100GE1/0/1",
        "Spine1 100GE1/0/4",
    }
    assert swap.source.file.endswith("cabling.csv")


def test_a_missing_cable_is_one_finding(example):
    site, snapshots = example
    snapshots = lldp(lldp(snapshots, r"^100GE1/0/4 .*\n", ""), r"^100GE1/0/1 .*\n", "", "Spine1")
    (missing,) = cable_findings(site, snapshots)
    assert missing.message == "missing cable: nothing is seen of Leaf1 100GE1/0/4 to Spine1 100GE1/0/1"


@pytest.mark.parametrize(
    ("pattern", "replacement", "expected"),
    [
        (r"\Z", "\n100GE1/0/9 99 100GE1/0/20 Spine1\n", [("warning", "extra cable")]),
        (r"\Z", "\n100GE1/0/9 99 xe-0/0/1 border\n", [("info", "extra cable")]),
        (r"^100GE1/0/1 ", "100GE1/0/9 ", [("warning", "wrong cable")]),
        (r"gpu01", "<script>alert(1)</script>", [("warning", "wrong cable")]),
        (r"eth2 +gpu01", "0c42-a1b2-c3d4 GPU01.example.com", []),
        (r"gpu01", "localhost.localdomain", []),
        (r"Spine1", "Spi...", []),
        (r"^100GE1/0/1 .*\n", "", []),
        (r"\Z", "\n100GE1/0/1 99 tap0 guest\nMEth0/0/0 99 GE0/0/1 management\n", []),
        (r"(?s)\A.*\Z", "Error: LLDP is not enabled.\n", []),
    ],
)
def test_one_neighbour(example, pattern, replacement, expected):
    site, snapshots = example
    found = cable_findings(site, lldp(snapshots, pattern, replacement))
    assert [(each.severity, each.message.partition(":")[0]) for each in found] == expected


def test_discovery_gives_the_cabling_back(example, tmp_path):
    site, snapshots = example
    assert set(discover(site, snapshots).links) == set(site.links)  # with their lengths
    found = discover(make_site(tmp_path / "bare", cabling=None), snapshots)
    assert found.verdict.findings == ()
    assert cables(make_site(tmp_path / "again", cabling=found.csv).links) == cables(site.links)


@pytest.mark.parametrize(("name", "kept"), [("border", True), ("=cmd()", False), ("-2+3", False)])
def test_strangers_are_kept_on_request_unless_they_are_formulas(example, name, kept):
    site, snapshots = example
    snapshots = lldp(snapshots, "gpu01", name)
    left_out = discover(site, snapshots)
    assert name not in left_out.csv
    assert name in left_out.verdict.findings[0].evidence[0]
    assert (name in discover(site, snapshots, strangers=True).csv) == kept


def test_a_switch_without_lldp_leaves_discovery_unknown(example):
    site, snapshots = example
    assert discover(site, lldp(snapshots, r"(?s)^100GE.*", "")).verdict.status == "unknown"


@pytest.mark.parametrize(
    ("name", "confirmed"),
    [
        ("gpu01", 18),
        ("Acme Dual 100Gb fw_version:1.2", 17),
        ("0000-5e00-5301", 17),
        ("localhost", 17),
        ("", 17),
    ],
)
def test_a_cable_is_confirmed_only_by_a_name(example, name, confirmed):
    site, snapshots = example
    verdict = verify(site, lldp(snapshots, r"eth2 +gpu01", f"0000-5e00-5301 {name}"))
    assert Proof("link-degraded", confirmed, 18, "cables") in verdict.proved
    assert "link-degraded" not in {found.code for found in verdict.findings}


def test_firmware_does_not_hide_the_wrong_server(example):
    site, snapshots = example
    snapshots = lldp(snapshots, "gpu01", "gpu05\n100GE1/0/1 99 0000-5e00-5301 Acme NIC")
    (wrong,) = cable_findings(site, snapshots)
    assert "LLDP sees Leaf1 100GE1/0/1 to gpu05" in wrong.message
