"""Seeded fabrics in the lab. FABRICC_STORM_SEEDS=200 runs the full set."""

import os

import pytest

from fabric.checks.verify import examine
from fabric.findings import Place
from fabric.lab.scenarios import play, random_storm
from tests.support.observed import Fabric, clos_site, summary

SEEDS = range(int(os.environ.get("FABRICC_STORM_SEEDS", "2")))
KINDS = {"storm": "stuck-nic", "slow-receiver": "slow-receiver", "congested-port": "congested-port"}


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return Fabric(clos_site(tmp_path_factory.mktemp("large"), leaves=16, spines=4, servers=4))


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return Fabric(clos_site(tmp_path_factory.mktemp("small"), "V300-B"))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_storm_is_traced_to_its_origins(large, seed):
    truth = random_storm(large.lab, seed)
    diagnosis = large.diagnose()
    assert sorted((storm.kind, *storm.origin, storm.server.host) for storm in diagnosis.storms) == sorted(
        ("stuck-nic", *origin[1:]) for origin in truth
    )
    assert summary(diagnosis.verdict) == {
        ("pause-storm", "error", f"{switch} {port}") for _, switch, port, _ in truth
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_a_busy_healthy_fabric_has_no_finding(large, seed):
    play(large.lab, "healthy", seed)
    diagnosis = large.diagnose()
    assert summary(diagnosis.verdict) == set()
    assert min(rates.load for rates in diagnosis.ports) > 0.25


@pytest.mark.parametrize("scenario", KINDS)
def test_the_kinds_are_told_apart(small, scenario):
    (origin,) = play(small.lab, scenario, 5)
    diagnosis = small.diagnose()
    (storm,) = diagnosis.storms
    assert (storm.kind, storm.origin, storm.depth) == (KINDS[scenario], origin[1:3], 2)
    assert storm.servers
    assert diagnosis.verdict.status == ("fail" if scenario == "storm" else "pass")
    assert diagnosis.verdict.findings[0].where[:2] == (storm.origin, Place(origin.peer, "eth2"))


def test_a_deadlock_is_a_cycle(small):
    cycle = play(small.lab, "deadlock", 5)
    diagnosis = small.diagnose()
    (storm,) = diagnosis.storms
    assert storm.kind == "deadlock"
    message = diagnosis.verdict.findings[0].message
    assert all(f"{origin.switch} " in message for origin in cycle)


def test_the_trace_stops_at_a_switch_that_was_not_read(small):
    (origin,) = play(small.lab, "storm", 5)
    later, earlier = small.samples()
    del later[origin.switch]
    storms = examine(small.site, later, earlier).storms
    assert {(storm.kind, storm.hops[0].receiver.host) for storm in storms} == {("untraced", origin.switch)}


def test_without_queue_counters_pause_rates_alone_find_the_origin(tmp_path):
    fabric = Fabric(clos_site(tmp_path), ["no-v200-counters"])
    (origin,) = play(fabric.lab, "storm", 5)
    diagnosis = fabric.diagnose()
    assert [storm.origin for storm in diagnosis.storms] == [origin[1:3]]
    assert ("pause-storm", "warning", f"{origin.switch} {origin.port}") in summary(diagnosis.verdict)
    assert {"pause-storm", "lossless-drop"} <= {skipped.code for skipped in diagnosis.verdict.not_evaluated}
