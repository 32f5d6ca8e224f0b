"""For `import`: each running port votes for the plan values that describe it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fabric.qos.state import Interface, State
from fabric.site.dialects import Dialect
from fabric.site.ports import Port


class RunningPort(NamedTuple):
    dialect: Dialect
    state: State
    interface: Interface
    managed: tuple[Port, ...]  # all of the switch's
    group: str | None  # the port group that holds them


class Answer(dict[str, Any]):
    """Keys of the plan with their values."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))


class Question(NamedTuple):
    name: str
    queue: int | None = None  # the answer goes into this queue's class, and can differ from port to port
    by_dialect: bool = False  # the same value means something else in another dialect


Vote = tuple[Question, Sequence[Answer]]  # every answer that would do, the simplest first
