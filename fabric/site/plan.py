"""`plan.yaml` as types. A wrong type is refused here; an impossible value is a finding of `check`."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator, model_validator

from fabric.site import spellings as spelt
from fabric.site.dialects import DYNAMIC_INDEXES, QUEUES, TURN_OFF_COUNTS, WEIGHTS, DialectName
from fabric.site.problems import UnreadableError
from fabric.site.spellings import (
    ByteCount,
    Count,
    Entries,
    Flag,
    Kb,
    Many,
    MayBeBlank,
    Percent,
    Real,
    Share,
    Word,
    number,
    word_or,
)
from fabric.words import in_backticks

Scheduling = Literal["pq", "drr", "lpq"]
Colour = Literal["green", "yellow", "red"]
EcnMode = Literal["ai", "dynamic", "static", "none"]
AiModel = Literal["default", "ai_ecn_hpc", "ai_ecn_centralizedstorage", "ai_ecn_distributedfilestorage"]
Role = Literal["leaf", "spine", "core", "server"]
Feature = Literal[
    "trust", "scheduling", "shaping", "frames", "pfc", "pfc.buffers", "pfc.deadlock", "pfc.profile", "ecn"
]

Priority = Annotated[int, number(QUEUES)]
Weight = Annotated[int, number(WEIGHTS, {"%": 1})]
DynamicIndex = Annotated[int, number(DYNAMIC_INDEXES)]
MARKING_UNITS = ("kb", "bytes", "cells", "percent")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Choice(Section):
    model_config = ConfigDict(json_schema_extra={"minProperties": 1})

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        if sum(value is not None for _, value in self) != 1:
            keys = in_backticks(type(self).model_fields)
            raise UnreadableError("a threshold takes exactly one value", f"give one of {keys}")
        return self


class Threshold(Choice):
    """Exactly one of the keys."""

    dynamic: DynamicIndex | None = None
    static_kb: Kb | None = None
    static_cells: Count | None = None


class Xon(Choice):
    """Exactly one of the keys: V300-A takes a threshold of xoff's kind, V300-B an offset below xoff."""

    dynamic: DynamicIndex | None = None
    static_kb: Kb | None = None
    offset_kb: Kb | None = None


class Kilobytes(Section):
    kb: Kb


class Bytes(Section):
    bytes: ByteCount


class Buffers(Section):
    """The ingress thresholds of a lossless queue."""

    xoff: Annotated[
        Literal["auto", "default"] | Threshold, word_or(Threshold, "{dynamic: 6}", "auto", "default")
    ] = "auto"
    """Where pausing starts."""
    xon: Annotated[Literal["default"] | Xon, word_or(Xon, "{offset_kb: 6}", "default")] = "default"
    """Where pausing stops."""
    headroom: Annotated[
        Literal["default", "auto"] | Kilobytes, word_or(Kilobytes, "{kb: 512}", "default", "auto")
    ] = "default"
    """Room for what still arrives after a pause; `auto` takes it from speed and cable length."""
    guaranteed: Annotated[Literal["default"] | Bytes, word_or(Bytes, "{bytes: 1600}", "default")] = "default"
    """The buffer that is private to the queue."""


class Deadlock(Section):
    detect_ms: spelt.Milliseconds = 100
    recovery_ms: spelt.Milliseconds = 100
    turn_off_after: Annotated[int, number(TURN_OFF_COUNTS)] = 30
    """So many deadlocks in 20 s turn PFC off on the port."""


class Rewrite(Section):
    """Where a flow of this DSCP goes when it enters and leaves by uplinks."""

    dscp: spelt.Dscp
    to_priority: Priority
    to_dscp: spelt.Dscp


