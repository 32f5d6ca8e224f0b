"""The cases of the fault sweep, and the judge of what each did to the lab."""

import random
import re
from functools import cache
from typing import NamedTuple

from fabric.journal.history import History
from fabric.journal.store import read_events
from fabric.lab.faults import CONDITIONS, LINE_FAULTS
from fabric.lab.network import lone_switch
from tests.support.migrations import PORTS
from tests.support.mishaps import DISK, DSCP, KILLED, READ, RUNS, Mishap, command_of, count, world_of
from tests.support.rollouts import settings
from tests.support.sites import MODELS

ROLLOUTS = ("apply", "resume", "remove", "rollback")
MAINTENANCE = ("drain", "undrain", "reboot")
# Each kind of run on each fabric, and how many cases are drawn for it.
DRAWN = {
    **{(dialect, run): 200 if run in ("apply", "remove") else 90 for dialect in MODELS for run in ROLLOUTS},
    **{(f"V200+{way}", run): 80 for way in ("bgp", "ospf") for run in ("apply", "resume", "rollback")},
    **{
        (fabric, run): 80
        for fabric in ("V200+ospf", "V300-A+bgp", "V300-B+maintenance")
        for run in MAINTENANCE
    },
    **{(f"{dialect}+nics", run): 50 for dialect in MODELS for run in ("migrate", "migrate-back")},
    ("V300-B+nics", "nic-apply"): 250,
    ("V300-B+nics", "nic-rollback"): 150,
}
OVER_SSH = 0.03  # of those
MORE = (0, 1, 2, 2)  # how many mishaps follow the first, each a case of its own
MORE_AFTER_EVERY_STEP = 0.05
# Between two of these, a switch holds the same configuration, trial and startup file.
_TURNS = (READ, "system-view", "commit", "save", "reboot", "rollback", "Y")
_AT = {
    "commit": ("commit-fails", "lock", "busy"),
    "save": ("save-fails", "saves-fail"),
    "reboot": ("slow-reboot", "failed-reboot"),
}
_ONLY_OVER_SSH = ("fragments", "silent", "wrong-password")
_PFC = " dcb pfc enable mode manual"


class Case(NamedTuple):
    fabric: str
    run: str
    mishaps: tuple[Mishap, ...] = ()
    back: bool = False  # after a failure the run is taken back, and not finished
    ssh: bool = False

    def __str__(self):
        ways = ["back"] * self.back + ["ssh"] * self.ssh
        return " | ".join([" ".join([self.fabric, self.run, *ways]), *map(str, self.mishaps)])

    @classmethod
    def parse(cls, text):
        head, *mishaps = text.split(" | ")
        fabric, run, *ways = head.split()
        return cls(fabric, run, tuple(map(Mishap.parse, mishaps)), "back" in ways, "ssh" in ways)


def _name(steps, index):
    where, line = steps[index]
    start = re.match(r"[\w /.-]{0,60}", re.sub(r"(?<=^commit )(\w+).*|fabricc.*", r"\1", line))[0].rstrip()
    return where, start, count(steps[: index + 1], where, start)


def at_every_step(fabric, run):
    """The disk fills at every write, and a switch restarts or is edited at each of its own turns.

    While fabricc works on another switch, one is struck once, at the start of that stretch.
    """
    steps, previous, chance = undisturbed(fabric, run).steps, None, random.Random(fabric + run)
    for index, (where, line) in enumerate(steps):
        struck = [("full-disk", None)] * (where == DISK)
        if line.startswith(_TURNS):
            names = dict.fromkeys((where, previous or where))
            struck, previous = [(kind, name) for kind in ("restart", "colleague") for name in names], where
        for kind, name in struck:
            back = bool(RUNS[run].back) and chance.random() < 0.5
            yield Case(fabric, run, (Mishap(kind, name, _name(steps, index)),), back)


def _any_mishap(chance, steps, among, may_kill=True):
    """Lines that change something are struck more often than those that read."""
    weights = [4 if steps[i][1].startswith(_TURNS) else 1 + (steps[i][1][:7] != "display") for i in among]
    [index] = chance.choices(among, weights)
    (where, line), kinds = steps[index], ["kill"] * may_kill
    if where == DISK:
        kinds += ["full-disk"]
    elif where in PORTS:
        kinds += ["refuse", "drop-before", "drop-after"]
    else:
        kinds += [
            *LINE_FAULTS,
            "unreachable",
            "restart",
            "restart",
            "colleague",
            *_AT.get(line.partition(" ")[0], ()) * 2,
        ]
    kind = chance.choice(kinds)
    if kind in ("restart", "colleague") and chance.random() < 0.4:
        where = chance.choice(sorted({each for each, _ in steps} - {DISK, *PORTS}))
    return Mishap(kind, None if kind in ("kill", "full-disk") else where, _name(steps, index))


