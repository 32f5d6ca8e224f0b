"""Static ECN: a curve in a drop profile, the queues that mark by it, and V300-A's global switch."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fabric.qos import ecn_limits
from fabric.qos.ecn_limits import curve_of, markings
from fabric.qos.intent import Intent, PortPlan, SwitchPlan
from fabric.qos.setting import Edit, Lines, PortChange, PortSetting, SwitchSetting, Turn, View, never, nothing
from fabric.qos.state import DEFAULT, Curve, DropProfile, Interface, Queue, State
from fabric.qos.votes import Answer, Question, RunningPort, Vote
from fabric.site.dialects import Dialect
from fabric.site.plan import Policy
from fabric.site.units import KB, Size

_CURVE = re.compile(
    r"ecn (buffer-size (cell )?)?low-limit (\d{1,10}) high-limit (\d{1,10}) discard-percentage (\d{1,3})"
)
_UNIT_WORDS = {"bytes": "buffer-size ", "cells": "buffer-size cell ", "percent": ""}


def _curves(policy: Policy) -> dict[int, tuple[Curve, str | None]]:
    """Each queue with static ECN: its curve, and its drop profile if the plan names one."""
    found = sorted(markings(policy), key=lambda each: policy.classes[each[0]].ecn is not None)
    by_queue = {policy.classes[name].priority: (curve_of(own), own.profile) for name, own, _ in found}
    return dict(sorted(by_queue.items())) if MARKING.is_owned(policy) else {}


def _profiles(intent: Intent) -> dict[tuple[Curve, str | None], str]:
    """The drop profile of each curve on the switch."""
    names: dict[tuple[Curve, str | None], str] = {}
    for policy in intent.port_policies:
        for curve, name in _curves(policy).values():
            unnamed = sum(named is None for _, named in names)
            suffix = f"-{unnamed + 1}" if unnamed else ""
            names.setdefault((curve, name), name or policy.names.drop_profile + suffix)
    return names


def _marking(interface: Interface, plan: PortPlan) -> Interface:
    def marked(number: int, queue: Queue) -> Queue:
        if number in curves:
            return queue._replace(drop_profile=_profiles(plan.switch.intent)[curves[number]], ecn=True)
        # WRED without marking is no ECN, and stays, unless it would drop lossless traffic.
        return queue._replace(drop_profile=None, ecn=False) if queue.ecn or number in lossless else queue

    curves, lossless = _curves(plan.policy), plan.policy.lossless
    return interface.with_each_queue(marked)


def _marking_edits(_: Dialect, old: Interface, new: Interface) -> Iterator[Edit]:
    for number, (was, queue) in enumerate(zip(old.queues, new.queues, strict=True)):
        if (was.drop_profile, was.ecn) == (queue.drop_profile, queue.ecn):
            continue
        line, label = f"qos queue {number}", f"static ECN on queue {number}"
        if was.ecn and not queue.ecn:
            yield Edit(True, False, f"undo {line} ecn", label, Turn.FOLLOW)
        if was.drop_profile != queue.drop_profile:
            command = f"{line} wred {queue.drop_profile}" if queue.drop_profile else f"undo {line} wred"
            yield Edit(
                was.drop_profile,
                queue.drop_profile,
                command,
                f"the drop profile of queue {number}",
                Turn.FOLLOW,
            )
        if queue.ecn:
            yield Edit(was.ecn, True, f"{line} ecn", label, Turn.FOLLOW)


def _marking_votes(port: RunningPort) -> Iterator[Vote]:
    state = port.state
    ai_exempts = (
        state.priorities.keys() - state.ai_queues.keys()
        if state.ai_ecn and port.dialect.ai_ecn_queues
        else ()
    )
    for number, queue in enumerate(port.interface.queues):
        ecn: object = "none" if number in ai_exempts else None
        if queue.ecn and (curve := state.drop_profiles.get(queue.drop_profile or "", DropProfile()).ecn):
            low, high, unit = curve.low.value, curve.high.value, str(curve.low.unit)
            if unit == "bytes" and low % KB == high % KB == 0:
                unit, low, high = "kb", low // KB, high // KB
            ecn = {
                f"low_{unit}": low,
                f"high_{unit}": high,
                "probability": curve.probability,
                "profile": queue.drop_profile,
            }
        yield Question("marking", number, by_dialect=True), [Answer(ecn=ecn)]


MARKING = PortSetting(
    fields=("Queue.drop_profile", "Queue.ecn"),
    label="static ECN",
    key=("ecn",),
    keep="ecn",
    stage="ecn",
    reads={
        r"qos queue ([0-7]) wred (\S+)": lambda port, n, name: port.with_queue(int(n), drop_profile=name),
        r"qos queue ([0-7]) ecn": lambda port, n: port.with_queue(int(n), ecn=True),
    },
    declared=lambda policy: policy.ecn is not None,
    planned=_marking,
    edits=_marking_edits,
    excluded_by=(),
    loses=never,
    limits=ecn_limits.of_markings,
    recover=_marking_votes,
)


def _read_profile(state: State, lines: Lines, name: str) -> State:
    curve = None
    for found in filter(None, map(_CURVE.fullmatch, lines)):
        low, high = (
            Size(int(limit), "cells" if found[2] else "bytes" if found[1] else "percent")
            for limit in found.group(3, 4)
        )
        curve = Curve(low, high, int(found[5]))
    foreign = tuple(line for line in lines if not _CURVE.fullmatch(line))
    return state.put("drop_profiles", name, DropProfile(curve, foreign))


def _with_profiles(state: State, plan: SwitchPlan) -> State:
    for (curve, _), name in _profiles(plan.intent).items():
        state = state.put(
            "drop_profiles", name, state.drop_profiles.get(name, DropProfile())._replace(ecn=curve)
        )
    return _without_unused(state, plan)


def _without_unused(state: State, plan: SwitchPlan) -> State:
    """Delete fabricc's drop profiles that no queue uses any more."""
    if len(state.drop_profiles) == 1 or not any(map(MARKING.is_owned, plan.intent.port_policies)):
        return state
    named = {name for _, name in _profiles(plan.intent)}
    prefixed = re.compile(re.escape(plan.policy.names.drop_profile) + r"(-\d+)?")
    ours = {name for name in state.drop_profiles if name in named or prefixed.fullmatch(name)} - {DEFAULT}
    return without_profiles(state, {name for name in ours if not state.drop_profiles[name].foreign})


