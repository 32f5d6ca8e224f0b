import os
import threading
from functools import partial

import pytest

from fabric.errors import FabriccError, InputError
from fabric.journal.history import History
from fabric.observe.reboots import has_booted
from fabric.vrp.snapshot import Snapshot


def started(state):
    history = History(state, writable=True)
    return history, history.start(command="apply", allow=[], user="someone")


def test_a_run_is_running_while_its_journal_is_open_and_interrupted_afterwards(tmp_path):
    history, _ = started(tmp_path)
    with history:
        assert History(tmp_path).latest().status == "running"
    assert History(tmp_path).latest().status == "interrupted"


def test_many_switches_can_add_to_an_old_journal_at_once(tmp_path):
    history, run = started(tmp_path)
    with history:
        pass
    with History(tmp_path, writable=True) as history:
        note = partial(history.record, run.id, "failure", ahead=True, message="x")
        threads = [threading.Thread(target=note, daemon=True) for _ in range(20)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(1)
    assert len(History(tmp_path).latest().failures) == 20


def test_a_torn_last_line_is_ignored_and_then_replaced(tmp_path):
    history, run = started(tmp_path)
    with history, (run.folder / "journal.jsonl").open("a") as file:
        file.write('{"event": "en')
    with History(tmp_path, writable=True) as history:
        history.record(run.id, "end", outcome="done")
    assert History(tmp_path).latest().status == "done"


@pytest.mark.parametrize(
    "line",
    [
        *("nonsense", "[]", '{"event": "committed", "host": "x"}', '{"event": "start", "version": 3}'),
        '{"event": "start", "version": 1, "allow": [], "command": "apply", "time": 1}',
        '{"event": "start", "version": 1, "allow": [], "command": "apply", "user": "a", "time": 1e15}',
        '{"event": "note"}',
    ],
)
def test_a_damaged_journal_is_named_with_its_line(tmp_path, line):
    history, run = started(tmp_path)
    with history, (run.folder / "journal.jsonl").open("a") as file:
        file.write(line + "\n")
    with pytest.raises(InputError) as caught:
        History(tmp_path, writable=True)
    assert caught.value.findings[0].source.line == 2


def test_a_full_disk_stops_the_step_and_leaves_the_journal_readable(tmp_path, monkeypatch):
    history, run = started(tmp_path)
    write = os.write
    with history, monkeypatch.context() as patch, pytest.raises(FabriccError, match="disk is full"):
        patch.setattr(os, "write", lambda file, data: write(file, data[:5]))
        history.record(run.id, "end", ahead=True, outcome="done")
    assert History(tmp_path).latest().failures == ["the journal could not be written to the end"]


def test_history_without_a_run(cli, tmp_path):
    assert cli("history", "-i", tmp_path, "--format", "json").json == {
        "version": 1,
        "runs": [],
        "drained": [],
    }
    assert cli("history", "-i", tmp_path / "missing").code == 2


@pytest.mark.parametrize(
    ("was_s", "minutes_up", "age_s", "booted"),
    [
        (86400, 0, 5, True),  # the uptime fell
        (86400, 1450, 600, False),
        (300, 10, 7200, True),  # it has been up longer than before, but not since the commit
        (300, 125, 7200, False),
        (0, 0, 20, None),  # it had only just booted
    ],
)
def test_uptime_against_the_journal(was_s, minutes_up, age_s, booted):
    text = (
        "VRP (R) software, Version 8.180 (CE8850EI V200R005C10SPC800)\n"
        f"HUAWEI CE8850-64CQ-EI uptime is 0 days, 0 hours, {minutes_up} minutes\n"
    )
    snapshot = Snapshot("Leaf1", {"display version": text}, {"display version": 1000.0 + age_s})
    assert has_booted({"time": 1000.0, "uptime_s": was_s, "started": None}, snapshot) is booted
