"""A port's counters, which run with the clock at the rates that a scenario sets."""

from dataclasses import dataclass, field
from typing import NamedTuple

PACKET_BYTES = 4096


class Load(NamedTuple):
    """Counts, or counts a second, in the port's lossless queue."""

    received: float = 0  # pause frames
    sent: float = 0
    deadlocks: float = 0
    recoveries: float = 0
    packets: float = 0  # leaving the port
    drops: float = 0
    ingress_drops: float = 0
    marks: float = 0
    cnps: float = 0  # leaving in the CNP queue
    in_errors: float = 0  # damaged frames, of the whole port


@dataclass
class Meter:
    rates: Load = field(default_factory=Load)
    totals: Load = field(default_factory=Load)  # at `since`
    since: float = 0.0
    running: bool = True  # the link is up
    falling: bool = False  # reads lower at every look, as if cleared in between
    routed: float = 1.0  # how many times its usual traffic the routes send this way

    @property
    def current(self) -> Load:
        if not self.running:
            return Load()
        rates, part = self.rates, self.routed
        if part == 1:
            return rates
        return rates._replace(packets=rates.packets * part, marks=rates.marks * part, cnps=rates.cnps * part)

    def read(self, now: float) -> Load:
        elapsed = (self.since - now) if self.falling else (now - self.since)
        counts = [total + rate * elapsed for total, rate in zip(self.totals, self.current, strict=True)]
        return Load(*(counts if min(counts) >= 0 else (max(0, count) for count in counts)))

    def settle(self, now: float) -> None:
        """Bring the totals up to date, before a rate changes."""
        self.totals, self.since = self.read(now), now


def line_rate(gbps: int) -> float:
    """Packets a second on a full link."""
    return gbps * 1e9 / (8 * PACKET_BYTES)
