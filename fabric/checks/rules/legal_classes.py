"""Classes that no switch can carry."""

from collections.abc import Iterator

from fabric.qos.limits import Problem, within
from fabric.site.dialects import DSCPS, QUEUES
from fabric.site.plan import Policy, TrafficClass


def problems(policy: Policy) -> Iterator[Problem]:
    for name, traffic in policy.classes.items():
        yield from within(("classes", name, "priority"), traffic.priority, QUEUES)
        for dscp in traffic.dscp:
            yield from within(("classes", name, "dscp"), dscp, DSCPS)
    yield from _shared_dscps(policy)
    yield from _shared_queues(policy)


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
    stated = traffic.model_dump(exclude_unset=True, exclude={"dscp", "color", "purpose"})
    stated["scheduling"] = traffic.scheduling or (traffic.weight and "drr")
    always = {"lossless": traffic.lossless, "ecn": traffic.ecn}
    return always | {key: value for key, value in stated.items() if value and key not in always}
