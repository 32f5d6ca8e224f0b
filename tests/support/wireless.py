"""The lab without sockets, threads or waiting: fabricc's own sessions type straight into its consoles."""

import errno
import os
import threading
import time
from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

from nornir.plugins.runners import SerialRunner

from fabric.journal import history, store, transcripts
from fabric.lab.console import Console
from fabric.lab.errors import Refused
from fabric.observe import collect
from fabric.rollout import contact, operator
from fabric.transport import dialer, fleet
from fabric.transport.failures import UnreachableError

LINE_S = 0.01


class Wire:
    """One login: a connection, its transport and its channel to fabricc, and a wire to the lab."""

    eof_received = False
    endpoint = SimpleNamespace(address="lab", username="lab", password=None)

    def __init__(self, switch, on_line):
        self.transport, self._switch, self._on_line = self, switch, on_line
        self._terminal, self._heard = switch.terminal(), ""
        self._console = Console(self._terminal, self, 511)
        self._console.greet()

    @property
    def closed(self):
        return self._terminal.closed

    def sendall(self, data):
        for line in data.splitlines(keepends=True):
            self._switch.lab.advance(LINE_S)
            self._on_line(self._switch.name, line.decode().strip())
            if not self._switch.reachable:
                self.close()
            self._console.receive(line)

    def recv(self, size):
        if not self._heard and not self.closed:
            self._switch.lab.advance(self._timeout)
            if not self._heard:
                raise TimeoutError
        heard, self._heard = self._heard, ""
        return heard.encode()

    def write(self, text):
        self._heard += text

    def later(self, seconds, action):
        self._switch.timeline.after(seconds, action)

    def settimeout(self, seconds):
        self._timeout = seconds

    def close(self):
        self._terminal.close()

    hang_up = close

    def is_active(self):
        return not self.closed

    def deadline(self, seconds):
        return nullcontext()

    def open_session(self):
        return self

    def get_pty(self, *size):
        pass

    invoke_shell = get_pty


class Disk:
    """What the journal takes for `os`. Once it is full, files can still be made, but take no bytes."""

    def __init__(self, on_write):
        self.full, self._on_write = False, on_write

    def __getattr__(self, name):
        return getattr(os, name)

    def write(self, file, data):
        self._on_write()
        self.fsync(file)
        return os.write(file, data)

    def fsync(self, file):
        if self.full:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@contextmanager
def patched(*replacements):
    with ExitStack() as stack:
        for replacement in replacements:
            stack.enter_context(patch.object(*replacement))
        yield


def hurried(lab, disk):
    """Inside, a run writes to this disk, and each of its waits moves the lab's clock."""

    class Event(threading.Event):
        def wait(self, timeout):
            if not self.is_set():
                lab.advance(timeout)
            return self.is_set()

    clock = SimpleNamespace(time=lab.timeline.now, monotonic=lab.timeline.now, sleep=lab.advance)
    threads = SimpleNamespace(**vars(threading) | {"Event": Event})
    return patched(
        (store, "os", disk),
        (os, "fsync", lambda file: None),
        *((module, "time", clock) for module in (collect, contact, dialer, history, store)),
        *((module, "threading", threads) for module in (dialer, operator)),
    )


@contextmanager
def wireless(lab, on_line, disk):
    """Inside, a run is hurried, and reaches this lab one switch after the other."""

    def connect(_, name, access):
        switch = lab.switches[name]
        try:
            if switch.reachable:
                return Wire(switch, on_line)
        except Refused:
            pass
        raise UnreachableError("the switch refused the connection")

    started = time.time()
    wires = patched(
        (lab.timeline, "_clock", lambda: started),
        (dialer.Dialer, "connect", connect),
        (fleet, "ThreadedRunner", lambda workers: SerialRunner()),
        (transcripts.Transcripts, "begin", lambda *_: None),
    )
    with hurried(lab, disk), wires:
        yield
