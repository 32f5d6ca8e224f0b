"""What a policy means for one port."""

import math
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from fabric.compiler.intent import buffers_of
from fabric.site.catalogue import Model
from fabric.site.dialects import Dialect
from fabric.site.overrides import Applied
from fabric.site.plan import Buffers, Bytes, Kilobytes, Marking, Policy, Threshold, Xon
from fabric.site.units import KB, Size, kilobytes
from fabric.switch.state import BUFFERS, DEFAULT, DEFAULT_TRUST, Curve, Interface, PfcBinding, Queue

CONTROL_QUEUES = (6, 7)
WIDEST_V200_CELL = 288

Value = TypeVar("Value")


def declared(
    value: Value | None, running: Value | None, default: Value | None, first_time: bool
) -> Value | None:
    """The value to store. An assumed default is trusted only once the feature has been set up."""
    return running if not first_time and running is None and value == default else value


def auto_xoff(managed_ports: int) -> int:
    """The V200 index that keeps all ports together within four fifths of the shared buffer."""
    return 6 if managed_ports < 8 else 5 if managed_ports <= 16 else 4 if managed_ports <= 32 else 3


def classified(interface: Interface, policy: Policy) -> Interface:
    if "trust" in policy.keep:
        return interface
    # A routed port trusts DSCP already, and refuses the command.
    trust = interface.trust if interface.routed else "dscp" if policy.trust == "dscp" else DEFAULT_TRUST
    return interface._replace(trust=trust, domain=policy.names.diffserv_domain)


def unclassified(interface: Interface) -> Interface:
    return interface._replace(trust=DEFAULT_TRUST, domain=DEFAULT)


class Context(NamedTuple):
    """All that decides a port's queues, besides what it runs."""

    applied: Applied
    model: Model
    auto_xoff: int
    auto_headroom: Size | None
    profiles: tuple[tuple[int, str], ...]  # the drop profile of each queue with static ECN


@lru_cache(maxsize=4096)
def queued(interface: Interface, context: Context, protected: tuple[int, ...]) -> Interface:
    """Scheduling, PFC and ECN. `protected` queues have PFC already."""
    policy, profiles = context.applied.policy, dict(context.profiles)
    queues = list(interface.queues)
    if "scheduling" not in policy.keep:
        queues = [queue._replace(**_scheduling(policy, number)) for number, queue in enumerate(queues)]
    if "pfc" not in policy.keep:
        interface = interface._replace(pfc=PfcBinding() if policy.lossless else None)
        sizes = {
            traffic.priority: _sizes(buffers_of(policy, traffic), context)
            for traffic in sorted(policy.classes.values(), key=lambda traffic: traffic.pfc is not None)
            if traffic.lossless
        }
        queues = [
            _buffered(queue, context.model, sizes.get(number, {}), number not in protected)
            for number, queue in enumerate(queues)
        ]
    if policy.ecn and "ecn" not in policy.keep:
        # WRED without marking is no ECN, and stays, unless it would drop lossless traffic.
        queues = [
            queue._replace(drop_profile=profiles.get(number), ecn=number in profiles)
            if queue.ecn or number in profiles or number in policy.lossless
            else queue
            for number, queue in enumerate(queues)
        ]
    return interface._replace(queues=tuple(queues))


def released(interface: Interface, model: Model, policy: Policy) -> Interface:
    """The port without what fabricc set on it."""
    queues = list(interface.queues)
    if "scheduling" not in policy.keep:
        queues = [queue._replace(scheduling="pq", weight=1) for queue in queues]
    if "pfc" not in policy.keep:
        interface = interface._replace(pfc=None)
        queues = [_buffered(queue, model, {}, False) for queue in queues]
    if policy.ecn and "ecn" not in policy.keep:
        queues = [queue._replace(drop_profile=None, ecn=False) if queue.ecn else queue for queue in queues]
    return interface._replace(queues=tuple(queues))


def markings(policy: Policy) -> dict[int, tuple[Curve, str | None]]:
    """Each queue with static ECN: its curve, and its drop profile if the plan names one."""
    if not policy.ecn or "ecn" in policy.keep:
        return {}
    static = policy.ecn if policy.ecn.mode == "static" else None
    found = {}
    for traffic in sorted(policy.classes.values(), key=lambda traffic: traffic.ecn is not None):
        own = traffic.ecn if isinstance(traffic.ecn, Marking) else None
        marking = own or (static if traffic.lossless and traffic.ecn is None else None)
        if marking:
            found[traffic.priority] = (curve_of(marking), marking.profile)
    return dict(sorted(found.items()))


