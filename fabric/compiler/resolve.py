"""The wanted state: the running one, with all that fabricc owns set as planned."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from fabric.compiler import port_settings
from fabric.compiler.intent import Intent, intent_of
from fabric.compiler.port_settings import Context, declared
from fabric.site.dialects import FACTORY_NAME, deadlock_ticks
from fabric.site.model import Site, Switch
from fabric.site.plan import Policy
from fabric.site.ports import Port, sort_ports
from fabric.switch.state import (
    DEFAULT,
    DEFAULT_LANES,
    DEFAULT_PRIORITIES,
    DEFAULT_TIMERS,
    DEFAULT_WATCHDOG,
    Curve,
    Domain,
    DropProfile,
    Interface,
    Lane,
    State,
    Timers,
    Watchdog,
)

MOST_GROUP_MEMBERS = 512


def factory(switch: Switch) -> State:
    """A switch with no QoS, whose routed ports and trunks are as the inventory says."""
    return _factory(switch.ports, switch.routed, tuple(switch.trunks.items()))


def resolve(
    site: Site, switch: Switch, running: State, *, prune: bool = False, remove: bool = False
) -> State:
    """`prune` also cleans the group's members that the inventory lacks; `remove` cleans everything."""
    wanted = _resolve(intent_of(site, switch), nameless(running), prune, remove)
    return replace(wanted, sysname=running.sysname if remove else switch.sysname)


def wanted_from_factory(site: Site, switch: Switch) -> State:
    """Left with the factory's name, so that equal switches get the same object."""
    return _resolve(intent_of(site, switch), factory(switch), False, False)


def nameless(state: State) -> State:
    return state if state.sysname == FACTORY_NAME else replace(state, sysname=FACTORY_NAME)


def stray_members(running: State, policy: Policy, managed: Iterable[Port]) -> tuple[Port, ...]:
    """Members of fabricc's port group that the inventory does not list."""
    group = running.port_group(policy.names.port_group) if policy.names.port_group else None
    return sort_ports(set(running.port_groups[group]).difference(managed)) if group else ()


def lanes_of(policy: Policy) -> tuple[Lane, ...]:
    planned = {
        dscp: Lane(traffic.priority, traffic.color)
        for traffic in policy.classes.values()
        for dscp in traffic.dscp
    }
    return tuple(planned.get(dscp, default) for dscp, default in enumerate(DEFAULT_LANES))


@lru_cache(maxsize=256)
def _factory(
    ports: tuple[Port, ...], routed: frozenset[Port], trunks: tuple[tuple[str, tuple[Port, ...]], ...]
) -> State:
    interfaces: dict[str, Interface] = dict.fromkeys(ports, Interface())
    interfaces |= dict.fromkeys(sort_ports(routed), Interface(routed=True))
    for trunk, members in trunks:
        interfaces[trunk] = Interface(routed=not routed.isdisjoint(members))
        interfaces |= dict.fromkeys(members, Interface(trunk=trunk))
    return State(interfaces=interfaces)


@lru_cache(maxsize=256)
def _resolve(intent: Intent, running: State, prune: bool, remove: bool) -> State:
    policy = intent.applied.policy
    strays = stray_members(running, policy, intent.ports)
    state = _release(running, intent, policy, strays) if prune else running
    members = () if prune else strays
    if remove:
        for group in intent.groups:
            state = _release(state, intent, group.applied.policy, group.ports, everything=True)
        state = _withdraw(state, intent)
    else:
        state = _ports(state, intent)
        state = _ecn(_pfc(_domain(state, policy), running, intent), intent)
        members = sort_ports({*members, *intent.ports})
    return _without_unused(_port_group(state, policy, members), intent)


def _release(
    state: State, intent: Intent, policy: Policy, ports: tuple[Port, ...], everything: bool = False
) -> State:
    interfaces = dict(state.interfaces)
    still_managed = (
        set() if everything else {interfaces[port].trunk for port in intent.ports if port in interfaces}
    )
    for port in filter(interfaces.__contains__, ports):
        interfaces[port] = port_settings.released(interfaces[port], intent.model, policy)
        classifier = interfaces[port].trunk or port
        if "trust" not in policy.keep and classifier in interfaces and classifier not in still_managed:
            interfaces[classifier] = port_settings.unclassified(interfaces[classifier])
    return replace(state, interfaces=interfaces)


