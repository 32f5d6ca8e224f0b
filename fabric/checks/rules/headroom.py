"""Whether what is in flight fits: in each port's headroom, in the pool, and in the chip."""

from collections.abc import Iterator

from fabric.checks import pause_points
from fabric.checks.rules.chip import FRAMES, Chip, Feed, Reach
from fabric.checks.rules.survey import Remark
from fabric.findings import NotEvaluated, Severity
from fabric.qos import headroom
from fabric.qos.buffer_limits import buffers_of
from fabric.qos.buffers import auto_xoff
from fabric.qos.limits import Problem
from fabric.site.units import KB
from fabric.site.yamlfile import KeyPath
from fabric.words import counted, kib

_SHORT = "headroom-short"
_POOL = "headroom-pool"
_OVERCOMMIT = "buffer-overcommit"
_SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")
_LEVELS = ("the bytes in flight", "typical traffic", "64-byte frames")
_INDEXES = "6 under 8, 5 up to 16, 4 up to 32, and 3 above"
_NO_SPEED = "a breakout lane's speed is not known; give it in the host's `speeds`"


def feed_rules(feed: Feed) -> Iterator[Remark]:
    model = feed.view.model
    if feed.assumed:
        yield Problem(
            (),
            f"no cable length is given, so {headroom.ASSUMED_TO_SERVER_M} m is assumed to a server "
            f"and {headroom.ASSUMED_BETWEEN_SWITCHES_M} m elsewhere",
            "the headroom checks rest on it: add a `length_m` column to the cabling",
            "length-assumed",
            "info",
        )
    for queue in feed.view.lossless:
        if reach := feed.reach(queue):
            yield from _headroom(feed, queue, reach)
        elif not feed.size(queue, "headroom"):
            yield NotEvaluated(_SHORT, f"{model.dialect.name} manages headroom itself, and shows no size")
        elif not pause_points.cells_of(model):
            yield NotEvaluated(_SHORT, f"the cell size of {model.name} is not known; give it under `models`")
        else:
            yield NotEvaluated(_SHORT, _NO_SPEED)


def _headroom(feed: Feed, queue: int, reach: Reach) -> Iterator[Problem]:
    view, dialect = feed.view, feed.view.model.dialect
    size, cell, capacity, longest = reach
    floor = feed.in_flight or 0
    needs = (floor, *(headroom.headroom_bytes(floor, cell, frame) for frame in FRAMES))
    level = next((level for level, need in enumerate(needs) if capacity < need), None)
    if level is None:
        return
    inferred = size.unit == "cells" and not (
        view.model.cell_confirmed and view.interface.queues[queue].headroom
    )
    managed = dialect.low_latency and view.low_latency
    rank = level + 1 if feed.assumed or managed else max(level, inferred)
    if rank >= len(_SEVERITIES):
        return
    beyond = f"beyond {longest[level]:,} m" if longest[level] > 0 else "on any cable"
    yield Problem(
        _buffer_path(feed, queue, "headroom"),
        f"a headroom of {size}{f' (about {kib(capacity)})' if inferred else ''} "
        f"is too small for {_LEVELS[level]} at {feed.gbps} Gb/s {beyond}",
        _remedy(dialect.headroom_kb is not None, managed, longest[1]),
        _SHORT,
        _SEVERITIES[rank],
        (
            f"{feed.length_m:g} m{' (assumed)' if feed.assumed else ''} needs {kib(floor)} in flight, "
            f"{kib(needs[1])} for typical traffic and {kib(needs[2])} at worst, "
            f"in {'' if view.model.cell_confirmed else 'inferred '}cells of {cell} B",
        ),
    )


def _remedy(settable: bool, managed: bool, typical_m: int) -> str:
    shorter = f"the longest safe cable for typical traffic is {typical_m:,} m"
    if typical_m < 1:
        shorter = "no cable is short enough for typical traffic"
    if settable:
        return f"set `pfc.headroom: auto`; as it is, {shorter}"
    return f"{shorter}{', unless the switch raises the headroom itself' if managed else ''}"


def _buffer_path(feed: Feed, queue: int, key: str) -> KeyPath:
    """Nothing, where the plan leaves the setting to its default."""
    names = feed.view.classes_in(queue)
    if not names or not feed.view.planned:
        return ()
    section, path = buffers_of(feed.view.policy, names[0], key)
    return path if key in section.model_fields_set else ()


def chip_rules(chip: Chip) -> Iterator[Remark]:
    yield from _pool(chip)
    yield from _budget(chip)
    for feed in chip.kinds:
        for queue in feed.view.lossless:
            yield from _alpha(chip, feed, queue)
            yield from _xon(feed, queue)


