"""PFC thresholds and pools that a dialect would refuse."""

from collections.abc import Iterator

from fabric.qos.limits import Problem, dotted, lacking, settable, within
from fabric.site.dialects import DYNAMIC_INDEXES, Dialect
from fabric.site.plan import Buffers, Policy, Threshold, Xon
from fabric.site.units import KB, Size, kilobytes
from fabric.site.yamlfile import KeyPath
from fabric.words import span

_POSITIVE = range(1, 2**31)


def buffers_of(policy: Policy, name: str, key: str) -> tuple[Buffers, KeyPath]:
    """The section whose `key` holds for a class, and the key's path."""
    own = policy.classes[name].pfc
    if own and key in own.model_fields_set:
        return own, ("classes", name, "pfc", key)
    return policy.pfc, ("pfc", key)


def of_thresholds(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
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


def of_pool(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    if not isinstance(pool := policy.pfc.headroom_pool, str):
        yield from settable(("pfc", "headroom_pool", "kb"), pool.kb, dialect.pool_kb, dialect)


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