def _ports(state: State, intent: Intent) -> State:
    interfaces, profiles = dict(state.interfaces), dict(state.drop_profiles)
    unnamed: dict[Curve, str] = {}
    for group in intent.groups:
        policy = group.applied.policy
        bound = {}
        for queue, (curve, name) in port_settings.markings(policy).items():
            suffix = f"-{len(unnamed) + 1}" if unnamed else ""
            bound[queue] = name or unnamed.setdefault(curve, policy.names.drop_profile + suffix)
            profiles[bound[queue]] = profiles.get(bound[queue], DropProfile())._replace(ecn=curve)
        xoff = port_settings.auto_xoff(len(intent.ports))
        context = Context(group.applied, intent.model, xoff, group.auto_headroom, tuple(bound.items()))
        resolved: dict[Interface, Interface] = {}
        for port in group.ports:
            old = interfaces.get(port) or Interface()
            if not (new := resolved.get(old)):
                new = port_settings.queued(old, context, tuple(state.lossless(old)))
                new = resolved[old] = new if old.trunk else port_settings.classified(new, policy)
            interfaces[port] = new
            if old.trunk:  # a member refuses trust commands, and its trunk refuses the others
                interfaces[old.trunk] = port_settings.classified(
                    interfaces.get(old.trunk, Interface()), policy
                )
    return replace(state, interfaces=interfaces, drop_profiles=profiles)


def _domain(state: State, policy: Policy) -> State:
    if "trust" in policy.keep:
        return state
    name = policy.names.diffserv_domain
    domain = state.domains.get(name, Domain())._replace(lanes=lanes_of(policy))
    return replace(state, domains={**state.domains, name: domain})


def _port_group(state: State, policy: Policy, members: tuple[Port, ...]) -> State:
    if not policy.names.port_group or len(members) > MOST_GROUP_MEMBERS:
        return state
    name = state.port_group(policy.names.port_group) or policy.names.port_group
    groups = {**state.port_groups, name: members}
    return replace(state, port_groups={key: ports for key, ports in groups.items() if ports or key != name})


def _pfc(state: State, running: State, intent: Intent) -> State:
    policy, dialect = intent.applied.policy, intent.model.dialect
    if "pfc" in policy.keep:
        return state
    if not policy.lossless:
        return _without_pfc(state, intent)
    slots = sorted({port.slot for port in intent.ports})
    # A slot without managed ports stays as it is, unless the change takes its last PFC port away.
    ours = (_pfc_slots(running) - _pfc_slots(state)).union(slots)
    first_time = not running.pfc_ports
    priorities = {queue: running.priorities.get(queue, Watchdog()) for queue in policy.lossless}
    state = replace(state, priorities=priorities)
    if dialect.dscp_mapping:
        mapped = dict.fromkeys(slots if policy.pfc.dscp_mapping and policy.trust == "dscp" else (), True)
        state = replace(
            state, dscp_mapping={s: on for s, on in state.dscp_mapping.items() if s not in ours} | mapped
        )
    if dialect.pool_kb:
        kept = {slot: size for slot, size in state.headroom_pools.items() if slot not in ours}
        state = replace(state, headroom_pools=kept | dict(intent.pools))
    if intent.recovery:
        stored = {
            s: declared(intent.recovery, state.recovery.get(s), dialect.recovery, first_time) for s in slots
        }
        state = replace(
            state, recovery={**state.recovery, **{s: value for s, value in stored.items() if value}}
        )
    return _deadlock(state, running, intent, first_time)


def _pfc_slots(state: State) -> set[int]:
    return {port.slot for port in state.pfc_ports if isinstance(port, Port)}


def _deadlock(state: State, running: State, intent: Intent, first_time: bool) -> State:
    deadlock = intent.applied.policy.pfc.deadlock
    if not deadlock:
        return state
    ticks = deadlock_ticks(deadlock.detect_ms, deadlock.recovery_ms)
    times = {state.deadlock_ms(queue, intent.model.dialect) for queue in state.priorities}
    settled = not first_time and state.priorities.keys() <= running.priorities.keys()
    if settled and times == {(deadlock.detect_ms, deadlock.recovery_ms)}:  # perhaps with another interval
        timers, watchdog = Timers(), Watchdog(turn_off=deadlock.turn_off_after)
    elif intent.model.dialect.deadlock_in_ticks and ticks:
        timers, watchdog = Timers(ticks[0]), Watchdog(ticks[1], ticks[2], deadlock.turn_off_after)
    else:
        timers = Timers(None, deadlock.detect_ms, deadlock.recovery_ms)
        watchdog = Watchdog(turn_off=deadlock.turn_off_after)

    def stored(
        wanted: Iterable[int | None], old: Iterable[int | None], defaults: Iterable[int | None], first: bool
    ) -> list[int | None]:
        triples = zip(wanted, old, defaults, strict=True)
        return [
            was if value is None else declared(value, was, default, first) for value, was, default in triples
        ]

    priorities = {
        queue: Watchdog(
            *stored(watchdog, old, DEFAULT_WATCHDOG, first_time or queue not in running.priorities)
        )
        for queue, old in state.priorities.items()
    }
    return replace(
        state, priorities=priorities, timers=Timers(*stored(timers, state.timers, DEFAULT_TIMERS, first_time))
    )


