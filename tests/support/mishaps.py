"""A small fabric in which anything can go wrong at any step of a run. A new kind is an entry in MISHAPS."""

import io
import json
import multiprocessing
import os
import re
import signal
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

from fabric import api
from fabric.cli import main
from fabric.journal import listing
from fabric.journal.history import History
from fabric.lab import loading
from fabric.lab.console import Console
from fabric.lab.errors import Refused
from fabric.lab.faults import KINDS, Fault
from fabric.lab.grammar import Grammar
from fabric.lab.servers.server import EmulatedServer
from fabric.lab.spec import options_from
from fabric.rollout import operations
from fabric.rollout.execution import Execution
from fabric.rollout.operator import Settings, parse_allowances
from fabric.servers.nic import over_ssh, undo
from fabric.transport.failures import ConnectionLostError
from fabric.transport.options import Options
from fabric.transport.shell import Completed
from fabric.twins.lab import build_lab, running_lab
from tests.support import migrations, rollouts
from tests.support.migrations import Killed
from tests.support.rollouts import hardest_plan, plan, settings
from tests.support.wireless import Disk, hurried, patched, wireless

DISK = "disk"
KILLED = 137
READ = "display current-configuration"
DSCP = {"old": 24, "new": 26}  # of a migration
_DRAIN = "FABRICC-DRAIN|stub-router$|lowest-priority enable|advertise max-cost"
_READS = re.compile(r"\b(cat|show|is-enabled)\b| -g\b")  # on a server
_scratch = TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
_match, _load = cache(Grammar.match), cache(loading._load)  # pure and slow


class Mishap(NamedTuple):
    kind: str
    host: str | None
    step: tuple[str, str, int] | None  # where, how a line begins, and which such line; None is the start

    def __str__(self):
        return f"{self.kind}:{self.host or ''}" + ("@{}:{}:{}".format(*self.step) if self.step else "")

    @classmethod
    def parse(cls, text):
        kind, host, *step = re.fullmatch(r"(.+?):(\w*)(?:@(\w+):(.*):(\d+))?", text).groups()
        return cls(kind, host or None, (*step[:2], int(step[2])) if step[0] else None)


@cache
def _sites(dialect, variant, **underlay):
    """The site that is due, the one that the lab runs, and that one's configurations."""
    folder = Path(_scratch.name) / f"{dialect}{variant}{len(underlay) and hash(repr(underlay))}"
    if variant == "nics":
        new = migrations.site_with(folder / "new", dialect, migrations.roce(DSCP["new"], 3))
        old = migrations.site_with(folder / "old", dialect, migrations.roce(DSCP["old"], 4))
        return new, old, rollouts.configured(old)
    if variant:
        site = rollouts.two_spines(folder, dialect, hardest_plan(dialect) | {"rollout": {"drain": variant}})
        protocol = "ospf" if variant in ("ospf", "hooks") else "bgp"
        return site, None, rollouts.routed_backups(dialect, protocol, **underlay)
    return (
        rollouts.three_switches(folder, dialect, hardest_plan(dialect)),
        None,
        rollouts.backups(dialect, plan()),
    )


