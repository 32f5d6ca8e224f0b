"""Work on a second core, for large offline runs."""

import gc
import os
import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Value = TypeVar("Value")

LEAST_SWITCHES = 256  # below this, a second process costs more than it saves


@contextmanager
def beside(work: Callable[[], Value], switches: int) -> Iterator[Callable[[], Value]]:
    """Start `work`, which must change nothing, and yield a function that waits for its result.

    A fork sees the loaded site without copying it. Should it fail in any way, the work is done here instead,
    so that its errors are raised as usual.
    """
    if switches < LEAST_SWITCHES or (os.cpu_count() or 1) < 2 or threading.active_count() > 1:
        yield work
        return
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            gc.disable()  # a search would write to every page, and so copy it
            os.close(reader)
            with os.fdopen(writer, "wb") as sink:
                sink.write(pickle.dumps(work()))
        finally:
            os._exit(0)
    os.close(writer)

    def result() -> Value:
        try:
            value: Value = pickle.load(pipe)
        except (EOFError, pickle.UnpicklingError):
            return work()
        return value

    try:
        with os.fdopen(reader, "rb") as pipe:
            yield result
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
