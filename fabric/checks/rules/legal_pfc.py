"""PFC thresholds and timers that a dialect would refuse."""

from collections.abc import Iterator

from fabric.checks.rules.problem import Problem, dotted, lacking, settable, within
from fabric.checks.rules.words import listed, span
from fabric.site.dialects import (
    DEADLOCK_INTERVALS_MS,
    DEADLOCK_TIMERS_MS,
    DETECT_TICKS,
    DYNAMIC_INDEXES,
    RECOVERY_TICKS,
    TURN_OFF_COUNTS,
    Dialect,
    deadlock_ticks,
)
from fabric.site.plan import Buffers, Deadlock, Policy, Threshold, Xon
from fabric.site.units import KB, Size, kilobytes
from fabric.site.yamlfile import KeyPath

_POSITIVE = range(1, 2**31)


def buffers_of(policy: Policy, name: str, key: str) -> tuple[Buffers, KeyPath]:
    """The section whose `key` holds for a class, and the key's path."""
    own = policy.classes[name].pfc
    if own and key in own.model_fields_set:
        return own, ("classes", name, "pfc", key)
    return policy.pfc, ("pfc", key)


def port_problems(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    yield from within(("pfc", "peer_delay_bytes"), policy.pfc.peer_delay_bytes, range(2**24))
    for name in (name for name, traffic in policy.classes.items() if traffic.lossless):
        section, xoff_path = buffers_of(policy, name, "xoff")
        xoff = section.xoff
        if not isinstance(xoff, str):
            yield from _xoff(xoff_path, xoff, dialect)
        section, path = buffers_of(policy, name, "xon")
        if not isinstance(section.xon, str):
            yield from _xon(path, section.xon, dialect)
        yield from _xon_against_xoff(
            xoff_path if section.xon == "default" else path, section.xon, xoff, dialect
        )
        section, path = buffers_of(policy, name, "headroom")
        if not isinstance(section.headroom, str):
            yield from settable((*path, "kb"), section.headroom.kb, dialect.headroom_kb, dialect)
        section, path = buffers_of(policy, name, "guaranteed")
        if not isinstance(section.guaranteed, str):
            yield from settable((*path, "bytes"), section.guaranteed.bytes, dialect.guaranteed_bytes, dialect)


def switch_problems(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    pfc = policy.pfc
    if not isinstance(pfc.headroom_pool, str):
        yield from settable(("pfc", "headroom_pool", "kb"), pfc.headroom_pool.kb, dialect.pool_kb, dialect)
    if pfc.recovery != "auto" and dialect.recovery is None:
        yield lacking(("pfc", "recovery"), dialect, "use `auto`")
    if pfc.deadlock:
        for problem in _deadlock(pfc.deadlock, dialect):
            yield problem._replace(code="deadlock-timers")
        yield from within(("pfc", "deadlock", "turn_off_after"), pfc.deadlock.turn_off_after, TURN_OFF_COUNTS)


def _xoff(path: KeyPath, xoff: Threshold, dialect: Dialect) -> Iterator[Problem]:
    if xoff.dynamic is not None:
        if dialect.limits_confirmed:
            yield from within((*path, "dynamic"), xoff.dynamic, dialect.xoff_dynamic, dialect)
        else:  # an inferred range is ground for a warning only
            yield from within((*path, "dynamic"), xoff.dynamic, DYNAMIC_INDEXES)
    if xoff.static_kb is not None:
        yield from within((*path, "static_kb"), xoff.static_kb, dialect.xoff_static_kb or _POSITIVE, dialect)
    if xoff.static_cells is not None:
        if dialect.xoff_static_kb:
            yield lacking(
                (*path, "static_cells"), dialect, f"use `static_kb` ({span(dialect.xoff_static_kb)})"
            )
        else:
            yield from within((*path, "static_cells"), xoff.static_cells, _POSITIVE)


def _xon(path: KeyPath, xon: Xon, dialect: Dialect) -> Iterator[Problem]:
    if dialect.xon is None:
        yield lacking(path, dialect)
    elif dialect.xon == "offset":
        if xon.offset_kb is None:
            yield Problem(path, f"{dialect.name} takes xon as an offset below xoff", "write `{offset_kb: N}`")
        else:
            yield from settable((*path, "offset_kb"), xon.offset_kb, dialect.xoff_static_kb, dialect)
    elif xon.dynamic is not None:
        yield from within((*path, "dynamic"), xon.dynamic, dialect.xoff_dynamic, dialect)
    elif xon.static_kb is not None:
        yield from settable((*path, "static_kb"), xon.static_kb, dialect.xoff_static_kb, dialect)
    else:
        yield Problem(
            path,
            f"{dialect.name} takes xon as a threshold, not as an offset",
            "write `{dynamic: N}` or `{static_kb: N}`, like xoff",
        )


def _xon_against_xoff(
    path: KeyPath, xon: Xon | str, xoff: Threshold | str, dialect: Dialect
) -> Iterator[Problem]:
    pause = dialect.queue_defaults.get("xoff") if isinstance(xoff, str) else _size(xoff)
    if pause is None:
        return
    if dialect.xon == "offset" and pause.unit == "bytes":
        offset = dialect.queue_defaults["xon"] if isinstance(xon, str) else kilobytes(xon.offset_kb or 0)
        if 0 < pause.value <= offset.value:
            yield Problem(
                path,
                f"the xon offset of {offset} is not below xoff, {pause}",
                f"raise xoff above {offset.value // KB} KB, or lower `xon.offset_kb`",
                "alpha-for-port-count",
            )
    if dialect.xon == "threshold" and not isinstance(xon, str) and (resume := _size(xon)):
        if resume.unit != pause.unit:
            yield Problem(
                path,
                f"{dotted(path)} is {resume} but xoff is {pause}: {dialect.name} needs both of one kind",
                "make both `dynamic` or both `static_kb`",
            )
        elif resume.value > pause.value:
            yield Problem(
                path,
                f"xon ({resume}) is above xoff ({pause})",
                f"set xon to {pause} or less",
                "alpha-for-port-count",
            )


def _size(threshold: Threshold | Xon) -> Size | None:
    if threshold.dynamic is not None:
        return Size(threshold.dynamic, "dynamic")
    return None if threshold.static_kb is None else kilobytes(threshold.static_kb)


def _deadlock(deadlock: Deadlock, dialect: Dialect) -> Iterator[Problem]:
    path = ("pfc", "deadlock")
    if not dialect.deadlock_in_ticks:
        yield from within((*path, "detect_ms"), deadlock.detect_ms, DEADLOCK_TIMERS_MS, dialect)
        yield from within((*path, "recovery_ms"), deadlock.recovery_ms, DEADLOCK_TIMERS_MS, dialect)
    elif not deadlock_ticks(deadlock.detect_ms, deadlock.recovery_ms):
        detect, recovery = _nearest_times(deadlock)
        yield Problem(
            (*path, "recovery_ms" if deadlock_ticks(deadlock.detect_ms, 0) else "detect_ms"),
            f"no interval gives {deadlock.detect_ms} ms to detect and {deadlock.recovery_ms} ms to recover",
            f"detection is {span(DETECT_TICKS)} and recovery {span(RECOVERY_TICKS)} ticks of one interval, "
            f"out of {listed(DEADLOCK_INTERVALS_MS)} ms; the nearest is "
            f"`detect_ms: {detect}, recovery_ms: {recovery}`",
        )


def _nearest_times(deadlock: Deadlock) -> tuple[int, int]:
    return min(
        (
            (interval * detect, interval * recovery)
            for interval in DEADLOCK_INTERVALS_MS
            for detect in DETECT_TICKS
            for recovery in RECOVERY_TICKS
        ),
        key=lambda times: abs(times[0] - deadlock.detect_ms) + abs(times[1] - deadlock.recovery_ms),
    )
