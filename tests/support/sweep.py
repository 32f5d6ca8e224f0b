"""Every fault at every step of a three-switch rollout, and a SIGKILL at every step of its journal."""

import multiprocessing
import os
import random
import signal
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from unittest.mock import patch

from fabric.cli.main import run
from fabric.journal.store import Journal, read_events
from fabric.lab.faults import CONDITIONS, LINE_FAULTS, MISSING_FEATURES
from fabric.rollout import contact
from fabric.rollout.transaction import TRIAL_S
from tests.support.rollouts import SWITCHES, backups, bench_of, hardest_plan, settings

IMPATIENT = ("--timeout", "1", "--reboot-timeout", "3")
TIME_SCALE = 20
_recovered = set()  # the situations that this process has already led out of


class Case(NamedTuple):
    dialect: str
    faults: tuple[str, ...] = ()
    kill: tuple[str | None, int, str] | None = None  # the switch, its nth event, and before or after it
    readings: tuple[str, ...] = ()
    way_out: str = "resume"  # and then a rollback; or `rollback` alone

    def __str__(self):
        kill = ["kill {2} event {1} of {0}".format(*self.kill)] if self.kill else []
        return " + ".join([self.dialect, *self.faults, *kill, *self.readings, self.way_out])


@cache
def cases(dialect):
    """The steps are those of a rollout without faults."""
    with TemporaryDirectory() as folder, bench_of(Path(folder), dialect, new=hardest_plan(dialect)) as bench:
        assert bench.apply().code == 0
        lines = {name: bench.lab.lines(name) for name in SWITCHES}
        events = Counter(event.get("host") for _, event in read_events(bench.history().latest().folder))
    found = [Case(dialect, *case) for name in SWITCHES for case in _faults(name, lines[name])]
    found += [
        Case(dialect, kill=(host, number, when))
        for host, count in events.items()
        for number in range(1, count + 1)
        for when in ("before", "after")
    ]
    chance = random.Random(dialect)
    return [case._replace(way_out=chance.choice(("resume", "rollback"))) for case in found]


def _faults(name, lines):
    for kind in CONDITIONS:
        yield ((f"{kind}:{name}" + ",seconds=0.3" * (kind == "busy"),),)
    yield ((f"log:{name},times=0",),)  # in every echo
    for number, line in enumerate(lines, start=1):
        # A row of `display` commands is one step, but each reading of the configuration is its own.
        in_row = line.startswith("display") and lines[number - 2].startswith("display")
        if in_row and "current-configuration" not in line:
            continue
        at = f"{name},line={number}"
        yield from (((f"{kind}:{at}",),) for kind in (*LINE_FAULTS, "unreachable") if kind != "log")
        if line.startswith("commit"):
            yield from (
                ((fault,),) for fault in (f"commit-fails:{at}", f"lock:{at}", f"busy:{at},seconds=0.3")
            )
        if line.startswith("commit trial"):
            yield from _old_releases(name, number)
        if line == "save":
            yield from (((f"save-fails:{at},times={times}",),) for times in (1, 0))
        if line == "reboot":
            yield from (((fault,),) for fault in (f"slow-reboot:{at},seconds=20", f"failed-reboot:{at}"))


def _old_releases(name, trial_line):
    """A trial is hardest to account for where the release lacks the commands that end it."""
    for feature in MISSING_FEATURES[:3]:
        for offset in range(1, 5):
            faults = (f"{feature}:{name}", f"drop-after:{name},line={trial_line + offset}")
            yield faults, None, ("trial-outlives-drop",) * (offset % 2)


def play(case):
    """Raises AssertionError if a promise is broken. Returns the exit code of the run that met the fault."""
    wanted = hardest_plan(case.dialect)
    new = {name: settings(text) for name, text in backups(case.dialect, wanted).items()}
    with (
        TemporaryDirectory() as folder,
        bench_of(
            Path(folder), case.dialect, new=wanted, readings=case.readings, time_scale=TIME_SCALE
        ) as bench,
        # Where a release hides its trials, fabricc sits them out, and the lab's are shorter.
        patch.object(contact, "_TRIAL_GRACE_S", TRIAL_S / TIME_SCALE + 1 - TRIAL_S),
    ):
        bench.fault(*case.faults)
        outcome = None if case.kill else bench.apply(*IMPATIENT)
        if case.kill:
            killed_apply(bench, case.kill)
        bench.lab.clear_faults()
        bench.lab.advance(300)  # trials run out
        runs = bench.run("history").document["runs"]
        _check_switches(bench, new, runs[-1]["switches"] if runs else [])
        if outcome:
            _check_report(bench, new, outcome)
        elif runs:
            assert runs[-1]["status"] in ("interrupted", "done")
        situation = repr((case.dialect, case.readings, case.way_out, _situation(bench)))
        if situation not in _recovered:
            _recover(bench, new, case.way_out, bool(runs))
            _recovered.add(situation)
        assert not any(event["event"] == "live-deadlock-change" for event in bench.lab.events)
        return outcome.code if outcome else -signal.SIGKILL


