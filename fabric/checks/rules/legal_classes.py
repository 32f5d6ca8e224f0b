"""Classes that no switch, or not this dialect, can carry."""

from collections.abc import Iterator

from fabric.checks.rules.problem import Problem, within
from fabric.checks.rules.words import counted, numbers, span
from fabric.site.dialects import DSCPS, QUEUES, WEIGHTS, Dialect
from fabric.site.plan import Policy, TrafficClass


def problems(policy: Policy, dialect: Dialect) -> Iterator[Problem]:
    for name, traffic in policy.classes.items():
        yield from _ranges(name, traffic, dialect)
    yield from _shared_dscps(policy)
    yield from _shared_queues(policy)
    yield from _other_queues(policy)
    if not dialect.fits(policy.lossless):
        last = [name for name, traffic in policy.classes.items() if traffic.lossless][-1]
        most = f"{dialect.max_priorities}{' besides priority 3' if dialect.default_priority_is_free else ''}"
        yield Problem(
            ("classes", last, "lossless"),
            f"{counted(len(policy.lossless), 'lossless priority')} ({numbers(policy.lossless)}): "
            f"{dialect.name} holds at most {most}",
            "let lossless classes share a priority, or make one lossy",
        )


def _ranges(name: str, traffic: TrafficClass, dialect: Dialect) -> Iterator[Problem]:
    path = ("classes", name)
    yield from within((*path, "priority"), traffic.priority, QUEUES)
    if traffic.lossless and traffic.priority in QUEUES and traffic.priority not in dialect.priorities:
        yield Problem(
            (*path, "priority"),
            f"class `{name}` is lossless at priority {traffic.priority}, "
            f"but {dialect.name} has PFC only on {span(dialect.priorities)}",
            "use priority 3, 4 or 5",
        )
    for dscp in traffic.dscp:
        yield from within((*path, "dscp"), dscp, DSCPS)
    if traffic.weight is None:
        return
    if traffic.scheduler == "drr":
        yield from within((*path, "weight"), traffic.weight, WEIGHTS)
    else:
        yield Problem(
            (*path, "weight"),
            f"class `{name}` has a weight, but `{traffic.scheduler}` is a strict queue and takes none",
            "remove `weight`, or set `scheduling: drr`",
        )


def _other_queues(policy: Policy) -> Iterator[Problem]:
    others = policy.other_queues
    if others.scheduling == "drr":
        yield from within(("other_queues", "weight"), others.weight, WEIGHTS)
    elif others.weight != 1:
        yield Problem(
            ("other_queues", "weight"),
            "`other_queues` has a weight, but `pq` is a strict queue and takes none",
            "remove `weight`, or set `scheduling: drr`",
        )


def _shared_dscps(policy: Policy) -> Iterator[Problem]:
    owners: dict[int, str] = {}
    for name, traffic in policy.classes.items():
        for dscp in traffic.dscp:
            if (owner := owners.setdefault(dscp, name)) != name:
                yield Problem(
                    ("classes", name, "dscp"),
                    f"DSCP {dscp} is in both class `{owner}` and class `{name}`",
                    "give each class its own DSCP",
                    "dscp-conflict",
                )


def _shared_queues(policy: Policy) -> Iterator[Problem]:
    stated: dict[tuple[int, str], tuple[str, object]] = {}
    for name, traffic in policy.classes.items():
        for key, value in _queue_settings(traffic).items():
            owner, first = stated.setdefault((traffic.priority, key), (name, value))
            if value != first:
                yield Problem(
                    ("classes", name, "priority"),
                    f"classes `{owner}` and `{name}` share queue {traffic.priority} but differ in `{key}`",
                    f"give `{name}` a priority of its own, or the same `{key}`",
                    "dscp-conflict",
                )
                break


def _queue_settings(traffic: TrafficClass) -> dict[str, object]:
    """A class that states no scheduling or thresholds takes those of its queue."""
    stated = {
        "scheduling": traffic.scheduling or (traffic.weight and "drr"),
        "weight": traffic.weight,
        "ai_model": traffic.ai_model,
        "pfc": traffic.pfc and traffic.pfc.model_dump(exclude_unset=True),
    }
    return {"lossless": traffic.lossless, "ecn": traffic.ecn} | {
        key: value for key, value in stated.items() if value
    }
