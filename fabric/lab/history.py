"""What a switch remembers of its links, and what ails them."""

from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

_LOG_LINES = 512


class LinkEvent(NamedTuple):
    time: float
    port: str
    up: bool
    shut: bool = False  # by its own configuration


@dataclass
class LinkHistory:
    log: deque[LinkEvent] = field(default_factory=lambda: deque(maxlen=_LOG_LINES))
    moved: dict[tuple[str, bool], float] = field(default_factory=dict)  # when a port last went up, or down
    dropped: dict[str, float] = field(default_factory=dict)  # when a port's drops ended
    dim: dict[str, tuple[int, float]] = field(default_factory=dict)  # a lane, and the dB that dirt takes

    def note(self, event: LinkEvent) -> None:
        self.log.append(event)
        self.moved[event.port, event.up] = event.time
