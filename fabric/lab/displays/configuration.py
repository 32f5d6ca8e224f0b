"""Configurations, and the state of commits, trials and the lock."""

from __future__ import annotations

import math
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import TYPE_CHECKING

from fabric.lab.config import Config
from fabric.lab.displays.tables import ruled
from fabric.lab.errors import WrongParameter
from fabric.lab.printing import Block, blocks_of, text_of
from fabric.lab.registry import CONFIGURATION_VIEWS, Commands
from fabric.lab.store import CONTROLLER, LOCK_IDLE_S, OTHER_SESSION, Point
from fabric.lab.timeline import stamp

if TYPE_CHECKING:
    from fabric.lab.switch import Switch
    from fabric.lab.terminal import Terminal

COMMANDS = Commands()


def _blocks(switch: Switch, config: Config) -> Iterator[Block]:
    return blocks_of(config, switch.model.dialect, switch.options.readings)


@COMMANDS.action("display which=current-configuration|saved-configuration", level=3)
def whole(terminal: Terminal, which: str) -> str:
    switch, store = terminal.switch, terminal.switch.store
    switch.check_ready()
    return (
        f"!Software Version {switch.release}\n"
        f"!Last configuration was updated at {stamp(store.changed_at)}+00:00\n"
        f"!Last configuration was saved at {stamp(store.saved_at)}+00:00\n"
    ) + switch.text(store.running if which == "current-configuration" else store.saved)


@COMMANDS.action("display current-configuration interface [port:port]", level=3)
def interface(terminal: Terminal, port: str | None = None) -> str:
    switch = terminal.switch
    switch.check_ready()
    if port and port not in switch.running.interfaces:
        raise WrongParameter("port")
    wanted = {f"interface {name}" for name in ([port] if port else switch.running.interfaces)}
    return text_of(block for block in _blocks(switch, switch.running) if block[0] in wanted)


@COMMANDS.action("display this", views=CONFIGURATION_VIEWS, level=2)
def this(terminal: Terminal) -> str:
    view, blocks = terminal.view, _blocks(terminal.switch, terminal.switch.running)
    if view.kind == "system":
        return text_of(block for block in blocks if len(block) == 1 and not block[0].startswith("interface "))
    header = view.parent.header if view.kind == "ai-ecn" else view.header
    return text_of(block for block in blocks if block[0] == header)


def _changes(switch: Switch, old: Config, new: Config) -> list[str]:
    """The blocks that differ, with `-` and `+` before the lines that do."""
    if old is new:
        return []
    before, after = ({block[0]: block for block in _blocks(switch, config)} for config in (old, new))
    lines = []
    for header in {**before, **after}:
        was, now = before.get(header, ()), after.get(header, ())
        if was == now:
            continue
        lines.append("  #")
        if was and now:
            lines.append(f"  {header}")
        for tag, start, end, new_start, new_end in SequenceMatcher(
            None, was, now, autojunk=False
        ).get_opcodes():
            if tag != "equal":
                lines += [
                    *(f"- {line}" for line in was[start:end]),
                    *(f"+ {line}" for line in now[new_start:new_end]),
                ]
    return [*lines, "  #"] if lines else []


@COMMANDS.action("display configuration candidate [form=changes|merge]", views=CONFIGURATION_VIEWS, level=2)
def candidate(terminal: Terminal, form: str = "") -> str:
    switch, pending = terminal.switch, terminal.candidate
    if form == "merge":
        return switch.text(terminal.config)
    if not pending:
        return ""
    if form == "changes":
        return "\n".join(["Building configuration", *_changes(switch, pending.base, pending.config)])
    return "\n".join(pending.lines())


@COMMANDS.action("display configuration changes", level=3)
def unsaved(terminal: Terminal) -> str:
    switch = terminal.switch
    switch.check_ready()
    changes = _changes(switch, switch.store.saved, switch.running)
    if not changes:
        return "Info: The current configuration is the same as the next startup configuration file."
    if switch.model.dialect.v300:  # its lines may come without a word
        return "\n".join(["Building configuration", *changes])
    warning = (
        "Warning: The current configuration is not the same as the next startup configuration file. "
        "There are several differences as follow:"
    )
    return "\n".join(["Building configuration", warning, *changes])


def _record(number: int, point: Point) -> str:
    fields = {
        "Label": point.label or "-",
        "User": point.user or "-",
        "User-Intf": "" if point.vty is None else f"VTY {point.vty}",
        "Type": point.type,
        "TimeStamp": stamp(point.time),
        "Description": point.description,
    }
    return f"{number}) CommitId: {point.id}\n" + "".join(
        f"        {name}: {value}\n" for name, value in fields.items()
    )


@COMMANDS.action("display configuration commit list [verbose=verbose] [count=1-100]", level=3)
def commit_list(terminal: Terminal, verbose: str = "", count: int = 100) -> str:
    points = list(enumerate(terminal.switch.store.points[::-1][:count], start=1))
    if verbose:
        return "\n".join(_record(number, point) for number, point in points)
    row = "{:<5} {:<13} {:<15} {:<15} {}".format
    return ruled(
        80,
        row("No.", "CommitId", "Label", "User", "TimeStamp"),
        (
            row(number, one.id, one.label or "-", one.user or "-", f"{stamp(one.time)}+00:00")
            for number, one in points
        ),
    )


@COMMANDS.action("display configuration rollback result", only="rollback", level=3)
def rollback_result(terminal: Terminal) -> str:
    return ""  # the lab's rollbacks are never partial


@COMMANDS.action("display configuration trial status", only="trial-status")
def trial_status(terminal: Terminal) -> str:
    switch = terminal.switch
    trial = switch.store.trial
    if not trial:
        return "Trial status: INACTIVE \nTrial time left (sec): 0"
    left = math.ceil(round((trial.ends - switch.timeline.now()) * switch.options.time_scale, 3))
    return f"Trial status:  ACTIVE\nTrial time left (sec): {left}" + (
        trial.persist and f"\nPersist id: {trial.persist}"
    )


@COMMANDS.action("display configuration exclusive by-user-name", only="exclusive", level=3)
def exclusive_account(terminal: Terminal) -> str:
    switch = terminal.switch
    if not switch.faults.holds("user-lock"):
        return ""
    return f"Lock User Name: {CONTROLLER}\nLock Time: {stamp(switch.booted_at)}+00:00\nIdentifier: 1"


@COMMANDS.action("display configuration exclusive user", only="exclusive")
def exclusive_user(terminal: Terminal) -> str:
    switch = terminal.switch
    if lock := switch.store.lock:
        index, vty, user, taken, used = (
            lock.owner.session,
            lock.owner.vty,
            lock.owner.user,
            lock.taken,
            lock.used,
        )
    elif switch.faults.holds("lock"):
        taken = used = switch.timeline.now()
        index, vty, user = OTHER_SESSION, switch.spec.vty_lines - 1, "operator"
    else:
        return ""
    return (
        f"User Index: {index}\nUser Session Name: VTY {vty}\nUser Name: {user}\nIP Address: 127.0.0.1\n"
        f"Locked Time: {stamp(taken)}\nLast Configuration Time: {stamp(used)}\n"
        f"The time out value of configuration right locked is: {LOCK_IDLE_S} second(s)"
    )