def _situation(bench):
    """All that recovery starts from. Many faults end alike, such as a refusal of any line of one stage."""
    steps = {}
    for each in bench.history().runs.values():
        for _, event in read_events(each.folder):
            facts = [event.get(key) for key in ("event", "batch", "stage", "partly", "outcome")]
            steps.setdefault(event.get("host", ""), []).append(facts)
    booted = [switch.low_latency_booted for switch in bench.lab.switches.values()]
    return sorted(steps.items()), bench.running(), bench.saved(), booted


def _check_switches(bench, new, claims):
    running, saved = bench.running(), bench.saved()
    claimed = {claim["name"]: claim for claim in claims}
    for name, switch in bench.lab.switches.items():
        claim = claimed.get(
            name, {"state": "unchanged", "unsaved": False, "reboot_pending": False, "shut": ()}
        )
        assert running[name] in bench.journalled(name), f"{name} is at no boundary that the journal names"
        assert bench.shut(name) <= set(claim["shut"]), f"{name} has ports shut, and the journal says {claim}"
        if claim["state"] == "unknown":
            continue
        expected = {"changed": new, "unchanged": bench.old, "undone": bench.old}.get(claim["state"], running)
        assert running[name] == expected[name], f"{name} is not as the journal says: {claim}"
        assert claim["unsaved"] or saved[name] == running[name], f"{name} is not saved: {claim}"
        assert claim["reboot_pending"] or switch.low_latency_booted == ("low-latency fabric" in running[name])


def _check_report(bench, new, outcome):
    if "switches" not in outcome.document:  # refused before the first change
        assert outcome.code in (1, 3)
        assert set(bench.typed()) <= {"N"}  # a question was declined
        return
    _check_switches(bench, new, outcome.document["switches"])
    if outcome.code == 0:
        assert bench.running() == bench.saved() == new
        return
    assert outcome.code == 1
    assert any(finding["severity"] == "error" for finding in outcome.document["findings"])
    changed = [name for name, state in outcome.states.items() if state == "changed"]
    # Only a failure at or after the final save leaves the change in place, and only the struck switch
    # can escape the undo.
    kept = all(bench.running()[name] == new[name] for name in SWITCHES)
    assert kept or len(changed) <= 1, f"not undone everywhere: {outcome.text}"


def _recover(bench, new, way_out, journalled):
    if way_out == "resume" or not journalled:
        resumed = bench.apply("--resume")
        assert resumed.code == 0, f"--resume failed: {resumed.text}"
        assert bench.running() == bench.saved() == new
        assert all(
            each.low_latency_booted == (bench.dialect == "V200") for each in bench.lab.switches.values()
        )
    rolled_back = bench.rollback()
    assert rolled_back.code == 0, f"rollback failed: {rolled_back.text}"
    assert bench.running() == bench.saved() == bench.old
    assert not any(switch.low_latency_booted for switch in bench.lab.switches.values())


def killed_apply(bench, kill):
    """Run `apply` in a child process, which gets a real SIGKILL at one step of its journal."""
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload([__name__, "fabric.rollout.operations"])
    arguments = bench.arguments("apply", *bench.consent)
    child = processes.Process(target=_apply_until, args=(arguments, kill, dict(os.environ)))
    child.start()
    child.join()
    assert child.exitcode == -signal.SIGKILL, f"the child ended with {child.exitcode} before that step"


def _apply_until(arguments, kill, environment):
    os.environ.clear()
    os.environ.update(environment)
    sys.stdout = sys.stderr = open(os.devnull, "w")  # noqa: SIM115, PTH123
    append, seen = Journal.append, Counter()

    def append_or_die(journal, kind, **facts):
        host = facts.get("host")
        seen[host] += 1
        if (host, seen[host], "before") == kill:
            os.kill(os.getpid(), signal.SIGKILL)
        event = append(journal, kind, **facts)
        if (host, seen[host], "after") == kill:
            os.kill(os.getpid(), signal.SIGKILL)
        return event

    Journal.append = append_or_die
    run(arguments)