def without_profiles(state: State, names: set[str]) -> State:
    """Those that a queue still uses stay."""
    doomed = names and names - {queue.drop_profile for queue in state.distinct_queues()}
    return replace(state, drop_profiles={n: own for n, own in state.drop_profiles.items() if n not in doomed})


def _profile_edits(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    for name, (curve, _foreign) in new.drop_profiles.items():
        views = (View(f"drop-profile {name}", f"drop-{name}"),)
        if (was := old.drop_profiles.get(name, DropProfile()).ecn) != curve:
            yield Edit(
                was,
                curve,
                _spelt(curve) if curve else "undo ecn",
                f"ECN in drop profile `{name}`",
                views=views,
            )
        elif name not in old.drop_profiles:
            yield Edit("absent", "present", None, f"drop profile `{name}`", views=views)
    for name in sorted(old.drop_profiles.keys() - new.drop_profiles.keys()):
        yield Edit("present", "absent", f"undo drop-profile {name}", f"drop profile `{name}`", Turn.DELETE)


def _spelt(curve: Curve) -> str:
    limits = f"low-limit {curve.low.value} high-limit {curve.high.value}"
    return f"ecn {_UNIT_WORDS[curve.low.unit]}{limits} discard-percentage {curve.probability}"


def _used_profiles(state: State, interface: Interface) -> list[DropProfile | None]:
    return [state.drop_profiles.get(queue.drop_profile) for queue in interface.queues if queue.drop_profile]


DROP_PROFILES = SwitchSetting(
    fields=("State.drop_profiles", "DropProfile.ecn"),
    label="the drop profiles",
    key=("ecn",),
    keep="ecn",
    follows_ports=True,
    stage="ecn",
    reads={r"drop-profile (\S+)": _read_profile},
    block=(_CURVE.pattern,),
    planned=_with_profiles,
    removed=_without_unused,
    edits=_profile_edits,
    loses=never,
    reaches=lambda port: _used_profiles(port.before, port.old) != _used_profiles(port.after, port.new),
    limits=nothing,  # `ecn_limits.of_profiles` needs all the ports' policies at once
    recover=nothing,  # a port votes for the curve with its `MARKING`
)


def capped(state: State, interface: Interface) -> set[int]:
    """The lossless queues that the global switch limits to 0.5 MB: those with no ECN or WRED setting."""
    if not state.static_ecn:
        return set()
    marked = state.ai_queues if state.ai_ecn else {}
    return {n for n in state.lossless(interface) if not interface.queues[n].drop_profile and n not in marked}


def _newly_capped(port: PortChange) -> set[int]:
    return capped(port.after, port.new) - capped(port.before, port.old)


def _switched_on(state: State, plan: SwitchPlan) -> State:
    if plan.policy.ecn and plan.dialect.ecn_global_switch and _profiles(plan.intent):
        return replace(state, static_ecn=True)
    return _switched_off(state, plan)


def _switched_off(state: State, plan: SwitchPlan) -> State:
    """It acts on every port, so other people's marking keeps it on."""
    ours = state.static_ecn and plan.policy.ecn and plan.dialect.ecn_global_switch
    return replace(state, static_ecn=any(queue.ecn for queue in state.distinct_queues())) if ours else state


def _switch_edits(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    if old.static_ecn != new.static_ecn:
        command = "qos ecn enable" if new.static_ecn else "undo qos ecn enable"
        yield Edit(old.static_ecn, new.static_ecn, command, turn=Turn.FOLLOW)


GLOBAL_SWITCH = SwitchSetting(
    fields=("State.static_ecn",),
    label="the global ECN switch",
    key=("ecn",),
    keep="ecn",
    stage="ecn",
    reads={"qos ecn enable": lambda state, _: replace(state, static_ecn=True)},
    block=(),
    planned=_switched_on,
    removed=_switched_off,
    edits=_switch_edits,
    loses=lambda port: not _newly_capped(port).isdisjoint(port.protected),
    reaches=lambda port: bool(_newly_capped(port)),
    limits=nothing,
    recover=nothing,  # it follows from the curves
)