class Pfc(Buffers):
    profile: spelt.PfcProfileName | None = None
    """A named PFC profile, in place of the default one."""
    deadlock_prevention: Entries[Rewrite] | None = None
    """V300 only. The uplinks come from the cabling. Left out, it stays as it runs; `[]` takes it away."""
    deadlock: Deadlock | None = None
    """Left out, deadlock detection stays as it runs."""
    recovery: Word[Literal["auto", "discard", "forwarding"]] = "auto"
    """Packets during deadlock recovery. `auto` is `discard` in a fabric with V300-A, else left as it runs."""
    headroom_pool: Annotated[Literal["auto"] | Kilobytes, word_or(Kilobytes, "{kb: 4096}", "auto")] = "auto"
    dscp_mapping: Flag = True
    """Pause by the mapped priority, not by the 802.1p bits."""
    peer_delay_bytes: ByteCount = 0
    """Added to the bytes in flight, for a gearbox, MACsec or a slow peer."""


class Marking(Section):
    """The thresholds of static ECN: one `low_*` and one `high_*` of the same unit, and a probability."""

    low_kb: Kb | None = None
    high_kb: Kb | None = None
    low_bytes: ByteCount | None = None
    high_bytes: ByteCount | None = None
    low_cells: Count | None = None
    high_cells: Count | None = None
    low_percent: Percent | None = None
    high_percent: Percent | None = None
    probability: Annotated[int, number(range(1, 101), {"%": 1})] | None = None
    """Percent of packets marked at the high threshold."""
    profile: spelt.ProfileName | None = None
    """The drop profile's whole name, in place of one made from `names.drop_profile`."""

    @property
    def is_blank(self) -> bool:
        return all(getattr(self, key) is None for key in Marking.model_fields)

    def require_whole_curve(self) -> None:
        ends = {key for key, value in self if value is not None and key.startswith(("low_", "high_"))}
        if self.probability is None or not any(ends == {f"low_{u}", f"high_{u}"} for u in MARKING_UNITS):
            raise UnreadableError(
                "static ECN needs one low and one high threshold of the same unit, and a probability",
                "give `low_kb`, `high_kb` and `probability`, or the same in `_bytes`, `_cells` or `_percent`",
            )


ClassMarking = Annotated[
    Marking | Literal["none"], word_or(Marking, "{low_kb: 7, high_kb: 500, probability: 30}", "none")
]


class EcnPatch(Marking):
    mode: Word[EcnMode] | None = None
    model: Word[AiModel] | None = None
    """The AI ECN model, on V300. Left out, it stays as it runs."""


class Ecn(EcnPatch):
    mode: Word[EcnMode]


# `ecn: ai` is short for `ecn: {mode: ai}`.
_BARE_MODE = spelt.Spelling(
    lambda value: {"mode": value} if isinstance(value, str) else value,
    lambda schema: {"anyOf": [schema, {"enum": list(get_args(EcnMode))}]},
)


class ClassPatch(Section):
    priority: Priority | None = None
    dscp: spelt.Dscps = ()
    color: Word[Colour] = "green"
    scheduling: Word[Scheduling] | None = None
    """Left out: `drr` if there is a weight, else `pq`."""
    weight: Weight | None = None
    max_percent: Annotated[int, number(range(1, 101), {"%": 1})] | None = None
    """Shapes the queue to this part of the port's speed; 100 takes a shaper away."""
    max_gbps: (
        Annotated[float, number(None, {"g": 1, "gbps": 1, "gb/s": 1, "mbps": 0.001}, whole=False)] | None
    ) = None
    """Shapes the queue to this rate."""
    lossless: Flag = False
    purpose: Word[Literal["roce", "cnp", "other"]] | None = None
    """Left out: the class's name if that is `roce` or `cnp`, else `other`."""
    pfc: Buffers | None = None
    """Thresholds for this class; those left out come from the plan's `pfc`."""
    ecn: ClassMarking | None = None
    """This class's own static thresholds, lossless or not; `none` exempts it from static and AI ECN."""
    ai_model: Word[AiModel] | None = None
    """This class's own AI ECN model, in place of `ecn.model`."""


