"""The cases of the fault sweep, and how each is played to its end."""

import random
import re
from functools import cache
from typing import NamedTuple

from fabric.lab.faults import CONDITIONS, LINE_FAULTS
from tests.support.migrations import PORTS
from tests.support.mishaps import DISK, DSCP, READ, RUNS, Mishap, command_of, count, world_of
from tests.support.sites import MODELS
from tests.support.sweep_judge import Attempt, Moment, judge

ROLLOUTS = ("apply", "resume", "remove", "rollback")
MAINTENANCE = ("drain", "undrain", "reboot")
# Each kind of run on each fabric, and how many cases are drawn for it.
DRAWN = {
    **{(dialect, run): 230 if run in ("apply", "remove") else 90 for dialect in MODELS for run in ROLLOUTS},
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
    goals: dict  # for the judge


@cache
def undisturbed(fabric, run):
    return _play(Case(fabric, run), None)


def play(case):
    """Raises AssertionError if an exit code, a report or `history` lies, or if there is no way on."""
    return _play(case, undisturbed(case.fabric, case.run).goals)


def _play(case, goals):
    """Without `goals`, it finds them, and judges only the exit codes."""
    with world_of(case.fabric, case.run, case.ssh) as world:
        line, goal, end = command_of(world, case.run), "new", Moment.of(world)
        codes, ends, found = [], [], {"old": end._replace(running=world.original)}
        earlier = len(end.runs) - (case.run == "resume")
        world.due = list(case.mishaps)
        while not codes or codes[-1]:
            start, struck = end, len(world.struck)
            code, report = world.command(line)
            codes.append(code)
            ends.append(len(world.steps))
            end = Moment.of(world)
            waited = report.get("outcome") == "waiting" and _restart_jobs(world, line)
            try:
                assert not code or waited or len(world.struck) > struck, "nothing struck, and it failed"
                if goals:
                    judge(world, case.run, Attempt(line, goal, code, report, start, end), goals)
            except AssertionError as error:
                said = [each["message"] for each in report.get("findings", ()) if each["severity"] != "info"]
                raise AssertionError(f"`{line}`, exits {codes}: {error}; it said {said}") from error
            found["halfway" if code else "new"] = end
            whole = [run for run in end.runs[earlier:] if not run["part_of"]]
            if case.back and goal == "new" and whole and world.struck:
                line, goal = RUNS[case.run].back.format(whole[-1]["run"]), "old"
            elif line.startswith("apply") and whole and whole[-1]["status"] != "done":
                line = "apply --resume"
        return Played(codes, world.steps, ends, world.struck, found)


def _restart_jobs(world, line):
    """As a user does once a migration waits for them. False if they need no restart."""
    dscp = DSCP["old" if line == "rollback" else "new"]
    moved = world.servers["gpu"].traffic(PORTS["gpu"]).jobs != {dscp}
    world.start_jobs(dscp)
    return moved
