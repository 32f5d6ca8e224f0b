"""Whether the exit code, the report and `history` of one command agree with the lab."""

import re
from typing import NamedTuple

from fabric.journal.history import History
from fabric.journal.store import read_events
from fabric.lab.network import lone_switch
from tests.support.mishaps import KILLED
from tests.support.rollouts import settings
from tests.support.sites import MODELS

_PFC = " dcb pfc enable mode manual"  # what a colleague takes away


class Moment(NamedTuple):
    running: dict
    saved: dict
    nics: str | None
    runs: list[dict]  # as `history` lists them

    @classmethod
    def of(cls, world):
        nics = world.everything()[0] if world.servers else None
        return cls(world.running(), world.saved(), nics, world.history())


class Attempt(NamedTuple):
    line: str
    goal: str  # `new`, or `old` on the way back
    code: int
    report: dict
    start: Moment
    end: Moment

    @property
    def runs(self):
        """Its own. Those of earlier commands were judged after them."""
        start, resumed = self.start.runs, "--resume" in self.line
        return [
            run
            for run in self.end.runs
            if run["run"] > len(start)
            or run["run"] == self.report.get("run")
            or (resumed and run not in start)
        ]


def judge(world, run, attempt, goals):
    """Raises AssertionError. `goals` has a Moment for `new`, `old`, and `halfway` through a migration."""
    kinds = {mishap.kind for mishap, *_ in world.struck}
    assert not any(event["event"] == "live-deadlock-change" for event in world.lab.events), "a live change"
    assert not world.limit or "restart" in kinds or not world.struck_under_load(), "struck under load"
    assert not world.lossy or "colleague" in kinds, f"not lossless: {world.lossy}"
    assert world.drained() <= world.still_drained(), "drained, and history does not say so"
    _judge_outcome(world, run, attempt)
    if attempt.code == 0:
        _judge_success(world, run, attempt, goals[attempt.goal])
    claims = _judge_claims(world, run, attempt, goals)
    is_plain = run == "apply" and not (world.limit or attempt.start.runs)
    if is_plain and not kinds & {"restart", "colleague", "full-disk"}:
        _judge_undo(world, attempt, claims, goals["new"])


def _judge_outcome(world, run, attempt):
    _, goal, code, report, start, end = attempt
    statuses = {each["run"]: each["status"] for each in end.runs}
    assert "running" not in statuses.values(), "history says that it still runs"
    if code not in (0, KILLED):
        assert code in (1, 3), "the exit code"
        assert {"error", "unknown"} & {each["severity"] for each in report["findings"]}, "no cause is given"
    if "outcome" in report:
        assert (code == 0) == (report["outcome"] == "done"), "the outcome"
        assert not report["run"] or statuses[report["run"]] == report["outcome"], f"history says {statuses}"
    elif (run, goal) == ("nic-apply", "new"):
        expected = {0: "done", KILLED: "interrupted"}.get(code, "failed")
        assert end.nics == start.nics or [each["status"] for each in attempt.runs] == [expected], statuses
    elif code != KILLED:
        for name in end.running.keys() - world.restarted:
            assert _qos(world, name, end.running) == _qos(world, name, start.running), "refused, yet sent"
        assert end.nics == start.nics, "refused, yet sent"


def _judge_success(world, run, attempt, wanted):
    end, goal = attempt.end, attempt.goal
    # A colleague may escape the last look, which must follow the last save on whichever switch.
    saves = [number for number, (_, line) in enumerate(world.steps, start=1) if line == "save"]
    late = world.unseen & {mishap.host for mishap, at, _ in world.struck if at > max(saves, default=0)}
    to_plan = goal == "new" and run in (
        "apply",
        "resume",
        "remove",
        "migrate",
    )  # other runs leave edits alone
    for name, lines in end.running.items():
        is_excused = name in world.edited and (name in late or not (to_plan and _is_selected(world, name)))
        ignored = [_PFC] * is_excused
        assert _without(lines, ignored) == _without(wanted.running[name], ignored), f"{name} is not {goal}"
        assert end.saved[name] == lines, f"{name} is not saved"
        assert not _reboot_due(world, name), f"{name} has not rebooted"
    assert end.nics == wanted.nics, f"the NICs are not {goal}"
    assert world.drained() == world.still_drained(), "history calls a switch drained"
    booted = {event["switch"] for event in world.lab.events if event["event"] == "boot"}
    assert (run, goal) != ("reboot", "new") or booted >= {"Spine1", "Spine2"}, "not rebooted"


