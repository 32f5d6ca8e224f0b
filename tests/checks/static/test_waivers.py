from datetime import date

import pytest

from fabric.checks.static import check
from fabric.checks.waivers import apply_waivers
from fabric.findings import Finding, Place, Verdict
from tests.support.static import STATIC, changed_site, found


def waived(folder, waiver, plan="", **changes):
    return check(changed_site(folder, f"waivers: [{waiver}]\n{plan}", **changes))


def test_a_waived_error_passes_and_stays_visible_with_its_reason(tmp_path):
    verdict = waived(tmp_path, "{code: MTU-too-small, reason: lab only}", "mtu: {frame: 1518}")
    assert verdict.status == "pass"
    assert ("mtu-too-small", "waived: lab only", ()) in verdict.not_evaluated


@pytest.mark.parametrize(("hosts", "left"), [("[leaf]", ["Spine1"]), ("['leaf[1-2]', Spine1]", ["Leaf3"])])
def test_a_waiver_for_some_hosts_leaves_the_others(tmp_path, hosts, left):
    (finding,) = found(
        waived(tmp_path, f"{{code: no-redundancy, reason: r, hosts: {hosts}}}"), "no-redundancy"
    )
    assert list(map(str, finding.where)) == left


@pytest.mark.parametrize(("day", "codes"), [(1, []), (2, ["pause-storm", "waiver-expired"])])
def test_a_waiver_holds_through_its_last_day(tmp_path, day, codes):
    site = changed_site(tmp_path, "waivers: [{code: pause-storm, reason: r, expires: 2030-05-01}]")
    verdict = Verdict.of([Finding("pause-storm", "error", "m", where=(Place("Leaf1"),))])
    assert [each.code for each in apply_waivers(site, verdict, date(2030, 5, day)).findings] == codes


@pytest.mark.parametrize(
    ("code", "plan"),
    [
        ("dscp-conflict", "classes: {cnp: {dscp: 24}}"),
        ("deadlock-timers", "pfc: {deadlock: {detect_ms: 170}}"),
        ("ecn-after-pfc", STATIC % (800, 750)),
    ],
)
def test_no_waiver_silences_an_impossibility(tmp_path, code, plan):
    assert found(waived(tmp_path, f"{{code: {code}, reason: r}}", plan), code)[0].severity == "error"


def test_no_waiver_turns_unknown_into_a_pass(tmp_path):
    site = changed_site(tmp_path, "waivers: [{code: sample-incomplete, reason: r}]")
    assert apply_waivers(site, Verdict.of([Finding("sample-incomplete", "unknown", "m")])).status == "unknown"


@pytest.mark.parametrize(
    ("waiver", "severity", "text"),
    [
        ("{code: no-redundncy, reason: r}", "warning", "`no-redundancy`"),
        ("{code: no-redundancy, reason: ' '}", "error", "no reason"),
        ("{code: cabling-invalid, reason: r}", "warning", "impossibility"),
    ],
)
def test_useless_waivers(tmp_path, waiver, severity, text):
    verdict = waived(tmp_path, waiver)
    (finding,) = found(verdict, "waiver-invalid")
    assert (finding.severity, text in finding.message + finding.help) == (severity, True)
    assert found(verdict, "no-redundancy")
