import os
import threading

import pytest

from fabric.errors import InputError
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