def _judge_claims(world, run, attempt, goals):
    """Returns those of `history`."""
    start, end = attempt.start, attempt.end
    # Nobody can know what follows the last look, and a run that is killed may not have noted that look.
    unseen = world.unseen | (world.edited | world.restarted if attempt.code == KILLED else set())
    seen = [name for name in end.running if name not in unseen and _is_selected(world, name)]
    for name in seen:
        told = [each["shut"] for listed in end.runs for each in listed["switches"] if each["name"] == name]
        assert world.shut(name) <= set(*told[-1:]), f"{name} has ports shut, and history does not say so"
    last = next((each for each in reversed(attempt.runs) if each["switches"]), None)
    claims, before = (last["switches"], world.before[last["run"]]) if last else ([], start)
    step = last and History(world.state).runs[last["run"]].start.get("step")
    wanted = goals["halfway" if step == 1 else attempt.goal].running
    for claim in [*claims, *attempt.report.get("switches", ())]:
        if (name := claim["name"]) in seen:
            _judge_claim(world, claim, end.running, end.saved, before, wanted)
            if (run, attempt.goal, claim["state"]) == ("drain", "new", "changed") and not world.edited:
                assert end.running[name] == wanted[name], f"not drained: {claim}"
    return claims


def _judge_claim(world, claim, running, saved, before, wanted):
    name, state = claim["name"], claim["state"]
    assert world.shut(name) <= set(claim["shut"]), f"ports are shut, and it says {claim}"
    assert claim["drained"] or name not in world.drained(), f"it is drained, and says {claim}"
    if state == "unknown":
        return
    earlier = before[: 1 + (name in world.restarted)]
    expected = {"changed": [wanted], "unchanged": earlier, "undone": earlier}.get(state, [running])
    assert _qos(world, name, running) in [_qos(world, name, each) for each in expected], f"untrue: {claim}"
    assert claim["unsaved"] or claim["drained"] or saved[name] == running[name], f"not saved: {claim}"
    assert claim["reboot_pending"] or not _reboot_due(world, name), f"a reboot is due, and it says {claim}"
    assert world.shut(name) == set(claim["shut"]), f"the ports are open, and it says {claim}"


def _judge_undo(world, attempt, claims, wanted):
    running = attempt.end.running
    for name in (claim["name"] for claim in claims if claim["state"] in ("partial", "unknown")):
        assert running[name] in _journalled(world, name), f"{name} is at no stage that the journal names"
    # Only a failure from the final save on leaves the change, and only a struck switch escapes the undo.
    changed = sum(claim["state"] == "changed" for claim in claims)
    assert attempt.code == KILLED or running == wanted.running or changed <= len(world.struck), "not undone"


def _is_selected(world, name):
    return not world.limit or name.startswith("Spine")


def _reboot_due(world, name):
    switch = world.lab.switches[name]
    return switch.low_latency_booted != (switch.running.low_latency is not None)


def _without(lines, ignored):
    return [line for line in lines if line not in ignored]


def _qos(world, name, configurations):
    """Without the routing and the shut ports, which are claimed apart, and what a colleague took away."""
    text = "\n".join(_without(configurations[name], ("#", " shutdown", *[_PFC] * (name in world.edited))))
    return re.sub(r"^(bgp|ospf|route-policy|maintenance).*\n( .*\n)*", "", text, flags=re.MULTILINE)


def _journalled(world, name):
    """The configurations that the journal allows: its committed stages, replayed on a spare switch."""
    spare = lone_switch(MODELS[world.dialect], configuration=world.texts[name])
    run, allowed, begin = History(world.state).latest(), [], None

    def replay(begin):
        spare.type(line for line in run.stage_of(begin).commands if line not in ("save", "reboot"))

    for event in (event for _, event in read_events(run.folder) if event.get("host") == name):
        if event["event"] in ("begin", "reverted"):
            begin = event if event["event"] == "begin" else None
        elif event["event"] == "committed":
            begin = replay(begin)
        elif event["event"] == "roll-back":
            allowed = [world.original[name]]
    allowed.append(settings(spare.configuration()))
    if begin:
        replay(begin)
    return [*allowed, settings(spare.configuration())]
