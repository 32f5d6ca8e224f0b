import html
import re
from dataclasses import replace

import pytest

import fabric
from fabric.findings import Verdict
from fabric.observe.acceptance import conclude, selected
from fabric.vrp.commands import NEIGHBORS
from tests.support.observed import Fabric, edited
from tests.support.sites import example, make_site


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    built = Fabric(make_site(tmp_path_factory.mktemp("site")))
    return built.site, built.snapshots()


def accepted(site, snapshots, unread=()):
    return conclude(site, fabric.verify(site, source=snapshots), Verdict(), unread)


def doubtful(report):
    return {(link.a.host, link.b.host): own for link, own in report.cables.items() if own != "confirmed"}


def test_the_page_has_every_cable_and_each_release(built):
    site, snapshots = built
    report = accepted(site, snapshots)
    page = html.unescape(fabric.render(report, "html"))
    assert (report.verdict.status, doubtful(report)) == ("pass", {})
    assert page.count('<span class="badge pass">confirmed') == len(site.links)
    assert re.search(r"Leaf1, Leaf2, Leaf3</td><td>leaf</td><td>CE8861-4C-EI</td><td>V200R", page)
    assert "4 of 4 switches and 0 of 9 servers" in page


def test_a_cable_in_the_wrong_port_passes_verify_but_not_this(built, tmp_path):
    site, snapshots = built
    snapshots = edited(snapshots, "Leaf1", NEIGHBORS, "gpu01", "gpu09")
    assert fabric.verify(site, source=snapshots).verdict.status == "pass"
    report = accepted(site, snapshots)
    assert (report.verdict.status, doubtful(report)["Leaf1", "gpu01"]) == ("fail", "faulty")
    assert "Not fit for acceptance" in fabric.render(report, "html")

    waivers = [{"code": "link-degraded", "reason": "on loan"}]
    report = accepted(make_site(tmp_path, plan=example("plan") | {"waivers": waivers}), snapshots)
    assert (report.verdict.status, doubtful(report)["Leaf1", "gpu01"]) == ("pass", "waived")


def test_without_lldp_or_a_cabling_nothing_is_accepted(built):
    site, snapshots = built
    assert accepted(replace(site, links=()), snapshots).verdict.status == "unknown"
    for name in site.switches:
        snapshots = edited(snapshots, name, NEIGHBORS, "", None)
    report = accepted(site, snapshots)
    assert (report.verdict.status, set(report.cables.values())) == ("unknown", {"unproved"})


def test_a_silent_or_unread_server_is_a_warning(built):
    site, snapshots = built
    report = accepted(
        site, edited(snapshots, "Leaf1", NEIGHBORS, r"^.*gpu01.*\n", ""), [site.servers["gpu02"]]
    )
    warned = {each.where[-1].host for each in report.verdict.findings if each.severity == "warning"}
    assert (report.verdict.status, warned) == ("pass", {"gpu01", "gpu02"})
    assert doubtful(report) == {("Leaf1", "gpu01"): "unproved"}


def test_a_limit_brings_the_switchs_own_servers(built):
    assert [server.name for server in selected(built[0], "Leaf2")[1]] == ["gpu04", "gpu05", "gpu06"]
