import html

import pytest

from fabric.compiler.planner import plan_change
from fabric.findings import Finding, Place, Verdict
from fabric.report import change_document, formats
from fabric.report.change_document import WaveSummary
from fabric.report.document import Report
from tests.support.sites import make_site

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
        "gpu09",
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
