"""Where a planned DSCP ends up, once policies, policers and sub-interfaces have had their say."""

from collections.abc import Iterator
from typing import NamedTuple

from fabric.checks.rules.matching import dscp_of, outcomes
from fabric.checks.rules.problem import Problem
from fabric.checks.rules.survey import PortView
from fabric.checks.rules.words import listed, named
from fabric.site.plan import Policy
from fabric.switch.state import DEFAULT_LANES, PHBS
from fabric.switch.traffic_policies import Binding

_HARMLESS = ("permit", "statistics ", "description ", "mirroring ")
_QUEUES = {word: queue for queue, phb in enumerate(PHBS) for word in (phb, str(queue))}


class Effect(NamedTuple):
    cause: str
    kind: str  # "queue" on this switch, "dscp" for the next one, "loss" or "unknown"
    what: str  # "drops", "moves to queue 1"
    certain: bool
    queue: int | None = None

    @property
    def outcome(self) -> str:
        return self.what + ("" if self.certain else ", if it matches")

    def __str__(self) -> str:
        return f"{self.cause} {self.outcome}"


class _Harm(NamedTuple):
    effect: Effect
    victim: str
    is_error: bool


def effects(view: PortView, dscp: int) -> list[Effect]:
    """Of two remarks of one kind and direction, the first that surely matches wins."""
    found = [
        Effect(f"`{line}`", "loss", "polices it", True)
        for line in (*view.interface.foreign, *view.trunk_lines)
        if line.startswith("qos car inbound")
    ]
    settled: set[tuple[str, bool]] = set()
    for binding in view.policies:
        own = [
            each
            for each in _effects(view.policy, binding, dscp)
            if (each.kind, binding.inbound) not in settled
        ]
        settled |= {(each.kind, binding.inbound) for each in own if each.certain and each.queue is not None}
        found += own
    return found


def _effects(policy: Policy, binding: Binding, dscp: int) -> Iterator[Effect]:
    if binding.clauses is None:
        yield Effect(binding.label, "unknown", "cannot be followed, and may act on it", False)
    reached = binding.whole_port
    for clause in binding.clauses or ():
        possible = outcomes(clause, dscp)
        certain = reached and len(possible) == 1
        if "deny" in possible:
            yield Effect(binding.label, "loss", "drops it by an ACL's `deny`", certain)
        for action in clause.actions if "match" in possible else ():
            if done := _action(policy, action, binding.inbound):
                yield Effect(binding.label, done[0], done[1], certain, done[2])
        if "miss" not in possible:
            return
        reached = reached and possible == {"miss"}


def _action(policy: Policy, action: str, inbound: bool) -> tuple[str, str, int | None] | None:
    match action.split():
        case ["deny"]:
            return "loss", "drops it", None
        case ["car", *_]:
            return "loss", "polices it", None
        case ["redirect", *_]:
            return "loss", "redirects it off the routed path", None
        case ["remark", "local-precedence" | "8021p", value, *_] if value in _QUEUES:
            return ("queue", f"moves it to queue {_QUEUES[value]}", _QUEUES[value]) if inbound else None
        case ["remark", "dscp", value] if (dscp := dscp_of(value)) is not None:
            planned = (traffic.priority for traffic in policy.classes.values() if dscp in traffic.dscp)
            queue = next(planned, DEFAULT_LANES[dscp].queue)
            return "dscp", f"remarks it to DSCP {dscp}, for queue {queue} of the next switch", queue
    return None if action.startswith(_HARMLESS) else ("unknown", f"does `{action}` to it", None)


def port_rules(view: PortView) -> Iterator[Problem]:
    if view.planned:  # only a configuration has any of these
        return
    by_cause: dict[str, list[_Harm]] = {}
    for name, traffic in view.policy.classes.items():
        if traffic.lossless or view.policy.purpose_of(name) == "cnp":
            for harm in _harms(view, name):
                by_cause.setdefault(harm.effect.cause, []).append(harm)
    for cause, harms in by_cause.items():
        victims: dict[str, list[str]] = {}
        for harm in harms:
            victims.setdefault(harm.effect.outcome, []).append(harm.victim)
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
    harmed: dict[Effect, list[int]] = {}
    for dscp in used:
        for effect in effects(view, dscp):
            if effect.queue != traffic.priority:
                harmed.setdefault(effect, []).append(dscp)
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
