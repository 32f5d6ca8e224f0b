"""A switch's QoS as one frozen value, with spelling removed.

None stands for an absent line, which leaves the device's default in force.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import AfterValidator, ConfigDict, PlainValidator

from fabric.site.dialects import DEFAULT_PRIORITY, DSCPS, FACTORY_NAME, QUEUES, Dialect
from fabric.site.ports import Port, parse_port
from fabric.site.units import Size

StoredPort = Annotated[Port, PlainValidator(Port)]
PortOrTrunk = Annotated[str, AfterValidator(lambda name: parse_port(name) or name)]

DEFAULT = "default"  # the name of the domain, drop profile and PFC profile that always exist
PHBS = ("be", "af1", "af2", "af3", "af4", "ef", "cs6", "cs7")  # by queue
DEFAULT_TRUST = "8021p outer"
CONTROL_QUEUES = (6, 7)
BUFFERS = ("xoff", "xon", "headroom", "guaranteed")


class Queue(NamedTuple):
    scheduling: str = "pq"
    weight: int = 1
    xoff: Size | None = None
    xon: Size | None = None  # a threshold on V300-A, the offset below xoff on V300-B
    headroom: Size | None = None
    guaranteed: Size | None = None
    drop_profile: str | None = None
    ecn: bool = False
    xon_is_offset: bool = False  # V200 may print either kind, and has to be given the same kind back
    shaper: str | None = None  # the words after `qos queue Q shaping`

    def buffer(self, name: str, dialect: Dialect) -> Size | None:
        """The xoff, xon, headroom or guaranteed size in force; None where the default is unknown."""
        size: Size | None = getattr(self, name)
        return size or dialect.queue_defaults.get(name)


class PfcBinding(NamedTuple):
    profile: str = DEFAULT
    mode: str = "manual"

    def __str__(self) -> str:
        return f"on (profile {self.profile}, mode {self.mode})"


class Interface(NamedTuple):
    """A physical port or an Eth-Trunk."""

    trust: str = DEFAULT_TRUST
    domain: str = DEFAULT
    pfc: PfcBinding | None = None
    queues: tuple[Queue, ...] = (Queue(),) * len(QUEUES)
    shutdown: bool = False
    max_frame: int | None = None  # `jumboframe enable N`
    # Read, and never changed:
    routed: bool = False
    trunk: str | None = None
    stacking: bool = False
    ip_mtu: int | None = None
    foreign: tuple[str, ...] = ()  # QoS lines that fabricc does not understand

    def with_queue(self, number: int, **values: Any) -> "Interface":
        queues = list(self.queues)
        queues[number] = queues[number]._replace(**values)
        return self._replace(queues=tuple(queues))

    def with_each_queue(self, change: Callable[[int, Queue], Queue]) -> "Interface":
        return self._replace(queues=tuple(map(change, QUEUES, self.queues)))


class Lane(NamedTuple):
    """Where a DSCP goes."""

    queue: int
    colour: str = "green"

    def __str__(self) -> str:
        return f"queue {self.queue}" + ("" if self.colour == "green" else f" ({self.colour})")


_DEFAULT_COLOURS = dict.fromkeys((12, 20, 28, 36), "yellow") | dict.fromkeys((14, 22, 30, 38), "red")
DEFAULT_LANES = tuple(Lane(dscp // 8, _DEFAULT_COLOURS.get(dscp, "green")) for dscp in DSCPS)


class Domain(NamedTuple):
    lanes: tuple[Lane, ...] = DEFAULT_LANES  # by DSCP
    foreign: tuple[str, ...] = ()


class Curve(NamedTuple):
    """Static ECN marking."""

    low: Size
    high: Size
    probability: int

    def __str__(self) -> str:
        return f"{self.low} to {self.high}, {self.probability}%"


class DropProfile(NamedTuple):
    ecn: Curve | None = None
    foreign: tuple[str, ...] = ()


class Watchdog(NamedTuple):
    """One PFC priority's deadlock settings."""

    detect_ticks: int | None = None
    recovery_ticks: int | None = None
    turn_off: int | None = None
    error_down: int | None = None

    def in_force(self) -> tuple[int, ...]:
        return _or_defaults(self, DEFAULT_WATCHDOG)


class Timers(NamedTuple):
    """The device-wide deadlock settings."""

    interval_ms: int | None = None
    detect_ms: int | None = None
    recovery_ms: int | None = None

    def in_force(self) -> tuple[int, ...]:
        return _or_defaults(self, DEFAULT_TIMERS)


def _or_defaults(values: Watchdog | Timers, defaults: Watchdog | Timers) -> tuple[int, ...]:
    return tuple(
        (default or 0) if value is None else value for value, default in zip(values, defaults, strict=True)
    )


DEFAULT_WATCHDOG = Watchdog(10, 10, 30, 30)
DEFAULT_TIMERS = Timers(10, 100, 100)
DEFAULT_PRIORITIES: Mapping[int, Watchdog] = {DEFAULT_PRIORITY: Watchdog()}


class UplinkGroup(NamedTuple):
    """PFC deadlock prevention."""

    members: tuple[PortOrTrunk, ...] = ()
    adjustments: tuple[tuple[int, int, int], ...] = ()  # original DSCP, new priority, new DSCP


