"""Moving between views, terminal settings, saving and rebooting."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fabric.lab.commands.transactions import commit_pending
from fabric.lab.edit import SYSTEM, USER
from fabric.lab.errors import Refused
from fabric.lab.registry import CONFIGURATION_VIEWS, Commands
from fabric.lab.spec import ManualReading

if TYPE_CHECKING:
    from fabric.lab.terminal import Terminal

COMMANDS = Commands()
_USER = ("user",)
# Each in its usual wording, then in the other.
_UNCOMMITTED = (
    "Warning: Uncommitted configurations found, commit them before exiting? [Y(yes)/N(no)/C(cancel)]:",
    "Warning: Uncommitted configurations found. Are you sure to commit them before exiting? "
    "[Y(yes)/N(no)/C(cancel)]:",
)
_SAVE_FIRST = (
    "Warning: The current configuration will be saved to the next startup saved-configuration file. "
    "Continue? [Y/N]:",
    "Warning: Current configuration will be saved to the next startup saved-configuration file! "
    "Continue? [Y/N]:",
)
_REBOOT = ("Warning: The system will reboot. Continue? [Y/N]:", "System will reboot! Continue? [Y/N]:")
_STARTUP_FILES = """\
slot 1:
Next startup system software: flash:/{release}.cc
Next startup saved-configuration file: flash:/vrpcfg.zip
Next startup paf file: default
Next startup patch package: NULL"""


def _worded(terminal: Terminal, wordings: tuple[str, str]) -> str:
    return wordings[terminal.reads(ManualReading.OTHER_WORDING)]


@COMMANDS.action("system-view [immediately=immediately]", views=_USER, level=2)
def system_view(terminal: Terminal, immediately: str = "") -> str:
    terminal.view, terminal.immediate = SYSTEM, bool(immediately)
    return "Enter system view, return user view with return command."


@COMMANDS.action("quit")
def quit_view(terminal: Terminal) -> None:
    if terminal.view == USER:
        terminal.quit = True
        terminal.close()
    elif terminal.view == SYSTEM:
        return_to_user_view(terminal)
    else:
        terminal.view = terminal.view.parent


@COMMANDS.action("return", views=CONFIGURATION_VIEWS)
def return_to_user_view(terminal: Terminal) -> None:
    def leave() -> None:
        terminal.view, terminal.candidate = USER, None

    def commit_and_leave() -> None:
        commit_pending(terminal)
        leave()

    if terminal.candidate:
        terminal.ask(_worded(terminal, _UNCOMMITTED), commit_and_leave, leave, c=lambda: None)
    else:
        leave()


@COMMANDS.action("run line:text", views=CONFIGURATION_VIEWS)
def run(terminal: Terminal, line: str) -> str | None:
    return terminal.execute(line, USER)


@COMMANDS.action("screen-length lines=0-512 temporary", views=_USER, level=3)
def screen_length(terminal: Terminal, lines: int) -> str:
    terminal.page_length = lines
    return "Info: The configuration takes effect on the current user terminal interface only."


@COMMANDS.action("[undo=undo] terminal monitor", views=_USER, level=3)
def terminal_monitor(terminal: Terminal, undo: str = "") -> str:
    return f"Info: Current terminal monitor is {'off' if undo else 'on'}."


@COMMANDS.action("[undo=undo] terminal command forward matched upper-view", views=_USER, level=3)
def parent_view_fallback(terminal: Terminal, undo: str = "") -> None:
    terminal.falls_back = not undo


def _write(terminal: Terminal) -> str:
    progress = "Now saving the current configuration to the slot 1 .\n"
    if terminal.switch.faults.take("save-fails"):
        return f"{progress}Error: Failed to save the configuration."
    terminal.switch.store.save()
    return f"{progress}Info: Save the configuration successfully."


@COMMANDS.action("save", views=_USER, level=2)
def save(terminal: Terminal) -> str | None:
    switch = terminal.switch
    switch.check_ready()
    if not terminal.reads(ManualReading.OTHER_WORDING):
        question = "Warning: The current configuration will be written to the device. Continue? [Y/N]:"
        terminal.ask(question, lambda: _write(terminal))
        return None

    def name_the_file() -> str | None:
        if switch.store.has_file:
            return _write(terminal)
        terminal.ask_for_text("Please input the file name(*.cfg, *.zip, *.dat):", lambda: _write(terminal))
        return None

    terminal.ask("Are you sure to continue?[Y/N]", name_the_file)
    return "Warning: all configuration will be written to the device."


@COMMANDS.action("reboot [fast=fast]", views=_USER, level=3)
def reboot(terminal: Terminal, fast: str = "") -> str | None:
    switch = terminal.switch
    if terminal.line.lower().split().count("reboot") != 1:
        raise Refused("The command must be entered in full.")

    def ask_last() -> None:
        terminal.ask(_worded(terminal, _REBOOT), switch.reboot)

    def save_then_ask() -> str:
        text = _write(terminal)
        if "Error" not in text:
            ask_last()
        return text

    if fast or switch.text(switch.running) == switch.text(switch.store.saved):
        ask_last()
    else:
        terminal.ask(_worded(terminal, _SAVE_FIRST), save_then_ask, ask_last)
    return None if fast else _STARTUP_FILES.format(release=switch.release)