class TrafficClass(ClassPatch):
    priority: Priority
    """The queue, which is also the PFC priority."""

    @field_validator("ecn")
    @classmethod
    def _whole_curve(cls, ecn: Any) -> Any:
        if isinstance(ecn, Marking):
            ecn.require_whole_curve()
        return ecn

    @property
    def scheduler(self) -> Scheduling:
        return self.scheduling or ("pq" if self.weight is None else "drr")


class OtherQueues(Section):
    scheduling: Word[Literal["pq", "drr"]] = "pq"
    """Of the queues 0 to 5 that no class names. 6 and 7 carry protocol packets and stay strict."""
    weight: Weight = 1


class Names(Section):
    diffserv_domain: spelt.DomainName = "ds1"
    port_group: spelt.GroupName | None = "all_using"
    drop_profile: spelt.ProfilePrefix = "fabricc"


class Mtu(Section):
    roce: ByteCount = 4096
    """The RoCE payload in bytes."""
    frame: ByteCount = 9216
    """The largest frame of any class."""
    manage: Flag = False
    """Set the frame limit of the managed ports, and the MTU of the NICs."""


class Shared(Section):
    """What a plan and an override spell alike."""

    pfc: MayBeBlank[Pfc] = Pfc()
    low_latency: Flag | None = None
    """V200 only. Left out, it stays as it runs."""
    trust: Word[Literal["dscp", "8021p"]] = "dscp"
    other_queues: MayBeBlank[OtherQueues] = OtherQueues()
    names: MayBeBlank[Names] = Names()
    keep: Many[Word[Feature]] = ()
    """What stays as it runs on the ports, although they are managed."""


class Policy(Shared):
    """What holds for one switch or port, once the overrides are merged."""

    classes: dict[spelt.Label, TrafficClass]
    ecn: Annotated[Ecn, _BARE_MODE] | None = None
    """Left out, ECN stays as it runs."""
    mtu: MayBeBlank[Mtu] = Mtu()

    @field_validator("ecn")
    @classmethod
    def _whole_curve(cls, ecn: Ecn | None, info: ValidationInfo) -> Ecn | None:
        if ecn and ecn.mode == "static":
            classes = info.data.get("classes", {}).values()
            if not ecn.is_blank or any(traffic.lossless and traffic.ecn is None for traffic in classes):
                ecn.require_whole_curve()
        return ecn

    @property
    def lossless(self) -> tuple[int, ...]:
        return tuple(sorted({traffic.priority for traffic in self.classes.values() if traffic.lossless}))

    @property
    def ai_queues(self) -> dict[int, AiModel | None]:
        """Each queue with AI ECN, and its model if the plan chooses one."""
        if not self.ecn or self.ecn.mode != "ai":
            return {}
        classes = sorted(
            self.classes.values(), key=lambda traffic: (traffic.priority, bool(traffic.ai_model))
        )
        return {
            each.priority: each.ai_model or self.ecn.model
            for each in classes
            if each.lossless and not each.ecn
        }

    def keeps(self, feature: str | None) -> bool:
        """Whether it stays as it runs: `pfc` covers its parts."""
        return feature is not None and (feature in self.keep or feature.partition(".")[0] in self.keep)

    def purpose_of(self, name: str) -> str:
        return self.classes[name].purpose or (name.lower() if name.lower() in ("roce", "cnp") else "other")


class Match(Section):
    """Every key given must match; within a key, any value. Hosts and models may be globs, ports ranges."""

    role: Many[Word[Role]] = ()
    group: spelt.Patterns = ()
    model: spelt.Patterns = ()
    host: spelt.Patterns = ()
    port: spelt.Ports = ()
    speed: Many[spelt.Gbps] = ()


class Override(Shared):
    match: Match
    classes: dict[spelt.Label, ClassPatch | None] = {}
    """Merged key by key; null removes a class."""
    ecn: Annotated[EcnPatch, _BARE_MODE] | None = None