def curve_of(marking: Marking) -> Curve:
    def limit(end: str) -> Size:
        if (kb := getattr(marking, f"{end}_kb")) is not None:
            return kilobytes(kb)
        sizes = (Size(getattr(marking, f"{end}_{unit}"), unit) for unit in ("bytes", "cells", "percent"))
        return next(size for size in sizes if size.value is not None)

    return Curve(limit("low"), limit("high"), marking.probability or 100)


def unsettable(queue: Queue, dialect: Dialect) -> list[str]:
    """The buffer settings that a queue has, but for which the dialect has no known command."""
    commands = {"xon": dialect.xon, "headroom": dialect.headroom_kb, "guaranteed": dialect.guaranteed_bytes}
    return [name for name, command in commands.items() if getattr(queue, name) and not command]


def _scheduling(policy: Policy, queue: int) -> dict[str, Any]:
    classes = [traffic for traffic in policy.classes.values() if traffic.priority == queue]
    if classes:
        traffic = max(
            classes, key=lambda traffic: (traffic.weight is not None, traffic.scheduling is not None)
        )
        scheduling, weight = traffic.scheduler, traffic.weight or 1
    elif queue not in CONTROL_QUEUES:
        scheduling, weight = policy.other_queues.scheduling, policy.other_queues.weight
    else:
        scheduling, weight = "pq", 1
    return {"scheduling": scheduling, "weight": weight if scheduling == "drr" else 1}


def _buffered(queue: Queue, model: Model, sizes: Mapping[str, Size | None], first_time: bool) -> Queue:
    dialect = model.dialect
    if queue.xoff and queue.xoff.unit == "bytes" and _cells(queue.xoff.value, model) == sizes.get("xoff"):
        sizes = {**sizes, "xoff": queue.xoff}  # the same threshold in another unit
    if unsettable(queue, dialect):  # the only undo would take those settings too
        return queue._replace(xoff=sizes.get("xoff") or queue.xoff)
    stored: dict[str, Any] = {
        name: declared(sizes.get(name), getattr(queue, name), dialect.queue_defaults.get(name), first_time)
        for name in BUFFERS
    }
    return queue._replace(**stored, xon_is_offset=bool(stored["xon"]) and dialect.xon == "offset")


def _sizes(buffers: Buffers, context: Context) -> dict[str, Size | None]:
    dialect = context.model.dialect
    xoff = _threshold(buffers.xoff, context.model) if isinstance(buffers.xoff, Threshold) else None
    if buffers.xoff == "auto" and "xoff" not in dialect.queue_defaults:
        xoff = Size(context.auto_xoff, "dynamic")
    headroom = kilobytes(buffers.headroom.kb) if isinstance(buffers.headroom, Kilobytes) else None
    return {
        "xoff": xoff,
        "xon": _xon(buffers.xon if isinstance(buffers.xon, Xon) else None, xoff, dialect),
        "headroom": context.auto_headroom if buffers.headroom == "auto" else headroom,
        "guaranteed": Size(buffers.guaranteed.bytes, "bytes")
        if isinstance(buffers.guaranteed, Bytes)
        else None,
    }


def _threshold(threshold: Threshold, model: Model) -> Size:
    if threshold.dynamic is not None:
        return Size(threshold.dynamic, "dynamic")
    if threshold.static_kb is None:
        return Size(threshold.static_cells or 0, "cells")
    if model.dialect.xoff_static_kb:
        return kilobytes(threshold.static_kb)
    return _cells(threshold.static_kb * KB, model)


def _cells(size_bytes: int, model: Model) -> Size:
    return Size(math.ceil(size_bytes / (model.cell_bytes or WIDEST_V200_CELL)), "cells")


def _xon(xon: Xon | None, xoff: Size | None, dialect: Dialect) -> Size | None:
    if xon:
        kb = xon.static_kb or xon.offset_kb or 0
        return kilobytes(kb) if xon.dynamic is None else Size(xon.dynamic, "dynamic")
    if not xoff or dialect.xon != "threshold":
        return None
    # The command needs both: one step lower, or four fifths as in the device's own 100 and 125 KB.
    if xoff.unit == "dynamic":
        return Size(max(xoff.value - 1, 0), "dynamic")
    return kilobytes(max(xoff.value // KB * 4 // 5, 1))
