"""The ingress thresholds of a lossless queue, and the pool that its headroom comes from."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from fabric.qos import buffer_limits
from fabric.qos.intent import PortPlan, SwitchPlan, buffers_of, declared
from fabric.qos.setting import Edit, PortChange, PortSetting, SwitchSetting, Turn, always
from fabric.qos.spelling import with_unit
from fabric.qos.state import BUFFERS, Interface, Queue, State
from fabric.qos.votes import Answer, Question, RunningPort, Vote
from fabric.site.catalogue import Model
from fabric.site.dialects import Dialect
from fabric.site.plan import Buffers, Bytes, Kilobytes, Threshold, Xon
from fabric.site.units import KB, Size, kilobytes, size_of

WIDEST_V200_CELL = 288

_SIZE = r"(dynamic \d{1,9}|(?:static )?\d{1,9}(?: (?:cells|bytes|kbytes|mbytes))?)"
_LINE = (
    rf"dcb pfc buffer ([0-7])(?= )(?: guaranteed {_SIZE})?(?: xon {_SIZE})?(?: xoff {_SIZE})?"
    rf"(?: xon offset {_SIZE})?(?: hdrm {_SIZE})?"
)
_KEYWORDS = {"guaranteed": "guaranteed", "headroom": "hdrm"}


def auto_xoff(ports: int) -> int:
    """V200's index: the vendor's up to 16 ports, then one that keeps within four fifths of the buffer."""
    return 6 if ports < 8 else 5 if ports <= 16 else 4 if ports <= 32 else 3


def unsettable(queue: Queue, dialect: Dialect) -> list[str]:
    """The buffer settings that a queue has, but for which the dialect has no known command."""
    commands = {"xon": dialect.xon, "headroom": dialect.headroom_kb, "guaranteed": dialect.guaranteed_bytes}
    return [name for name, command in commands.items() if getattr(queue, name) and not command]


def _read(interface: Interface, queue: str, *texts: str | None) -> Interface:
    guaranteed, xon, xoff, offset, headroom = texts
    values = {
        "guaranteed": _read_size(guaranteed, "bytes"),
        "xon": _read_size(xon or offset, "kbytes"),
        "xon_is_offset": bool(offset and not xon),
        "xoff": _read_size(xoff, "kbytes"),
        "headroom": _read_size(headroom, "kbytes"),
    }
    return interface.with_queue(int(queue), **{name: value for name, value in values.items() if value})


def _read_size(text: str | None, default_unit: str) -> Size | None:
    if not text:
        return None
    first, _, second = text.removeprefix("static ").partition(" ")
    return Size(int(second), "dynamic") if first == "dynamic" else size_of(int(first), second or default_unit)


def _planned(interface: Interface, plan: PortPlan) -> Interface:
    pausing = plan.protected if plan.protected and plan.policy.keeps("pfc.profile") else plan.policy.lossless
    sizes = {
        traffic.priority: _sizes(buffers_of(plan.policy, traffic), plan)
        for traffic in sorted(plan.policy.classes.values(), key=lambda traffic: traffic.pfc is not None)
        if traffic.lossless and traffic.priority in pausing
    }
    return interface.with_each_queue(
        lambda n, queue: _buffered(queue, plan.switch.intent.model, sizes.get(n, {}), n not in plan.protected)
    )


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


def _sizes(buffers: Buffers, plan: PortPlan) -> dict[str, Size | None]:
    model, guaranteed = plan.switch.intent.model, buffers.guaranteed
    xoff = _threshold(buffers.xoff, model) if isinstance(buffers.xoff, Threshold) else None
    if buffers.xoff == "auto" and "xoff" not in model.dialect.queue_defaults:
        xoff = Size(auto_xoff(len(plan.switch.intent.ports)), "dynamic")
    headroom = kilobytes(buffers.headroom.kb) if isinstance(buffers.headroom, Kilobytes) else None
    return {
        "xoff": xoff,
        "xon": _xon(buffers.xon if isinstance(buffers.xon, Xon) else None, xoff, model.dialect),
        "headroom": plan.auto_headroom if buffers.headroom == "auto" else headroom,
        "guaranteed": Size(guaranteed.bytes, "bytes") if isinstance(guaranteed, Bytes) else None,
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


def _edits(dialect: Dialect, old: Interface, new: Interface) -> Iterator[Edit]:
    """What goes is undone before PFC is bound; what stays is sent again after a new binding."""
    resend = bool(old.pfc and new.pfc and old.pfc != new.pfc)
    for number, (was, queue) in enumerate(zip(old.queues, new.queues, strict=True)):
        if was != queue or resend:
            yield from _threshold_edits(dialect, number, was, queue, resend)
            yield from _size_edits(dialect, number, was, queue, resend)


def _threshold_edits(dialect: Dialect, number: int, old: Queue, new: Queue, resend: bool) -> Iterator[Edit]:
    """Xoff and xon share one command."""
    was_xoff, xoff = (queue.buffer("xoff", dialect) for queue in (old, new))
    was_xon, xon = (queue.buffer("xon", dialect) if dialect.xon else None for queue in (old, new))
    edit = Edit(was_xoff, xoff, None, f"the xoff of queue {number}")
    if was_xoff == xoff and was_xon != xon:
        edit = Edit(was_xon, xon, None, f"the xon of queue {number}")
    changed = (was_xoff, was_xon) != (xoff, xon)
    if not (new.xoff or (new.xon and dialect.xon)):
        if changed:
            was = was_xoff, was_xon
            yield edit._replace(command=_undo_thresholds(dialect, number, *was), undoes=was)
    elif changed or resend or (new.xoff and not old.xoff):
        needs_xon = dialect.xon == "threshold" or new.xon or was_xon != xon
        if new.xon_is_offset:  # a line without the offset may reset it, even one that no plan can set
            xon = new.xon
        command = _thresholds(dialect, number, xoff, xon if needs_xon else None)
        yield edit._replace(command=command, turn=Turn.FOLLOW)


def _thresholds(dialect: Dialect, number: int, xoff: Size | None, xon: Size | None) -> str:
    if dialect.xon == "threshold":
        return f"dcb pfc buffer {number} xon {_spelt(xon)} xoff {_spelt(xoff)}"
    return f"dcb pfc buffer {number} xoff {_spelt(xoff)}" + (f" xon offset {with_unit(xon)}" if xon else "")


def _undo_thresholds(dialect: Dialect, number: int, xoff: Size | None, xon: Size | None) -> str:
    if dialect.xon == "threshold":
        return f"undo {_thresholds(dialect, number, xoff, xon)}"
    return f"undo dcb pfc buffer {number}" + (" xoff" if dialect.xon else "")  # unconfirmed on V200


def _spelt(size: Size | None) -> str:
    assert size, "a dialect with xon has defaults for both"
    return f"dynamic {size.value}" if size.unit == "dynamic" else f"static {with_unit(size)}"


def _size_edits(dialect: Dialect, number: int, old: Queue, new: Queue, resend: bool) -> Iterator[Edit]:
    for name, keyword in _KEYWORDS.items():
        was, size = old.buffer(name, dialect), getattr(new, name)
        line, label = f"dcb pfc buffer {number} {keyword}", f"the {name} buffer of queue {number}"
        if name not in dialect.queue_defaults:  # no command is known
            continue
        if size and (size != getattr(old, name) or resend):
            yield Edit(was, size, f"{line} {with_unit(size)}", label, Turn.FOLLOW)
        elif not size and was != dialect.queue_defaults[name]:
            yield Edit(was, dialect.queue_defaults[name], f"undo {line}", label)


def _moves_headroom(port: PortChange) -> bool:
    was, now = (
        [queue.buffer("headroom", port.dialect) for queue in own.queues] for own in (port.old, port.new)
    )
    return any(was[number] != now[number] for number in port.protected)


def _votes(port: RunningPort) -> Iterator[Vote]:
    for number in port.state.priorities if port.interface.pfc else ():
        for name, values in _plan_values(
            port.interface.queues[number], port.dialect, len(port.managed)
        ).items():
            yield Question(name, number, by_dialect=True), [Answer(pfc={name: value}) for value in values]


def _plan_values(queue: Queue, dialect: Dialect, managed: int) -> dict[str, list[object]]:
    def value(name: str, key: str) -> object:
        size = queue.buffer(name, dialect)
        at_default = size == dialect.queue_defaults.get(name) or name in unsettable(queue, dialect)
        return _amount(size, key) if size and not at_default else "default"

    xoff = [value("xoff", "static_kb")]
    if dialect.queue_defaults and xoff == ["default"]:
        xoff = ["auto"]
    elif not dialect.queue_defaults and queue.xoff == Size(auto_xoff(managed), "dynamic"):
        xoff = ["auto", *xoff]
    xon = value("xon", "offset_kb" if dialect.xon == "offset" else "static_kb")
    if dialect.xon == "threshold" and queue.xon and xoff != ["auto"]:
        xon = _amount(queue.xon, "static_kb")  # beside a set xoff, `default` would derive another
    return {
        "xoff": xoff,
        "xon": [xon],
        "headroom": [value("headroom", "kb")],
        "guaranteed": [value("guaranteed", "bytes")],
    }


def _amount(size: Size, key: str) -> dict[str, int]:
    if size.unit == "bytes":
        return {key: size.value // (1 if key == "bytes" else KB)}
    return {"dynamic" if size.unit == "dynamic" else "static_cells": size.value}


THRESHOLDS = PortSetting(
    fields=("Queue.xoff", "Queue.xon", "Queue.xon_is_offset", "Queue.headroom", "Queue.guaranteed"),
    label="the PFC thresholds",
    key=("pfc",),
    keep="pfc.buffers",
    stage="queues",
    reads={_LINE: _read},
    declared=always,
    planned=_planned,
    edits=_edits,
    excluded_by=(),
    loses=_moves_headroom,
    limits=buffer_limits.of_thresholds,
    recover=_votes,
)


def _pooled(state: State, plan: SwitchPlan) -> State:
    if not plan.policy.lossless or not plan.dialect.pool_kb:
        return _unpooled(state, plan)
    return replace(
        state, headroom_pools=plan.of_other_slots(state, state.headroom_pools) | dict(plan.intent.pools)
    )


def _unpooled(state: State, plan: SwitchPlan) -> State:
    return replace(state, headroom_pools={}) if plan.dialect.pool_kb and not state.pfc_ports else state


def _pool_edits(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    for slot in sorted({*old.headroom_pools, *new.headroom_pools}):
        was, size = old.headroom_pools.get(slot), new.headroom_pools.get(slot)
        label = f"the headroom pool of slot {slot}"
        if size and size != was:
            command = f"qos buffer headroom-pool size {with_unit(size, 'mbytes')} slot {slot}"
            yield Edit(was, size, command, label, Turn.RESERVE)
        elif not size:
            yield Edit(was, None, f"undo qos buffer headroom-pool slot {slot}", label, Turn.FOLLOW)


def _resizes_pool(port: PortChange) -> bool:
    slot = port.slot
    return slot is not None and port.before.headroom_pools.get(slot) != port.after.headroom_pools.get(slot)


def _pool_votes(port: RunningPort) -> Iterator[Vote]:
    if port.dialect.pool_kb:
        pool = port.state.headroom_pools.get(port.managed[0].slot)
        yield (
            Question("pool", by_dialect=True),
            [Answer(pfc={"headroom_pool": _amount(pool, "kb") if pool else "auto"})],
        )


POOL = SwitchSetting(
    fields=("State.headroom_pools",),
    label="the headroom pool",
    key=("pfc", "headroom_pool"),
    keep="pfc.buffers",
    stage="queues",
    reads={
        r"qos buffer headroom-pool size (\d{1,9}) (kbytes|mbytes) slot (\d{1,3})": (
            lambda state, _, size, unit, slot: state.put(
                "headroom_pools", int(slot), size_of(int(size), unit)
            )
        )
    },
    block=(),
    planned=_pooled,
    removed=_unpooled,
    edits=_pool_edits,
    loses=lambda port: bool(port.protected) and _resizes_pool(port),
    reaches=lambda port: bool(port.old.pfc) and _resizes_pool(port),
    limits=buffer_limits.of_pool,
    recover=_pool_votes,
)