def _without_pfc(state: State, intent: Intent) -> State:
    """The device-wide settings go with the last PFC port, whoever owns it."""
    if state.pfc_ports:
        return state
    return replace(
        state,
        priorities=DEFAULT_PRIORITIES,
        timers=Timers() if intent.applied.policy.pfc.deadlock else state.timers,
        dscp_mapping={},
        headroom_pools={} if intent.model.dialect.pool_kb else state.headroom_pools,
        recovery={} if intent.recovery else state.recovery,
    )


def _ecn(state: State, intent: Intent) -> State:
    policy, dialect = intent.applied.policy, intent.model.dialect
    ecn = None if "ecn" in policy.keep else policy.ecn
    if ecn and ecn.mode == "ai" and policy.lossless:
        queues = {
            queue: "" if model == "default" else model or state.ai_queues.get(queue, "")
            for queue, model in (policy.ai_queues if dialect.ai_ecn_queues else {}).items()
        }
        state = replace(state, ai_service=True, ai_ecn=True, ai_queues=queues)
    elif ecn:
        state = _without_ai_ecn(state)
    if ecn and dialect.ecn_global_switch:
        # The global switch acts on every port, so other people's marking keeps it on, but never turns it on.
        planned = any(port_settings.markings(group.applied.policy) for group in intent.groups)
        state = replace(state, static_ecn=planned or (state.static_ecn and _marks(state)))
    if not dialect.low_latency:
        return state
    low_latency = state.low_latency if policy.low_latency is None else policy.low_latency
    dynamic_off = ecn.mode != "dynamic" if ecn else state.dynamic_ecn_off or state.ai_ecn
    return replace(state, low_latency=low_latency, dynamic_ecn_off=low_latency and dynamic_off)


def _without_ai_ecn(state: State) -> State:
    if not state.ai_ecn and not state.ai_queues:
        return state
    return replace(state, ai_service=state.ai_service_shared, ai_ecn=False, ai_queues={})


def _marks(state: State) -> bool:
    return any(queue.ecn for interface in set(state.interfaces.values()) for queue in interface.queues)


def _withdraw(state: State, intent: Intent) -> State:
    """Take the device-wide settings away, except those that other people's ports still rely on."""
    policy = intent.applied.policy
    name = policy.names.diffserv_domain
    used = any(interface.domain == name for interface in state.interfaces.values())
    if "trust" not in policy.keep and name in state.domains and (name == DEFAULT or not used):
        emptied = Domain(foreign=state.domains[name].foreign)
        domains = {**state.domains, name: emptied}
        if name != DEFAULT and not emptied.foreign:
            del domains[name]
        state = replace(state, domains=domains)
    if "pfc" not in policy.keep:
        state = _without_pfc(state, intent)
    if policy.ecn and "ecn" not in policy.keep:
        state = replace(state, static_ecn=state.static_ecn and _marks(state))
        state = state if state.pfc_ports else _without_ai_ecn(state)
    if policy.low_latency and not state.pfc_ports:
        state = replace(state, low_latency=False, dynamic_ecn_off=False)
    return state


def _without_unused(state: State, intent: Intent) -> State:
    """Delete fabricc's drop profiles that no queue uses any more."""
    policies = [group.applied.policy for group in intent.groups]
    owned = any(policy.ecn and "ecn" not in policy.keep for policy in policies)
    if len(state.drop_profiles) == 1 or not owned:
        return state
    named = {name for policy in policies for _, name in port_settings.markings(policy).values()}
    ours = re.compile(re.escape(intent.applied.policy.names.drop_profile) + r"(-\d+)?")
    unused = set(state.drop_profiles) - _bound(state.interfaces) - {DEFAULT}
    doomed = {
        name
        for name in unused
        if (name in named or ours.fullmatch(name)) and not state.drop_profiles[name].foreign
    }
    return replace(
        state, drop_profiles={name: kept for name, kept in state.drop_profiles.items() if name not in doomed}
    )


def _bound(interfaces: Mapping[str, Interface]) -> set[str | None]:
    return {queue.drop_profile for interface in set(interfaces.values()) for queue in interface.queues}