class Waiver(Section):
    code: spelt.Code
    reason: str
    hosts: spelt.Patterns = ()
    expires: spelt.Day | None = None


class ModelSpec(Section):
    """A model that the catalogue lacks, or corrections to one that it has."""

    dialect: Word[DialectName] | None = None
    ports: spelt.Ports = ()
    buffer_mb: Annotated[float, number(None, {"mb": 1, "mib": 1}, whole=False)] | None = None
    cell_bytes: ByteCount | None = None
    low_latency_mode: Flag = False
    """A CE6885-LL that runs in low-latency forwarding mode."""


class Topology(Section):
    oversubscription: Annotated[float, number(None, {":1": 1}, whole=False)] | None = None
    """The highest acceptable ratio of a leaf's server capacity to its uplinks'."""
    planes: Count = 1
    """How many unconnected parts the fabric is meant to have."""


class Rollout(Section):
    min_uplink_share: Share = 0.5
    """The part of its uplink capacity that each leaf keeps during reboots and port shutdowns."""
    max_out_per_group: Count = 1
    """How many members of one redundancy group may be out at once."""
    drain: Word[Literal["none", "bgp", "ospf", "maintenance", "hooks"]] = "none"
    """How traffic is moved off a switch before it reboots or has ports shut."""
    drained_below_percent: Annotated[float, number(range(101), {"%": 1}, whole=False)] = 1
    """A switch counts as drained once each of its ports carries less than this part of its speed."""


class Thresholds(Section):
    """Limits of the checks on counters. Rates are pause frames a second."""

    noise_floor: Real = 10
    spreading_rate: Real = 100
    slow_receiver_rate: Real = 1000
    pause_rate_high: Real = 5000
    storm_share: Share = 0.9
    """Of the pause rate that holds a link shut."""
    stalled_share: Share = 0.01
    """Below this part of line rate a queue counts as standing still."""
    asymmetry_share: Share = 0.2
    busy_share: Share = 0.1
    marks_without_cnp: Count = 1000
    marked_share: Share = 0.5
    """Of a port's packets, marked with ECN."""
    saturated_share: Share = 0.9
    damaged_frames: Count = 1000
    damaged_rate: Real = 1
    """Damaged frames a second."""
    flaps: Count = 3
    """In the last hour of the log."""
    light_margin_db: Real = 1
    """So close to a module's own limit, light counts as near it."""
    lane_spread_db: Real = 3
    """How much weaker than its other lanes a module's lane may be."""


class CablingColumns(Section):
    """The headings of your cabling list, where fabricc does not know them."""

    device_a: str | None = None
    port_a: str | None = None
    device_b: str | None = None
    port_b: str | None = None
    length_m: str | None = None
    kind: str | None = None
    medium: str | None = None
    status: str | None = None


class Cabling(Section):
    file: str | None = None
    """Its path from the inventory folder, if it is not named `cabling`."""
    columns: MayBeBlank[CablingColumns] = CablingColumns()
    sheets: Many[str] = ()
    """The sheets of a workbook to read. Left out: every visible one with a header."""


def _version(value: Any) -> int:
    if number().read(value) != 1:
        raise UnreadableError(
            "this fabricc reads plans of version 1 only", "write `version: 1`, or upgrade fabricc"
        )
    return 1


class Plan(Policy):
    version: Annotated[Literal[1], spelt.Spelling(_version, number().widen)] = 1
    routing: Word[Literal["shortest-path", "up-down"]] = "shortest-path"
    overrides: Entries[Override] = ()
    waivers: Entries[Waiver] = ()
    models: dict[spelt.Label, ModelSpec] = {}
    cabling: MayBeBlank[Cabling] = Cabling()
    topology: MayBeBlank[Topology] = Topology()
    rollout: MayBeBlank[Rollout] = Rollout()
    thresholds: MayBeBlank[Thresholds] = Thresholds()
