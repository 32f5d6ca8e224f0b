import os
import threading

import pytest

from benchmarks import fabrics
from fabric import api, parallel
from fabric.errors import InputError
from fabric.observe.reboots import BootProof
from fabric.parallel import LEAST_SWITCHES, beside


@pytest.fixture(autouse=True)
def _alone_on_two_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(threading, "active_count", lambda: 1)


@pytest.mark.parametrize(("switches", "here"), [(LEAST_SWITCHES - 1, True), (LEAST_SWITCHES, False)])
def test_only_a_large_fabric_gets_a_second_process(switches, here):
    with beside(os.getpid, switches) as result:
        assert (result() == os.getpid()) == here


def test_an_error_is_raised_as_usual():
    def refuse():
        raise InputError("no")

    with beside(refuse, LEAST_SWITCHES) as result, pytest.raises(InputError):
        result()


def test_work_that_a_dead_process_left_is_done_here():
    parent = os.getpid()
    with beside(lambda: os.getpid() == parent or os._exit(1), LEAST_SWITCHES) as result:
        assert result() is True


def test_backups_give_the_same_diff_on_two_cores_as_on_one(tmp_path, monkeypatch):
    inventory = fabrics.flat(tmp_path / "inventory", 6)
    backups = fabrics.backups(inventory, tmp_path / "backups")
    (backups / "leaf2.cfg").unlink()
    (backups / "leaf5.cfg").rename(backups / "LEAF5.cfg")
    (backups / "leaf1.cfg").write_text("sysname leaf1\n")
    (backups / "stranger.cfg").write_text("sysname stranger\n")
    for name, old, new in (("leaf3", "weight 65", "weight 60"), ("leaf4", "sysname leaf4", "sysname leaf5")):
        path = backups / f"{name}.cfg"
        path.write_text(path.read_text().replace(old, new))
    site = api.load(inventory)
    alone = api.diff(site, source=backups).document()
    statuses = [switch["status"] for switch in alone["switches"]]
    assert statuses == ["same", "unknown", "unknown", "differs", "refused", "same"]

    read_here, reading = [], BootProof.reading
    monkeypatch.setattr(
        BootProof, "reading", lambda *given: read_here.append(given[1].host) or reading(*given)
    )
    monkeypatch.setattr(parallel, "LEAST_SWITCHES", 1)
    with api.read_ahead(backups, inventory) as source:
        assert api.diff(site, source=source).document() == alone
    assert read_here == ["leaf2", "leaf5"]