class World(migrations.Fabric):
    """`fabric` is a dialect. It may go on with `+nics`, or with `+` and a way to drain two spines;
    and then with `/` and one of the lab's readings."""

    def __init__(self, stack, fabric, ssh, underlay):
        self.dialect, variant, reading = re.fullmatch(r"([^+/]+)\+?(\w*)/?(.*)", fabric).groups()
        self.site, self.old_site, self.texts = _sites(self.dialect, variant, **underlay)
        self.limit = "Spine*" if variant and not self.old_site else None
        self.folder, self.ssh = Path(stack.enter_context(TemporaryDirectory(dir=_scratch.name))), ssh
        self.state, self.disk = self.folder / "state", Disk(lambda: self._step(DISK, ""))
        self.settings = Settings(parse_allowances("all"), reboot_timeout=60, state=self.state)
        self.steps, self.due = [], []
        self.struck = []  # each mishap, how many steps there had been, and in what it struck
        self.doing, self.killed, self.child, self.server_faults = "", False, None, {}
        self.edited, self.restarted = set(), set()
        self.unseen = set()  # the switches that met one of these two after fabricc had last read them
        self.before = {}  # by run: the running and the saved configurations when it began
        self.watching, self.lossy = False, set()
        options = options_from((), filter(None, [reading]), time_scale=20 if ssh else 1)
        stack.enter_context(patched((loading, "_load", _load)))
        if ssh:
            running = stack.enter_context(running_lab(self.site, self.texts, options, self.folder / "lab"))
            self.lab, self.site = running.lab, api.load(running.inventory)
            stack.enter_context(hurried(self.lab, self.disk))
        else:
            self.lab = build_lab(self.site, self.texts, options)
            stack.enter_context(wireless(self.lab, lambda *_: None, self.disk))
            stack.enter_context(patched((over_ssh, "shell", self.shell)))
        self.lab.match = _match
        self.servers = {name: each.handler for name, each in self.lab.servers.items() if self.old_site}
        stack.enter_context(self._listening())
        stack.enter_context(patch.dict(os.environ, FABRICC_STATE=str(self.state), HOME=str(self.folder)))
        for function in (over_ssh.apply_nics, undo.undo_nics):
            stack.enter_context(patch.dict(function.__kwdefaults__, sleep=self.lab.advance))
        self.lab.advance(60)  # routing converges
        if self.old_site:
            old = replace(self.site, plan=self.old_site.plan)
            assert api.apply_nics(old, allow="shutdown", state=self.folder / "earlier").status == "pass"
            self.start_jobs(DSCP["old"])
        self.original = self.running()

    def _listening(self):
        enter, call, start, undo = Console._enter, EmulatedServer.__call__, History.start, Execution._undo

        def on_line(console):
            name, line = console._switch.name, console._line
            was = console._switch.running
            self._step(name, line)
            enter(console)
            if line == READ and not console._terminal.closed and not console._waiting:
                self.unseen.discard(name)
            if console._switch.running is not was:
                self.look()

        def on_command(server, line, stdin=""):
            name = next(name for name, each in self.servers.items() if each is server)
            self._step(name, line)
            fault = self.server_faults.pop(name, None)
            refused = fault in ("refuse", "drop-before")
            answer = ("", "Operation not permitted\n", 1) if refused else call(server, line, stdin)
            if not _READS.search(line):
                self.look()
            if fault in ("drop-before", "drop-after"):
                raise ConnectionLostError("the connection was lost")
            return answer

        def on_start(history, **facts):
            self.before[max(history.runs, default=0) + 1] = self.running(), self.saved()
            return start(history, **facts)

        def on_undo(execution, hosts):
            self.doing = "the undo"
            undo(execution, hosts)

        return patched(
            (Console, "_enter", on_line),
            (EmulatedServer, "__call__", on_command),
            (History, "start", on_start),
            (Execution, "_undo", on_undo),
            (api, "load", lambda _: self.site),
        )

    def shell(self, _, server):
        def run(command, stdin=""):
            out, err, status = self.servers[server.name](command, stdin)
            return Completed(status, out, err)

        return nullcontext(SimpleNamespace(run=run))

    def _step(self, where, line):
        if not self.killed:
            self.steps.append((where, line))
            # Threads may reach a later mishap's step first, and the child must live to be killed.
            for mishap in self.due[:1] if self.child else self.due:
                host, start, number = mishap.step or (None, "", 0)
                if host == where and line.startswith(start) and count(self.steps, host, start) == number:
                    self.strike(mishap)
        if self.killed:
            raise Killed

    def strike(self, mishap):
        self.struck.append((mishap, len(self.steps), self.doing))
        MISHAPS[mishap.kind](self, mishap.host)

    def command(self, line):
        """The exit code and the JSON report of a command line. Afterwards the faults are mended."""
        words = [*line.split(), "-i", str(self.site.folder), "--format", "json", "--yes"]
        words += ["--allow", "shutdown,reboot,outage" + ",loss" * (not self.old_site)] * (
            words[0] != "undrain"
        )
        words += ["--reboot-timeout", "60"] * (words[0] not in ("nic", "drain"))
        self.doing = " ".join(re.findall(r"(?<!\S)(?!--limit)[a-z-]+", line))
        due = set(self.due) - {mishap for mishap, *_ in self.struck}
        for mishap in due:
            if not mishap.step:
                self.strike(mishap)
        ahead = {mishap.kind for mishap in due}
        words += ["--timeout", "2"] * (self.ssh and bool(ahead & {"hang", "silent"}))
        try:
            if self.ssh and "kill" in ahead:
                self._until_killed(words + ["--interval", "0.01"] * (words[0] == "apply"))
            with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()):
                code = main.run(words)
            return int(code), json.loads(out.getvalue())
        except Killed:
            return KILLED, {}
        finally:
            self.disk.full = self.killed = False
            self.lab.clear_faults()
            self.lab.advance(301)  # trials run out, restarts end, and accounts are unlocked

    def _until_killed(self, words):
        self.before[len(self.history()) + 1] = self.running(), self.saved()
        processes = multiprocessing.get_context("forkserver")
        processes.set_forkserver_preload([__name__])
        self.child = processes.Process(target=_quietly, args=(words, dict(os.environ)))
        self.child.start()
        self.child.join()
        code, self.child = self.child.exitcode, None
        assert code == -signal.SIGKILL, "it ended before that step"
        raise Killed

    def kill(self, _):
        """Over SSH a real process gets a real SIGKILL, and the line that it has just sent still arrives."""
        if self.child:
            os.kill(self.child.pid, signal.SIGKILL)
        self.killed = not self.child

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
        texts = [*self.running().items(), *self.saved().items()] if self.limit else ()
        return {name for name, lines in texts if re.search(_DRAIN, "\n".join(lines), re.MULTILINE)}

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
            self.restarted.add(name)
            self.unseen.add(name)

    def colleague(self, name, *lines, save=True):
        switch = self.lab.switches[name]
        port = "100GE1/0/2" if "100GE1/0/2" in switch.cabled else "100GE1/0/1"
        lines = lines or (f"interface {port}", "undo dcb pfc enable")
        try:
            switch.type(["system-view", *lines, "commit", "return", *["save"] * save])
        except Refused as refusal:
            if not any(word in str(refusal) for word in ("trial", "rebooting", "busy", "locked")):
                raise
        else:
            self.edited.add(name)
            self.unseen.add(name)

    def fault(self, name, kind, **how):
        if name in self.servers:
            self.server_faults[name] = kind
        else:
            self.lab.add_fault(Fault(kind, name, **how))


