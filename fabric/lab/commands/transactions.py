"""Commits, trials, rollback and the lock."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fabric.lab.config import Config
from fabric.lab.edit import SYSTEM
from fabric.lab.errors import Refused, WrongParameter
from fabric.lab.registry import CONFIGURATION_VIEWS, Commands
from fabric.lab.spec import ManualReading

if TYPE_CHECKING:
    from fabric.lab.terminal import Terminal

COMMANDS = Commands()
_DESCRIPTION = "[description description:text]"
_TRIAL = "commit trial [seconds=60-65535 [label label:word]]"
_ROLLBACK_QUESTION = (
    "Warning: This operation will revert configuration changes to the previous status. During the rollback "
    "configuration process, some configurations involving differences may be temporarily invalid. "
    "Continue? [Y/N]:"
)
_ROLLED_BACK = """\
Checking changes...
Loading rollback changes
Committing
Check rollback result
Configuration rollback succeeded.
Please use 'display configuration commit changes last 1' to view the changes."""


def _check_words(description: str, **names: str) -> None:
    for argument, name in names.items():
        if name[:1].isdigit() or name == "-" or len(name) > 256 or not name.isascii():
            raise WrongParameter(argument)
    if len(description) > 60:
        raise WrongParameter("description")


def commit_pending(terminal: Terminal, label: str = "", description: str = "", persist: str = "") -> None:
    """Make the candidate the running configuration. After a refusal it is still pending."""
    switch, candidate = terminal.switch, terminal.candidate
    switch.store.check_writable(terminal, persist)
    switch.store.check_label(label)
    switch.store.note_activity(terminal)
    if switch.faults.take("commit-fails"):
        raise Refused("Failed to commit the configuration because resources are insufficient.")
    if candidate:
        config = candidate.over(terminal.new_edit(switch.running))
        _check_deadlock_change(terminal, config)
        terminal.candidate = None
        switch.turned_off -= candidate.pfc_released
        switch.record("commit", session=terminal.session, label=label, description=description)
        switch.store.change(config, "CLI", terminal, label, description)


def _deadlock_settings(config: Config) -> list[object]:
    return [*config.timers, *((name, one.deadlock) for name, one in config.profiles.items() if one.deadlock)]


def _check_deadlock_change(terminal: Terminal, new: Config) -> None:
    """V200 wants the PFC ports shut while deadlock settings, once made, are changed."""
    old = terminal.switch.running
    if terminal.switch.model.dialect.v300 or _deadlock_settings(old) in ([], _deadlock_settings(new)):
        return
    live = [
        port
        for port in old.pfc_ports()
        if new.interfaces[port].pfc
        and port in terminal.switch.plugged
        and not (old.is_shut(port) and new.is_shut(port))
    ]
    if live and terminal.reads(ManualReading.DEADLOCK_NEEDS_SHUTDOWN):
        raise Refused("Shut down the PFC interfaces before changing deadlock detection.")
    if live:
        terminal.switch.record("live-deadlock-change", ports=live)


@COMMANDS.action(f"commit [label label:word] {_DESCRIPTION}", views=CONFIGURATION_VIEWS, level=2)
@COMMANDS.action(
    f"commit persist persist:word {_DESCRIPTION}", views=CONFIGURATION_VIEWS, level=2, only="persist"
)
def commit(terminal: Terminal, label: str = "", description: str = "", persist: str = "") -> None:
    store = terminal.switch.store
    _check_words(description, label=label, persist=persist)
    store.check_writable(terminal, persist)

    def confirm() -> None:
        commit_pending(terminal, label, description, persist)
        if store.trial:
            store.confirm_trial()

    if store.trial and not terminal.reads(ManualReading.CONFIRM_SILENTLY):
        terminal.ask("Warning: The trial configuration will be confirmed. Continue? [Y/N]:", confirm)
    else:
        confirm()


@COMMANDS.action(f"{_TRIAL} {_DESCRIPTION}", views=CONFIGURATION_VIEWS, level=2)
@COMMANDS.action(
    f"{_TRIAL} persist persist:word {_DESCRIPTION}", views=CONFIGURATION_VIEWS, level=2, only="persist"
)
def commit_trial(
    terminal: Terminal, seconds: int = 600, label: str = "", description: str = "", persist: str = ""
) -> str:
    _check_words(description, label=label, persist=persist)
    before = terminal.switch.running
    commit_pending(terminal, label, description, persist)
    terminal.switch.store.start_trial(before, terminal, seconds, persist)
    return (
        "Info: The system enters the trial configuration mode.\nThe system will revert to previous "
        f"configuration if the trial configuration is not confirmed in {seconds} seconds."
    )


@COMMANDS.action("abort trial", views=CONFIGURATION_VIEWS, level=2, only="abort-trial")
@COMMANDS.action("abort trial persist persist:word", views=CONFIGURATION_VIEWS, level=2, only="persist")
def abort_trial(terminal: Terminal, persist: str = "") -> None:
    store = terminal.switch.store
    _check_words("", persist=persist)

    def check() -> None:
        if not store.trial:
            raise Refused("The system is not in the trial configuration mode.")
        store.check_writable(terminal, persist)

    def abort() -> str:
        check()  # the timer may have run out while the question stood
        store.revert("aborted")
        return "Info: The trial configuration rollback succeeded."

    check()
    terminal.ask("Warning: The trial configuration will be rolled back. Continue? [Y/N]:", abort)


@COMMANDS.action("clear configuration candidate", views=CONFIGURATION_VIEWS, level=2)
def clear_candidate(terminal: Terminal) -> None:
    terminal.candidate, terminal.view = None, SYSTEM


@COMMANDS.action("clear configuration commit label label:word", views=("user",), level=3)
def clear_label(terminal: Terminal, label: str) -> None:
    store = terminal.switch.store
    if all(point.label != label for point in store.points):
        raise Refused("The label does not exist.")

    def clear() -> None:
        store.points = [point._replace(label="") if point.label == label else point for point in store.points]

    terminal.ask("Warning: The label will be deleted. Continue? [Y/N]:", clear)


@COMMANDS.action(
    "rollback configuration to commit-id point_id=1000000001-2999999999",
    "rollback configuration to label label:word",
    "rollback configuration last count=1-80",
    views=("user",),
    only="rollback",
    level=3,
)
def rollback(terminal: Terminal, point_id: int = 0, label: str = "", count: int = 0) -> None:
    switch, points = terminal.switch, terminal.switch.store.points
    switch.store.check_writable(terminal)
    if count:
        found = points[-count - 1 : -count]
    else:
        found = [point for point in points if point.id == point_id or (label and point.label == label)]
    if not found:
        raise Refused("The rollback point does not exist.")

    def roll_back() -> str:
        switch.store.check_writable(terminal)
        switch.record("rollback", session=terminal.session, to=found[0].id)
        switch.store.change(found[0].config, "ROLLBACK", terminal)
        return _ROLLED_BACK

    terminal.ask(_ROLLBACK_QUESTION, roll_back)


@COMMANDS.action("[undo=undo] configuration exclusive", only="exclusive", level=2)
def exclusive(terminal: Terminal, undo: str = "") -> None:
    if undo:
        terminal.switch.store.release_lock(terminal)
    else:
        terminal.switch.store.take_lock(terminal)
