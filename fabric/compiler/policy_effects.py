"""What traffic policies do to packets of one DSCP."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from fabric.qos.state import DEFAULT_LANES, PHBS
from fabric.site.dialects import DSCPS
from fabric.site.plan import Policy
from fabric.site.spellings import DSCP_NAMES
from fabric.vrp.traffic_policies import Binding, Classifier, Clause

_HARMLESS = ("permit", "statistics ", "description ", "mirroring ")
_QUEUES = {word: queue for queue, phb in enumerate(PHBS) for word in (phb, str(queue))}
Outcome = Literal["match", "deny", "miss"]  # an ACL's `deny` drops, whatever the behaviour says

_ROCE_PORT = 4791
_RULE = re.compile(r"rule (?:\d+ )?(?:name \S+ )?(permit|deny)\b ?(.*)")
_OTHER_PROTOCOL = re.compile(r"(?!17\b)(?:tcp|icmp|icmpv6|igmp|gre|ospf|ipinip|\d+)\b")
_TERM = re.compile(r"\S+-port range \S+ \S+|\S+-port \S+ \S+|(?:dscp|source|destination) \S+|\S+")


class Effect(NamedTuple):
    cause: str
    kind: str  # "queue" on this switch, "dscp" for the next one, "loss" or "unknown"
    what: str  # "drops", "moves to queue 1"
    certain: bool
    queue: int | None = None
    dscp: int | None = None  # the new one

    @property
    def outcome(self) -> str:
        return self.what + ("" if self.certain else ", if it matches")

    def __str__(self) -> str:
        return f"{self.cause} {self.outcome}"


def follow(policy: Policy, bindings: Iterable[Binding], dscp: int) -> Iterator[Effect]:
    """Of two remarks of one kind and direction, the first that surely matches wins."""
    settled: set[tuple[str, bool]] = set()
    for binding in bindings:
        own = [
            each for each in _effects(policy, binding, dscp) if (each.kind, binding.inbound) not in settled
        ]
        settled |= {(each.kind, binding.inbound) for each in own if each.certain and each.queue is not None}
        yield from own


def planned_queue(policy: Policy, dscp: int) -> int:
    planned = (traffic.priority for traffic in policy.classes.values() if dscp in traffic.dscp)
    return next(planned, DEFAULT_LANES[dscp].queue)


def aliases(policy: Policy, bindings: Collection[Binding], dscp: int) -> list[int]:
    """The other DSCPs of the same queue that these policies can give a packet, in any number of steps."""
    queue, reached = planned_queue(policy, dscp), [dscp]
    for current in reached:
        effects = (effect for binding in bindings for effect in _effects(policy, binding, current))
        reached += {each.dscp for each in effects if each.dscp is not None and each.queue == queue} - {
            *reached
        }
    return sorted(reached[1:])


def is_harmless(policy: Policy, binding: Binding) -> bool:
    """Whether lossless traffic and CNPs keep their queue and their DSCP, and lose nothing."""
    return all(
        effect.queue == traffic.priority and effect.dscp in (None, dscp)
        for name, traffic in policy.classes.items()
        if traffic.lossless or policy.purpose_of(name) == "cnp"
        for dscp in traffic.dscp or DSCPS
        for effect in _effects(policy, binding, dscp)
    )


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
            if effect := _action(policy, binding, action):
                yield effect._replace(certain=certain)
        if "miss" not in possible:
            return
        reached = reached and possible == {"miss"}


def _action(policy: Policy, binding: Binding, action: str) -> Effect | None:
    effect = partial(Effect, binding.label, certain=True)
    match action.split():
        case ["deny"]:
            return effect("loss", "drops it")
        case ["car", *_]:
            return effect("loss", "polices it")
        case ["redirect", *_]:
            return effect("loss", "redirects it off the routed path")
        case ["remark", "local-precedence" | "8021p", value, *_] if value in _QUEUES:
            queue = _QUEUES[value]
            return effect("queue", f"moves it to queue {queue}", queue=queue) if binding.inbound else None
        case ["remark", "dscp", value] if (dscp := dscp_of(value)) is not None:
            queue = planned_queue(policy, dscp)
            what = f"remarks it to DSCP {dscp}, for queue {queue} of the next switch"
            return effect("dscp", what, queue=queue, dscp=dscp)
    return None if action.startswith(_HARMLESS) else effect("unknown", f"does `{action}` to it")


def dscp_of(word: str) -> int | None:
    return int(word) if re.fullmatch(r"[0-5]?[0-9]|6[0-3]", word) else {"default": 0, **DSCP_NAMES}.get(word)


def outcomes(clause: Clause, dscp: int) -> set[Outcome]:
    """All that may happen to such a packet."""
    each = [_outcomes(match, dscp) for match in clause.matches]
    possible: set[Outcome] = {outcome for own in each for outcome in own}
    if not each or (clause.needs_all and {"miss"} in each):
        return {"miss"}
    if not clause.needs_all and any("miss" not in own for own in each):
        possible.discard("miss")
    return possible - {"match"} if {"deny"} in each and clause.needs_all else possible


def _outcomes(match: Classifier, dscp: int) -> set[Outcome]:
    words = match.condition.removeprefix("ipv6 ").split()
    found: set[Outcome]
    if words[0] == "acl":
        found = {"match", "deny", "miss"} if match.rules is None else _through_acl(match.rules, dscp)
    elif words[0] == "dscp" and None not in (values := set(map(dscp_of, words[1:]))):
        found = {"match" if dscp in values else "miss"}
    else:
        found = {"match"} if words == ["any"] else {"match", "miss"}
    return found | {"miss"} if match.condition.startswith("ipv6 ") else found


def _through_acl(rules: Iterable[str], dscp: int) -> set[Outcome]:
    found: set[Outcome] = set()
    for rule in filter(None, map(_RULE.fullmatch, rules)):
        terms = {_holds(term, dscp) for term in _TERM.findall(rule[2])}
        if False in terms or _OTHER_PROTOCOL.match(rule[2]):
            continue
        found.add("deny" if rule[1] == "deny" else "match")
        if None not in terms:
            return found
    return found | {"miss"}


def _holds(term: str, dscp: int) -> bool | None:
    match term.split():
        case ["ip" | "ipv6" | "udp" | "17" | "logging"] | ["source" | "destination", "any"]:
            return True
        case ["dscp", value] if dscp_of(value) is not None:
            return dscp_of(value) == dscp
        case ["destination-port", operator, *ports]:
            # Only well-known ports print by name, and they are all below RoCE's.
            low, high = (
                int(port) if re.fullmatch(r"[0-9]{1,5}", port) else 0 for port in (ports * 2 or "00")[:2]
            )
            holds = {"eq": low == _ROCE_PORT, "neq": low != _ROCE_PORT, "gt": low < _ROCE_PORT}
            return (holds | {"lt": low > _ROCE_PORT, "range": low <= _ROCE_PORT <= high}).get(operator)
    return None
