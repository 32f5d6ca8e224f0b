"""All that the site asks of one switch, as a value, so that equal switches can share their work."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeVar

from fabric.grouping import by_key
from fabric.qos import headroom
from fabric.qos.state import DEFAULT, PfcBinding, State
from fabric.site.catalogue import Model
from fabric.site.dialects import Dialect
from fabric.site.model import Site, Switch
from fabric.site.overrides import Applied
from fabric.site.plan import Buffers, Kilobytes, Policy, TrafficClass
from fabric.site.ports import Port, sort_ports
from fabric.site.units import KB, MB, Size, kilobytes

ADVISED_POOL_BYTES = 4 * MB
MOST_DISTINCT_HEADROOMS = 24  # a V300-B switch holds 31, and explicit values need room too

Value = TypeVar("Value")


class PortIntent(NamedTuple):
    applied: Applied
    auto_headroom: Size | None
    ports: tuple[Port, ...]


class Intent(NamedTuple):
    model: Model
    applied: Applied
    ports: tuple[Port, ...]
    groups: tuple[PortIntent, ...]
    pools: tuple[tuple[int, Size], ...]  # by slot
    recovery: str | None
    uplinks: tuple[Port, ...]  # only where the plan has deadlock prevention
    breakout: tuple[tuple[Port, int], ...]

    @property
    def port_policies(self) -> list[Policy]:
        return [group.applied.policy for group in self.groups]


class SwitchPlan(NamedTuple):
    intent: Intent
    running: State
    prune: bool

    @property
    def policy(self) -> Policy:
        return self.intent.applied.policy

    @property
    def dialect(self) -> Dialect:
        return self.intent.model.dialect

    @property
    def binding(self) -> PfcBinding:
        """What a port gets. Where the plan keeps the profile, that is what most of the ports have."""
        if self.policy.keeps("pfc.profile"):
            ports = (self.running.interfaces.get(port) for port in self.intent.ports)
            for usual, _ in Counter(port.pfc for port in ports if port and port.pfc).most_common(1):
                return usual
        return PfcBinding(self.policy.pfc.profile or DEFAULT)

    @property
    def first_time(self) -> bool:
        return not self.running.pfc_ports

    @property
    def slots(self) -> list[int]:
        return sorted({port.slot for port in self.intent.ports})

    def of_other_slots(self, state: State, by_slot: Mapping[int, Value]) -> dict[int, Value]:
        """A slot without managed ports stays as it is, unless the change takes its last PFC port away."""
        was, now = ({p.slot for p in own.pfc_ports if isinstance(p, Port)} for own in (self.running, state))
        return {slot: value for slot, value in by_slot.items() if slot not in (was - now).union(self.slots)}


class PortPlan(NamedTuple):
    """All that decides a port's settings, besides what it runs."""

    switch: SwitchPlan
    policy: Policy
    auto_headroom: Size | None
    protected: Collection[int]  # the queues that have PFC already
    releasing: bool  # the policy is an empty one


def declared(value: Value | None, running: Value | None, default: Value | None, first: bool) -> Value | None:
    """The value to store. An assumed default is trusted only once the feature has been set up."""
    return running if not first and running is None and value == default else value


def intent_of(site: Site, switch: Switch) -> Intent:
    applied = site.policies.of_switch(switch)
    by_policy = site.policies.of_ports(switch)
    in_flight = _in_flight(site, switch, by_policy) if switch.dialect.headroom_kb else {}
    groups = tuple(
        PortIntent(port_applied, size, ports)
        for port_applied, all_ports in by_policy.items()
        for size, ports in _by_headroom(switch, port_applied.policy, all_ports, in_flight).items()
    )
    pools = _pools(switch, applied.policy, groups, in_flight)
    above = sort_ports(map(Port, site.uplinks(switch.name))) if applied.policy.pfc.deadlock_prevention else ()
    recovery, splits = _recovery(site, switch, applied.policy), tuple(switch.breakout.items())
    return Intent(switch.model, applied, switch.ports, groups, pools, recovery, above, splits)


