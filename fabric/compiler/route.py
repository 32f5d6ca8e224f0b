"""The states that a switch passes through, one commit apart, on its way to the wanted one."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from fabric.compiler.change import PRIORITY_3_REMAINS
from fabric.compiler.diff import edits, may_keep_default_priority
from fabric.site.dialects import DEFAULT_PRIORITY, Dialect
from fabric.switch.state import DEFAULT_WATCHDOG, Interface, Queue, State, Watchdog


class Step(NamedTuple):
    purpose: str
    before: State
    after: State
    when: str | None = None
    reboot: bool = False


def route(
    dialect: Dialect, running: State, wanted: State, ours: Collection[str], reboot_pending: bool
) -> list[Step]:
    """`ours` are the ports that may be shut. Steps that change nothing are included."""
    steps: list[Step] = []

    def now() -> State:
        return steps[-1].after if steps else running

    def go(purpose: str, after: State, reboot: bool = False) -> None:
        before = now()
        steps.append(Step(purpose, before, after, reboot=reboot))
        if may_keep_default_priority(before, after):
            survived = replace(after, priorities={DEFAULT_PRIORITY: Watchdog(), **after.priorities})
            steps.append(Step("remove the default priority 3", survived, after, PRIORITY_3_REMAINS))

    to_shut = _ports_to_shut(dialect, running, wanted, ours)
    # V200 is known to take commands for a group's members only after they are committed.
    go("set the port group", replace(running, port_groups={**running.port_groups, **wanted.port_groups}))
    go("turn the old ECN off", _old_ecn_off(now(), wanted))
    if _resets_a_watchdog(running, wanted):
        go("shut the PFC ports", _shut(now(), to_shut))
    for priorities in _room_for_priorities(dialect, set(running.priorities), set(wanted.priorities)):
        go("make room for the new PFC priorities", _with_priorities(now(), priorities, ours))
    go("set mapping, scheduling and PFC", _lossless_queues(now(), wanted))
    go("shut the PFC ports", _shut(now(), to_shut))
    go(
        "set deadlock detection",
        replace(now(), priorities=wanted.priorities, timers=wanted.timers, recovery=wanted.recovery),
    )
    go(
        "bring the PFC ports back",
        _combined(now(), wanted, lambda old, new: old._replace(shutdown=new.shutdown)),
    )
    if running.low_latency != wanted.low_latency:
        purpose = f"turn low-latency fabric {'on' if wanted.low_latency else 'off'} and reboot"
        go(purpose, replace(now(), low_latency=wanted.low_latency, dynamic_ecn_off=False), reboot=True)
    elif reboot_pending:
        go("reboot, so that low-latency fabric takes effect", now(), reboot=True)
    if wanted.dynamic_ecn_off:
        go("turn dynamic ECN off", replace(now(), dynamic_ecn_off=True))
    go("set ECN", replace(wanted, port_groups=now().port_groups))
    go("remove the port group", wanted)
    return steps


def _combined(state: State, other: State, combine: Callable[[Interface, Interface], Interface]) -> State:
    """`state` with each interface that differs from `other`'s replaced by a mix of the two."""
    mixes: dict[tuple[Interface, Interface], Interface] = {}
    changed = {}
    for name, new in other.interfaces.items():
        old = state.interfaces.get(name) or Interface()
        if old != new:
            mix = mixes.get((old, new))
            if mix is None:
                mix = combine(old, new)
                mix = mixes[old, new] = old if mix == old else new if mix == new else mix
            if mix is not old and mix != old:
                changed[name] = mix
    return replace(state, interfaces={**state.interfaces, **changed}) if changed else state


def _queue_by_queue(
    old: Interface, new: Interface, combine: Callable[[Queue, Queue], Queue]
) -> tuple[Queue, ...]:
    return tuple(map(combine, old.queues, new.queues))


