from dataclasses import replace

import pytest

from fabric.checks.verify import examine, verify
from fabric.errors import InputError
from fabric.findings import TooSoon
from fabric.lab.scenarios import play
from fabric.lab.traffic import Load, Meter, line_rate
from fabric.vrp import commands as show
from tests.support.observed import Fabric, clos_site, edited, summary
from tests.support.sites import example

SERVER, UPLINK = "100GE1/0/1", "100GE1/0/3"
HALF = line_rate(100) / 2


@pytest.fixture(scope="module")
def _fabric(tmp_path_factory):
    return Fabric(clos_site(tmp_path_factory.mktemp("site"), "V300-B", 2, 1))


@pytest.fixture
def fabric(_fabric):
    for switch in _fabric.lab.switches.values():
        switch.meters.clear()
    return _fabric


def run(fabric, port, host="Leaf1", start=None, **rates):
    meter = Meter(Load(**rates), start or Load(), fabric.lab.timeline.now())
    fabric.lab.switches[host].meters[port] = meter


def codes(verdict):
    return {found[:2] for found in summary(verdict)}


def test_rates(fabric):
    run(fabric, SERVER, received=50, sent=20, packets=HALF, marks=10, cnps=1)
    diagnosis = fabric.diagnose(100)
    (rates,) = (rates for rates in diagnosis.ports if rates[:2] == ("Leaf1", SERVER))
    measured = (rates.received_rate, rates.transmitted_rate, rates.packet_rate, rates.load, rates.mark_rate)
    assert measured == pytest.approx((50, 20, HALF, 0.5, 10), rel=0.02)
    assert diagnosis.interval_s == pytest.approx(100, rel=0.02)


def test_an_idle_fabric_is_not_evaluated(fabric):
    verdict = fabric.diagnose().verdict
    assert summary(verdict) == set()
    assert "idle" in {skipped.code for skipped in verdict.not_evaluated}


@pytest.mark.parametrize(
    ("port", "rates", "expected"),
    [
        (SERVER, {"received": 2700}, {("pause-storm", "error")}),
        (SERVER, {"received": 2600}, {("slow-receiver", "warning")}),
        (SERVER, {"received": 4000, "packets": HALF}, {("slow-receiver", "warning")}),
        (SERVER, {"received": 900, "packets": HALF}, set()),
        (
            SERVER,
            {"received": 6000, "packets": HALF},
            {("slow-receiver", "warning"), ("pause-rate-high", "warning")},
        ),
        (SERVER, {"sent": 200, "packets": HALF}, {("ecn-never-marks", "warning")}),
        (SERVER, {"sent": 200, "packets": HALF, "marks": 1}, set()),
        (SERVER, {"packets": HALF, "marks": 100}, {("ecn-without-cnp", "warning")}),
        (SERVER, {"packets": HALF, "marks": 100, "cnps": 5}, set()),
        (SERVER, {"cnps": HALF * 100}, {("wrong-queue", "error")}),
        (SERVER, {"drops": 1}, {("lossless-drop", "error")}),
        (SERVER, {"ingress_drops": 1}, {("lossless-drop", "error")}),
        (SERVER, {"deadlocks": 1, "recoveries": 1}, {("deadlock-detected", "error")}),
        (SERVER, {"start": Load(deadlocks=3, recoveries=3)}, {("deadlock-detected", "warning")}),
        (SERVER, {"start": Load(deadlocks=3, recoveries=2)}, {("deadlock-unrecovered", "error")}),
        (SERVER, {"start": Load(drops=500, ingress_drops=500)}, {("lossless-drop", "warning")}),
        (
            UPLINK,
            {"received": 500, "packets": HALF, "marks": 1},
            {("pause-asymmetry", "warning"), ("ecn-never-marks", "warning")},
        ),
    ],
)
def test_one_port(fabric, port, rates, expected):
    run(fabric, port, **rates)
    assert codes(fabric.diagnose().verdict) == expected


@pytest.mark.parametrize(("seconds", "severity"), [(30, "warning"), (125, "error")])
def test_queue_counters_that_may_lag_prove_no_storm(fabric, seconds, severity):
    run(fabric, SERVER, received=4000, packets=HALF)
    later, earlier = fabric.samples(seconds)
    frozen = earlier["Leaf1"].outputs[f"{show.QUEUES} slot 1"]
    later = edited(later, "Leaf1", show.QUEUES, r"(?s)\A.*\Z", frozen)
    assert codes(verify(fabric.site, later, earlier)) == {("pause-storm", severity)}


def test_a_reset_gives_no_rate_and_no_pass(fabric):
    play(fabric.lab, "counter-reset")
    diagnosis = fabric.diagnose()
    assert diagnosis.verdict.status == "unknown"
    assert "counter-reset" in {found.code for found in diagnosis.verdict.findings}
    assert min(min(rates.received_rate, rates.transmitted_rate) for rates in diagnosis.ports) >= 0


def test_a_reboot_discards_the_interval(fabric):
    later, earlier = fabric.samples()
    earlier = edited(earlier, "Leaf1", show.VERSION, r"uptime is \d+", "uptime is 900")
    assert summary(verify(fabric.site, later, earlier)) == {("sample-incomplete", "unknown", "Leaf1")}


