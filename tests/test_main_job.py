"""The whole way, as a user goes it."""

import re
from pathlib import Path

import pytest

import fabric
from tests.support.lab import lab_of
from tests.support.sites import EXAMPLE

DOCS = Path(__file__).parents[1] / "docs"


def test_the_demo_verifies_switches_and_nics_and_writes_its_report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FABRICC_STATE", str(tmp_path / "real-journal"))
    monkeypatch.setenv("FABRICC_PASSWORD", "for-the-real-switches")
    outcome = cli("demo")
    assert outcome.code == 0, outcome.out + outcome.err
    assert len(outcome.out.splitlines()) <= 24
    report = (tmp_path / "fabricc-demo" / "report.html").read_text()
    assert all(host in report for host in ("Leaf1", "Leaf2", "Leaf3", "Spine1"))
    assert [path.name for path in tmp_path.iterdir()] == ["fabricc-demo"]


def test_the_demo_diagnoses_a_storm(cli, tmp_path):
    outcome = cli("demo", "--scenario", "storm", "-o", tmp_path / "storm.html")
    assert (outcome.code, "error[pause-storm]" in outcome.out) == (1, True)
    assert "pause-storm" in (tmp_path / "storm.html").read_text()


def test_the_demo_refuses_an_unknown_scenario(cli):
    outcome = cli("demo", "--scenario", "strom")
    assert (outcome.code, outcome.out, "storm" in outcome.err) == (2, "", True)


def test_the_python_examples_of_the_manual_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with lab_of(EXAMPLE, tmp_path / "inventory"):
        for example in re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.DOTALL):
            exec(example, {})
        site = fabric.load("inventory")
        assert fabric.diff(site, source=fabric.collect(site)).exit_code == 0
        assert fabric.rollback(site, allow="all").outcome == "done"
        assert fabric.verify(site).verdict.status == "fail"
        with pytest.raises(fabric.FabriccError, match="--allow"):
            fabric.apply(site)
    assert "Leaf1 reboot" in capsys.readouterr().out


def test_every_public_name_exists_and_is_documented():
    manual = (DOCS / "python.md").read_text()
    assert [name for name in fabric.__all__ if not getattr(fabric, name) or name not in manual] == []
