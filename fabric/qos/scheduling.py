"""How a port's queues share the link: strict priority, DRR by weight, or last."""

import re
from collections.abc import Iterator

from fabric.qos.limits import Problem, within
from fabric.qos.setting import Edit, PortChange, PortSetting, always
from fabric.qos.spelling import listed
from fabric.qos.state import CONTROL_QUEUES, Interface, Queue
from fabric.qos.votes import Answer, Question, RunningPort, Vote
from fabric.site.dialects import WEIGHTS, Dialect
from fabric.site.plan import Policy
from fabric.site.yamlfile import KeyPath


def _read_list(interface: Interface, mode: str, queues: str) -> Interface:
    for first, last in re.findall(r"(\d)(?: to (\d))?", queues):
        for number in range(int(first), int(last or first) + 1):
            interface = interface.with_queue(number, scheduling=mode)
    return interface


def _scheduled(queue: Queue, number: int, policy: Policy) -> Queue:
    scheduling, weight = "pq", 1
    if classes := [traffic for traffic in policy.classes.values() if traffic.priority == number]:
        traffic = max(classes, key=lambda each: (each.weight is not None, each.scheduling is not None))
        scheduling, weight = traffic.scheduler, traffic.weight or 1
    elif number not in CONTROL_QUEUES:
        scheduling, weight = policy.other_queues.scheduling, policy.other_queues.weight
    return queue._replace(scheduling=scheduling, weight=weight if scheduling == "drr" else 1)


def _in_mode(interface: Interface, mode: str) -> list[int]:
    return [number for number, queue in enumerate(interface.queues) if queue.scheduling == mode]


def _edits(_: Dialect, old: Interface, new: Interface) -> Iterator[Edit]:
    def relisted(mode: str, command: str) -> Edit:
        lists = listed(_in_mode(old, mode)), listed(_in_mode(new, mode))
        return Edit(*lists, command, f"the list of {mode.upper()} queues")

    was_drr, drr = _in_mode(old, "drr"), _in_mode(new, "drr")
    was_lpq, lpq = _in_mode(old, "lpq"), _in_mode(new, "lpq")
    if leaving := [number for number in was_drr if number not in drr]:
        yield relisted("drr", f"undo qos drr {listed(leaving)}")
    if leaving := [number for number in was_lpq if number not in lpq]:
        yield relisted("lpq", f"qos pq {listed(leaving)}")
    # Whole lists, and the weights after them, are right whether a list adds to the old one or replaces it.
    if set(lpq) - set(was_lpq):
        yield relisted("lpq", f"qos lpq {listed(lpq)}")
    if set(drr) - set(was_drr):
        yield relisted("drr", f"qos drr {listed(drr)}")
    for number in drr:
        weight = new.queues[number].weight
        was = old.queues[number].weight if number in was_drr else weight
        if was != weight or was_drr != drr:
            yield Edit(
                was, weight, f"qos queue {number} drr weight {weight}", f"the weight of queue {number}"
            )


def _loses(port: PortChange) -> bool:
    """A queue that is only now being prepared for lossless traffic carries none yet."""
    lossless = port.after.lossless(port.new)
    return bool(port.protected) and any(
        old.scheduling != new.scheduling and (number in port.protected or number not in lossless)
        for number, (old, new) in enumerate(zip(port.old.queues, port.new.queues, strict=True))
    )


def _limits(policy: Policy, _: Dialect) -> Iterator[Problem]:
    for name, traffic in policy.classes.items():
        if traffic.weight is not None:
            yield from _weight(("classes", name), f"class `{name}`", traffic.scheduler, traffic.weight)
    if (others := policy.other_queues).weight != 1:
        yield from _weight(("other_queues",), "`other_queues`", others.scheduling, others.weight)


def _weight(path: KeyPath, whose: str, scheduling: str, weight: int) -> Iterator[Problem]:
    if scheduling == "drr":
        yield from within((*path, "weight"), weight, WEIGHTS)
    else:
        message = f"{whose} has a weight, but `{scheduling}` is a strict queue and takes none"
        yield Problem((*path, "weight"), message, "remove `weight`, or set `scheduling: drr`")


def _votes(port: RunningPort) -> Iterator[Vote]:
    for number, queue in enumerate(port.interface.queues):
        weight = queue.weight if queue.scheduling == "drr" else None
        yield Question("scheduling", number), [Answer(scheduling=queue.scheduling, weight=weight)]


SCHEDULING = PortSetting(
    fields=("Queue.scheduling", "Queue.weight"),
    label="the plan's scheduling",
    key=("classes",),
    keep="scheduling",
    stage="queues",
    reads={
        r"qos (drr|pq|lpq)((?: [0-7](?: to [0-7])?)+)": _read_list,
        r"qos queue ([0-7]) drr weight (\d{1,3})": lambda port, n, w: port.with_queue(int(n), weight=int(w)),
    },
    declared=always,
    planned=lambda port, plan: port.with_each_queue(lambda n, queue: _scheduled(queue, n, plan.policy)),
    edits=_edits,
    excluded_by=("dcb ets enable",),
    loses=_loses,
    limits=_limits,
    recover=_votes,
)