def drawn(fabric, run, chance, ssh=False):
    """Any mishap at any step, or a lasting condition of one switch."""
    steps = undisturbed(fabric, run).steps
    switches = sorted({where for where, _ in steps} - {DISK, *PORTS})
    mishap = _any_mishap(chance, steps, range(len(steps)), may_kill=not ssh)
    if switches and chance.random() < (0.2 if ssh else 0.06):
        conditions = [kind for kind in CONDITIONS if ssh or kind not in _ONLY_OVER_SSH]
        mishap = Mishap(chance.choice(conditions), chance.choice(switches), None)
    elif ssh and fabric in MODELS and chance.random() < 0.4:  # the others would wait too long
        turns = [index for index, (_, line) in enumerate(steps) if line.startswith(_TURNS[1:])]
        mishap = Mishap("kill", None, _name(steps, chance.choice(turns)))
    return Case(fabric, run, (mishap,), bool(RUNS[run].back) and chance.random() < 0.5, ssh)


def _lost_trials(dialect):
    """A trial is hardest to account for where the release lacks the commands that end it."""
    steps = undisturbed(dialect, "apply").steps
    for index in (index for index, (_, line) in enumerate(steps) if line.startswith("commit trial")):
        host = steps[index][0]
        for feature in ("no-abort-trial", "no-persist", "no-trial-status"):
            for offset, (start, number) in enumerate((("commit trial", 1), (READ, 1), ("commit", 2))):
                step = host, start, count(steps[:index], host, start) + number
                mishaps = Mishap(feature, host, None), Mishap("drop-after", host, step)
                yield Case(dialect + "/trial-outlives-drop" * (index % 2), "apply", mishaps, bool(offset % 2))


def plan(seed=0):
    """The first cases, shuffled, each with the number of mishaps that are added to it one by one."""
    chance, found = random.Random(seed), {}
    for fabric, run in DRAWN:
        for case in at_every_step(fabric, run) if fabric in MODELS or run in MAINTENANCE else ():
            found[case] = 2 * (chance.random() < MORE_AFTER_EVERY_STEP)
    for dialect in MODELS:
        found |= dict.fromkeys(_lost_trials(dialect), 0)
    for (fabric, run), number in DRAWN.items():
        for _ in range(number):
            found.setdefault(drawn(fabric, run, chance, chance.random() < OVER_SSH), chance.choice(MORE))
    return chance.sample(list(found.items()), len(found))


def with_another(case, played):
    """The next mishap strikes what the last has led to: the rest of that command, or the way on."""
    chance, last = random.Random(str(case)), played.struck[-1][1]
    end = next((end for end in played.ends if end >= last), len(played.steps))
    stretches = [each for each in (range(last, end), range(end, len(played.steps))) if each]
    if not stretches:
        return None
    mishap = _any_mishap(chance, played.steps, chance.choice(stretches), may_kill=not case.ssh)
    return case._replace(mishaps=(*case.mishaps, mishap))


class Played(NamedTuple):
    codes: list[int]  # of each command
    steps: list[tuple[str, str]]
    ends: list[int]  # how many steps there had been after each command
    struck: list[tuple[Mishap, int, str]]
    goals: dict  # the switches and the NICs: `new`, `old`, and halfway through a migration


@cache
def undisturbed(fabric, run):
    return _play(Case(fabric, run), None)


def play(case):
    """Raises AssertionError if an exit code, a report or `history` lies, or if there is no way on."""
    return _play(case, undisturbed(case.fabric, case.run).goals)


def _play(case, goals):
    with world_of(case.fabric, case.run, case.ssh) as world:
        codes, ends, own = [], [], {"old": (world.original, _nics(world))}
        line, goal, kind = command_of(world, case.run), "new", RUNS[case.run]
        earlier = len(world.history()) - (case.run == "resume")
        world.due = list(case.mishaps)
        while not codes or codes[-1]:
            start = world.running(), world.saved(), _nics(world), world.history()
            struck = len(world.struck)
            world.doing = " ".join(re.findall(r"(?<!\S)(?!--limit)[a-z-]+", line))
            for mishap in case.mishaps if not codes else ():
                if not mishap.step:
                    world.strike(mishap)
            code, report = world.command(line)
            codes.append(code)
            ends.append(len(world.steps))
            runs = world.history()[earlier:]
            moved = report.get("outcome") == "waiting" and _restart_jobs(world, line, case)
            if goals:
                try:
                    _judge(world, case, goals, goal, start, code, report, runs, "--resume" in line)
                    assert not code or moved or len(world.struck) > struck, "nothing struck, and it failed"
                except AssertionError as error:
                    said = [
                        each["message"] for each in report.get("findings", ()) if each["severity"] != "info"
                    ]
                    raise AssertionError(f"`{line}`, exits {codes}: {error}; it said {said}") from error
            else:
                assert not code or moved, report
                own["new" if not code else "halfway"] = world.running(), _nics(world)
            whole = [run for run in runs if not run["part_of"]]
            if case.back and goal == "new" and whole and not (moved and not world.struck):
                line, goal = kind.back.format(whole[-1]["run"]), "old"
            elif line.startswith("apply") and whole and whole[-1]["status"] != "done":
                line = "apply --resume"
        return Played(codes, world.steps, ends, world.struck, own)


