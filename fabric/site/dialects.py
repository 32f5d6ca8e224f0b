"""What differs between the three command dialects, as data."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from fabric.site.units import Size, kilobytes

DialectName = Literal["V200", "V300-A", "V300-B"]
Recovery = Literal["discard", "forwarding"]

QUEUES = range(8)
DSCPS = range(64)
WEIGHTS = range(1, 101)
DYNAMIC_INDEXES = range(13)  # of all dialects together
TURN_OFF_COUNTS = range(1, 301)
DEFAULT_PRIORITY = 3
DEFAULT_FRAME = 9216
FACTORY_NAME = "HUAWEI"

DEADLOCK_INTERVALS_MS = (10, 100, 500, 1000)
DETECT_TICKS = range(1, 16)
RECOVERY_TICKS = range(32)
DEADLOCK_TIMERS_MS = range(10, 1501)


@dataclass(frozen=True, eq=False)
class Dialect:
    """None for a range means that the dialect has no known command for the setting."""

    name: DialectName
    release: str
    limits_confirmed: bool  # V200's ranges are borrowed from V300 or inferred
    priorities: range
    max_priorities: int
    default_priority_is_free: bool = False  # priority 3 does not count towards `max_priorities`
    max_pfc_ports: int | None = None
    mice_flows_exclude_pfc: bool = False  # on the queue that differentiated flow scheduling takes
    xoff_dynamic: range = range(11)
    xoff_static_kb: range | None = None  # without it, static thresholds are in cells
    xon: Literal["threshold", "offset"] | None = None
    headroom_kb: range | None = None
    guaranteed_bytes: range | None = None
    pool_kb: range | None = None
    pool_required: bool = False
    queue_defaults: Mapping[str, Size] = field(default_factory=dict)  # by field of `state.Queue`
    dscp_mapping: bool = True
    deadlock_in_ticks: bool = True  # otherwise two device-wide timers in ms
    deadlock_needs_shutdown: bool = False
    interval_in_profile: bool = False  # the deadlock interval is typed in the PFC profile's view
    recovery: Recovery | None = None  # the default, where the behaviour can be set
    demands_discard: bool = False  # of every switch in its fabric
    groups_all_uplinks: bool = False  # deadlock prevention needs every uplink in an uplink group
    prevents_on_routed_ports: bool = False  # and only there: not behind a VLANIF or a sub-interface
    statistics_confirmed: bool = True  # otherwise the switch may refuse the displays of queues, ECN and drops
    low_latency: bool = False  # and with it dynamic ECN
    ai_ecn_queues: int | None = None  # how many can be assigned; None: the switch takes its PFC queues
    ecn_queues: range = QUEUES
    max_ecn_queues: int = 8
    ecn_bytes: range | None = None  # None here: the range is unknown
    ecn_cells: range | None = None
    ecn_global_switch: bool = False
    max_drop_profiles: int | None = None
    max_pfc_profiles: int | None = 2  # with `default`
    deadlock_prevention: bool = True
    frames: range = range(1518, 9501)
    split_needs_refresh: bool = False
    maintenance_mode: bool = True
    low_latency_mode: bool = False  # some model has a forwarding mode with other limits

    def fits(self, priorities: Collection[int]) -> bool:
        """Whether one PFC profile can hold so many priorities at once."""
        free = self.default_priority_is_free and DEFAULT_PRIORITY in priorities
        return len(priorities) - free <= self.max_priorities


V200 = Dialect(
    name="V200",
    release="V200",
    limits_confirmed=False,
    priorities=QUEUES,
    max_priorities=8,
    deadlock_needs_shutdown=True,
    interval_in_profile=True,
    statistics_confirmed=False,
    low_latency=True,
    max_pfc_profiles=None,
    deadlock_prevention=False,
    frames=range(1536, 12289),
    split_needs_refresh=True,
    maintenance_mode=False,
)
V300_A = Dialect(
    name="V300-A",
    release="V300",
    limits_confirmed=True,
    priorities=range(6),
    max_priorities=3,
    max_pfc_ports=127,
    mice_flows_exclude_pfc=True,
    xoff_static_kb=range(1, 6145),
    xon="threshold",
    pool_kb=range(1, 2049),
    queue_defaults={"xoff": kilobytes(125), "xon": kilobytes(100)},
    dscp_mapping=False,
    deadlock_in_ticks=False,
    recovery="discard",
    demands_discard=True,
    groups_all_uplinks=True,
    prevents_on_routed_ports=True,
    ai_ecn_queues=2,
    ecn_queues=range(6),
    ecn_bytes=range(128, 16_000_001),
    ecn_cells=range(1, 125_001),
    ecn_global_switch=True,
    max_drop_profiles=16,
)
V300_B = Dialect(
    name="V300-B",
    release="V300",
    limits_confirmed=True,
    priorities=QUEUES,
    max_priorities=3,
    default_priority_is_free=True,
    xoff_dynamic=range(1, 13),
    xoff_static_kb=range(1, 30721),
    xon="offset",
    headroom_kb=range(16, 30721),
    guaranteed_bytes=range(640, 25601),
    pool_kb=range(16, 30721),
    pool_required=True,
    queue_defaults={
        "xoff": Size(3, "dynamic"),
        "xon": kilobytes(6),
        "headroom": kilobytes(256),
        "guaranteed": Size(1600, "bytes"),
    },
    recovery="forwarding",
    ai_ecn_queues=2,
    max_ecn_queues=4,
    ecn_bytes=range(320, 34_078_721),
    ecn_cells=range(1, 106_497),
    max_drop_profiles=63,
    low_latency_mode=True,
)
# A CE6885-LL in low-latency forwarding mode.
V300_B_LOW_LATENCY = replace(
    V300_B,
    xoff_static_kb=range(1, 9217),
    headroom_kb=range(16, 9217),
    pool_kb=range(16, 9217),
    queue_defaults={**V300_B.queue_defaults, "guaranteed": Size(1632, "bytes")},
    dscp_mapping=False,
    ecn_bytes=range(96, 10_223_617),
)

DIALECTS: Mapping[DialectName, Dialect] = {dialect.name: dialect for dialect in (V200, V300_A, V300_B)}


def deadlock_ticks(detect_ms: int, recovery_ms: int) -> tuple[int, int, int] | None:
    """The finest interval that gives both times exactly, and the two tick counts."""
    for interval in DEADLOCK_INTERVALS_MS:
        (detect, detect_rest), (recovery, recovery_rest) = (
            divmod(detect_ms, interval),
            divmod(recovery_ms, interval),
        )
        if not detect_rest and not recovery_rest and detect in DETECT_TICKS and recovery in RECOVERY_TICKS:
            return interval, detect, recovery
    return None