def buffers_of(policy: Policy, traffic: TrafficClass) -> Buffers:
    """A class's thresholds: its own, and the plan's for the rest."""
    if not traffic.pfc:
        return policy.pfc
    return policy.pfc.model_copy(
        update={name: getattr(traffic.pfc, name) for name in traffic.pfc.model_fields_set}
    )


def _lossless_buffers(policy: Policy) -> list[Buffers]:
    return [buffers_of(policy, traffic) for traffic in policy.classes.values() if traffic.lossless]


def _in_flight(site: Site, switch: Switch, by_policy: dict[Applied, tuple[Port, ...]]) -> dict[Port, int]:
    known: dict[tuple[int, float, int], int] = {}
    by_port = {}
    for applied, ports in by_policy.items():
        delay = applied.policy.pfc.peer_delay_bytes
        for port in ports:
            # A lane of unknown speed is sized as its parent, which errs on the safe side.
            key = (switch.speed(port) or port.gbps, headroom.cable_length(site, switch, port)[0], delay)
            if key not in known:
                known[key] = headroom.in_flight(key[0], key[1], site.plan.mtu, delay)
            by_port[port] = known[key]
    return by_port


def _by_headroom(
    switch: Switch, policy: Policy, ports: tuple[Port, ...], in_flight: dict[Port, int]
) -> dict[Size | None, tuple[Port, ...]]:
    """`auto` covers the smallest frames: with a shared pool, a queue's headroom is only a limit."""
    legal = switch.dialect.headroom_kb
    if not legal or all(buffers.headroom != "auto" for buffers in _lossless_buffers(policy)):
        return {None: ports}
    needs = {port: _occupied(switch, in_flight[port], headroom.WORST_FRAME) for port in ports}
    step = KB
    while len({math.ceil(need / step) for need in needs.values()}) > MOST_DISTINCT_HEADROOMS:
        step *= 2
    groups = by_key((_within(legal, math.ceil(need / step) * step), port) for port, need in needs.items())
    return {size: tuple(members) for size, members in groups.items()}


def _pools(
    switch: Switch, policy: Policy, groups: tuple[PortIntent, ...], in_flight: dict[Port, int]
) -> tuple[tuple[int, Size], ...]:
    """`auto` is the vendor's advice, or more if every port pausing at once needs more."""
    legal, declared = switch.dialect.pool_kb, policy.pfc.headroom_pool
    if not legal or not policy.lossless:
        return ()
    slots = sorted({port.slot for port in switch.ports})
    if isinstance(declared, Kilobytes):
        return tuple((slot, kilobytes(declared.kb)) for slot in slots)
    if not switch.dialect.pool_required:
        return ()
    needs: Counter[int] = Counter()
    least = ADVISED_POOL_BYTES
    for applied, auto_headroom, ports in groups:
        limits = (buffers.headroom for buffers in _lossless_buffers(applied.policy))
        least = max(least, *(limit.kb * KB for limit in limits if isinstance(limit, Kilobytes)), 0)
        least = max(least, auto_headroom.value if auto_headroom else 0)
        queues = len(applied.policy.lossless)
        for port in ports:
            needs[port.slot] += queues * _occupied(switch, in_flight[port], headroom.TYPICAL_FRAME)
    return tuple((slot, _within(legal, math.ceil(max(needs[slot], least) / MB) * MB)) for slot in slots)


def _occupied(switch: Switch, in_flight: int, smallest_frame: int) -> int:
    return headroom.headroom_bytes(
        in_flight, switch.model.cell_bytes or 320, smallest_frame
    )  # the largest known


def _within(legal_kb: range, size_bytes: int) -> Size:
    return kilobytes(min(max(size_bytes // KB, legal_kb[0]), legal_kb[-1]))


def _recovery(site: Site, switch: Switch, policy: Policy) -> str | None:
    if not switch.dialect.recovery:
        return None
    if policy.pfc.recovery != "auto":
        return policy.pfc.recovery
    demanded = any(dialect.demands_discard for dialect in site.dialects)
    return "discard" if demanded and not switch.dialect.demands_discard else None
