"""How a caller follows work on many hosts."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

# Given a step's title and its number of hosts, yields what to call with each host that is done.
Progress = Callable[[str, int], AbstractContextManager[Callable[[str], None]]]


def unseen(title: str, total: int) -> AbstractContextManager[Callable[[str], None]]:
    return nullcontext(lambda host: None)