def test_a_reboot_is_seen_although_the_uptime_rose(fabric):
    later, earlier = fabric.samples(86400)
    earlier = edited(earlier, "Leaf1", show.VERSION, r"uptime is .*", "uptime is 1 hour")
    later = edited(later, "Leaf1", show.VERSION, r"uptime is .*", "uptime is 2 hours")
    assert summary(verify(fabric.site, later, earlier)) == {("sample-incomplete", "unknown", "Leaf1")}


def test_a_switch_missing_from_the_earlier_sample_is_unknown(fabric):
    later, earlier = fabric.samples()
    del earlier["Leaf2"]
    assert summary(verify(fabric.site, later, earlier)) == {("sample-incomplete", "unknown", "Leaf2")}


def test_damaged_frames(fabric):
    later, earlier = fabric.samples()
    later = edited(later, "Leaf1", show.INTERFACES, rf"^({SERVER} .*)0( +0)$", r"\g<1>7\2")
    assert summary(verify(fabric.site, later, earlier)) == {("link-degraded", "warning", f"Leaf1 {SERVER}")}


def test_snapshots_without_times_need_the_interval(fabric):
    run(fabric, SERVER, received=50)
    later, earlier = (
        {host: replace(each, taken={}) for host, each in sample.items()} for sample in fabric.samples(100)
    )
    with pytest.raises(InputError, match="no times"):
        verify(fabric.site, later, earlier)
    ports = examine(fabric.site, later, earlier, 10).ports
    assert max(rates.received_rate for rates in ports) == pytest.approx(500, rel=0.02)


def test_samples_in_the_wrong_order_are_refused(fabric):
    first = fabric.snapshots()
    fabric.lab.advance(10)
    with pytest.raises(InputError, match="not taken before"):
        verify(fabric.site, first, fabric.snapshots())


@pytest.mark.parametrize(
    "addition",
    [
        {"thresholds": {"slow_receiver_rate": 3000}},
        {"waivers": [{"code": "slow-receiver", "reason": "known"}]},
    ],
)
def test_the_plan_can_quieten_a_check(fabric, tmp_path, addition):
    run(fabric, SERVER, received=2000, packets=HALF)
    samples = fabric.samples()
    assert codes(verify(fabric.site, *samples)) == {("slow-receiver", "warning")}
    assert (
        codes(verify(clos_site(tmp_path, "V300-B", 2, 1, plan=example("plan") | addition), *samples)) == set()
    )


@pytest.mark.parametrize(("deadlocks", "seconds", "stale"), [(300, 2, True), (300, 25, False), (1, 2, False)])
def test_a_trigger_status_that_may_be_stale_proves_nothing(fabric, deadlocks, seconds, stale):
    run(fabric, SERVER, start=Load(deadlocks=deadlocks, recoveries=deadlocks))
    skipped = fabric.diagnose(seconds).verdict.not_evaluated
    assert [each.where for each in skipped if isinstance(each, TooSoon)] == [(("Leaf1", SERVER),)] * stale


def test_a_storm_and_its_victims_are_not_proved(fabric):
    play(fabric.lab, "storm", 1)
    verdict = fabric.diagnose().verdict
    (proof,) = (proof for proof in verdict.proved if proof.check == "pause-storm")
    hit = [place for place in verdict.findings[0].where if place.host in fabric.site.switches]
    assert (proof.count, proof.of) == (12 - len(hit), 12)


@pytest.mark.parametrize(
    ("command", "pattern", "replacement", "expected"),
    [
        (show.PFC, rf"^({SERVER} +4 +0 +)0", r"\g<1>9000", ("pause-rate-high", "warning")),
        (show.QUEUES, r"^( +4 +0 +\d+ +\d+ +0 +)0", r"\g<1>70", ("lossless-drop", "error")),
        (show.INGRESS_DROPS, rf"^({SERVER} +0 +)0", r"\g<1>70", ("lossless-drop", "error")),
    ],
)
def test_printed_rates_count_while_the_counts_are_steady(fabric, command, pattern, replacement, expected):
    run(fabric, SERVER, packets=HALF)
    later, earlier = fabric.samples()
    later = edited(later, "Leaf1", command, pattern, replacement)
    assert summary(verify(fabric.site, later, earlier)) == {(*expected, f"Leaf1 {SERVER}")}


@pytest.mark.parametrize("seconds_before_the_end", [0.2, 2, 4, 10, 20])
def test_a_storm_that_begins_late_in_the_interval_is_seen_at_a_victim(tmp_path, seconds_before_the_end):
    fabric = Fabric(clos_site(tmp_path, "V300-B", 2, 1, 1))
    play(fabric.lab, "healthy")
    earlier = fabric.snapshots(hosts=["Leaf1"])
    fabric.lab.advance(30 - seconds_before_the_end)
    assert play(fabric.lab, "storm")[0].switch == "Leaf2"
    fabric.lab.advance(seconds_before_the_end)
    verdict = examine(fabric.site, fabric.snapshots(hosts=["Leaf1"]), earlier).verdict
    assert {code for code, _, _ in summary(verdict)} & {"pause-rate-high", "pause-storm"}
