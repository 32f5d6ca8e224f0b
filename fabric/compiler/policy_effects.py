"""What traffic policies do to packets of one DSCP."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from fabric.compiler.matching import dscp_of, outcomes
from fabric.qos.state import DEFAULT_LANES, PHBS
from fabric.site.dialects import DSCPS
from fabric.site.plan import Policy
from fabric.vrp.traffic_policies import Binding

_HARMLESS = ("permit", "statistics ", "description ", "mirroring ")
_QUEUES = {word: queue for queue, phb in enumerate(PHBS) for word in (phb, str(queue))}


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
