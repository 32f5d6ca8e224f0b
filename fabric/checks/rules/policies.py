"""Where a planned DSCP ends up, once policies, policers and sub-interfaces have had their say."""

from collections.abc import Iterator
from typing import NamedTuple

from fabric.checks.rules.survey import PortView
from fabric.compiler.policy_effects import Effect, aliases, follow, planned_queue
from fabric.grouping import by_key
from fabric.qos.limits import Problem
from fabric.qos.state import DEFAULT_LANES
from fabric.words import listed, named


class _Harm(NamedTuple):
    effect: Effect
    victim: str
    is_error: bool


def effects(view: PortView, dscp: int) -> list[Effect]:
    """With what may happen here once a policy, on any port or switch, has given the packet another DSCP."""
    lines = (("", line) for line in (*view.interface.foreign, *view.trunk_lines))
    found = [
        Effect(f"`{line}`{place}", "loss", "polices it", not place)
        for place, line in (*lines, *view.subinterface_lines)
        if line.startswith("qos car inbound")
    ]
    found += follow(view.policy, view.policies, dscp)
    queue, known = planned_queue(view.policy, dscp), {(each.cause, each.what) for each in found}
    for alias in aliases(view.policy, view.remarkers, dscp):
        later = list(follow(view.policy, view.policies, alias))
        if view.lanes:
            lane = view.lanes[alias].queue
            later.append(Effect(f"domain `{view.domain}`", "queue", f"sends it to queue {lane}", True, lane))
        found += (
            each._replace(what=f"{each.what} after a remark to DSCP {alias}", certain=False)
            for each in later
            if each.queue != queue and (each.cause, each.what) not in known
        )
    return found


def port_rules(view: PortView) -> Iterator[Problem]:
    if view.planned:  # only a configuration has any of these
        return
    policy = view.policy
    names = (name for name, own in policy.classes.items() if own.lossless or policy.purpose_of(name) == "cnp")
    by_cause = by_key((harm.effect.cause, harm) for name in names for harm in _harms(view, name))
    for cause, harms in by_cause.items():
        victims = by_key((harm.effect.outcome, harm.victim) for harm in harms)
        yield Problem(
            (),
            "; ".join(f"traffic with {listed(who)}: {cause} {what}" for what, who in victims.items()),
            "unbind it, or let these classes pass untouched"
            if any(harm.effect.certain for harm in harms)
            else "the configuration does not tell whether it matches: if it cannot, waive this code",
            "policy-defeats-lossless",
            "error" if any(harm.is_error for harm in harms) else "warning",
        )
    yield from _subinterfaces(view)


def _harms(view: PortView, name: str) -> Iterator[_Harm]:
    """A class without a DSCP may use any that reaches its queue."""
    traffic, lanes = view.policy.classes[name], enumerate(view.lanes or DEFAULT_LANES)
    used = traffic.dscp or [dscp for dscp, lane in lanes if lane.queue == traffic.priority]
    harmed = by_key(
        (effect, dscp) for dscp in used for effect in effects(view, dscp) if effect.queue != traffic.priority
    )
    for effect, dscps in harmed.items():
        sure = effect.certain and (bool(traffic.dscp) or dscps == used)
        loses = traffic.lossless and effect.kind != "unknown" and effect.queue not in view.policy.lossless
        yield _Harm(effect, f"{named('DSCP', dscps)} (`{name}`)", sure and loses)


def misclassifying(view: PortView, dscp: int, queue: int) -> dict[str, str]:
    """The sub-interfaces that do not send a DSCP to a queue, with what each does instead."""
    return {
        name: "does not trust DSCP" if lanes is None else f"sends DSCP {dscp} to queue {lanes[dscp].queue}"
        for name, lanes in view.subinterfaces
        if lanes is None or lanes[dscp].queue != queue
    }


def _subinterfaces(view: PortView) -> Iterator[Problem]:
    """An error if no sub-interface of the port looks at DSCP. Otherwise RoCE may use another one."""
    astray = {
        name: how
        for traffic in view.policy.classes.values()
        if traffic.lossless and view.policy.trust == "dscp"
        for dscp in traffic.dscp
        for name, how in misclassifying(view, dscp, traffic.priority).items()
    }
    for name, how in astray.items():
        yield Problem(
            (),
            f"sub-interface `.{name}` {how}, so RoCE that enters by it misses its lossless queue",
            f"give it `trust upstream {view.policy.names.diffserv_domain}` and, at Layer 2, `trust dscp`; "
            "if it carries no RoCE, waive this code",
            "subinterface-trust",
            "warning" if any(lanes for _, lanes in view.subinterfaces) else "error",
        )
