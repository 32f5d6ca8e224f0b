"""Priority flow control: which ports have it, on which priorities, and what picks a packet's priority."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from fabric.qos import deadlock
from fabric.qos.intent import PortPlan, SwitchPlan
from fabric.qos.limits import Problem
from fabric.qos.setting import Edit, Lines, PortChange, PortSetting, SwitchSetting, Turn, always, nothing
from fabric.qos.spelling import listed
from fabric.qos.state import DEFAULT, DEFAULT_PRIORITIES, Interface, PfcBinding, State, Watchdog
from fabric.qos.votes import Answer, Question, RunningPort, Vote
from fabric.site.dialects import DEFAULT_PRIORITY, QUEUES, Dialect
from fabric.site.plan import Policy
from fabric.words import counted, numbers, span

_PRIORITIES = r"priority((?: [0-7])+)"


def _bound(interface: Interface, plan: PortPlan) -> Interface:
    if not plan.policy.lossless:
        return interface._replace(pfc=None)
    kept = interface.pfc if plan.policy.keeps("pfc.profile") else None
    return interface._replace(pfc=kept or plan.switch.binding)


def _binding_votes(port: RunningPort) -> Iterator[Vote]:
    if pfc := port.interface.pfc:
        yield Question("profile"), [Answer(pfc={"profile": None if pfc.profile == DEFAULT else pfc.profile})]


def _binding_edits(_: Dialect, old: Interface, new: Interface) -> Iterator[Edit]:
    if old.pfc == new.pfc:
        return
    shown = old.pfc or "off", new.pfc or "off"
    if old.pfc:
        yield Edit(*shown, "undo dcb pfc enable", turn=Turn.BIND)
    if new.pfc:
        profile = "" if new.pfc.profile == DEFAULT else f"{new.pfc.profile} "
        yield Edit(*shown, f"dcb pfc enable {profile}mode {new.pfc.mode}", turn=Turn.BIND)


BINDING = PortSetting(
    fields=("Interface.pfc",),
    label="PFC",
    key=("pfc",),
    keep="pfc",
    stage="queues",
    reads={
        r"dcb pfc enable(?: (?!mode\b)(\S+))?(?: mode (manual|auto))?": lambda port, profile, mode: (
            port._replace(pfc=PfcBinding(profile or DEFAULT, mode or "manual"))
        )
    },
    declared=always,
    planned=_bound,
    edits=_binding_edits,
    excluded_by=("flow-control", "mac-security-profile", "abs-pfc enable"),
    loses=lambda port: bool(port.protected) and port.old.pfc != port.new.pfc,
    limits=nothing,
    recover=_binding_votes,
)


def _read_profile(state: State, lines: Lines, name: str | None) -> State:
    priorities: list[int] = []
    watchdogs: dict[int, Watchdog] = {}
    for line in lines:
        if found := re.fullmatch(_PRIORITIES, line):
            priorities += map(int, found[1].split())
        elif found := deadlock.PRIORITY_LINE.fullmatch(line):
            watchdogs[int(found[1])] = deadlock.read_watchdog(watchdogs.get(int(found[1]), Watchdog()), line)
        elif found := re.fullmatch(deadlock.TIMER_LINE, line):
            state = deadlock.read_timer(state, (), *found.groups())
        elif name in (None, DEFAULT):
            state = replace(state, foreign=(*state.foreign, line))
    profile = {queue: watchdogs.get(queue, Watchdog()) for queue in sorted(priorities or [DEFAULT_PRIORITY])}
    return state.with_profile(name or DEFAULT, profile)


def with_priorities(state: State, name: str, queues: Collection[int]) -> State:
    """Those that stay in the profile keep their deadlock settings."""
    had = state.profiles.get(name, {})
    return state.with_profile(name, {queue: had.get(queue, Watchdog()) for queue in sorted(queues)})


def _planned_priorities(state: State, plan: SwitchPlan) -> State:
    lossless = plan.policy.lossless
    return with_priorities(state, plan.binding.profile, lossless) if lossless else _no_priorities(state, plan)


def _no_priorities(state: State, plan: SwitchPlan) -> State:
    """Like every device-wide setting of PFC, they go with the last port that uses them, whoever owns it."""
    if (name := plan.binding.profile) == DEFAULT:
        return state if state.pfc_ports else replace(state, priorities=DEFAULT_PRIORITIES)
    used = any(port.pfc and port.pfc.profile == name for port in state.interfaces.values())
    return replace(
        state, named_priorities={n: own for n, own in state.named_priorities.items() if used or n != name}
    )


def may_keep_default_priority(old: State, new: State) -> list[str]:
    """The profiles whose priority 3 may be only the default, which naming another may or may not end."""
    return [
        name
        for name, profile in new.profiles.items()
        if DEFAULT_PRIORITY not in profile
        and list(old.profiles.get(name, DEFAULT_PRIORITIES)) == [DEFAULT_PRIORITY]
    ]


def room_for_priorities(dialect: Dialect, have: set[int], want: set[int]) -> Iterator[set[int]]:
    """New priorities are added before old ones go. Where both do not fit, some go first; one always stays."""
    if dialect.fits(have | want):
        return
    if have & want:
        yield have & want
        return
    if not dialect.fits(have | {min(want)}):
        yield {max(have - {DEFAULT_PRIORITY})}
    yield {min(want)}


def _priority_edits(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    for name in sorted(old.profiles.keys() - new.profiles.keys()):
        yield Edit("present", "absent", f"undo dcb pfc {name}", f"PFC profile `{name}`", Turn.DELETE)
    for name, profile in new.profiles.items():
        if profile.keys() == old.profiles.get(name, {}).keys():
            continue
        views, label = deadlock.profile_view(name), f"{PRIORITIES.label}{deadlock.of_profile(name)}"
        if name not in old.profiles:
            yield Edit("absent", "present", None, f"PFC profile `{name}`", Turn.BIND, views)
        was, now = sorted(old.profiles.get(name, DEFAULT_PRIORITIES)), sorted(profile)
        if set(now) - set(was):
            yield Edit(listed(was), listed(now), f"priority {listed(now)}", label, Turn.BIND, views)
        if (leaving := sorted(set(was) - set(now))) and name not in may_keep_default_priority(old, new):
            yield Edit(
                listed(was), listed(now), f"undo priority {listed(leaving)}", label, Turn.FOLLOW, views
            )


def _unprotects(port: PortChange) -> bool:
    ending = port.before.lossless(port.old).keys() - port.after.lossless(port.new).keys()
    return not ending.isdisjoint(port.protected)


def _priority_limits(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    lossless = {name: traffic.priority for name, traffic in policy.classes.items() if traffic.lossless}
    for name, priority in lossless.items():
        if priority in QUEUES and priority not in dialect.priorities:
            yield Problem(
                ("classes", name, "priority"),
                f"class `{name}` is lossless at priority {priority}, "
                f"but {dialect.name} has PFC only on {span(dialect.priorities)}",
                "use priority 3, 4 or 5",
            )
    if not dialect.fits(policy.lossless):
        most = f"{dialect.max_priorities}{' besides priority 3' if dialect.default_priority_is_free else ''}"
        yield Problem(
            ("classes", list(lossless)[-1], "lossless"),
            f"{counted(len(policy.lossless), 'lossless priority')} ({numbers(policy.lossless)}): "
            f"{dialect.name} holds at most {most}",
            "let lossless classes share a priority, or make one lossy",
        )


PRIORITIES = SwitchSetting(
    fields=("State.priorities", "State.named_priorities"),
    label="the list of PFC priorities",
    key=("classes",),
    keep="pfc.profile",
    stage="queues",
    reads={r"dcb pfc(?: (\S+))?": _read_profile},
    block=(_PRIORITIES,),
    planned=_planned_priorities,
    removed=_no_priorities,
    edits=_priority_edits,
    loses=_unprotects,
    reaches=lambda port: port.before.lossless(port.old).keys() != port.after.lossless(port.new).keys(),
    limits=_priority_limits,
    recover=lambda port: [(Question("lossless"), [Answer(lossless=tuple(port.state.priorities))])],
)


def _mapped(state: State, plan: SwitchPlan) -> State:
    if not plan.policy.lossless:
        return _unmapped(state, plan)
    if not plan.dialect.dscp_mapping:
        return state
    slots = plan.slots if plan.policy.pfc.dscp_mapping and plan.policy.trust == "dscp" else ()
    return replace(
        state, dscp_mapping=plan.of_other_slots(state, state.dscp_mapping) | dict.fromkeys(slots, True)
    )


def _unmapped(state: State, _: SwitchPlan) -> State:
    return state if state.pfc_ports else replace(state, dscp_mapping={})


def _mapping_edits(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    for slot in sorted(old.dscp_mapping.keys() ^ new.dscp_mapping.keys()):
        on = slot in new.dscp_mapping
        command = f"{'' if on else 'undo '}dcb pfc dscp-mapping enable slot {slot}"
        yield Edit(not on, on, command, f"DSCP-based PFC on slot {slot}", Turn.FOLLOW)


def _remaps(port: PortChange) -> bool:
    return (port.slot in port.before.dscp_mapping) != (port.slot in port.after.dscp_mapping)


def _mapping_votes(port: RunningPort) -> Iterator[Vote]:
    if port.dialect.dscp_mapping:
        yield (
            Question("mapping"),
            [Answer(pfc={"dscp_mapping": port.managed[0].slot in port.state.dscp_mapping})],
        )


DSCP_MAPPING = SwitchSetting(
    fields=("State.dscp_mapping",),
    label="DSCP-based PFC",
    key=("pfc", "dscp_mapping"),
    keep="pfc",
    stage="queues",
    reads={
        r"dcb pfc dscp-mapping enable slot (\d{1,3})": lambda state, _, slot: state.put(
            "dscp_mapping", int(slot), True
        )
    },
    block=(),
    planned=_mapped,
    removed=_unmapped,
    edits=_mapping_edits,
    loses=lambda port: bool(port.protected) and _remaps(port),
    reaches=lambda port: bool(port.old.pfc) and _remaps(port),
    limits=nothing,
    recover=_mapping_votes,
)
