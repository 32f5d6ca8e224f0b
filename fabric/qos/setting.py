"""What a feature declares about each of its settings."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Literal, NamedTuple

from fabric.qos.intent import PortPlan, SwitchPlan
from fabric.qos.limits import Problem
from fabric.qos.state import Interface, State
from fabric.qos.votes import RunningPort, Vote
from fabric.site.dialects import Dialect
from fabric.site.plan import Feature, Policy
from fabric.site.yamlfile import KeyPath

StageName = Literal["name", "breakout", "port group", "queues", "deadlock", "shutdown", "reboot", "ecn"]
Lines = tuple[str, ...]


class View(NamedTuple):
    command: str  # that enters it
    prompt: str


class Turn(IntEnum):
    """When a line is typed within its commit. The ports' lines come between `BIND` and `FOLLOW`."""

    RESERVE = 1
    DEFINE = 2
    BIND = 3
    FOLLOW = 4
    DELETE = 5
    LAST = 6


class Edit(NamedTuple):
    """One command. Where actual equals wanted, it writes a default out or repeats a dependent setting."""

    actual: object
    wanted: object
    command: str | None  # None: entering the view is all there is to do
    label: str = ""  # where the setting's own is too coarse
    turn: Turn = Turn.DEFINE
    views: tuple[View, ...] = ()  # from the system view down
    undoes: object = None  # ports share the line through their group only where this is equal too


class PortChange(NamedTuple):
    """One port across one commit."""

    dialect: Dialect
    slot: int | None
    protected: Collection[int]  # its queues that were lossless when the whole change began
    before: State
    old: Interface
    after: State
    new: Interface


@dataclass(frozen=True, kw_only=True, eq=False)
class Setting:
    fields: tuple[str, ...]  # its place in `State`, such as "Queue.weight"
    label: str
    key: KeyPath  # in the plan
    keep: Feature | None  # the name under `keep` that leaves it as it runs
    stage: StageName
    loses: Callable[[PortChange], bool]  # whether a lossless queue may drop packets
    limits: Callable[[Policy, Dialect], Iterable[Problem]]  # what the dialect would refuse
    recover: Callable[[RunningPort], Iterable[Vote]]  # for `import`


@dataclass(frozen=True, kw_only=True, eq=False)
class PortSetting(Setting):
    """`--prune` and `--remove` resolve it with an empty plan."""

    reads: Mapping[str, Callable[..., Interface]]  # by a line's pattern: (interface, *groups)
    declared: Callable[[Policy], bool]  # otherwise it stays as it runs
    planned: Callable[[Interface, PortPlan], Interface]
    edits: Callable[[Dialect, Interface, Interface], Iterable[Edit]]
    excluded_by: tuple[str, ...]  # other lines of the port, beside which the switch refuses it
    on_trunk: bool = False  # a trunk's member refuses it

    def is_owned(self, policy: Policy) -> bool:
        return not policy.keeps(self.keep) and self.declared(policy)


@dataclass(frozen=True, kw_only=True, eq=False)
class SwitchSetting(Setting):
    reads: Mapping[str, Callable[..., State]]  # by a block's first line: (state, its other lines, *groups)
    block: tuple[str, ...]  # the patterns of those other lines that are its own
    planned: Callable[[State, SwitchPlan], State]
    removed: Callable[[State, SwitchPlan], State]
    edits: Callable[[Dialect, State, State], Iterable[Edit]]
    reaches: Callable[[PortChange], bool]  # whether a port that fabricc does not manage feels it
    follows_ports: bool = False  # the ports' `keep` decides, not the switch's


def never(_: object) -> bool:
    return False


def always(_: object) -> bool:
    return True


def nothing(*_: object) -> tuple[()]:
    return ()


def unchanged(state: State, _: SwitchPlan) -> State:
    return state
