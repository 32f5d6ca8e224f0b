"""What else happens during a run: restarts, colleagues, kills and a full disk, at any step and in any number.

A new kind of mishap is an entry in MISHAPS, and a new kind of run one in RUNS.
"""

import re
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fabric.errors import FabriccError
from fabric.journal import listing
from fabric.journal.history import History
from fabric.lab.errors import Refused
from fabric.lab.faults import Fault
from fabric.rollout import operations
from fabric.rollout.operator import Settings, parse_allowances
from fabric.transport.options import Options
from fabric.twins.lab import build_lab
from tests.support.rollouts import (
    backups,
    hardest_plan,
    plan,
    routed_backups,
    settings,
    three_switches,
    two_spines,
)
from tests.support.wireless import Disk, wireless

DISK = "disk"
KILLED = 137
DRAINED = ("V200+bgp", "V200+ospf")  # two spines that are drained, have ports shut and reboot
# Between two of these, a switch holds the same configuration, trial and startup file.
_STEPS = ("display current-configuration", "system-view", "commit", "save", "reboot", "rollback", "Y")
_DRAIN = "FABRICC-DRAIN|stub-router$|lowest-priority enable|advertise max-cost"
_PFC = " dcb pfc enable mode manual"
_recovered = set()  # the situations that this process has already led out of
_scratch = TemporaryDirectory()


class Mishap(NamedTuple):
    kind: str
    switch: str | None
    step: int | tuple[str, str, int]  # a number; or a switch, how a line begins, and which such line


class Case(NamedTuple):
    dialect: str
    run: str
    mishaps: tuple[Mishap, ...] = ()

    def __str__(self):
        mishaps = (f"{kind}:{switch or ''}@{step}" for kind, switch, step in self.mishaps)
        return " + ".join([self.dialect, self.run, *mishaps])


class Killed(BaseException):
    """Nothing more is typed or written."""


@cache
def _site(name):
    dialect, _, drain = name.partition("+")
    if drain:
        wanted = hardest_plan(dialect) | {"rollout": {"drain": drain}}
        return two_spines(Path(_scratch.name) / name, dialect, wanted)
    return three_switches(Path(_scratch.name) / name, dialect, hardest_plan(dialect))


class World:
    def __init__(self, dialect, state, **underlay):
        """`dialect` may go on with `+` and a way to drain. Only the spines are changed then."""
        self.dialect, self.state, self.site = dialect, state, _site(dialect)
        dialect, _, drain = dialect.partition("+")
        protocol = "ospf" if drain in ("ospf", "hooks") else "bgp"
        texts = routed_backups(dialect, protocol, **underlay) if drain else backups(dialect, plan())
        self.lab, self.limit, self.killed = build_lab(self.site, texts), "Spine*" if drain else None, False
        self.disk = Disk(lambda: self._step(DISK, "write"))
        self.steps, self.due = [], []
        self.edited = set()  # the switches that a colleague changed
        self.unseen = set()  # those that met a mishap after fabricc had last read them
        self.settings = Settings(parse_allowances("all"), reboot_timeout=60, state=state)

    def on_line(self, name, line):
        if self.killed:
            raise Killed
        if line.startswith(_STEPS):
            self._step(name, line)
        if line == _STEPS[0]:
            self.unseen.discard(name)

    def _step(self, name, line):
        self.steps.append((name, line))
        for mishap in self.due:
            if self._is_now(mishap.step, name, line):
                MISHAPS[mishap.kind](self, mishap.switch)
        if self.killed:
            raise Killed

    def _is_now(self, step, name, line):
        if isinstance(step, int):
            return step == len(self.steps)
        host, start, number = step
        count = sum(each == host and text.startswith(start) for each, text in self.steps)
        return name == host and line.startswith(start) and count == number

    def apply(self, **how):
        selection = {} if how.get("resume") else {"limit": self.limit}
        return operations.apply(self.site, Options(), self.settings, **(selection | how))

    def rollback(self):
        return operations.rollback(self.site, Options(), self.settings)

    def running(self):
        return {name: settings(each.configuration()) for name, each in self.lab.switches.items()}

    def saved(self):
        return {name: settings(each.saved_configuration()) for name, each in self.lab.switches.items()}

    def shut(self, name):
        running = self.lab.switches[name].running
        return {port for port in running.interfaces if running.is_shut(port)}

    def drained(self):
        """Now, or at their next boot."""
        texts = {name: "\n".join([*lines, *self.saved()[name]]) for name, lines in self.running().items()}
        return {name for name, text in texts.items() if re.search(_DRAIN, text, re.MULTILINE)}

    def still_drained(self):
        return set(listing.document(History(self.state))["drained"])

    def struck_under_load(self):
        """The lab's record of spines that rebooted or lost a link while they carried traffic."""
        return [each for each in self.lab.events if each["event"] in ("reboot", "link-down") and each["gbps"]]

    def history(self):
        return listing.document(History(self.state))["runs"]

    def restart(self, name):
        if self.lab.switches[name].up:
            self.lab.switches[name].reboot()
            self.unseen.add(name)

    def colleague(self, name, *lines, save=True):
        try:
            self.lab.switches[name].type(["system-view", *lines, "commit", "return", *["save"] * save])
        except Refused as refusal:
            if not any(word in str(refusal) for word in ("trial", "rebooting", "busy")):
                raise
        else:
            self.edited.add(name)
            self.unseen.add(name)


