import html
from dataclasses import replace

import pytest

import fabric
from fabric.compiler.planner import plan_change
from fabric.findings import Finding, Place, Verdict
from fabric.report import change_document, formats
from fabric.report.before_after import host_ranges
from fabric.report.change_document import WaveSummary
from fabric.report.document import Report
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import READING_COMMANDS
from tests.support.observed import Fabric
from tests.support.sites import example_text, make_site

WAVES = [WaveSummary(["Spine1"], "reboot", ["gpu01"], ["too few uplinks"]), WaveSummary(["Leaf1"], "reboot")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module")
def changes(site):
    return [plan_change(site, switch, None) for switch in site.switches.values()]


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_the_board_sees_cost_order_commands_and_the_way_back(site, changes, format):
    text = html.unescape(change_document.render(site, changes, WAVES, format))
    forward, _, back = text.rpartition("If a stage fails")
    for fact in (
        "4 switches to change",
        "fabricc apply --allow reboot,outage",
        "too few uplinks",
        "(9 hosts)",
    ):
        assert fact in forward
    for change in changes:
        assert all(command in forward for stage in change.stages for command in stage.commands)
        assert all(command in back for stage in change.rollback for command in stage.commands)
    assert forward.count("xoff dynamic 6") == 1  # the three leaves, once


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_an_unread_switch_is_never_nothing_to_change(site, format):
    assert "Nothing to change" in change_document.render(site, [], [], format)
    unread = Finding("sample-incomplete", "unknown", "unreachable", where=(Place("Leaf2"),))
    text = change_document.render(site, [], [], format, [unread])
    assert "Nothing to change" not in text
    assert "Leaf2" in text.partition("Unread or refused")[2]


def test_a_report_shows_before_and_after(site, changes):
    page = formats.render(Report("apply", Verdict(), site, changes=changes), "html")
    assert "<del>not set</del></td><td><ins>dynamic 5</ins>" in page
    assert "Leaf1, Leaf2, Leaf3" in page


def test_a_wave_names_only_the_switches_that_reboot(site, changes):
    quiet = [
        replace(each, stages=each.stages[:1]) if each.switch.name == "Leaf1" else each for each in changes
    ]
    text = change_document.render(site, quiet, [WaveSummary(["Leaf1", "Leaf2"], "reboot")], "markdown")
    assert "| 1 | Leaf1, Leaf2 | reboot | Leaf2 |" in text
    assert change_document.fingerprint(quiet) != change_document.fingerprint(changes)


def test_the_fingerprint_of_unracked_switches_is_that_of_their_later_change(cli, site, tmp_path):
    page = tmp_path / "change.html"
    assert cli("diff", "-i", site.folder, "--factory", "-m", "CHG-7 <b>", "-o", page).code == 1
    racked = fabric.diff(site, source=Fabric(site, configured=False).snapshots(READING_COMMANDS))
    for fact in (change_document.fingerprint(racked.changes), "CHG-7 &lt;b&gt;", "no switch was read"):
        assert fact in page.read_text()


@pytest.mark.parametrize("flags", [["-m", "CHG-7"], ["--prune"], ["-o", "change.json"]])
def test_what_a_factory_diff_would_pass_over_is_refused(cli, site, flags):
    assert cli("diff", "-i", site.folder, "--factory", *flags).code == 2


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_a_remap_shows_its_route(site, changes, tmp_path, format):
    plan = example_text("plan").replace("priority: 4, dscp: 24", "priority: 3, dscp: 26")
    moved = make_site(tmp_path, plan=plan)
    remap = [plan_change(moved, each.switch, Reading(each.wanted)) for each in changes]
    assert "prove queue 4 idle" in change_document.render(moved, remap, [], format)
    assert "--migrate" not in change_document.render(site, changes, WAVES, format)


def test_many_hosts_are_ranges():
    assert host_ranges(f"Leaf{number}" for number in range(1, 17)) == "Leaf[1-16] (16 hosts)"