def _restart_jobs(world, line, case):
    """As a user does once a migration waits for them."""
    dscp = DSCP["old" if line == "rollback" else "new"]
    moved = world.servers["gpu"].traffic(PORTS["gpu"]).jobs != {dscp}
    world.start_jobs(dscp)
    return moved


def _nics(world):
    return world.everything()[0] if world.servers else None


def _judge(world, case, goals, goal, start, code, report, runs, resumed):
    running, saved, kinds = world.running(), world.saved(), {each.kind for each, *_ in world.struck}
    # Nobody can know what follows the last look, and a run that is killed may not have noted that look.
    unseen = world.unseen | (world.edited | world.restarted if code == KILLED else set())
    seen = [name for name in running if name not in unseen and (not world.limit or "Spine" in name)]
    whole = [run for run in runs if not run["part_of"]]
    assert world.drained() <= world.still_drained(), "drained, and history does not say so"
    assert not any(event["event"] == "live-deadlock-change" for event in world.lab.events)
    assert not world.limit or "restart" in kinds or not world.struck_under_load(), "struck under load"
    assert not world.lossy or "colleague" in kinds, f"not lossless: {world.lossy}"
    if code == 0:
        switches, nics = goals[goal]
        # The last look must follow the last save, on whichever switch.
        saves = [number for number, (_, line) in enumerate(world.steps, start=1) if line == "save"]
        excused = unseen & {each.host for each, at, _ in world.struck if at > max(saves, default=0)}
        for name in running:
            # Going back leaves alone what others changed.
            strict = goal == "new" and case.run in ("apply", "resume", "remove", "migrate")
            strict &= name not in excused and (not world.limit or "Spine" in name)
            ignored = () if strict or name not in world.edited else (_PFC,)
            assert _without(running[name], ignored) == _without(switches[name], ignored), (
                f"{name} is not {goal}"
            )
            assert saved[name] == running[name], f"{name} is not saved"
            assert not _reboot_due(world, name), f"{name} has not rebooted"
        assert _nics(world) == nics, f"the NICs are not {goal}"
        assert world.drained() == world.still_drained(), "history calls a switch drained"
        booted = {event["switch"] for event in world.lab.events if event["event"] == "boot"}
        assert (case.run, goal) != ("reboot", "new") or booted >= {"Spine1", "Spine2"}, "not rebooted"
    elif code != KILLED:
        assert code in (1, 3), "the exit code"
        assert {"error", "unknown"} & {each["severity"] for each in report["findings"]}, "no cause is given"
    if "outcome" in report:
        assert (code == 0) == (report["outcome"] == "done"), "the outcome"
        listed = [run["status"] for run in runs if run["run"] == report["run"]]
        assert listed in ([], [report["outcome"]]), f"history says {listed}"
    elif code not in (0, KILLED) and not case.run.startswith("nic"):
        for name in running.keys() - world.restarted:
            assert _qos(world, name, running) == _qos(world, name, start[0]), "refused, yet sent"
        assert _nics(world) == start[2], "refused, yet sent"
    elif case.run == "nic-apply" and goal == "new" and _nics(world) != start[2]:
        expected = {0: "done", KILLED: "interrupted"}.get(code, "failed")
        assert [run["status"] for run in whole[-1:]] == [expected], "history"
    assert "running" not in [run["status"] for run in runs]
    for name in seen:
        told = [each["shut"] for run in runs for each in run["switches"] if each["name"] == name]
        assert world.shut(name) <= set(*told[-1:]), f"{name} has ports shut, and history does not say so"
    # An earlier command's claims were judged after it.
    own = [run for run in runs if run["run"] > len(start[3]) or (resumed and run not in start[3])]
    own += [run for run in runs if run["run"] == report.get("run") and run not in own]
    last = next((run for run in reversed(own) if run["switches"]), None)
    claims = {claim["name"]: claim for claim in last["switches"]} if last else {}
    before = world.before.get(last["run"], start) if last else start
    step = last and History(world.state).runs[last["run"]].start.get("step")
    wanted = goals["halfway" if step == 1 else goal][0]
    for claim in [*claims.values(), *report.get("switches", ())]:
        if claim["name"] in seen:
            _judge_claim(world, claim, running, saved, before, wanted)
            if (case.run, goal, claim["state"]) == ("drain", "new", "changed") and not world.edited:
                assert running[claim["name"]] == wanted[claim["name"]], f"not drained: {claim}"
    is_first = not start[3]
    if (
        is_first
        and case.run == "apply"
        and case.fabric in MODELS
        and not kinds & {"restart", "colleague", "full-disk"}
    ):
        for name in (name for name, claim in claims.items() if claim["state"] in ("partial", "unknown")):
            assert running[name] in _journalled(world, name), f"{name} is at no stage that the journal names"
        # Only a failure from the final save on leaves the change; only a struck switch escapes the undo.
        changed = [name for name, claim in claims.items() if claim["state"] == "changed"]
        assert code == KILLED or running == wanted or len(changed) <= len(world.struck), "not undone"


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
