"""The lab's time: a clock that can jump, timers, and the record of what happened."""

import heapq
import itertools
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

RECORD_VERSION = 1
Event = dict[str, Any]


def stamp(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S}"


class Timeline:
    def __init__(self, clock: Callable[[], float], sink: Callable[[Event], None]) -> None:
        self._sink = sink
        self._clock = clock
        self._skipped = 0.0
        self._due: float | None = None
        self._timers: list[tuple[float, int, Callable[[], None]]] = []
        self._timer_numbers = itertools.count()
        self._event_numbers = itertools.count(1)

    def now(self) -> float:
        return self._clock() + self._skipped if self._due is None else self._due

    def after(self, seconds: float, action: Callable[[], None]) -> None:
        heapq.heappush(self._timers, (self.now() + seconds, next(self._timer_numbers), action))

    def advance(self, seconds: float = 0.0) -> None:
        """Skip ahead, and run each timer that is due as if at its own time."""
        self._skipped += seconds
        now = self.now()
        while self._timers and self._timers[0][0] <= now:
            self._due, _, action = heapq.heappop(self._timers)
            try:
                action()
            finally:
                self._due = None

    def record(self, device: str, event: str, **details: object) -> None:
        head = {"version": RECORD_VERSION, "seq": next(self._event_numbers), "time": self.now()}
        self._sink({**head, "switch": device, "event": event, **details})
