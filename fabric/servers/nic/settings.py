"""A NIC's settings, and the steps that set and read them. Compile, apply and verify share both."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from fabric.servers.nic.profile import DSCPS

UNSET = -1
ROCE_V2 = "RoCE v2"


class Nic(StrEnum):
    """What can be set or read on a port. The values are what messages call them."""

    MODE = "the RoCE version of RDMA-CM"
    TRUST = "the trust mode"
    DSCP_PRIORITY = "the priority of DSCP"
    DSCP_TC = "the traffic class of DSCP"
    PRIORITY_TC = "the priority-to-TC map"
    PFC = "PFC"
    SHARES = "the ETS shares"
    CM_TOS = "the TOS of RDMA-CM"
    FORCED_TOS = "the TOS forced on all RDMA traffic"
    NOTIFY = "DCQCN notification on priority"
    REACT = "DCQCN reaction on priority"
    DCQCN = "DCQCN"
    CNP_DSCP = "the CNP DSCP"
    CNP_PRIORITY = "the CNP priority"
    RIVAL = "what else manages DCB"
    LINK = "the link state"
    PAUSE = "global pause"
    HEALTH = "the network health"
    MTU = "the RoCE MTU"
    PORT_MTU = "the MTU"
    GID = "the RoCEv2 GID"
    LIMITED = "the priorities with a rate limit"
    UNBUFFERED = "the priorities whose receive buffer has no size"

    def of(self, number: int) -> "TableEntry":
        return TableEntry(self, number)


class TableEntry(NamedTuple):
    """Of a setting that has a value for each DSCP or priority."""

    table: Nic
    number: int

    def __str__(self) -> str:
        return f"{self.table} {self.number}"


DSCP_MAP = tuple(map(Nic.DSCP_PRIORITY.of, DSCPS))

NicSetting = Nic | TableEntry
Value = int | str | tuple[int, ...]

# None: asked for, but the answer was empty, cut off or an error. What was never asked for is absent.
NicReading = dict[NicSetting, Value | None]


@dataclass(frozen=True)
class NicStep:
    commands: tuple[str, ...]  # shell lines, for root
    read: str
    wanted: Mapping[NicSetting, Value]
    done_if: str | None = None  # a `grep -E` pattern for `read`, where repeating the step is not harmless
    bounces: bool = False
    # Where the exit status proves nothing: `grep -Eo` patterns for `read`, and what each must find.
    read_back: Mapping[str, str] = field(default_factory=dict)

    def differing(self, reading: NicReading) -> list[NicSetting]:
        """Those that were read, and are not as wanted."""
        return [
            setting
            for setting, wanted in self.wanted.items()
            if (actual := reading.get(setting)) is not None and not _same(setting, actual, wanted)
        ]

    def holds(self, reading: NicReading) -> bool:
        return all(reading.get(each) is not None for each in self.wanted) and not self.differing(reading)

    def is_due(self, reading: NicReading) -> bool:
        """A setting that cannot be read is set all the same, unless that would bounce a link."""
        return bool(self.differing(reading)) if self.bounces else not self.holds(reading)


@dataclass(frozen=True)
class Recipe:
    """How one port is set up."""

    steps: tuple[NicStep, ...] = ()
    gaps: tuple[str, ...] = ()  # what the plan asks for and these steps cannot do
    essential: tuple[NicSetting, ...] = ()  # without them, nobody can tell where RoCE lands
    observed: Mapping[NicSetting, str] = field(default_factory=dict)  # never set; each with its command
    settle_s: int = 1  # a bounced link may still read UP before this
    needs_link: bool = False  # what bounces the link cannot be read while it is down

    @property
    def link_read(self) -> str:
        return self.observed[Nic.LINK]

    @property
    def reads(self) -> list[str]:
        return self.reads_for(self.steps)

    def reads_for(self, steps: Iterable[NicStep]) -> list[str]:
        return list(dict.fromkeys((*self.observed.values(), *(step.read for step in steps))))


def _same(setting: NicSetting, actual: Value, wanted: Value) -> bool:
    if setting in (Nic.CM_TOS, Nic.FORCED_TOS) and isinstance(actual, int) and isinstance(wanted, int):
        return actual >> 2 == wanted >> 2  # the NIC sets the ECN bits itself
    return actual == wanted