def _pool(chip: Chip) -> Iterator[Remark]:
    path, dialect = chip.view.path("pfc", "headroom_pool"), chip.model.dialect
    if not chip.pool:
        if dialect.pool_required:
            message = f"PFC is on without a headroom pool, which {dialect.name} requires"
            yield Problem(path, message, "set one first; `fabricc apply` does", _POOL)
        return
    largest, feed = max(((feed.in_flight or 0, feed) for feed in chip.feeds), key=lambda pair: pair[0])
    need = chip.typical_bytes
    enough = kib(max(need or 0, largest))
    help = "raise `pfc.headroom_pool`, or use fewer lossless priorities or shorter cables"
    if chip.pool.value < largest:
        yield Problem(
            path,
            f"the headroom pool of {chip.pool} cannot hold what one port has in flight",
            help,
            _POOL,
            "warning" if feed.assumed else "error",
            (f"{feed.gbps} Gb/s over {feed.length_m:g} m: {kib(largest)}; all ports need {enough}",),
        )
    elif need is None:
        yield NotEvaluated(_POOL, "a port's speed or the model's cell size is not known")
    elif chip.pool.value < need:
        yield Problem(
            path,
            f"the headroom pool of {chip.pool} runs out when all ports pause at once",
            help,
            _POOL,
            "warning",
            (f"{counted(chip.port_count, 'port')} need {enough} for typical traffic",),
        )


def _budget(chip: Chip) -> Iterator[Remark]:
    model, shared = chip.model, chip.shared_bytes
    if not model.buffer_bytes:
        yield NotEvaluated(
            _OVERCOMMIT, "the model's buffer size is not known; give `buffer_mb` under `models`"
        )
    elif shared is None:
        yield NotEvaluated(_OVERCOMMIT, "a port's speed or the model's cell size is not known")
    elif shared < model.buffer_bytes / 2:
        certain = model.buffer_confirmed and bool(chip.pool or (model.cell_confirmed and not chip.assumed))
        yield Problem(
            chip.view.path("pfc", "headroom_pool") if chip.pool else (),
            f"headroom and guaranteed buffers take {'all' if shared <= 0 else 'more than half'} of the "
            f"{'' if model.buffer_confirmed else 'inferred '}buffer of {model.name}, so queues pause early",
            "use fewer lossless priorities or ports, shorter cables, or a smaller pool",
            _OVERCOMMIT,
            "error" if shared <= 0 and certain else "warning",
            (
                f"{kib(model.buffer_bytes)} - {kib(chip.guaranteed_bytes)} guaranteed - "
                f"{kib(chip.reserve_bytes or 0)} of headroom leaves {shared // KB:,} KB to share",
            ),
        )


def _alpha(chip: Chip, feed: Feed, queue: int) -> Iterator[Remark]:
    code, xoff, dialect = "alpha-for-port-count", feed.size(queue, "xoff"), chip.model.dialect
    if not xoff:
        yield NotEvaluated(code, f"the default xoff of {dialect.name} is not known")
    elif xoff.unit == "dynamic" and dialect.xoff_dynamic != pause_points.ELEVEN_STEPS:
        yield NotEvaluated(code, f"what a dynamic xoff index means on {dialect.name} is not known")
    elif xoff.unit == "dynamic" and xoff.value in pause_points.ELEVEN_STEPS:
        factor, ports, index = pause_points.alpha(xoff.value), chip.port_count, auto_xoff(chip.port_count)
        greedy = factor * ports > pause_points.MOST_ALPHA_TIMES_PORTS and xoff.value > index
        if greedy or xoff.value < pause_points.LOWEST_SOUND_INDEX:
            harm = "lets congested ports take most of the shared buffer" if greedy else "pauses very early"
            share = float(factor * ports / (1 + factor * ports))
            yield Problem(
                _buffer_path(feed, queue, "xoff"),
                f"xoff {xoff} {harm}",
                f"use the index that suits the ports: {_INDEXES}",
                code,
                "warning",
                (
                    f"inferred alpha {factor} x {counted(ports, 'port')} = {float(factor * ports):g}: "
                    f"{share:.0%} of the shared buffer; use `dynamic: {index}`",
                ),
            )


def _xon(feed: Feed, queue: int) -> Iterator[Problem]:
    xoff, xon, kind = feed.size(queue, "xoff"), feed.size(queue, "xon"), feed.view.model.dialect.xon
    if kind and xoff and xon and xoff.unit == xon.unit and xon.value + (kind == "offset") > xoff.value:
        message = f"the xon {kind} ({xon}) does not fit under xoff ({xoff}), so a pause may never end"
        yield Problem(_buffer_path(feed, queue, "xon"), message, "lower xon", "alpha-for-port-count")
