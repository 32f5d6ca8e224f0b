"""What else happens during a run: restarts, colleagues and a full disk, at any step and in any number.

A new kind of mishap is an entry in MISHAPS, and a new kind of run one in RUNS.
"""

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
from tests.support.rollouts import SWITCHES, backups, hardest_plan, plan, settings, three_switches
from tests.support.wireless import Disk, wireless

DISK = "disk"
# Between two of these, a switch holds the same configuration, trial and startup file.
_STEPS = ("display current-configuration", "system-view", "commit", "save", "reboot", "rollback", "Y")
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


@cache
def _site(dialect):
    return three_switches(Path(_scratch.name) / dialect, dialect, hardest_plan(dialect))


class World:
    def __init__(self, dialect, state):
        self.dialect, self.state, self.site = dialect, state, _site(dialect)
        self.lab = build_lab(self.site, backups(dialect, plan()))
        self.disk = Disk(lambda: self._step(DISK, "write"))
        self.steps, self.due = [], []
        self.edited = set()  # the switches that a colleague changed
        self.unseen = set()  # those that met a mishap after fabricc had last read them
        self.settings = Settings(parse_allowances("all"), reboot_timeout=60, state=state)

    def on_line(self, name, line):
        if line.startswith(_STEPS):
            self._step(name, line)
        if line == _STEPS[0]:
            self.unseen.discard(name)

    def _step(self, name, line):
        self.steps.append((name, line))
        for mishap in self.due:
            if self._is_now(mishap.step, name, line):
                MISHAPS[mishap.kind](self, mishap.switch)

    def _is_now(self, step, name, line):
        if isinstance(step, int):
            return step == len(self.steps)
        host, start, number = step
        count = sum(each == host and text.startswith(start) for each, text in self.steps)
        return name == host and line.startswith(start) and count == number

    def apply(self, **how):
        return operations.apply(self.site, Options(), self.settings, **how)

    def rollback(self):
        return operations.rollback(self.site, Options(), self.settings)

    def running(self):
        return {name: settings(each.configuration()) for name, each in self.lab.switches.items()}

    def saved(self):
        return {name: settings(each.saved_configuration()) for name, each in self.lab.switches.items()}

    def shut(self, name):
        running = self.lab.switches[name].running
        return {port for port in running.interfaces if running.is_shut(port)}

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
    **{kind: _fault(kind) for kind in ("refuse", "drop-before", "drop-after", "commit-fails", "save-fails")},
}


def _half_applied(world):
    """The disk fills just after the first commit on the first switch, and is cleared again."""
    world.due = [Mishap("full-disk", None, ("Leaf1", "commit", 1))]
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
def world_of(dialect, run="apply"):
    """A lab that is ready for this kind of run."""
    with TemporaryDirectory() as folder:
        world = World(dialect, Path(folder))
        with wireless(world.lab, world.on_line, world.disk):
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
        except FabriccError as error:
            result, code = None, int(error.exit_code)
            assert all(_same(world, name, world.running(), start) for name in SWITCHES), "refused, yet sent"
        world.due, world.disk.full = [], False
        world.lab.clear_faults()
        world.lab.advance(300)  # trials run out, and restarts end
        if result:
            code = result.exit_code
            _check(world, result, before, wanted, len(world.history()) > runs or case.run == "resume")
        assert not any(event["event"] == "live-deadlock-change" for event in world.lab.events)
        if code and result and _is_new(case, world, result):
            again = kind.again(world)
            assert again.exit_code == 0, f"the way on failed: {again.verdict.findings}"
            assert all(_same(world, name, world.running(), wanted) for name in SWITCHES), "not recovered"
            assert world.running() == world.saved(), "recovered, but not saved"
        return code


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
    seen = [name for name in SWITCHES if name not in world.unseen]  # nobody knows what follows the last look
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
        if state == "unknown" or name not in seen:
            continue
        expected = {"changed": wanted, "unchanged": before, "undone": before}.get(state, running)
        assert _same(world, name, running, expected), f"{name} is not as it says: {claim}"
        assert claim["unsaved"] or saved[name] == running[name], f"{name} is not saved: {claim}"
        assert world.shut(name) == set(claim["shut"]), f"the ports are open, and it says {claim}"