def _fault(kind):
    return lambda world, name: world.lab.add_fault(Fault(kind, name))


MISHAPS = {
    "restart": World.restart,
    "colleague": lambda world, name: world.colleague(name, "interface 100GE1/0/2", "undo dcb pfc enable"),
    "full-disk": lambda world, _: setattr(world.disk, "full", True),
    "kill": lambda world, _: setattr(world, "killed", True),
    **{kind: _fault(kind) for kind in ("refuse", "drop-before", "drop-after", "commit-fails", "save-fails")},
}


def _half_applied(world):
    """The disk fills just after the first commit on the first switch, and is cleared again."""
    world.due = [Mishap("full-disk", None, ("Spine1" if world.limit else "Leaf1", "commit", 1))]
    assert world.apply().exit_code == 1
    world.disk.full = False


class Kind(NamedTuple):
    prepare: object
    run: object
    again: object  # what the help says after a failure


def _resume(world):
    unfinished = world.history() and world.history()[-1]["status"] != "done"
    return world.apply(resume=True) if unfinished else None


RUNS = {
    "apply": Kind(lambda world: None, World.apply, _resume),
    "resume": Kind(_half_applied, _resume, _resume),
    "remove": Kind(lambda world: None, lambda world: world.apply(remove=True), _resume),
    "rollback": Kind(World.apply, World.rollback, World.rollback),
}


@contextmanager
def world_of(dialect, run="apply", **underlay):
    """A lab that is ready for this kind of run."""
    with TemporaryDirectory() as folder:
        world = World(dialect, Path(folder), **underlay)
        with wireless(world.lab, world.on_line, world.disk):
            if world.limit:
                world.lab.advance(60)  # routing converges
            world.original = world.running()
            RUNS[run].prepare(world)
            world.steps, world.due = [], []
            yield world


@cache
def undisturbed(dialect, run):
    """The steps of the run, and where it leads."""
    with world_of(dialect, run) as world:
        assert RUNS[run].run(world).exit_code == 0
        assert world.running() == world.saved()
        return world.steps, world.running()


def cases(dialect, run):
    """Each mishap alone. The disk fills at every write, and a switch is struck at each of its own steps.

    While fabricc works on another switch, one is struck once, at the start of that stretch.
    """
    found, previous = [], None
    for step, (where, _) in enumerate(undisturbed(dialect, run)[0], start=1):
        if where == DISK:
            struck = [("full-disk", None)]
        else:
            names = dict.fromkeys((where, previous or where))
            struck, previous = [(kind, name) for kind in ("restart", "colleague") for name in names], where
        struck += [("kill", None)] * ("+" in dialect)
        found += (Case(dialect, run, (Mishap(kind, name, step),)) for kind, name in struck)
    return found


