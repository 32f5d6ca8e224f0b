"""ECN modes and thresholds that a dialect would refuse."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fabric.qos.limits import Problem, lacking, within
from fabric.qos.state import Curve
from fabric.site.dialects import QUEUES, Dialect
from fabric.site.overrides import Applied
from fabric.site.plan import Marking, Policy
from fabric.site.units import KB, Size, Unit
from fabric.site.yamlfile import KeyPath
from fabric.words import counted, named, span

_UNITS: dict[str, tuple[Unit, int]] = {
    "kb": ("bytes", KB),
    "bytes": ("bytes", 1),
    "cells": ("cells", 1),
    "percent": ("percent", 1),
}
_UNKNOWN_RANGE = range(1, 2**31)
_CONFLICT = "ecn-mode-conflict"


class _Limit(NamedTuple):
    key: str
    written: int
    unit: Unit
    factor: int

    @property
    def value(self) -> int:
        return self.written * self.factor


def markings(policy: Policy) -> Iterator[tuple[str, Marking, KeyPath]]:
    """Each class with static ECN, its thresholds, and where the plan gives them."""
    for name, traffic in policy.classes.items():
        if isinstance(traffic.ecn, Marking):
            yield name, traffic.ecn, ("classes", name, "ecn")
        elif traffic.lossless and traffic.ecn is None and policy.ecn and policy.ecn.mode == "static":
            yield name, policy.ecn, ("ecn",)


def of_markings(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    queues = set(policy.ai_queues)
    for name, marking, path in markings(policy):
        traffic = policy.classes[name]
        yield from _marking(path, marking, dialect)
        if not policy.ecn:
            yield Problem(
                path,
                f"class `{name}` has ECN thresholds, but a plan without `ecn` leaves all ECN as it runs",
                "add `ecn: {mode: static}`",
            )
        elif traffic.lossless and policy.ecn.mode == "ai":
            yield Problem(
                path,
                f"lossless class `{name}` has static ECN, which AI ECN excludes",
                "remove the class's `ecn`, or use `mode: static`",
                _CONFLICT,
            )
        elif traffic.priority in QUEUES and traffic.priority not in dialect.ecn_queues:
            yield Problem(
                path,
                f"class `{name}` has static ECN on queue {traffic.priority}, "
                f"but {dialect.name} marks only in queues {span(dialect.ecn_queues)}",
                "give the class `ecn: none` or a lower priority",
            )
        queues.add(traffic.priority)
        if len(queues) == dialect.max_ecn_queues + 1:
            yield Problem(
                path,
                f"ECN is on in {named('queue', queues)}: {dialect.name} allows {dialect.max_ecn_queues}",
                "give a class `ecn: none`",
                _CONFLICT,
            )


def of_dynamic_ecn(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    path = ("ecn", "mode")
    mode = policy.ecn and policy.ecn.mode
    if mode == "dynamic" and not dialect.low_latency:
        yield Problem(
            path, f"{dialect.name} has no dynamic ECN", "use `ai` or `static`, in an override if need be"
        )
    elif mode == "dynamic" and not policy.low_latency:
        yield Problem(
            path,
            "dynamic ECN is part of the low-latency fabric, which the plan does not turn on",
            "add `low_latency: true`",
            "feature-prerequisite",
        )


def of_ai_ecn(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    mode = policy.ecn and policy.ecn.mode
    if dialect.ai_ecn_queues and len(queues := policy.ai_queues) > dialect.ai_ecn_queues:
        yield Problem(
            ("ecn", "mode"),
            f"AI ECN is on in {named('queue', queues)}: {dialect.name} allows {dialect.ai_ecn_queues}",
            "give a lossless class `ecn: none`, or use `mode: static`",
            _CONFLICT,
        )
    yield from _models(policy, dialect)
    if mode in ("ai", "dynamic") and dialect.low_latency:
        for name, traffic in policy.classes.items():
            if traffic.lossless and traffic.ecn == "none":
                yield Problem(
                    ("classes", name, "ecn"),
                    f"class `{name}` cannot be exempt from `mode: {mode}`: "
                    f"{dialect.name} applies it to every lossless queue",
                    "remove the class's `ecn`, or use `mode: static`",
                )


def _models(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    used = policy.ai_queues
    paths: list[KeyPath] = [("ecn", "model")] if policy.ecn and policy.ecn.model else []
    if paths and policy.ecn and policy.ecn.mode != "ai":
        yield Problem(paths[0], "`ecn.model` is for AI ECN, which is not on", "remove it, or use `mode: ai`")
    paths += (("classes", name, "ai_model") for name, traffic in policy.classes.items() if traffic.ai_model)
    if used and not dialect.ai_ecn_queues:
        yield from (lacking(path, dialect) for path in paths)


def of_profiles(policies: Iterable[Applied], dialect: Dialect) -> Iterator[tuple[Applied, Problem]]:
    """The drop profiles that all of a switch's ports need together."""
    profiles: dict[object, object] = {}
    for applied in policies:
        for _, marking, path in markings(applied.policy):
            curve = curve_of(marking)
            if profiles.setdefault(marking.profile or curve, curve) != curve:
                message = f"drop profile `{marking.profile}` is given two sets of thresholds on one switch"
                yield applied, Problem((*path, "profile"), message, "give each set its own `profile`")
            elif (most := dialect.max_drop_profiles) and len(profiles.keys() - {"default"}) == most:
                message = (
                    f"the plan needs more than the {counted(most - 1, 'drop profile')} "
                    f"that {dialect.name} holds besides `default`"
                )
                yield applied, Problem(path, message, "use fewer distinct ECN thresholds")
                return


def curve_of(marking: Marking) -> Curve:
    low, high = (Size(end.value, end.unit) for end in (_limit(marking, "low"), _limit(marking, "high")))
    return Curve(low, high, marking.probability or 100)


def _limit(marking: Marking, end: str) -> _Limit:
    return next(
        _Limit(f"{end}_{suffix}", value, *unit)
        for suffix, unit in _UNITS.items()
        if (value := getattr(marking, f"{end}_{suffix}")) is not None
    )


def _marking(path: KeyPath, marking: Marking, dialect: Dialect) -> Iterator[Problem]:
    low, high = _limit(marking, "low"), _limit(marking, "high")
    yield from within((*path, "probability"), marking.probability or 0, range(1, 101))
    known = {"bytes": dialect.ecn_bytes, "cells": dialect.ecn_cells, "percent": range(101)}[low.unit]
    legal = known or _UNKNOWN_RANGE
    for limit in (low, high):
        scaled = range(-(-legal[0] // limit.factor), legal[-1] // limit.factor + 1)
        yield from within((*path, limit.key), limit.written, scaled, dialect)
    if low.value > high.value:
        yield Problem(
            (*path, low.key),
            f"`{low.key}: {low.written}` is above `{high.key}: {high.written}`",
            "swap them",
            "ecn-after-pfc",
        )
