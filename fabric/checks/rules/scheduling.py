"""Who is served before whom."""

from collections.abc import Iterator, Sequence

from fabric.checks.rules.survey import PortView
from fabric.qos.limits import Problem
from fabric.qos.state import CONTROL_QUEUES, Queue
from fabric.site.dialects import QUEUES
from fabric.words import listed, named

_ORDER = ("lpq", "drr", "pq")


def port_rules(view: PortView) -> Iterator[Problem]:
    if view.knows("scheduling"):
        yield from _starved_lossless(view)
        yield from _starving_lossless(view)
        yield from _shares(view)


def served_before(queues: Sequence[Queue], queue: int) -> list[int]:
    """The queues that must be empty before this one sends."""

    def rank(number: int) -> tuple[int, int]:
        scheduling = queues[number].scheduling
        return _ORDER.index(scheduling), 0 if scheduling == "drr" else number

    return [other for other in QUEUES if rank(other) > rank(queue)]


def drr_shares(queues: Sequence[Queue]) -> dict[int, float]:
    """Of what the strict queues leave, largest first."""
    weights = {number: queue.weight for number, queue in enumerate(queues) if queue.scheduling == "drr"}
    total = sum(weights.values())
    return {number: weights[number] / total for number in sorted(weights, key=lambda n: -weights[n])}


def _starved_lossless(view: PortView) -> Iterator[Problem]:
    queues = view.interface.queues
    urgent = {
        *CONTROL_QUEUES,
        *(queue for name in view.with_purpose("cnp") for queue in view.queues_of(name)),
    }
    for queue in view.lossless:
        if queues[queue].scheduling == "pq":
            continue
        ahead = [other for other in served_before(queues, queue) if other not in urgent]
        for other in filter(view.classes_in, ahead):
            yield Problem(
                view.class_path(other, "scheduling"),
                f"{_label(view, other)} is served before lossless {_label(view, queue)}, and can starve it",
                "give both `scheduling: drr` and a weight",
                "strict-over-lossless",
                "warning",
            )
        if spare := [other for other in ahead if not view.classes_in(other)]:
            yield Problem(
                view.class_path(queue, "scheduling"),
                f"traffic in undeclared {named('queue', spare)} is served before lossless queue {queue}",
                "to share instead, add `other_queues: {scheduling: drr}`",
                "strict-over-lossless",
                "info",
            )


def _starving_lossless(view: PortView) -> Iterator[Problem]:
    queues = view.interface.queues
    for queue in (queue for queue in view.lossless if queues[queue].scheduling == "pq"):
        if behind := [
            other for other in QUEUES if view.classes_in(other) and queue in served_before(queues, other)
        ]:
            yield Problem(
                view.class_path(queue, "scheduling"),
                f"lossless {_label(view, queue)} is strict, and can starve "
                + listed(_label(view, other) for other in behind),
                "give it `scheduling: drr` and a weight",
                "strict-over-lossless",
                "warning",
            )


def _shares(view: PortView) -> Iterator[Problem]:
    queues = view.interface.queues
    if not (shares := drr_shares(queues)):
        return
    total = sum(queues[queue].weight for queue in shares)
    parts = listed(
        f"{_label(view, q)} {queues[q].weight}/{total} = {share:.1%}" for q, share in shares.items()
    )
    heaviest = next((queue for queue in shares if queue not in view.lossless), None)
    lighter = [
        q for q in shares if q in view.lossless and heaviest is not None and shares[q] < shares[heaviest]
    ]
    if lighter and heaviest is not None:
        yield Problem(
            view.class_path(heaviest, "weight"),
            f"lossy queue {heaviest} outweighs lossless {named('queue', lighter)}: {parts}",
            "give lossless classes the largest weights",
            "drr-share",
            "warning",
        )
    else:
        path = view.class_path(next(iter(shares)), "weight")
        yield Problem(path, f"DRR shares: {parts}", "", "drr-share", "info")


def _label(view: PortView, queue: int) -> str:
    names = ", ".join(f"`{name}`" for name in view.classes_in(queue))
    return f"queue {queue} ({names})" if names else f"queue {queue}"
