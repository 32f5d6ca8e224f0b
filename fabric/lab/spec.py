"""What a lab is made of, as plain values."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from fabric.errors import InputError
from fabric.lab.faults import Fault

# (command, stdin) -> (stdout, stderr, exit status)
Handler = Callable[[str, str], tuple[str, str, int]]


class ManualReading(StrEnum):
    """A behaviour that real switches may or may not have. The lab plays the opposite unless told."""

    PRIORITY_3_SURVIVES = "priority-3-survives"
    INTERVAL_IN_SYSTEM_VIEW = "interval-in-system-view"
    DEFAULTS_PRINTED = "defaults-printed"
    JOINED_DEADLOCK_LINE = "joined-deadlock-line"
    GROUP_ECHO = "group-echo"
    NO_V200_COUNTERS = "no-v200-counters"
    TRIAL_OUTLIVES_DROP = "trial-outlives-drop"
    CONFIRM_SILENTLY = "confirm-silently"
    OTHER_WORDING = "other-wording"
    V200_LAYER_2_TRUST = "v200-layer-2-trust"
    DEADLOCK_NEEDS_SHUTDOWN = "deadlock-needs-shutdown"


SCENARIO_NAMES = (
    *("healthy", "storm", "slow-receiver", "congested-port", "deadlock"),
    *("pfc-off", "lossless-drops", "swapped-cable", "counter-reset"),
    *("dirty-optic", "flapping-link", "hot-uplink", "heavy-marking", "came-and-went"),
)


def check_scenario(name: str) -> None:
    if name not in SCENARIO_NAMES:
        raise InputError(f"`{name}` is not a scenario", f"choose from {', '.join(SCENARIO_NAMES)}")


@dataclass(frozen=True)
class SwitchSpec:
    name: str
    model: str = "CE8861-4C-EI"
    ports: Sequence[str] = ()  # up even without a cable
    configuration: str | None = field(default=None, repr=False)  # a backup, or lines to add to the factory's
    role: str = "leaf"
    dialect: str | None = None  # for a model that the lab does not know
    routed: Sequence[str] = ()
    trunks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    speeds: Mapping[str, int] = field(default_factory=dict)  # Gb/s, where the name does not tell it
    level: int = 3
    vty_lines: int = 5
    unsplit: Collection[str] = ()  # ports that start whole, though `ports` or a cable names their lanes


@dataclass(frozen=True)
class ServerSpec:
    name: str
    handler: Handler


class End(NamedTuple):
    device: str
    port: str


class Cable(NamedTuple):
    device_a: str
    port_a: str
    device_b: str
    port_b: str


@dataclass(frozen=True)
class LabOptions:
    time_scale: float = 1.0  # divides the length of trials and reboots
    latency_ms: float = 0.0  # added to each round trip, the SSH handshake's too
    line_ms: float = 0.0  # how long a switch works on each line
    readings: frozenset[ManualReading] = frozenset()
    faults: Sequence[Fault] = ()
    scenario: str | None = None
    seed: int = 0
    cnp_queue: int = 6  # where scenarios show congestion notifications
    routed_load: float = 0.3  # of a port's speed, while routing spreads the traffic evenly

    def __post_init__(self) -> None:
        if self.scenario is not None:
            check_scenario(self.scenario)
        if not (0 < self.time_scale < math.inf and self.latency_ms >= 0 and self.line_ms >= 0):
            raise InputError(
                "a time of the lab is out of range", "give a scale above 0, and delays of 0 or more"
            )


def options_from(faults: Iterable[str] = (), readings: Iterable[str] = (), **others: Any) -> LabOptions:
    """Options, with faults and readings as they are typed."""
    names = [name.strip() for given in readings for name in given.split(",")]
    for name in set(names) - set(ManualReading):
        raise InputError(f"`{name}` is not a reading", f"choose from {', '.join(ManualReading)}")
    return LabOptions(
        readings=frozenset(map(ManualReading, names)), faults=tuple(map(Fault.parse, faults)), **others
    )
