"""An egress queue against the ports that feed it: it must mark before they pause, and never drop."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from fabric.checks import pause_points
from fabric.checks.rules.chip import Chip, Feed
from fabric.checks.rules.survey import PortView, Remark
from fabric.findings import NotEvaluated
from fabric.qos.ecn_limits import markings
from fabric.qos.limits import Problem
from fabric.qos.state import Curve
from fabric.site.units import KB, size_of
from fabric.site.yamlfile import KeyPath
from fabric.words import counted, kib

_LATE = "ecn-after-pfc"
_QUEUE_LIMIT = re.compile(r"qos buffer queue (\d) shared-threshold static (\d{1,9}) ([km]?bytes|cells)")
_WRED_LIMIT = re.compile(r"color green buffer-size (cell )?low-limit (\d{1,10})")


class FirstPause(NamedTuple):
    """How much an egress queue holds when the first of its senders is paused."""

    senders: int
    bytes: int


class Incasts(NamedTuple):
    smallest: FirstPause
    largest: FirstPause
    exact: bool  # nothing in it is inferred


def incasts(chip: Chip, egress: Feed, queue: int) -> Incasts | None:
    senders = chip.senders_to(egress, queue)
    most = sum(senders.values())
    # One sender congests a port only if it is faster.
    faster = any(feed.gbps and egress.gbps and feed.gbps > egress.gbps for feed in senders)
    fewest = min(1 if faster else 2, most)
    few = [xoff for feed in senders if (xoff := chip.xoff_bytes(feed, queue, fewest)) is not None]
    if not senders or len(few) < len(senders):
        return None
    many = sum(count * (chip.xoff_bytes(feed, queue, most) or 0) for feed, count in senders.items())
    exact = all((size := feed.size(queue, "xoff")) and size.unit == "bytes" for feed in senders)
    return Incasts(FirstPause(fewest, fewest * min(few)), FirstPause(most, many), exact)


def curve_of(view: PortView, queue: int) -> Curve | None:
    profile = view.profiles[queue]
    return profile.ecn if profile and view.interface.queues[queue].ecn else None


def feed_rules(chip: Chip, feed: Feed) -> Iterator[Remark]:
    view = feed.view
    for queue in view.lossless:
        if (limit := _drop_limit(view, queue)) is not None:
            yield from _room(chip, feed, queue, limit)
        if curve := curve_of(view, queue):
            yield from _marks_first(chip, feed, queue, curve)
        elif view.ecn(queue) in ("ai", "dynamic"):
            yield NotEvaluated(_LATE, "AI and dynamic ECN choose their thresholds at run time")
        elif view.ecn(queue):
            yield NotEvaluated(_LATE, "the queue marks without thresholds of its own")


def _marks_first(chip: Chip, feed: Feed, queue: int, curve: Curve) -> Iterator[Remark]:
    path, cells = _curve_path(feed.view, queue), pause_points.cells_of(chip.model)
    if curve.low.unit == curve.high.unit and curve.low.value > curve.high.value:
        yield Problem(path, f"the low ECN threshold is above the high one: {curve}", "swap them", _LATE)
        return
    low = pause_points.in_bytes(curve.low, cells.for_need if cells else 0)
    limit, found = _drop_limit(feed.view, queue), incasts(chip, feed, queue)
    if low and limit is not None and low >= limit:
        message = f"ECN starts at {curve.low}, but the queue drops from {kib(limit)}"
        exact = curve.low.unit == "bytes" or chip.model.cell_confirmed
        yield Problem(path, message, "mark below the drop limit", _LATE, "error" if exact else "warning")
    elif not low or not found:
        yield NotEvaluated(_LATE, "xoff or the ECN threshold is not known in bytes, or no other port has PFC")
    elif low >= found.smallest.bytes:
        yield _too_late(path, curve, found, low, exact=curve.low.unit == "bytes" or chip.model.cell_confirmed)
    else:
        yield from _not_guaranteed(chip, feed, queue, path, low)


def _too_late(path: KeyPath, curve: Curve, found: Incasts, low: int, exact: bool) -> Problem:
    never = low >= found.largest.bytes
    when = "never marks before PFC pauses" if never else "marks only after PFC pauses in a small incast"
    estimated = "" if found.exact else ", by the inferred buffer, cell size and alpha"
    return Problem(
        path,
        f"ECN from {curve.low} {when}",
        f"the highest safe low threshold is {max(found.smallest.bytes - 1, 0) // KB:,} KB; or raise xoff",
        _LATE,
        "error" if never and found.exact and exact else "warning",
        tuple(
            f"with {counted(pause.senders, 'sender')} the queue holds {kib(pause.bytes)} "
            f"at the first pause{estimated}"
            for pause in dict.fromkeys((found.smallest, found.largest))
        ),
    )


def _not_guaranteed(chip: Chip, feed: Feed, queue: int, path: KeyPath, low: int) -> Iterator[Problem]:
    xoff = feed.size(queue, "xoff")
    if (
        not xoff
        or xoff.unit != "dynamic"
        or xoff.value not in pause_points.ELEVEN_STEPS
        or not chip.shared_bytes
    ):
        return
    priorities = len(feed.view.lossless)
    bound = pause_points.guaranteed_kmin(
        pause_points.alpha(xoff.value), chip.shared_bytes, chip.port_count, priorities
    )
    if low >= bound:
        yield Problem(
            path,
            "ECN marks first in any incast, but one port that feeds many congested queues can pause first",
            "most fabrics accept this",
            _LATE,
            "info",
            (f"with {counted(chip.port_count, 'port')}, marks come first below about {kib(bound)}",),
        )


def _room(chip: Chip, egress: Feed, queue: int, limit: int) -> Iterator[Remark]:
    code, found, cells = "buffer-overcommit", incasts(chip, egress, queue), pause_points.cells_of(chip.model)
    if not found or not cells:
        yield NotEvaluated(code, "a queue has an egress limit, but xoff is not known in bytes")
        return
    admitted = found.largest.bytes + sum(
        (len(ports) - (feed == egress))
        * (pause_points.in_bytes(feed.size(queue, "headroom"), cells.for_need) or 0)
        for feed, ports in chip.feeds.items()
        if queue in feed.view.lossless
    )
    if admitted >= limit:
        yield Problem(
            (),
            f"lossless queue {queue} drops from {kib(limit)}, before PFC has stopped all its senders",
            "remove or raise the queue's buffer limit or WRED threshold, or lower xoff",
            code,
            "warning",
            (f"xoff and headroom of {counted(found.largest.senders, 'sender')} admit {kib(admitted)}",),
        )


def _drop_limit(view: PortView, queue: int) -> int | None:
    """The lowest limit in bytes that the configuration sets on an egress queue."""
    cells, profile = pause_points.cells_of(view.model), view.profiles[queue]
    sizes = [
        size_of(int(match[2]), match[3])
        for match in map(_QUEUE_LIMIT.match, view.interface.foreign)
        if match and int(match[1]) == queue
    ]
    wred = filter(None, map(_WRED_LIMIT.match, profile.foreign if profile else ()))
    sizes += (size_of(int(match[2]), "cells" if match[1] else "bytes") for match in wred)
    limits = (pause_points.in_bytes(size, cells.for_capacity if cells else 0) for size in sizes)
    return min(filter(None, limits), default=None)


def _curve_path(view: PortView, queue: int) -> KeyPath:
    for name, marking, path in markings(view.policy) if view.planned else ():
        if view.policy.classes[name].priority == queue:
            return (
                *path,
                next(key for key, value in marking if key.startswith("low_") and value is not None),
            )
    return ()
