"""Files as a release wrote them. Never regenerate them: a new format version gets its own folder."""

import shutil
from pathlib import Path

import pytest

import fabric
from fabric import api
from fabric.journal.history import Standing
from fabric.rollout.approval import require_unmoved
from tests.support.observed import summary
from tests.support.recordings import NIGHT, minute
from tests.support.rollouts import SWITCHES, backups, bench_of, plan, settings
from tests.support.sites import EXAMPLE

VERSIONS = sorted(Path(__file__).parent.glob("v[0-9]*"))


@pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)
def test_a_saved_change_still_applies(stored, tmp_path):
    with bench_of(tmp_path, "V300-B") as bench:
        assert bench.apply(stored / "change.json").states == dict.fromkeys(SWITCHES, "changed")


@pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)
def test_a_journalled_run_still_rolls_back(stored, tmp_path):
    with bench_of(tmp_path, "V300-B", old=plan(weight=70)) as bench:
        shutil.copytree(stored / "runs", bench.inventory / ".fabricc" / "runs")
        assert [run["status"] for run in bench.run("history").document["runs"]] == ["done"]
        assert bench.rollback().code == 0
        assert bench.running() == {name: settings(text) for name, text in backups("V300-B", plan()).items()}


def test_a_change_saved_before_shapers_were_understood_is_not_stale():
    stored = VERSIONS[0] / "shaped"
    changes = fabric.diff(fabric.load(stored), source=stored / "backups").changes
    assert changes[0].stages
    require_unmoved(stored / "change.json", changes, {"Leaf1": Standing()})


@pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)
def test_a_recording_still_replays(stored):
    report = api.verify(api.load(EXAMPLE), source=stored / "recording.db", at=minute(7))
    (found,) = (each for each in report.verdict.findings if each.code == "slow-receiver")
    assert (found.start - NIGHT, found.end - NIGHT, report.storms[0].server) == (120, 360, ("gpu01", "eth2"))
    assert (report.diagnosis.interval_s, len(report.ports)) == (120, 27)


@pytest.mark.parametrize("stored", VERSIONS, ids=lambda path: path.name)
def test_two_snapshots_still_give_rates_and_keep_a_failure(stored, tmp_path):
    shutil.unpack_archive(stored / "snapshots.zip", tmp_path)
    samples = {"source": tmp_path / "later", "since": tmp_path / "earlier"}
    report = api.verify(api.load(EXAMPLE), limit="Leaf[2-3]", **samples)
    assert summary(report.verdict) == {
        ("lossless-drop", "error", "Leaf3 100GE1/0/3"),
        ("sample-incomplete", "unknown", "Leaf2"),
    }
    assert max(row.drop_rate for row in report.ports) == pytest.approx(1200, rel=0.05)
