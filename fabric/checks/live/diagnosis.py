"""What `verify` finds out beyond its findings, for reports and `watch`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fabric.findings import Place, Verdict
from fabric.site.model import Link
from fabric.vrp.events import Event
from fabric.vrp.transceivers import Transceiver
from fabric.words import counted

StormKind = Literal["stuck-nic", "slow-receiver", "congested-port", "deadlock", "untraced"]
NicState = Literal["at-fault", "stalled", "cannot-tell", "clear"]

NIC_STATES: tuple[NicState, ...] = ("at-fault", "stalled", "cannot-tell", "clear")  # the worst first


class PortRates(NamedTuple):
    """One lossless queue of a managed port. None is a value that was not measured.

    Rates are a second. From one sample there are only the switch's own two pause rates.
    """

    host: str
    port: str
    queue: int
    up: bool | None
    received: int  # pause frames since the counters began; received ones stop this port
    transmitted: int
    deadlocks: int
    recoveries: int
    received_rate: float | None
    transmitted_rate: float | None
    packet_rate: float | None = None  # leaving through this queue
    load: float | None = None  # the same traffic, as a part of line rate
    drop_rate: float | None = None
    mark_rate: float | None = None  # of the whole port
    dropped: int | None = None  # packets since the counters began
    marked: int | None = None


class Damage(NamedTuple):
    """A port's damaged frames between two samples. Their kinds are known if both hold `display interface`."""

    arrived: int
    left: int
    crc: int | None
    giants: int | None
    seconds: float


class LinkDown(NamedTuple):
    """A line of the log."""

    age_s: float
    time: str
    shut: bool  # by the port's own configuration


class PortHealth(NamedTuple):
    """A managed port. None is a value that was not read. Counts are since the counters began."""

    host: str
    port: str
    state: str  # as printed
    up: bool | None
    gbps: float
    error_down: str | None  # its cause
    fec: str | None
    frame: int | None
    in_bytes: int | None
    out_bytes: int | None
    in_errors: int | None
    out_errors: int | None
    crc: int | None
    giants: int | None
    out_discards: int | None
    damage: Damage | None
    in_load: float | None  # parts of line rate: between the samples, or else the switch's own average
    out_load: float | None
    queue_loads: Sequence[float] | None  # only between samples
    drop_rate: float | None  # of all queues
    last_down: str | None  # ISO 8601, on the switch's clock
    last_down_s: float | None  # how long ago
    bounced: bool  # it went down between the samples
    was: str | None  # its state in the earlier sample, if that was another
    downs: Sequence[LinkDown] | None  # in the recent log, the latest first
    module: Transceiver | None
    alarms: Sequence[Event]

    @property
    def damage_rate(self) -> float | None:
        return (self.damage.arrived + self.damage.left) / self.damage.seconds if self.damage else None

    @property
    def shut(self) -> bool:
        return self.state.startswith(("*", "Admin"))


class Hop(NamedTuple):
    """A paused cable, in the direction of the data: `receiver` sends the pauses that stop `sender`."""

    sender: Place
    receiver: Place
    rate: float


class Storm(NamedTuple):
    kind: StormKind
    priority: int
    origin: Place  # a switch port: towards the guilty server, congested, or on the cycle
    server: Place | None  # the NIC on that port
    rate: float
    hops: tuple[Hop, ...]  # every paused cable that leads to the origin, the nearest first
    depth: int  # the most switch-to-switch cables between a victim and the origin
    servers: tuple[str, ...]  # those that it stalls
    confirmed: bool = True  # False for a stuck NIC or a deadlock that is only suspected
    lead: str = ""  # its finding's words for the origin

    @property
    def reach(self) -> str:
        """The one count of its victims, for every format."""
        cables, servers = counted(len(self.hops), "cable"), counted(len(self.servers), "server")
        return f"holding up {cables} and {servers}, across {counted(self.depth, 'switch hop')}"

    @property
    def message(self) -> str:
        return f"{self.lead}; {self.reach}"

    def path(self, victims: Collection[str] = ()) -> list[Hop]:
        """To the origin, from the farthest of these hosts that it holds up; else from the farthest of all."""
        onward: dict[str, Hop] = {}
        for hop in self.hops:
            if not self.server or hop.sender.host != self.server.host:
                onward.setdefault(hop.sender.host, hop)
        host = next(reversed([name for name in onward if name in victims] or list(onward)), "")
        path = []
        while step := onward.pop(host, None):
            path.append(step)
            host = step.receiver.host
        return path


class JobNic(NamedTuple):
    """One of a job's NICs. `stalled` is held up by pauses that began elsewhere."""

    place: Place
    switch: Place
    state: NicState
    codes: tuple[str, ...]  # of the findings behind the state
    rates: PortRates | None  # of the switch port's most paused queue


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    ports: tuple[PortRates, ...] = ()
    storms: tuple[Storm, ...] = ()  # the widest first
    interval_s: float | None = None  # None: one sample
    cables: frozenset[Link] = frozenset()  # those that were proved right
    releases: Mapping[str, str] = field(default_factory=dict)  # by switch
    nics: tuple[JobNic, ...] | None = None  # of one job, the worst first; None if it is of the whole fabric
    links: tuple[PortHealth, ...] = ()
