"""The edits between two states. They compare settings by effect, never lines."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from fabric.compiler.edit import SYSTEM, Difference, Edit, View, differ, listed
from fabric.compiler.port_diff import port_edits
from fabric.site.dialects import DEFAULT_PRIORITY, Dialect
from fabric.site.ports import Port, port_ranges, port_runs
from fabric.switch.state import (
    DEFAULT_LANES,
    DEFAULT_TIMERS,
    DEFAULT_WATCHDOG,
    PHBS,
    Domain,
    DropProfile,
    Interface,
    Lane,
    State,
    Timers,
    Watchdog,
)

RANGES_A_LINE = 10

PROFILE: View = (("pfc_profile",),)
_LOW_LATENCY: View = (("low_latency",),)
_AI_ECN: View = (("ai_service",), ("ai_ecn",))
_DEADLOCK_SETTINGS = {
    "interval_ms": "the deadlock interval in ms",
    "detect_ms": "the deadlock detection time in ms",
    "recovery_ms": "the deadlock recovery time in ms",
    "detect_ticks": "the deadlock detection time in intervals",
    "recovery_ticks": "the deadlock recovery time in intervals",
    "turn_off": "the turn-off threshold",
    "error_down": "the error-down threshold",
}


class Edits(NamedTuple):
    """What ports will refer to comes first; what they referred to goes last."""

    first: list[Edit]
    ports: Mapping[str, tuple[Edit, ...]]
    last: list[Edit]


def edits(dialect: Dialect, old: State, new: State) -> Edits:
    first = [
        *_name(old, new),
        *_members(old, new),
        *_ai_ecn_off(old, new),
        *(edit for edit in _pools(old, new) if edit.difference.wanted != "not set"),
        *_domains(old, new),
        *_drop_profiles(old, new),
        *_priorities_added(old, new),
    ]
    last = [
        *_priorities_removed(old, new),
        *_dscp_mapping(old, new),
        *(edit for edit in _pools(old, new) if edit.difference.wanted == "not set"),
        *_watchdogs(old, new),
        *_recovery(dialect, old, new),
        *_ecn_modes(old, new),
        *_ai_ecn_on(old, new),
        *_deletions(old, new),
        *_timers(dialect, old, new),  # last: on V200 no line may follow the interval
    ]
    return Edits(first, _ports(dialect, old, new), last)


def differences(dialect: Dialect, actual: State, wanted: State) -> list[Difference]:
    """Every setting whose effect differs."""
    first, ports, last = edits(dialect, actual, wanted)
    found = [edit.difference for edit in (*first, *last)]
    found += [edit.difference._replace(port=name) for name, own in ports.items() for edit in own]
    return [difference for difference in dict.fromkeys(found) if difference.actual != difference.wanted]


def may_keep_default_priority(old: State, new: State) -> bool:
    """Whether priority 3 may be only the default, which naming another priority may or may not end."""
    return list(old.priorities) == [DEFAULT_PRIORITY] and DEFAULT_PRIORITY not in new.priorities


def _ports(dialect: Dialect, old: State, new: State) -> dict[str, tuple[Edit, ...]]:
    if old.interfaces is new.interfaces:
        return {}
    blank = Interface()
    pairs = ((name, old.interfaces.get(name, blank), interface) for name, interface in new.interfaces.items())
    return {name: own for name, was, now in pairs if was != now and (own := port_edits(dialect, was, now))}


def _name(old: State, new: State) -> Iterator[Edit]:
    if old.sysname != new.sysname:
        yield Edit(differ("name", "the switch's name", old.sysname, new.sysname), ("sysname", new.sysname))


def _members(old: State, new: State) -> Iterator[Edit]:
    for name, members in new.port_groups.items():
        was = old.port_groups.get(name)
        if was == members:
            continue
        shown = (listed(port_ranges(ports)) if ports is not None else None for ports in (was, members))
        difference = differ("group", f"port group `{name}`", *shown)
        view: View = (("port_group", name),)
        yield Edit(difference, None, view)
        for macro, ports in (
            ("undo_members", set(was or ()) - set(members)),
            ("members", set(members) - set(was or ())),
        ):
            yield from (Edit(difference, (macro, runs), view) for runs in _lines_of_runs(ports))


def _lines_of_runs(ports: Iterable[Port]) -> Iterator[tuple[tuple[Port, Port], ...]]:
    runs = port_runs(ports)
    return (tuple(runs[start : start + RANGES_A_LINE]) for start in range(0, len(runs), RANGES_A_LINE))


def _lane(lane: Lane) -> str:
    return f"queue {lane.queue}" + ("" if lane.colour == "green" else f" ({lane.colour})")


def _domains(old: State, new: State) -> Iterator[Edit]:
    for name, domain in new.domains.items():
        view: View = (("domain", name),)
        if name not in old.domains:
            yield Edit(differ("domain", f"DiffServ domain `{name}`", "absent", "present"), None, view)
        was = old.domains.get(name, Domain()).lanes
        if was == domain.lanes:
            continue
        for dscp, lane in enumerate(domain.lanes):
            if lane != was[dscp]:
                difference = differ(
                    "domain", f"DSCP {dscp} in domain `{name}`", _lane(was[dscp]), _lane(lane)
                )
                if lane == DEFAULT_LANES[dscp]:
                    yield Edit(difference, ("undo_lane", dscp), view)
                else:
                    yield Edit(difference, ("lane", dscp, PHBS[lane.queue], lane.colour), view)


def _drop_profiles(old: State, new: State) -> Iterator[Edit]:
    for name, profile in new.drop_profiles.items():
        view: View = (("drop_profile", name),)
        was = old.drop_profiles.get(name, DropProfile()).ecn
        if was != profile.ecn:
            difference = differ("ecn", f"ECN in drop profile `{name}`", was, profile.ecn)
            yield Edit(difference, ("curve", *profile.ecn) if profile.ecn else ("undo_curve",), view)
        elif name not in old.drop_profiles:
            yield Edit(differ("ecn", f"drop profile `{name}`", "absent", "present"), None, view)


def _deletions(old: State, new: State) -> Iterator[Edit]:
    for feature, kind, macro, names in (
        ("ecn", "drop profile", "undo_drop_profile", old.drop_profiles.keys() - new.drop_profiles.keys()),
        ("domain", "DiffServ domain", "undo_domain", old.domains.keys() - new.domains.keys()),
        ("group", "port group", "undo_port_group", old.port_groups.keys() - new.port_groups.keys()),
    ):
        for name in sorted(names):
            yield Edit(differ(feature, f"{kind} `{name}`", "present", "absent"), (macro, name))


def _priority_list(old: State, new: State) -> Difference:
    return differ(
        "pfc", "the list of PFC priorities", listed(sorted(old.priorities)), listed(sorted(new.priorities))
    )


def _priorities_added(old: State, new: State) -> Iterator[Edit]:
    # A priority cannot go while it has settings, and the default one may go as soon as another is named.
    for queue in sorted(old.priorities.keys() - new.priorities.keys()):
        for name, was, default in zip(Watchdog._fields, old.priorities[queue], DEFAULT_WATCHDOG, strict=True):
            if was not in (None, default):
                difference = differ("deadlock", f"{_DEADLOCK_SETTINGS[name]} of priority {queue}", was, None)
                yield Edit(difference, (f"undo_{name}", queue, was), PROFILE)
    if new.priorities.keys() - old.priorities.keys():
        yield Edit(_priority_list(old, new), ("priorities", tuple(sorted(new.priorities))), PROFILE)


def _priorities_removed(old: State, new: State) -> Iterator[Edit]:
    leaving = tuple(sorted(old.priorities.keys() - new.priorities.keys()))
    if leaving and not may_keep_default_priority(old, new):
        yield Edit(_priority_list(old, new), ("undo_priorities", leaving), PROFILE)


def _numbers_to_write(
    old: Timers | Watchdog, new: Timers | Watchdog, defaults: Timers | Watchdog
) -> Iterator[tuple[str, int | None, int | None]]:
    """A default is restored by writing it: that form is known in every dialect, unlike the undo."""
    for name, was, value, default in zip(new._fields, old, new, defaults, strict=True):
        if was != value and (value is not None or was != default):
            yield name, default if was is None else was, default if value is None else value


def _timers(dialect: Dialect, old: State, new: State) -> Iterator[Edit]:
    for name, was, value in _numbers_to_write(old.timers, new.timers, DEFAULT_TIMERS):
        view = PROFILE if dialect.interval_in_profile else SYSTEM
        yield Edit(differ("deadlock", _DEADLOCK_SETTINGS[name], was, value), (name, value), view)


def _watchdogs(old: State, new: State) -> Iterator[Edit]:
    for queue, watchdog in new.priorities.items():
        for name, was, value in _numbers_to_write(
            old.priorities.get(queue, Watchdog()), watchdog, DEFAULT_WATCHDOG
        ):
            difference = differ("deadlock", f"{_DEADLOCK_SETTINGS[name]} of priority {queue}", was, value)
            yield Edit(difference, (name, queue, value), PROFILE)


def _recovery(dialect: Dialect, old: State, new: State) -> Iterator[Edit]:
    for slot in sorted({*old.recovery, *new.recovery}):
        was, behaviour = old.recovery.get(slot, dialect.recovery), new.recovery.get(slot, dialect.recovery)
        difference = differ("deadlock", f"the recovery behaviour of slot {slot}", was, behaviour)
        if slot in new.recovery and old.recovery.get(slot) != behaviour:
            yield Edit(difference, ("recovery", slot, behaviour))
        elif was != behaviour:
            yield Edit(difference, ("undo_recovery", slot, was))


def _dscp_mapping(old: State, new: State) -> Iterator[Edit]:
    for slot in sorted(old.dscp_mapping.keys() ^ new.dscp_mapping.keys()):
        on = slot in new.dscp_mapping
        difference = differ("pfc", f"DSCP-based PFC on slot {slot}", not on, on)
        yield Edit(difference, ("dscp_mapping" if on else "undo_dscp_mapping", slot))


def _pools(old: State, new: State) -> Iterator[Edit]:
    for slot in sorted({*old.headroom_pools, *new.headroom_pools}):
        was, size = old.headroom_pools.get(slot), new.headroom_pools.get(slot)
        if was != size:
            difference = differ("pfc", f"the headroom pool of slot {slot}", was, size)
            yield Edit(difference, ("pool", slot, size) if size else ("undo_pool", slot))


def _ecn_modes(old: State, new: State) -> Iterator[Edit]:
    if old.low_latency != new.low_latency:
        difference = differ("low-latency", "low-latency fabric", old.low_latency, new.low_latency)
        yield (
            Edit(difference, None, _LOW_LATENCY)
            if new.low_latency
            else Edit(difference, ("undo_low_latency",))
        )
    if new.low_latency and old.dynamic_ecn_off != new.dynamic_ecn_off:
        difference = differ("ecn", "dynamic ECN", old.dynamic_ecn, new.dynamic_ecn)
        yield Edit(difference, ("dynamic_ecn" if new.dynamic_ecn else "undo_dynamic_ecn",), _LOW_LATENCY)
    if old.static_ecn != new.static_ecn:
        difference = differ("ecn", "the global ECN switch", old.static_ecn, new.static_ecn)
        yield Edit(difference, ("static_ecn" if new.static_ecn else "undo_static_ecn",))


def _ai_queues(old: State, new: State) -> Difference:
    shown = (
        listed(f"{queue} {model}".strip() for queue, model in sorted(state.ai_queues.items()))
        for state in (old, new)
    )
    return differ("ecn", "the list of AI ECN queues", *shown)


def _ai_ecn_off(old: State, new: State) -> Iterator[Edit]:
    enabled = differ("ecn", "AI ECN", old.ai_ecn, new.ai_ecn)
    if old.ai_ecn and not new.ai_ecn:
        yield Edit(enabled, ("undo_ai_ecn_enable",), _AI_ECN)
    for queue, _ in sorted(old.ai_queues.items() - new.ai_queues.items()):
        yield Edit(_ai_queues(old, new), ("undo_ai_queue", queue), _AI_ECN)
    if old.ai_service and not new.ai_service and not old.ai_service_shared:
        yield Edit(enabled, ("undo_ai_service",))


def _ai_ecn_on(old: State, new: State) -> Iterator[Edit]:
    for queue, model in sorted(new.ai_queues.items() - old.ai_queues.items()):
        yield Edit(_ai_queues(old, new), ("ai_queue", queue, model), _AI_ECN)
    if new.ai_ecn and not old.ai_ecn:
        yield Edit(differ("ecn", "AI ECN", False, True), ("ai_ecn_enable",), _AI_ECN)
