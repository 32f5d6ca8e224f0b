"""Each port votes for the plan values that describe it; the majority becomes the plan."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from fabric.compiler.port_settings import auto_xoff, unsettable
from fabric.site.dialects import Dialect
from fabric.site.ports import Port
from fabric.site.units import KB, Size
from fabric.switch.state import Domain, Interface, Queue, State

Setting = tuple[str, int | None]  # its name, and its queue if it has one
Ballot = Mapping[Setting, tuple[Hashable, ...]]  # every value that would do, the simplest first
Values = dict[Setting, Hashable]

PORT_SETTINGS = ("scheduling", "xoff", "xon", "headroom", "guaranteed", "marking")
DIALECT_SETTINGS = ("xoff", "xon", "headroom", "guaranteed", "pool", "recovery", "mode", "marking")


class Amount(NamedTuple):
    """A plan value such as `{dynamic: 6}`."""

    key: str
    value: int


def majority(ballots: Iterable[tuple[Ballot, int]]) -> Values:
    """Ballots come with their weight. A tie goes to the value seen first."""
    votes: dict[Setting, Counter[Hashable]] = {}
    for ballot, weight in ballots:
        for setting, values in ballot.items():
            votes.setdefault(setting, Counter()).update(dict.fromkeys(values, weight))
    return {setting: counts.most_common(1)[0][0] for setting, counts in votes.items()}


def ballots_of(
    state: State, dialect: Dialect, ports: tuple[Port, ...], group: str | None
) -> list[tuple[Ballot, tuple[Port, ...]]]:
    """One ballot for each set of equal ports."""
    alike: dict[Interface, list[Port]] = {}
    for port in ports:
        alike.setdefault(state.interfaces[port], []).append(port)
    # Where most ports use a named PFC profile, that one tells which queues are lossless.
    bindings = (state.interfaces[port].pfc for port in ports)
    profile, _ = Counter(pfc.profile for pfc in bindings if pfc).most_common(1)[0]
    state = replace(state, priorities=state.named_priorities.get(profile, state.priorities))
    device = {
        (name, None): values for name, values in _device(state, dialect, ports, group).items() if values
    }
    return [
        (device | _port(state, dialect, interface, len(ports)), tuple(same))
        for interface, same in alike.items()
    ]


def _device(
    state: State, dialect: Dialect, ports: tuple[Port, ...], group: str | None
) -> dict[str, tuple[Hashable, ...]]:
    slot = ports[0].slot
    marks = any(state.interfaces[port].queues[queue].ecn for port in ports for queue in state.priorities)
    pool, recovery = state.headroom_pools.get(slot), state.recovery.get(slot, dialect.recovery)
    return {
        "group": (group,),
        "lossless": (tuple(state.priorities),),
        "deadlock": (_deadlock(state, dialect),),
        "mode": (
            "ai" if state.ai_ecn else "dynamic" if state.dynamic_ecn else "static" if marks else "none",
        ),
        "low_latency": (state.low_latency,) if dialect.low_latency else (),
        "mapping": (slot in state.dscp_mapping,) if dialect.dscp_mapping else (),
        "pool": (Amount("kb", pool.value // KB) if pool else "auto",) if dialect.pool_kb else (),
        "recovery": (recovery,) if recovery else (),
    }


def _deadlock(state: State, dialect: Dialect) -> tuple[int, int, int] | None:
    """Detection and recovery in ms, and the turn-off count; None if the priorities disagree."""
    found = {
        (*state.deadlock_ms(queue, dialect), own.in_force()[2]) for queue, own in state.priorities.items()
    }
    return found.pop() if len(found) == 1 else None


def _port(
    state: State, dialect: Dialect, interface: Interface, managed: int
) -> dict[Setting, tuple[Hashable, ...]]:
    classifier = state.classifier(interface)
    ballot: dict[Setting, tuple[Hashable, ...]] = {}
    if not classifier.routed:
        ballot["trust", None] = ("dscp" if classifier.trust == "dscp" else "8021p",)
    if classifier.domain != "none":
        ballot["domain", None] = (classifier.domain,)
        ballot["lanes", None] = (state.domains.get(classifier.domain, Domain()).lanes,)
    for number, queue in enumerate(interface.queues):
        ballot["scheduling", number] = ((queue.scheduling, queue.weight if queue.scheduling == "drr" else 1),)
        profile = state.drop_profiles.get(queue.drop_profile or "")
        curve = profile.ecn if profile and queue.ecn else None
        exempt = (
            state.ai_ecn
            and dialect.ai_ecn_queues
            and number in state.priorities
            and number not in state.ai_queues
        )
        ballot["marking", number] = ((curve, queue.drop_profile) if curve else "none" if exempt else None,)
        if interface.pfc and number in state.priorities:
            ballot |= {(name, number): values for name, values in _buffers(queue, dialect, managed).items()}
    return ballot


def _buffers(queue: Queue, dialect: Dialect, managed: int) -> dict[str, tuple[Hashable, ...]]:
    def choices(name: str, key: str, divisor: int = KB) -> tuple[Hashable, ...]:
        size = queue.buffer(name, dialect)
        if not size or size == dialect.queue_defaults.get(name) or name in unsettable(queue, dialect):
            return ("default",)
        return (_amount(size, key, divisor),)

    xoff = choices("xoff", "static_kb")
    if dialect.queue_defaults and xoff == ("default",):
        xoff = ("auto",)
    elif not dialect.queue_defaults and queue.xoff == Size(auto_xoff(managed), "dynamic"):
        xoff = ("auto", *xoff)
    xon = choices("xon", "offset_kb" if dialect.xon == "offset" else "static_kb")
    if dialect.xon == "threshold" and queue.xon and xoff != ("auto",):
        xon = (_amount(queue.xon, "static_kb", KB),)  # beside a set xoff, `default` would derive another
    return {
        "xoff": xoff,
        "xon": xon,
        "headroom": choices("headroom", "kb"),
        "guaranteed": choices("guaranteed", "bytes", 1),
    }


def _amount(size: Size, key: str, divisor: int) -> Amount:
    if size.unit == "bytes":
        return Amount(key, size.value // divisor)
    return Amount("dynamic" if size.unit == "dynamic" else "static_cells", size.value)