@dataclass(frozen=True)
class State:
    __pydantic_config__: ClassVar[ConfigDict] = {"extra": "forbid"}

    sysname: str = FACTORY_NAME
    interfaces: Mapping[str, Interface] = field(default_factory=dict)  # by `Port` or Eth-Trunk name
    port_groups: Mapping[str, tuple[StoredPort, ...]] = field(default_factory=dict)  # in any case
    domains: Mapping[str, Domain] = field(default_factory=lambda: {DEFAULT: Domain()})
    drop_profiles: Mapping[str, DropProfile] = field(default_factory=lambda: {DEFAULT: DropProfile()})
    priorities: Mapping[int, Watchdog] = field(default_factory=lambda: DEFAULT_PRIORITIES)  # default profile
    timers: Timers = field(default_factory=Timers)
    dscp_mapping: Mapping[int, bool] = field(default_factory=dict)  # this and the next two by slot
    headroom_pools: Mapping[int, Size] = field(default_factory=dict)
    recovery: Mapping[int, str] = field(default_factory=dict)
    low_latency: bool = False
    dynamic_ecn_off: bool = False  # low latency turns dynamic ECN on, unless this is set
    static_ecn: bool = False  # V300-A's global switch
    ai_service: bool = False  # the view exists
    ai_ecn: bool = False
    ai_queues: Mapping[int, str] = field(default_factory=dict)  # the model; "" is the default one
    named_priorities: Mapping[str, Mapping[int, Watchdog]] = field(default_factory=dict)
    uplink_groups: Mapping[str, UplinkGroup] = field(default_factory=dict)
    lane_speeds: Mapping[str, int] = field(default_factory=dict)  # Gb/s, by the port that was split
    # Read, and never changed:
    ai_service_shared: bool = False  # something besides AI ECN is set there
    pfc_disabled: bool = False  # `dcb pfc global disable`
    foreign: tuple[str, ...] = ()  # device-wide lines that bear on lossless queues, and are not understood

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        if self.sysname != FACTORY_NAME:
            return hash((self.sysname, self.nameless))
        distinct = {id(own): own for own in self.interfaces.values()}  # equal ports are mostly one object
        hashes = {key: hash(own) for key, own in distinct.items()}
        ports = frozenset((name, hashes[id(own)]) for name, own in self.interfaces.items())
        return hash((ports, frozenset(self.domains.items())))

    @property
    def nameless(self) -> "State":
        """With the factory's name. States that were `named` after one another give the same object."""
        return self if self.sysname == FACTORY_NAME else self._nameless

    @cached_property
    def _nameless(self) -> "State":
        return replace(self, sysname=FACTORY_NAME)

    def named(self, sysname: str) -> "State":
        """As `replace` would give it, but five times as fast: a large fabric has a dozen for each switch."""
        nameless = self.nameless
        if sysname == FACTORY_NAME:
            return nameless
        values = vars(nameless).copy()
        values.update(sysname=sysname, _nameless=nameless)
        values.pop("_hash", None)
        named = object.__new__(State)
        object.__setattr__(named, "__dict__", values)
        return named

    @property
    def dynamic_ecn(self) -> bool:
        return self.low_latency and not self.dynamic_ecn_off

    @property
    def pfc_ports(self) -> list[str]:
        return [name for name, interface in self.interfaces.items() if interface.pfc]

    def put(self, name: str, key: object, value: object) -> "State":
        """With one entry of a mapping set."""
        values: dict[str, Any] = {name: {**getattr(self, name), key: value}}
        return replace(self, **values)

    def distinct_queues(self) -> Iterator[Queue]:
        return (queue for interface in set(self.interfaces.values()) for queue in interface.queues)

    def lossless(self, interface: Interface) -> Mapping[int, Watchdog]:
        """The priorities that PFC protects on a port."""
        if not interface.pfc or self.pfc_disabled:
            return {}
        return self.profiles.get(interface.pfc.profile, {})

    @cached_property
    def profiles(self) -> Mapping[str, Mapping[int, Watchdog]]:
        """The priorities of each PFC profile."""
        return {DEFAULT: self.priorities, **self.named_priorities}

    def with_profile(self, name: str, priorities: Mapping[int, Watchdog]) -> "State":
        if name == DEFAULT:
            return replace(self, priorities=priorities)
        return self.put("named_priorities", name, priorities)

    def deadlock_ms(self, watchdog: Watchdog, dialect: Dialect) -> tuple[int, int]:
        """A priority's detection and recovery time."""
        interval, detect_ms, recovery_ms = self.timers.in_force()
        detect, recovery, *_ = watchdog.in_force()
        return (
            (detect * interval, recovery * interval)
            if dialect.deadlock_in_ticks
            else (detect_ms, recovery_ms)
        )

    def port_group(self, name: str) -> str | None:
        """The group's name as this switch spells it, if it has the group."""
        return next((spelt for spelt in self.port_groups if spelt.lower() == name.lower()), None)

    def classifier(self, interface: Interface) -> Interface:
        """The interface whose trust and domain apply to a port: its trunk, or itself."""
        return self.interfaces.get(interface.trunk, Interface()) if interface.trunk else interface

    def lanes(self, interface: Interface) -> tuple[Lane, ...] | None:
        """Where each DSCP that enters a port goes; None if the port does not look at DSCP."""
        classifier = self.classifier(interface)
        if classifier.domain == "none" or not (classifier.routed or classifier.trust == "dscp"):
            return None
        return self.domains.get(classifier.domain, Domain()).lanes