def _old_ecn_off(state: State, wanted: State) -> State:
    """The modes exclude each other, so whatever does not stay goes in a commit of its own."""

    def unmarked(old: Queue, new: Queue) -> Queue:
        return old._replace(
            ecn=old.ecn and new.ecn, drop_profile=old.drop_profile if new.drop_profile else None
        )

    state = _combined(
        state, wanted, lambda old, new: old._replace(queues=_queue_by_queue(old, new, unmarked))
    )
    doomed = state.drop_profiles.keys() - wanted.drop_profiles.keys()
    if doomed:
        doomed -= {
            queue.drop_profile for interface in state.interfaces.values() for queue in interface.queues
        }
    dynamic_comes_on = wanted.low_latency and not state.low_latency
    return replace(
        state,
        drop_profiles={name: profile for name, profile in state.drop_profiles.items() if name not in doomed},
        static_ecn=state.static_ecn and wanted.static_ecn,
        ai_service=state.ai_service and wanted.ai_service,
        ai_ecn=state.ai_ecn and wanted.ai_ecn and not dynamic_comes_on,
        ai_queues=dict(state.ai_queues.items() & wanted.ai_queues.items()),
    )


def _lossless_queues(state: State, wanted: State) -> State:
    """Everything that the ports need, except ECN and deadlock settings."""

    def still_marked(old: Queue, new: Queue) -> Queue:
        return new._replace(ecn=old.ecn, drop_profile=old.drop_profile)

    def configured(old: Interface, new: Interface) -> Interface:
        return new._replace(shutdown=old.shutdown, queues=_queue_by_queue(old, new, still_marked))

    return replace(
        _combined(state, wanted, configured),
        domains=wanted.domains,
        priorities={queue: state.priorities.get(queue, Watchdog()) for queue in wanted.priorities},
        dscp_mapping=wanted.dscp_mapping,
        headroom_pools=wanted.headroom_pools,
    )


def _room_for_priorities(dialect: Dialect, have: set[int], want: set[int]) -> Iterator[set[int]]:
    """New priorities are added before old ones go. Where both do not fit, some go first; one always stays."""
    if dialect.fits(have | want):
        return
    if have & want:
        yield have & want
        return
    if not dialect.fits(have | {min(want)}):
        yield {max(have - {DEFAULT_PRIORITY})}
    yield {min(want)}


def _with_priorities(state: State, priorities: set[int], ours: Collection[str]) -> State:
    def unbuffered(interface: Interface) -> Interface:
        queues = (
            queue._replace(xoff=None, xon=None, xon_is_offset=False, headroom=None, guaranteed=None)
            if number in leaving
            else queue
            for number, queue in enumerate(interface.queues)
        )
        return interface._replace(queues=tuple(queues))

    leaving = state.priorities.keys() - priorities
    return replace(
        state,
        priorities={queue: state.priorities.get(queue, Watchdog()) for queue in sorted(priorities)},
        interfaces={name: unbuffered(own) if name in ours else own for name, own in state.interfaces.items()},
    )


def changes_deadlock(dialect: Dialect, old: State, new: State) -> bool:
    first, _, last = edits(dialect, old, replace(old, priorities=new.priorities, timers=new.timers))
    return any(edit.difference.feature == "deadlock" for edit in (*first, *last))


def _resets_a_watchdog(running: State, wanted: State) -> bool:
    return any(
        value not in (None, default)
        for queue in running.priorities.keys() - wanted.priorities.keys()
        for value, default in zip(running.priorities[queue], DEFAULT_WATCHDOG, strict=True)
    )


def _ports_to_shut(dialect: Dialect, running: State, wanted: State, ours: Collection[str]) -> list[str]:
    if not dialect.deadlock_needs_shutdown or not changes_deadlock(dialect, running, wanted):
        return []
    if not any(name in ours for name in running.pfc_ports):
        return []
    return [name for name in wanted.pfc_ports if name in ours]  # those that only now get PFC too


def _shut(state: State, ports: list[str]) -> State:
    shut = {name: state.interfaces[name]._replace(shutdown=True) for name in ports}
    return replace(state, interfaces={**state.interfaces, **shut}) if shut else state
