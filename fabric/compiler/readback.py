"""Judging a stage by what the switch says afterwards, and taking stages back."""

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import lru_cache
from typing import Any

from fabric.compiler.change import PRIORITY_3_REMAINS, Stage
from fabric.compiler.diff import Difference, differences
from fabric.compiler.stages import stages_between
from fabric.qos import observed
from fabric.qos.pfc import may_keep_default_priority, with_priorities
from fabric.qos.state import Domain, DropProfile, Interface, Lane, Queue, State, Timers, Watchdog
from fabric.site.dialects import DEFAULT_PRIORITY
from fabric.site.model import Site, Switch
from fabric.site.units import Size
from fabric.vrp.reading import Reading


def applies(stage: Stage, actual: State) -> bool:
    """Whether the stage's condition holds, if it has one."""
    return stage.when != PRIORITY_3_REMAINS or any(
        DEFAULT_PRIORITY in actual.profiles.get(name, ()) and profile != stage.before.profiles[name]
        for name, profile in stage.after.profiles.items()
    )


def unmet(switch: Switch, stage: Stage, reading: Reading) -> list[Difference]:
    """The settings of this stage that did not take effect."""
    actual = _without_survivor(stage, reading.state)
    expected = carry(stage.before, stage.after, actual)
    return differences(switch.dialect, with_thresholds(actual, reading.thresholds, expected), expected)


def strayed(switch: Switch, stage: Stage, previous: State, reading: Reading) -> bool:
    """Whether anything at all has moved since `previous`, though not by this stage."""
    expected = carry(stage.before, stage.after, _without_survivor(stage, previous))
    moved = differences(switch.dialect, _without_survivor(stage, reading.state), expected)
    if moved and not set(moved) <= set(unmet(switch, stage, reading)):
        return True
    # No command changes what fabricc only reads, so `differences` is blind to it.
    return observed.part_of(reading.state) != observed.part_of(previous)


def _without_survivor(stage: Stage, state: State) -> State:
    """A default priority 3 that outlives this stage is the next one's business."""
    for name in may_keep_default_priority(stage.before, stage.after):
        if others := state.profiles.get(name, {}).keys() - {DEFAULT_PRIORITY}:
            state = with_priorities(state, name, others)
    return state


def untouched(switch: Switch, stage: Stage, reading: Reading) -> bool:
    """Whether every setting of this stage is still as it was before it."""
    expected = revert(reading.state, stage.before, stage.after)
    return not differences(
        switch.dialect, with_thresholds(reading.state, reading.thresholds, expected), expected
    )


def undo(
    site: Site, switch: Switch, reading: Reading, before: State, after: State, *, keep_low_latency: bool
) -> tuple[Stage, ...]:
    """Take back what went from `before` to `after`, however far that got. Other settings stay as they run."""
    target = revert(reading.state, before, after)
    if keep_low_latency:
        target = replace(target, low_latency=reading.state.low_latency)
    dynamic_off = target.low_latency and (target.dynamic_ecn_off or target.ai_ecn)
    target = replace(target, dynamic_ecn_off=dynamic_off)
    return stages_between(site, switch, with_thresholds(reading.state, reading.thresholds, target), target)


def with_thresholds(state: State, in_force: Mapping[tuple[str, int], Size], wanted: State) -> State:
    """Credit a wanted xoff that is in force though not printed, since it is the device's default."""
    credited: dict[str, Interface] = {}
    for (port, number), size in in_force.items():
        interface, planned = credited.get(port) or state.interfaces.get(port), wanted.interfaces.get(port)
        if (
            interface
            and planned
            and not interface.queues[number].xoff
            and planned.queues[number].xoff == size
        ):
            queues = list(interface.queues)
            queues[number] = queues[number]._replace(xoff=size)
            credited[port] = interface._replace(queues=tuple(queues))
    return replace(state, interfaces={**state.interfaces, **credited}) if credited else state


def revert(actual: State, before: State, after: State) -> State:
    """`actual`, with the settings that differ between `before` and `after` as they were before."""
    return carry(after, before, actual)


def carry(start: State, end: State, onto: State) -> State:
    """Make on `onto` the edits that lead from `start` to `end`."""
    names = (field.name for field in fields(State))
    return State(**{name: _carry(*(getattr(state, name) for state in (start, end, onto))) for name in names})


@lru_cache(maxsize=1024)
def _carry_interface(start: Interface, end: Interface, onto: Interface) -> Interface:
    return Interface._make(map(_carry, start, end, onto))


def _carry(start: Any, end: Any, onto: Any) -> Any:
    if end in (start, onto):
        return onto
    if start == onto:
        return end
    if isinstance(end, Mapping):
        carried = {key: value for key, value in onto.items() if key in end or key not in start}
        for key, value in end.items():
            if key in start and key in onto:
                carried[key] = _carry(start[key], value, onto[key])
            elif key not in start or start[key] != value:
                carried[key] = value
        return carried
    if isinstance(end, Interface):
        return _carry_interface(start, end, onto)
    if isinstance(end, Queue | Domain | DropProfile | Watchdog | Timers):
        return type(end)._make(map(_carry, start, end, onto))
    if isinstance(end, tuple) and end and isinstance(end[0], Queue | Lane):
        return tuple(map(_carry, start, end, onto))
    return end
