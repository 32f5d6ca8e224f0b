"""What a commit can cost the traffic that runs through a switch."""

from collections.abc import Collection

from fabric.site.dialects import Dialect
from fabric.site.ports import Port
from fabric.switch.state import Domain, Interface, State


def loses(dialect: Dialect, origin: State, before: State, after: State) -> bool:
    """Whether a queue that was lossless when the change began, at `origin`, may drop packets in this step."""
    if _port_facing(before) == _port_facing(after):
        return False
    slots = _edited_slots(before, after)
    judged = set()
    for name, interface in origin.interfaces.items():
        if not interface.pfc or not (protected := origin.lossless(interface).keys()):
            continue
        if isinstance(name, Port) and name.slot in slots:
            return True
        old, new = before.interfaces[name], after.interfaces[name]
        if (key := (id(interface), id(old), id(new))) not in judged:
            judged.add(key)
            if _port_loses(dialect, protected, before, old, after, new):
                return True
    return False


def remapped(origin: State, target: State, interface: str) -> dict[int, tuple[int, int]]:
    """The lossless DSCPs that enter another queue afterwards, with the old and the new queue."""
    old = origin.interfaces[interface]
    was, now = origin.lanes(old), target.lanes(target.interfaces[interface])
    protected = origin.lossless(old)
    pairs = enumerate(zip(was or (), now or (), strict=False))
    return {dscp: (a.queue, b.queue) for dscp, (a, b) in pairs if a.queue != b.queue and a.queue in protected}


def capped(state: State, interface: Interface) -> set[int]:
    """The lossless queues that the global ECN switch limits to 0.5 MB: those with no ECN or WRED setting."""
    if not state.static_ecn:
        return set()
    marked = state.ai_queues if state.ai_ecn else {}
    return {n for n in state.lossless(interface) if not interface.queues[n].drop_profile and n not in marked}


def bystanders(before: State, after: State, ours: Collection[str]) -> list[str]:
    """Ports that fabricc does not manage, but whose domain, trunk, profile, slot or buffer limit it edits."""
    slots = _edited_slots(before, after)
    trunks = {interface.trunk for interface in before.interfaces.values()}
    hit: dict[int, bool] = {}
    found = []
    for name, interface in before.interfaces.items():
        if name not in ours and name not in trunks:
            if id(interface) not in hit:
                edited = _borrowed(before, interface) != _borrowed(after, interface)
                hit[id(interface)] = edited or bool(capped(after, interface) - capped(before, interface))
            if hit[id(interface)] or (interface.pfc and isinstance(name, Port) and name.slot in slots):
                found.append(name)
    return found


def _edited_slots(before: State, after: State) -> set[int]:
    pools = before.headroom_pools.items() ^ after.headroom_pools.items()
    return {slot for slot, _ in pools} | (before.dscp_mapping.keys() ^ after.dscp_mapping.keys())


def _port_facing(state: State) -> tuple[object, ...]:
    by_slot = state.headroom_pools, state.dscp_mapping
    ecn = state.static_ecn, state.ai_ecn, state.ai_queues
    return state.interfaces, state.domains, state.priorities.keys(), by_slot, ecn


def _port_loses(
    dialect: Dialect, protected: Collection[int], before: State, old: Interface, after: State, new: Interface
) -> bool:
    was_lossless, lossless = before.lossless(old).keys(), after.lossless(new).keys()
    if old.pfc != new.pfc or any(queue in was_lossless and queue not in lossless for queue in protected):
        return True
    if not (capped(after, new) - capped(before, old)).isdisjoint(protected):
        return True
    was, now = before.lanes(old), after.lanes(new)
    if was and now:
        if any(a.queue != b.queue and a.queue in protected for a, b in zip(was, now, strict=True)):
            return True
    elif was or now or _by_8021p(before, old) != _by_8021p(after, new):
        return True
    # A queue that is only now being prepared for lossless traffic carries none yet.
    return any(
        (a.scheduling != b.scheduling and (number in protected or number not in lossless))
        or (a.buffer("headroom", dialect) != b.buffer("headroom", dialect) and number in protected)
        for number, (a, b) in enumerate(zip(old.queues, new.queues, strict=True))
    )


def _by_8021p(state: State, interface: Interface) -> tuple[str, list[str]] | None:
    """The tag and the table that pick the queue where DSCP does not; None if nothing is trusted."""
    classifier = state.classifier(interface)
    if classifier.domain == "none":
        return None
    lines = state.domains.get(classifier.domain, Domain()).foreign
    return classifier.trust, [line for line in lines if line.startswith("8021p-inbound")]


def _borrowed(state: State, interface: Interface) -> tuple[object, ...]:
    """All that a port takes from objects which it shares with others."""
    classifier = state.classifier(interface)
    ignores_domain = classifier.domain == "default" and state.lanes(interface) is None
    watchdogs = {queue: own.in_force() for queue, own in state.lossless(interface).items()}
    return (
        classifier.trust,
        None if ignores_domain else state.domains.get(classifier.domain),
        watchdogs,
        state.timers.in_force() if watchdogs else None,
        [state.drop_profiles.get(queue.drop_profile) for queue in interface.queues if queue.drop_profile],
    )
