"""Settings that fabricc must not touch, but that would make the switch refuse the change halfway."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from fabric.findings import Finding, Place
from fabric.qos.prevention import MOST_MEMBERS
from fabric.qos.settings import PORT_SETTINGS
from fabric.qos.state import BUFFERS, CONTROL_QUEUES, Interface, State
from fabric.site.dialects import Dialect
from fabric.site.model import Switch
from fabric.site.overrides import Applied
from fabric.site.plan import Policy
from fabric.site.ports import Port
from fabric.words import numbers

MOST_DOMAINS = 8  # on V300, with `default`
_MICE_QUEUE = re.compile(r"assign queue (\d) adjust mice-flow")
_MICE_PRIORITY = 1


class Exclusion(NamedTuple):
    line: str
    excludes: str
    keep: str | None  # the feature that the plan could leave alone instead
    port: str | None = None


def exclusions(dialect: Dialect, state: State) -> Iterator[Exclusion]:
    """Each pair in the state that cannot stand together."""
    if state.static_ecn and has_line(state, "flex-buffer enable"):
        yield Exclusion("flex-buffer enable", "`qos ecn enable`, the global switch of static ECN", "ecn")
    judged: dict[int, list[Exclusion]] = {}
    for name, interface in state.interfaces.items():
        if id(interface) not in judged:
            judged[id(interface)] = list(_on_port(dialect, state, interface))
        for exclusion in judged[id(interface)]:
            yield exclusion._replace(port=name)


def has_line(holder: State | Interface, start: str) -> bool:
    return any(line.startswith(start) for line in holder.foreign)


def _on_port(dialect: Dialect, state: State, interface: Interface) -> Iterator[Exclusion]:
    if dialect.mice_flows_exclude_pfc and has_line(interface, "mice-elephant-flow enable"):
        taken = {int(found[1]) for found in map(_MICE_QUEUE.match, state.foreign) if found}
        for priority in sorted(state.lossless(interface).keys() & {*taken, _MICE_PRIORITY}):
            yield Exclusion("mice-elephant-flow enable", f"PFC on priority {priority}", "pfc")
    for number, queue in enumerate(interface.queues):
        if number in CONTROL_QUEUES and queue.scheduling != "pq" and has_line(state, "qos hpc enhanced"):
            yield Exclusion("qos hpc enhanced", f"{queue.scheduling.upper()} on queue {number}", "scheduling")
        if queue.drop_profile:
            wred = f"qos queue {number} wred"
            if interface.pfc and state.ai_ecn and number in state.ai_queues:
                yield Exclusion(wred, "AI ECN on that queue of a port with PFC", "ecn")
            if state.static_ecn and number in CONTROL_QUEUES:
                yield Exclusion(wred, "`qos ecn enable`, the global switch of static ECN", "ecn")


class _Conflict(NamedTuple):
    message: str
    help: str
    ports: list[str]


def conflicts(switch: Switch, applied: Applied, running: State, wanted: State) -> Iterator[Finding]:
    for message, help, ports in _conflicts(switch.dialect, applied, running.nameless, wanted.nameless):
        where = tuple(Place(switch.name, port) for port in ports) or (Place(switch.name),)
        yield Finding("foreign-conflict", "error", message, help, where)


@lru_cache(maxsize=256)
def _conflicts(dialect: Dialect, applied: Applied, running: State, wanted: State) -> tuple[_Conflict, ...]:
    return (
        *_excluded(dialect, running, wanted),
        *_kept_too_little(dialect, applied.policy, running, wanted),
        *_over_limits(dialect, running, wanted),
    )


def _excluded(dialect: Dialect, running: State, wanted: State) -> Iterator[_Conflict]:
    """A pair that the switch holds already is evidently none that it refuses."""
    found = list(exclusions(dialect, wanted))
    standing = set(exclusions(dialect, running)) if found else set()
    ports: dict[tuple[str, str, str | None], list[str]] = {}
    for line, excludes, keep, port in (*found, *_frozen(dialect, running, wanted)):
        if (line, excludes, keep, port) not in standing:
            ports.setdefault((line, excludes, keep), []).extend([port] if port else [])
    for (line, excludes, keep), names in ports.items():
        yield _Conflict(
            f"`{line}` is not fabricc's, and excludes {excludes}",
            f"remove that line by hand, or leave the setting alone with `keep: [{keep}]` in the plan",
            names,
        )


def _frozen(dialect: Dialect, running: State, wanted: State) -> Iterator[Exclusion]:
    """Lines under which a setting may stay as it is, or go, but not be set."""
    for name, old in running.interfaces.items():
        new = wanted.interfaces.get(name, old)
        for setting in PORT_SETTINGS if old.foreign else ():
            for line in (line for line in setting.excluded_by if has_line(old, line)):
                if any(
                    edit.command and not edit.command.startswith("undo ")
                    for edit in setting.edits(dialect, old, new)
                ):
                    yield Exclusion(line, setting.label, setting.keep, name)
        if running.pfc_disabled and new.pfc and _pauses(old) != _pauses(new):
            yield Exclusion("dcb pfc global disable", "adding or changing PFC on a port", "pfc", name)


def _pauses(interface: Interface) -> list[object]:
    return [interface.pfc, *(getattr(queue, size) for queue in interface.queues for size in BUFFERS)]


def _ai_queues(state: State) -> set[int]:
    return set(state.ai_queues) if state.ai_ecn else set()


def _kept_too_little(dialect: Dialect, policy: Policy, running: State, wanted: State) -> Iterator[_Conflict]:
    """A port that only now gets PFC needs parts that the plan may be keeping as they are."""
    had, lacks = set(running.pfc_ports), defaultdict[tuple[str, str], list[str]](list)
    for name in wanted.pfc_ports:
        if name in had or not (pfc := wanted.interfaces[name].pfc):
            continue
        if pfc.profile not in wanted.profiles:
            lacks["pfc.profile", f"the PFC profile `{pfc.profile}`"].append(name)
        elif lossy := sorted(set(policy.lossless) - wanted.profiles[pfc.profile].keys()):
            lacks["pfc.profile", f"priority {numbers(lossy)} in the PFC profile `{pfc.profile}`"].append(name)
        if dialect.pool_required and isinstance(name, Port) and name.slot not in wanted.headroom_pools:
            lacks["pfc.buffers", "a headroom pool"].append(name)
    for (part, what), ports in lacks.items():
        help = f"take `{part}` out of `keep`, or set that by hand"
        yield _Conflict(f"the switch lacks {what}, and the plan keeps `{part}` as it is", help, ports)


def _over_limits(dialect: Dialect, running: State, wanted: State) -> Iterator[_Conflict]:
    for kind, have, want, most in (
        ("DiffServ domains", running.domains, wanted.domains, dialect.limits_confirmed and MOST_DOMAINS),
        ("drop profiles", running.drop_profiles, wanted.drop_profiles, dialect.max_drop_profiles),
        ("PFC profiles", running.profiles, wanted.profiles, dialect.max_pfc_profiles),
        ("members of the uplink group", _uplinks(running), _uplinks(wanted), MOST_MEMBERS),
        ("ports with PFC", running.pfc_ports, wanted.pfc_ports, dialect.max_pfc_ports),
        ("queues with ECN", _marked(running), _marked(wanted), dialect.max_ecn_queues),
    ):
        if most and len(want) > max(most, len(have)):
            yield _Conflict(
                f"with those that it has, the switch would need {len(want)} {kind}, but takes {most}",
                "remove one by hand, or let the plan use one that is there",
                [],
            )


def _uplinks(state: State) -> list[str]:
    return [port for group in state.uplink_groups.values() for port in group.members]


def _marked(state: State) -> set[int]:
    distinct = {id(own): own for own in state.interfaces.values()}.values()
    return _ai_queues(state).union(n for own in distinct for n, queue in enumerate(own.queues) if queue.ecn)