def count(steps, where, start):
    return sum(each == where and line.startswith(start) for each, line in steps)


def _quietly(words, environment):
    os.environ.clear()
    os.environ.update(environment)
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        main.run(words)


MISHAPS = {
    **{kind: partial(World.fault, kind=kind) for kind in KINDS},
    "log": partial(World.fault, kind="log", times=0),  # in every echo
    "saves-fail": partial(World.fault, kind="save-fails", times=0),
    "slow-reboot": partial(World.fault, kind="slow-reboot", seconds=200),
    "restart": World.restart,
    "colleague": World.colleague,
    "full-disk": lambda world, _: setattr(world.disk, "full", True),
    "kill": World.kill,
}


class Kind(NamedTuple):
    command: str
    after: str | None = None  # the kind of run that comes first
    back: str | None = None  # what takes it back; `{}` is its number


RUNS = {
    "apply": Kind("apply", back="rollback"),
    "resume": Kind("apply --resume", "half an apply", "rollback"),
    "remove": Kind("apply --remove", back="rollback"),
    "rollback": Kind("rollback", "apply"),
    "drain": Kind("drain Spine1", back="rollback {}"),
    "undrain": Kind("undrain Spine1", "drain"),
    "reboot": Kind("reboot Spine[1-2]", back="rollback {}"),
    "migrate": Kind("apply --migrate", back="rollback"),
    "migrate-back": Kind("rollback", "migrate"),
    "nic-apply": Kind("nic apply", back="nic rollback"),
    "nic-rollback": Kind("nic rollback", "nic-apply"),
}


def command_of(world, run):
    """Where the spines are drained, only they are changed."""
    return RUNS[run].command + f" --limit {world.limit}" * bool(world.limit and run in ("apply", "remove"))


@contextmanager
def world_of(fabric, run="apply", ssh=False, **underlay):
    """A lab that is ready for this kind of run."""
    with ExitStack() as stack:
        world = World(stack, fabric, ssh, underlay)
        world.steps, first = [], RUNS[run].after
        if first == "half an apply":  # the disk fills just after the first commit
            world.due = [Mishap("full-disk", None, ("Spine1" if world.limit else "Leaf1", "commit", 1))]
            assert world.command(command_of(world, "apply"))[0] == 1
        elif first:
            if world.servers:
                world.start_jobs(DSCP["new"])
            assert world.command(command_of(world, first))[0] == 0
        world.steps, world.due, world.struck, world.watching = [], [], [], run.startswith("migrate")
        yield world
