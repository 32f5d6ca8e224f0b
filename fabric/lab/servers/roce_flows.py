"""The RoCE that a NIC port sends. Its peers answer with the same DSCP, which its switch port counts."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

PACKETS_PER_S = 1000


@dataclass
class RoceFlows:
    jobs: set[int] = field(default_factory=set)  # the DSCPs that running jobs started with, and keep
    _counted: Counter[int] = field(default_factory=Counter)  # by queue
    _queues: Collection[int] = ()
    _since: float | None = None

    def count(self, queues: Collection[int], now: float) -> Counter[int]:
        """Traffic that began or ended since the last look counts for all that time."""
        elapsed = 0 if self._since is None else now - self._since
        self._counted.update(dict.fromkeys({*self._queues, *queues}, int(elapsed * PACKETS_PER_S)))
        self._queues, self._since = queues, now
        return self._counted