def play(case):
    """Raises AssertionError if the exit code, the report or `history` lies. Returns the exit code."""
    kind, (_, wanted) = RUNS[case.run], undisturbed(case.dialect, case.run)
    with world_of(case.dialect, case.run) as world:
        start, runs = world.running(), len(world.history())
        before = world.original if case.run == "resume" else start
        world.due = list(case.mishaps)
        try:
            result = kind.run(world)
            code = result.exit_code
        except Killed:
            result, code = None, KILLED
        except FabriccError as error:
            result, code = None, int(error.exit_code)
            assert _all_same(world, start), "refused, yet sent"
        world.due, world.disk.full, world.killed = [], False, False
        world.lab.clear_faults()
        world.lab.advance(300)  # trials run out, and restarts end
        assert world.drained() <= world.still_drained(), "drained, and history does not say so"
        if code == KILLED and len(world.history()) > runs - (case.run == "resume"):
            _recover_from_kill(case, world, wanted)
        if result:
            _check(world, result, before, wanted, len(world.history()) > runs or case.run == "resume")
        assert not any(event["event"] == "live-deadlock-change" for event in world.lab.events)
        if code and result and _is_new(case, world, result):
            again = kind.again(world)
            assert again.exit_code == 0, f"the way on failed: {again.verdict.findings}"
            _check_recovered(world, wanted)
        if world.limit and not any(mishap.kind == "restart" for mishap in case.mishaps):
            assert not world.struck_under_load()
        return code


def _recover_from_kill(case, world, wanted):
    """Every other step is taken back, where it could also be finished."""
    back = case.run != "rollback" and case.mishaps[0].step % 2
    again = world.rollback() if back else RUNS[case.run].again(world)
    assert again.exit_code == 0, f"the way on failed: {again.verdict.findings}"
    _check_recovered(world, world.original if back else wanted)


def _check_recovered(world, wanted):
    assert _all_same(world, wanted), "not recovered"
    assert world.running() == world.saved(), "recovered, but not saved"
    assert not world.still_drained()


def _all_same(world, other):
    running = world.running()
    return all(_same(world, name, running, other) for name in running)


def _is_new(case, world, result):
    """Cases that end with the same journal and the same switches share one recovery."""
    situation = repr(
        (case[:2], result.switches, world.history()[-1]["switches"], world.running(), world.saved())
    )
    is_new = situation not in _recovered
    _recovered.add(situation)
    return is_new


def _same(world, name, one, other):
    """But for the line that a colleague took away."""
    ignored = _PFC if name in world.edited else None
    return [line for line in one[name] if line != ignored] == [
        line for line in other[name] if line != ignored
    ]


def _check(world, result, before, wanted, journalled):
    running, saved = world.running(), world.saved()
    hosts = [switch.name for switch in result.switches] if world.limit else running
    seen = [name for name in hosts if name not in world.unseen]  # nobody knows what follows the last look
    claims = [switch._asdict() for switch in result.switches]
    if journalled:
        listed = world.history()[-1]
        assert listed["status"] == result.outcome, f"history says {listed['status']}"
        claims += listed["switches"]
    assert (result.exit_code == 0) == (result.outcome == "done")
    for name in seen if result.exit_code == 0 else ():
        # A rollback leaves alone what others changed before it.
        exact = running[name] == wanted[name] or result.proposal.title.startswith("rollback")
        assert exact and _same(world, name, running, wanted), f"exit 0, but {name} lacks the change"
        assert saved[name] == running[name], f"exit 0, but {name} is not saved"
    for claim in claims:
        name, state = claim["name"], claim["state"]
        assert world.shut(name) <= set(claim["shut"]), f"ports are shut, and it says {claim}"
        assert claim["drained"] or name not in world.drained(), f"it is drained, and says {claim}"
        if state == "unknown" or claim["drained"] or name not in seen:
            continue
        expected = {"changed": wanted, "unchanged": before, "undone": before}.get(state, running)
        assert _same(world, name, running, expected), f"{name} is not as it says: {claim}"
        assert claim["unsaved"] or saved[name] == running[name], f"{name} is not saved: {claim}"
        assert world.shut(name) == set(claim["shut"]), f"the ports are open, and it says {claim}"
