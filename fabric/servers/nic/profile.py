"""What a NIC must agree on with its switch port, whoever made the NIC."""

from dataclasses import dataclass

from fabric.compiler.hitless import OLD_PATH
from fabric.errors import FabriccError
from fabric.findings import Finding
from fabric.site.plan import Policy, TrafficClass

PRIORITIES = range(8)
DSCPS = range(64)
_ECN_CAPABLE = 0b10


@dataclass(frozen=True)
class NicProfile:
    roce_dscp: int
    roce_priority: int
    cnp_dscp: int | None
    cnp_priority: int | None
    mapping: tuple[tuple[int, int], ...]  # each planned DSCP and its priority, RoCE's first
    lossless: tuple[int, ...]
    shares: tuple[int, ...]  # percent for each priority; 0 is strict
    dcqcn: bool
    switch_trusts_dscp: bool
    leaving: tuple[int, ...] = ()  # the lossless priorities that a migration keeps only until they are idle
    roce_stays: bool = False  # they are another class's

    @property
    def tos(self) -> int:
        return self.roce_dscp << 2 | _ECN_CAPABLE

    def switch_queue(self, dscp: int) -> int:
        return dict(self.mapping).get(dscp, dscp >> 3)


def profile_of(policy: Policy) -> NicProfile:
    """Where several classes or DSCPs could be RoCE's, the first marks the traffic."""
    _require_possible(policy)
    lossless = [traffic for traffic in policy.classes.values() if traffic.lossless]
    roce = next((each for each in _serving(policy, "roce") or lossless if each.dscp), None)
    if roce is None:
        raise _refusal(
            "host-qos-mismatch",
            "the plan gives RoCE no DSCP, so the NICs have nothing to mark it with",
            "give a `dscp` to a class named `roce`, or to one with `purpose: roce`",
        )
    cnp = next(iter(_serving(policy, "cnp")), None)
    mapping = {dscp: each.priority for each in (roce, *policy.classes.values()) for dscp in each.dscp}
    leaving = [each for name, each in policy.classes.items() if name.startswith(OLD_PATH)]
    return NicProfile(
        roce_dscp=roce.dscp[0],
        roce_priority=roce.priority,
        cnp_dscp=cnp.dscp[0] if cnp and cnp.dscp else None,
        cnp_priority=cnp.priority if cnp else None,
        mapping=tuple(mapping.items()),
        lossless=policy.lossless,
        shares=_shares(policy),
        dcqcn=policy.ecn is None or policy.ecn.mode != "none",
        switch_trusts_dscp=policy.trust == "dscp",
        leaving=tuple(each.priority for each in leaving),
        roce_stays=any(each.purpose == "other" for each in leaving),
    )


def _serving(policy: Policy, purpose: str) -> list[TrafficClass]:
    return [traffic for name, traffic in policy.classes.items() if policy.purpose_of(name) == purpose]


def _shares(policy: Policy) -> tuple[int, ...]:
    """The DRR weights in the same ratio, as whole percentages that total 100. None of them becomes 0."""
    spare = policy.other_queues
    weights = dict.fromkeys(range(6), spare.weight) if spare.scheduling == "drr" else {}
    for traffic in policy.classes.values():
        if traffic.scheduler == "pq":
            weights.pop(traffic.priority, None)
        else:
            weights[traffic.priority] = traffic.weight or 1
    total = sum(weights.values())
    shares = {priority: max(1, round(100 * weight / total)) for priority, weight in weights.items()}
    if shares:
        shares[max(shares, key=shares.__getitem__)] += 100 - sum(shares.values())
    return tuple(shares.get(priority, 0) for priority in PRIORITIES)


def _require_possible(policy: Policy) -> None:
    """NICs are set up without the switches' checks, so what reaches a NIC is checked here."""
    priorities: dict[int, int] = {}
    for name, traffic in policy.classes.items():
        weights = (1 if traffic.weight is None else traffic.weight, policy.other_queues.weight)
        if traffic.priority not in PRIORITIES or not set(traffic.dscp) <= set(DSCPS) or min(weights) < 1:
            raise _refusal(
                "value-unsupported",
                f"class `{name}` has a value that no NIC takes",
                "use a priority of 0-7, DSCPs of 0-63 and weights from 1; `fabricc check` names the line",
            )
        for dscp in traffic.dscp:
            if priorities.setdefault(dscp, traffic.priority) != traffic.priority:
                raise _refusal("dscp-conflict", f"DSCP {dscp} is in two classes", "give each class its own")


def _refusal(code: str, message: str, help: str) -> FabriccError:
    return FabriccError.of([Finding(code, "error", message, help)])
