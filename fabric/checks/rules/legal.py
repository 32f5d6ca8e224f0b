"""Everything in an inventory that a switch would refuse, or that cannot exist."""

from collections.abc import Callable, Iterator
from functools import cache
from itertools import chain

from fabric.checks.rules import legal_switch
from fabric.findings import Finding, Place
from fabric.qos import ecn_limits
from fabric.qos.limits import Problem, dotted, within
from fabric.qos.scheduling import SCHEDULING
from fabric.qos.settings import PORT_SETTINGS, SWITCH_SETTINGS
from fabric.site.cablecheck import cabling_faults
from fabric.site.dialects import DSCPS, QUEUES, V200, Dialect
from fabric.site.model import Site, Switch
from fabric.site.overrides import Applied
from fabric.site.plan import Plan, Policy, TrafficClass
from fabric.site.yamlfile import KeyPath

_Judge = Callable[[Applied, Applied, Dialect], tuple[Problem, ...]]


def _class_problems(policy: Policy) -> Iterator[Problem]:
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


def problems(site: Site) -> Iterator[Finding]:
    yield from _site_problems(site)
    yield from cabling_faults(site)
    judge_switch, judge_ports = cache(_switch_problems), cache(_port_problems)
    for switch in site.switches.values():
        whole = site.policies.of_switch(switch)
        shared = judge_switch(whole, switch.dialect)
        yield from (problem.finding(whole, [Place(switch.name)]) for problem in shared)
        yield from _on_ports(site, switch, whole, judge_ports)


def _site_problems(site: Site) -> Iterator[Finding]:
    plan = site.plan
    found = [
        *within(("mtu", "roce"), plan.mtu.roce, range(256, 4097)),
        *within(("mtu", "frame"), plan.mtu.frame, range(64, 65536)),
        *within(("topology", "planes"), plan.topology.planes, range(1, 65536)),
        *within(("rollout", "max_out_per_group"), plan.rollout.max_out_per_group, range(1, 65536)),
        *_signs(plan),
    ]
    if not site.switches:  # servers take the classes too; V200 is the dialect with the fewest limits
        found += (*_class_problems(plan), *SCHEDULING.limits(plan, V200))
    yield from (problem.finding(Applied(plan, (), site.plan_lines), ()) for problem in found)


def _signs(plan: Plan) -> Iterator[Problem]:
    values: dict[KeyPath, float | None] = {
        ("topology", "oversubscription"): plan.topology.oversubscription,
        ("rollout", "min_uplink_share"): plan.rollout.min_uplink_share,
        **{("thresholds", key): value for key, value in plan.thresholds},
    }
    for path, value in values.items():
        share = str(path[-1]).endswith("_share")
        if value is not None and (value < 0 or (share and value > 1)):
            legal = "from 0 to 1" if share else "of 0 or more"
            yield Problem(path, f"{dotted(path)} cannot be {value:g}", f"use a value {legal}")


def _on_ports(site: Site, switch: Switch, whole: Applied, judge: _Judge) -> Iterator[Finding]:
    groups = site.policies.of_ports(switch) or {whole: ()}
    for applied, ports in groups.items():
        for problem in judge(whole, applied, switch.dialect):
            some = len(groups) > 1
            yield problem.finding(applied, [Place(switch.name, port) for port in (ports if some else [None])])
    for applied, problem in ecn_limits.of_profiles(groups, switch.dialect):
        yield problem.finding(applied, [Place(switch.name)])
    for problem in legal_switch.too_many_pfc_ports(switch.dialect, groups):
        yield problem.finding(whole, [Place(switch.name)])
    for applied, trunk in legal_switch.split_trunks(switch, groups):
        yield Problem(
            ("keep",) if "trust" in applied.policy.keep else ("trust",),
            "the members of a trunk disagree on trust, which is set once, on the trunk",
            "let the override match all members of the trunk or none",
        ).finding(applied, [Place(switch.name, trunk)])


def _switch_problems(applied: Applied, dialect: Dialect) -> tuple[Problem, ...]:
    limits = (setting.limits(applied.policy, dialect) for setting in SWITCH_SETTINGS)
    return tuple(dict.fromkeys(chain(_class_problems(applied.policy), *limits)))


def _port_problems(whole: Applied, applied: Applied, dialect: Dialect) -> tuple[Problem, ...]:
    """A port's settings are judged only where they reach a port."""
    policy = applied.policy
    limits = (setting.limits(policy, dialect) for setting in PORT_SETTINGS)
    found = chain(_class_problems(policy), *limits, legal_switch.override_problems(whole.policy, policy))
    reported = _switch_problems(whole, dialect)
    return tuple(problem for problem in dict.fromkeys(found) if problem not in reported)
