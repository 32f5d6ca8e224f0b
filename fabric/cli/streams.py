"""Standard streams that may be full or closed.

Until a command starts to change devices, a result that cannot be written stops it. From then on nothing
may: the run goes on, and its exit code tells what became of the devices.
"""

import os
import sys
import threading
from typing import Any, TextIO

from fabric.errors import InputError

changing = threading.Event()


def guard() -> None:
    """For the whole process, so that it covers Rich, Typer and `print` alike."""
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_RDONLY))
    results, messages = _usable(sys.stdout), _usable(sys.stderr)
    sys.stderr = _Messages(messages)
    sys.stdout = _Results(results)


def mute(stream: TextIO) -> None:
    """Later writes, and Python's flush at exit, must not fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _usable(stream: Any) -> Any:
    """A closed stream becomes one that refuses each write, so that no journal or socket takes its number."""
    stream = stream or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    stream.reconfigure(errors="backslashreplace")  # a name that the locale lacks is no reason to crash
    return stream


class _Messages:
    """What cannot be written is dropped."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        if name == "buffer":  # Typer would write to it, past the guard
            raise AttributeError(name)
        return getattr(self._stream, name)

    def write(self, text: Any) -> int:
        if text == "":  # Typer probes so, and would swallow the failure
            return 0
        text = text.decode() if text and isinstance(text, bytes) else text  # as shell completion writes
        try:
            self._stream.write(text)
            self._stream.flush()
        except OSError as error:
            mute(self._stream)
            self._lost(text, error)
        return len(text)

    def _lost(self, text: str, error: OSError) -> None:
        pass


class _Results(_Messages):
    def _lost(self, text: str, error: OSError) -> None:
        cause = f"cannot write to standard output: {error.strerror}"
        if changing.is_set():
            self._stream = sys.stderr
            self.write(f"{cause}. The rest follows here.\n{text}")
        elif isinstance(error, BrokenPipeError):  # as after `| head`, which needs no message
            raise error
        else:
            raise InputError(cause, "send it elsewhere, or make room") from None
