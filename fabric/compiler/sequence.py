"""The states that a switch passes through, one commit apart, on its way to the wanted one."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, NamedTuple

from fabric.compiler.change import PRIORITY_3_REMAINS
from fabric.grouping import by_key
from fabric.qos import breakout, deadlock, pfc, static_ecn
from fabric.qos.setting import StageName
from fabric.qos.settings import SETTINGS
from fabric.qos.state import BUFFERS, DEFAULT_PRIORITIES, Interface, Queue, State
from fabric.site.dialects import DEFAULT_PRIORITY, Dialect


class Transition(NamedTuple):
    purpose: str
    before: State
    after: State
    when: str | None = None
    reboot: bool = False


def sequence(
    dialect: Dialect, running: State, wanted: State, ours: Collection[str], reboot_pending: bool
) -> list[Transition]:
    """`ours` are the ports that may be shut. Transitions that change nothing are included."""
    steps: list[Transition] = []

    def now() -> State:
        return steps[-1].after if steps else running

    def go(purpose: str, after: State, reboot: bool = False) -> None:
        before = now()
        steps.append(Transition(purpose, before, after, reboot=reboot))
        for name in pfc.may_keep_default_priority(before, after):
            survived = pfc.with_priorities(after, name, {DEFAULT_PRIORITY, *after.profiles[name]})
            steps.append(Transition("remove the default priority 3", survived, after, PRIORITY_3_REMAINS))

    to_shut = []
    set_before = any(name in ours for name in running.pfc_ports) or deadlock.is_tuned(running)
    if set_before and deadlock.needs_shutdown(dialect, running, wanted):
        to_shut = [name for name in wanted.pfc_ports if name in ours]  # those that only now get PFC too
    joining = running.lane_speeds.keys() - wanted.lane_speeds.keys()
    go(
        "join the split ports" if joining else "split the ports",
        breakout.resplit(running, wanted.lane_speeds),
    )
    to_shut = [name for name in to_shut if name in now().interfaces]
    # V200 is known to take commands for a group's members only after they are committed.
    go("set the port group", _with(now(), port_groups={**now().port_groups, **wanted.port_groups}))
    go("turn the old ECN off", _old_ecn_off(now(), wanted))
    if any(deadlock.resets(running, wanted)):
        go("shut the PFC ports", _shut(now(), to_shut))
    for name, profile in wanted.profiles.items():
        had = set(running.profiles.get(name, DEFAULT_PRIORITIES))
        for priorities in pfc.room_for_priorities(dialect, had, set(profile)):
            go("make room for the new PFC priorities", _with_priorities(now(), name, priorities, ours))
    queues = _advanced(now(), wanted, "queues")
    for name, profile in wanted.profiles.items():  # their deadlock settings have a commit of their own
        queues = queues.with_profile(name, pfc.with_priorities(now(), name, profile).profiles[name])
    go("set mapping, scheduling and PFC", queues)
    go("shut the PFC ports", _shut(now(), to_shut))
    go("set deadlock detection", _advanced(now(), wanted, "deadlock"))
    go("bring the PFC ports back", _advanced(now(), wanted, "shutdown"))
    if running.low_latency != wanted.low_latency:
        purpose = f"turn low-latency fabric {'on' if wanted.low_latency else 'off'} and reboot"
        go(purpose, replace(_advanced(now(), wanted, "reboot"), dynamic_ecn_off=False), reboot=True)
    elif reboot_pending:
        go("reboot, so that low-latency fabric takes effect", now(), reboot=True)
    if wanted.dynamic_ecn_off:
        go("turn dynamic ECN off", _with(now(), dynamic_ecn_off=True))
    go("set ECN", _with(wanted, port_groups=now().port_groups))
    go("remove the port group", wanted)
    return steps


def _advanced(state: State, wanted: State, stage: StageName) -> State:
    """With the settings of one stage as they are wanted."""
    fields = (field.split(".") for setting in SETTINGS if setting.stage == stage for field in setting.fields)
    names = by_key((holder, name) for holder, name in fields)

    def taken(source: State | Interface | Queue) -> dict[str, Any]:
        return {name: getattr(source, name) for name in names.get(type(source).__name__, ())}

    def queue(old: Queue, new: Queue) -> Queue:
        return old if old == new else old._replace(**taken(new))

    def mixed(old: Interface, new: Interface) -> Interface:
        return old._replace(**taken(new), queues=tuple(map(queue, old.queues, new.queues)))

    return _with(_combined(state, wanted, mixed), **taken(wanted))


def _with(state: State, **values: Any) -> State:
    """Most steps change nothing, and need no new state."""
    same = all(getattr(state, name) == value for name, value in values.items())
    return state if same else replace(state, **values)


def _combined(state: State, other: State, combine: Callable[[Interface, Interface], Interface]) -> State:
    """`state` with each interface that differs from `other`'s replaced by a mix of the two."""
    mixes: dict[tuple[int, int], Interface] = {}  # equal ports are mostly one object
    changed, blank = {}, Interface()
    for name, new in other.interfaces.items():
        old = state.interfaces.get(name, blank)
        if (mix := mixes.get(pair := (id(old), id(new)))) is None:
            mix = old if old == new else combine(old, new)
            mix = mixes[pair] = old if mix == old else new if mix == new else mix
        if mix is not old:
            changed[name] = mix
    return replace(state, interfaces={**state.interfaces, **changed}) if changed else state


def _old_ecn_off(state: State, wanted: State) -> State:
    """The modes exclude each other, so whatever does not stay goes in a commit of its own."""

    def unmarked(old: Queue, new: Queue) -> Queue:
        profile = old.drop_profile if new.drop_profile else None
        return (
            old._replace(ecn=old.ecn and new.ecn, drop_profile=profile)
            if old.ecn or old.drop_profile
            else old
        )

    state = _combined(
        state, wanted, lambda old, new: old._replace(queues=tuple(map(unmarked, old.queues, new.queues)))
    )
    dynamic_comes_on = wanted.low_latency and not state.low_latency
    return _with(
        static_ecn.without_profiles(state, state.drop_profiles.keys() - wanted.drop_profiles.keys()),
        static_ecn=state.static_ecn and wanted.static_ecn,
        ai_service=state.ai_service and wanted.ai_service,
        ai_ecn=state.ai_ecn and wanted.ai_ecn and not dynamic_comes_on,
        ai_queues=dict(state.ai_queues.items() & wanted.ai_queues.items()),
    )


def _with_priorities(state: State, profile: str, priorities: set[int], ours: Collection[str]) -> State:
    def unbuffered(interface: Interface) -> Interface:
        for number in state.profiles.get(profile, {}).keys() - priorities:
            interface = interface.with_queue(number, xon_is_offset=False, **dict.fromkeys(BUFFERS))
        return interface

    interfaces = {name: unbuffered(own) if name in ours else own for name, own in state.interfaces.items()}
    return replace(pfc.with_priorities(state, profile, priorities), interfaces=interfaces)


def _shut(state: State, ports: list[str]) -> State:
    shut = {name: state.interfaces[name]._replace(shutdown=True) for name in ports}
    return replace(state, interfaces={**state.interfaces, **shut}) if shut else state
