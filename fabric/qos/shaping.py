"""Queue shaping: a cap on a queue's rate. It delays packets, so on a lossless queue it causes pauses."""

import re
from collections.abc import Iterator

from fabric.qos.intent import PortPlan
from fabric.qos.limits import Problem, within
from fabric.qos.setting import Edit, PortChange, PortSetting
from fabric.qos.state import Interface, Queue
from fabric.qos.votes import Answer, Question, RunningPort, Vote
from fabric.site.dialects import Dialect
from fabric.site.plan import Policy, TrafficClass

_RATE = re.compile(r"[cp]ir (\d{1,12})(?: ([kmg]bps))?")
_KBPS = {"": 1, "kbps": 1, "mbps": 1000, "gbps": 1_000_000}
# V300-B serves what is within the CIR by strict priority, so the least CIR leaves the scheduling as planned.
_LEAST_CIR_KBPS = 64
_LEAST_GBPS, _MOST_GBPS = _LEAST_CIR_KBPS / _KBPS["gbps"], 400


def cap(shaper: str | None) -> tuple[str, float] | None:
    """A shaper's limit as the plan's key and value: its PIR, or else its CIR."""
    if not shaper:
        return None
    rate, unit = _RATE.findall(shaper)[-1]
    if shaper.startswith("percent"):
        return ("max_percent", int(rate)) if int(rate) < 100 else None
    return "max_gbps", int(rate) * _KBPS[unit] / _KBPS["gbps"]


def lines(interface: Interface) -> Iterator[str]:
    return (f"qos queue {n} shaping {own.shaper}" for n, own in enumerate(interface.queues) if own.shaper)


def _shaper(traffic: TrafficClass) -> str | None:
    if traffic.max_gbps:
        kbps = round(traffic.max_gbps * _KBPS["gbps"])
        unit = next(unit for unit in ("gbps", "mbps", "kbps") if kbps % _KBPS[unit] == 0)
        return f"cir {_LEAST_CIR_KBPS} kbps pir {kbps // _KBPS[unit]} {unit}"
    return None if traffic.max_percent in (None, 100) else f"percent cir 1 pir {traffic.max_percent}"


def _planned(interface: Interface, plan: PortPlan) -> Interface:
    def shaped(number: int, queue: Queue) -> Queue:
        """A shaper with the planned cap stays as it is spelt."""
        shaper = shapers.get(number)
        return queue if cap(queue.shaper) == cap(shaper) else queue._replace(shaper=shaper)

    shapers = {each.priority: shaper for each in plan.policy.classes.values() if (shaper := _shaper(each))}
    return interface.with_each_queue(shaped)


def _edits(_: Dialect, old: Interface, new: Interface) -> Iterator[Edit]:
    for number, (was, queue) in enumerate(zip(old.queues, new.queues, strict=True)):
        if cap(was.shaper) != cap(queue.shaper):
            line = f"qos queue {number} shaping"
            command = f"{line} {queue.shaper}" if queue.shaper else f"undo {line}"
            yield Edit(_shown(was.shaper), _shown(queue.shaper), command, f"the cap of queue {number}")


def _shown(shaper: str | None) -> str | None:
    limit = cap(shaper)
    return limit and f"{limit[1]:.9g}{'%' if limit[0] == 'max_percent' else ' Gb/s'}"


def _holds_back(port: PortChange) -> bool:
    """A new cap on a lossless queue, even on one that only now becomes lossless."""
    queues = {*port.protected, *port.after.lossless(port.new)}
    return any(cap(port.new.queues[n].shaper) not in (None, cap(port.old.queues[n].shaper)) for n in queues)


def _limits(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    for name, traffic in policy.classes.items():
        path = ("classes", name, "max_gbps")
        if traffic.max_percent is not None:
            yield from within(("classes", name, "max_percent"), traffic.max_percent, range(1, 101))
        if traffic.max_gbps is None:
            continue
        if traffic.max_percent is not None:
            yield Problem(path, f"class `{name}` has both `max_percent` and `max_gbps`", "set one to `null`")
        elif not _LEAST_GBPS <= traffic.max_gbps <= _MOST_GBPS:
            message = f"class `{name}` cannot be shaped to {traffic.max_gbps:g} Gb/s on {dialect.name}"
            yield Problem(path, message, f"use a rate from {_LEAST_CIR_KBPS} kb/s to {_MOST_GBPS} Gb/s")


def _votes(port: RunningPort) -> Iterator[Vote]:
    for number, queue in enumerate(port.interface.queues):
        limit = cap(queue.shaper)
        sayable = limit and _LEAST_GBPS <= limit[1] <= _MOST_GBPS
        yield Question("shaping", number), [Answer([limit] if limit and sayable else [])]


SHAPING = PortSetting(
    fields=("Queue.shaper",),
    label="shaping",
    key=("classes",),
    keep="shaping",
    stage="queues",
    reads={
        r"qos queue ([0-7]) shaping ((?:percent )?cir \d{1,12}\b.*)": (
            lambda port, number, shaper: port.with_queue(int(number), shaper=shaper)
        )
    },
    declared=lambda policy: any(each.max_percent or each.max_gbps for each in policy.classes.values()),
    planned=_planned,
    edits=_edits,
    excluded_by=("dcb ets enable",),
    loses=_holds_back,
    limits=_limits,
    recover=_votes,
)
