"""`plan.yaml` as types. A wrong type is refused here; an impossible value is a finding of `check`."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, ConfigDict

from fabric.site.dialects import DialectName

Scheduling = Literal["pq", "drr", "lpq"]
Colour = Literal["green", "yellow", "red"]
EcnMode = Literal["ai", "dynamic", "static", "none"]
Role = Literal["leaf", "spine", "core", "server"]
Feature = Literal["trust", "scheduling", "pfc", "ecn"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True)


class Threshold(Section):
    """Exactly one of the keys."""

    dynamic: int | None = None
    static_kb: int | None = None
    static_cells: int | None = None


class Xon(Section):
    """Exactly one of the keys: V300-A takes a threshold of xoff's kind, V300-B an offset below xoff."""

    dynamic: int | None = None
    static_kb: int | None = None
    offset_kb: int | None = None


class Kilobytes(Section):
    kb: int


class Bytes(Section):
    bytes: int


class Buffers(Section):
    """The ingress thresholds of a lossless queue."""

    xoff: Literal["auto", "default"] | Threshold = "auto"
    """Where pausing starts."""
    xon: Literal["default"] | Xon = "default"
    """Where pausing stops."""
    headroom: Literal["default", "auto"] | Kilobytes = "default"
    """Room for what still arrives after a pause; `auto` takes it from speed and cable length."""
    guaranteed: Literal["default"] | Bytes = "default"
    """The buffer that is private to the queue."""


class Deadlock(Section):
    detect_ms: int = 100
    recovery_ms: int = 100
    turn_off_after: int = 30
    """So many deadlocks in 20 s turn PFC off on the port."""


class Pfc(Buffers):
    deadlock: Deadlock | None = None
    """Left out, deadlock detection stays as it runs."""
    recovery: Literal["auto", "discard", "forwarding"] = "auto"
    """Packets during deadlock recovery. `auto` is `discard` in a fabric with V300-A, else left as it runs."""
    headroom_pool: Literal["auto"] | Kilobytes = "auto"
    dscp_mapping: bool = True
    """Pause by the mapped priority, not by the 802.1p bits."""
    peer_delay_bytes: int = 0
    """Added to the bytes in flight, for a gearbox, MACsec or a slow peer."""


class Marking(Section):
    """The thresholds of static ECN: one `low_*` and one `high_*` of the same unit, and a probability."""

    low_kb: int | None = None
    high_kb: int | None = None
    low_bytes: int | None = None
    high_bytes: int | None = None
    low_cells: int | None = None
    high_cells: int | None = None
    low_percent: int | None = None
    high_percent: int | None = None
    probability: int | None = None
    """Percent of packets marked at the high threshold."""
    profile: str | None = None
    """The drop profile's whole name, in place of one made from `names.drop_profile`."""


class EcnPatch(Marking):
    mode: EcnMode | None = None


class Ecn(EcnPatch):
    mode: EcnMode


class ClassPatch(Section):
    priority: int | None = None
    dscp: tuple[int, ...] = ()
    color: Colour = "green"
    scheduling: Scheduling | None = None
    """Left out: `drr` if there is a weight, else `pq`."""
    weight: int | None = None
    lossless: bool = False
    purpose: Literal["roce", "cnp", "other"] | None = None
    """Left out: the class's name if that is `roce` or `cnp`, else `other`."""
    pfc: Buffers | None = None
    """Thresholds for this class; those left out come from the plan's `pfc`."""
    ecn: Marking | Literal["none"] | None = None
    """Static ECN thresholds of this class's own, lossless or not; `none` exempts it from static and AI ECN."""


class TrafficClass(ClassPatch):
    priority: int
    """The queue, which is also the PFC priority."""

    @property
    def scheduler(self) -> Scheduling:
        return self.scheduling or ("pq" if self.weight is None else "drr")


class OtherQueues(Section):
    scheduling: Literal["pq", "drr"] = "pq"
    """Of the queues 0 to 5 that no class names. 6 and 7 carry protocol packets and stay strict."""
    weight: int = 1


class Names(Section):
    diffserv_domain: str = "ds1"
    port_group: str | None = "all_using"
    drop_profile: str = "fabricc"


class Shared(Section):
    """What a plan and an override spell alike."""

    pfc: Pfc = Pfc()
    low_latency: bool | None = None
    """V200 only. Left out, it stays as it runs."""
    trust: Literal["dscp", "8021p"] = "dscp"
    other_queues: OtherQueues = OtherQueues()
    names: Names = Names()
    keep: tuple[Feature, ...] = ()
    """What stays as it runs on the ports, although they are managed."""


class Policy(Shared):
    """What holds for one switch or port, once the overrides are merged."""

    classes: dict[str, TrafficClass]
    ecn: Ecn | None = None
    """Left out, ECN stays as it runs."""

    @property
    def lossless(self) -> tuple[int, ...]:
        return tuple(sorted({traffic.priority for traffic in self.classes.values() if traffic.lossless}))

    def purpose_of(self, name: str) -> str:
        return self.classes[name].purpose or (name.lower() if name.lower() in ("roce", "cnp") else "other")


class Match(Section):
    """Every key given must match; within a key, any value. Hosts and models may be globs, ports ranges."""

    role: tuple[Role, ...] = ()
    group: tuple[str, ...] = ()
    model: tuple[str, ...] = ()
    host: tuple[str, ...] = ()
    port: tuple[str, ...] = ()
    speed: tuple[int, ...] = ()


class Override(Shared):
    match: Match
    classes: dict[str, ClassPatch | None] = {}
    """Merged key by key; null removes a class."""
    ecn: EcnPatch | None = None


class Waiver(Section):
    code: str
    reason: str
    hosts: tuple[str, ...] = ()
    expires: date | None = None


class ModelSpec(Section):
    """A model that the catalogue lacks, or corrections to one that it has."""

    dialect: DialectName | None = None
    ports: tuple[str, ...] = ()
    buffer_mb: float | None = None
    cell_bytes: int | None = None
    low_latency_mode: bool = False
    """A CE6885-LL that runs in low-latency forwarding mode."""


class Mtu(Section):
    roce: int = 4096
    """The RoCE payload in bytes."""
    frame: int = 9216
    """The largest frame of any class."""


class Topology(Section):
    oversubscription: float | None = None
    """The highest acceptable ratio of a leaf's server capacity to its uplinks'."""
    planes: int = 1
    """How many unconnected parts the fabric is meant to have."""


class Rollout(Section):
    min_uplink_share: float = 0.5
    """The part of its uplink capacity that each leaf keeps during reboots and port shutdowns."""
    max_out_per_group: int = 1
    """How many members of one redundancy group may be out at once."""


class Thresholds(Section):
    """Limits of the checks on counters. Rates are pause frames a second."""

    noise_floor: float = 10
    spreading_rate: float = 100
    slow_receiver_rate: float = 1000
    pause_rate_high: float = 5000
    storm_share: float = 0.9
    """Of the pause rate that holds a link shut."""
    stalled_share: float = 0.01
    """Below this part of line rate a queue counts as standing still."""
    asymmetry_share: float = 0.2
    busy_share: float = 0.1
    marks_without_cnp: int = 1000


class Plan(Policy):
    version: Literal[1] = 1
    routing: Literal["shortest-path", "up-down"] = "shortest-path"
    overrides: tuple[Override, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    models: dict[str, ModelSpec] = {}
    mtu: Mtu = Mtu()
    topology: Topology = Topology()
    rollout: Rollout = Rollout()
    thresholds: Thresholds = Thresholds()
