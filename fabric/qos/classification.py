"""Which queue a packet enters: what a port trusts, its DiffServ domain, and that domain's table."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fabric.qos.intent import PortPlan, SwitchPlan
from fabric.qos.setting import (
    Edit,
    Lines,
    PortChange,
    PortSetting,
    SwitchSetting,
    Turn,
    View,
    always,
    never,
    nothing,
)
from fabric.qos.state import DEFAULT, DEFAULT_LANES, DEFAULT_TRUST, PHBS, Domain, Interface, Lane, State
from fabric.qos.votes import Answer, Question, RunningPort, Vote
from fabric.site.dialects import DSCPS, Dialect
from fabric.site.plan import Policy

_LANE = re.compile(rf"ip-dscp-inbound (\d\d?) phb ({'|'.join(PHBS)})(?: (green|yellow|red))?")


def _trusting(interface: Interface, plan: PortPlan) -> Interface:
    if interface.routed and not plan.releasing:  # it trusts DSCP already, and refuses the command
        return interface
    return interface._replace(trust="dscp" if plan.policy.trust == "dscp" else DEFAULT_TRUST)


def _trust_edits(_: Dialect, old: Interface, new: Interface) -> Iterator[Edit]:
    if old.trust != new.trust:
        yield Edit(old.trust, new.trust, "undo trust" if new.trust == DEFAULT_TRUST else f"trust {new.trust}")


def _reclassifies(port: PortChange) -> bool:
    """Trust, domain and table act together."""
    was, now = port.before.lanes(port.old), port.after.lanes(port.new)
    if was and now:
        return any(a.queue != b.queue and a.queue in port.protected for a, b in zip(was, now, strict=True))
    by_tag = _by_8021p(port.before, port.old) != _by_8021p(port.after, port.new)
    return bool(port.protected and (was or now or by_tag))


def _by_8021p(state: State, interface: Interface) -> tuple[str, list[str]] | None:
    """The tag and the table that pick the queue where DSCP does not; None if nothing is trusted."""
    classifier = state.classifier(interface)
    if classifier.domain == "none":
        return None
    lines = state.domains.get(classifier.domain, Domain()).foreign
    return classifier.trust, [line for line in lines if line.startswith("8021p-inbound")]


def _trust_votes(port: RunningPort) -> Iterator[Vote]:
    if not (classifier := port.state.classifier(port.interface)).routed:
        yield Question("trust"), [Answer(trust="dscp" if classifier.trust == "dscp" else "8021p")]


TRUST = PortSetting(
    fields=("Interface.trust",),
    label="trust",
    key=("trust",),
    keep="trust",
    stage="queues",
    reads={r"trust (dscp|8021p outer|8021p inner)": lambda port, trust: port._replace(trust=trust)},
    declared=always,
    planned=_trusting,
    on_trunk=True,
    edits=_trust_edits,
    excluded_by=(),
    loses=_reclassifies,
    limits=nothing,
    recover=_trust_votes,
)


def _domain_edits(_: Dialect, old: Interface, new: Interface) -> Iterator[Edit]:
    if old.domain != new.domain:
        command = "undo trust upstream" if new.domain == DEFAULT else f"trust upstream {new.domain}"
        yield Edit(old.domain, new.domain, command)


def _domain_votes(port: RunningPort) -> Iterator[Vote]:
    if (name := port.state.classifier(port.interface).domain) != "none":
        yield Question("domain"), [Answer(names={"diffserv_domain": name})]
        yield Question("lanes"), [Answer(lanes=_remapped(port.state.domains.get(name, Domain())))]


def _remapped(domain: Domain) -> dict[int, Lane]:
    return {dscp: lane for dscp, lane in enumerate(domain.lanes) if lane != DEFAULT_LANES[dscp]}


DOMAIN = PortSetting(
    fields=("Interface.domain",),
    label="the DiffServ domain",
    key=("names", "diffserv_domain"),
    keep="trust",
    stage="queues",
    reads={r"trust upstream (\S+)": lambda port, name: port._replace(domain=name)},
    declared=always,
    planned=lambda port, plan: port._replace(domain=plan.policy.names.diffserv_domain),
    on_trunk=True,
    edits=_domain_edits,
    excluded_by=(),
    loses=never,  # `TRUST` judges it
    limits=nothing,
    recover=_domain_votes,
)


def lanes_of(policy: Policy) -> tuple[Lane, ...]:
    lanes = list(DEFAULT_LANES)
    for traffic in policy.classes.values():
        for dscp in set(traffic.dscp).intersection(DSCPS):
            lanes[dscp] = Lane(traffic.priority, traffic.color)
    return tuple(lanes)


def _read_domain(state: State, lines: Lines, name: str) -> State:
    lanes, foreign = list(DEFAULT_LANES), []
    for line in lines:
        if (found := _LANE.fullmatch(line)) and int(found[1]) in DSCPS:
            lanes[int(found[1])] = Lane(PHBS.index(found[2]), found[3] or "green")
        else:
            foreign.append(line)
    return state.put("domains", name, Domain(tuple(lanes), tuple(foreign)))


def _with_lanes(state: State, plan: SwitchPlan) -> State:
    name = plan.policy.names.diffserv_domain
    return state.put("domains", name, state.domains.get(name, Domain())._replace(lanes=lanes_of(plan.policy)))


def _without_lanes(state: State, plan: SwitchPlan) -> State:
    name = plan.policy.names.diffserv_domain
    used = name != DEFAULT and any(interface.domain == name for interface in state.interfaces.values())
    if used or name not in state.domains:
        return state
    if (foreign := state.domains[name].foreign) or name == DEFAULT:
        return state.put("domains", name, Domain(foreign=foreign))
    return replace(state, domains={other: own for other, own in state.domains.items() if other != name})


def _lane_edits(_: Dialect, old: State, new: State) -> Iterator[Edit]:
    for name, domain in new.domains.items():
        views = (View(f"diffserv domain {name}", f"dsdomain-{name}"),)
        if name not in old.domains:
            yield Edit("absent", "present", None, f"DiffServ domain `{name}`", views=views)
        was = old.domains.get(name, Domain()).lanes
        for dscp, lane in enumerate(domain.lanes if domain.lanes != was else ()):
            if lane != was[dscp]:
                line = f"ip-dscp-inbound {dscp}"
                command = f"{line} phb {PHBS[lane.queue]} {lane.colour}"
                command = f"undo {line}" if lane == DEFAULT_LANES[dscp] else command
                yield Edit(was[dscp], lane, command, f"DSCP {dscp} in domain `{name}`", views=views)
    for name in sorted(old.domains.keys() - new.domains.keys()):
        label = f"DiffServ domain `{name}`"
        yield Edit("present", "absent", f"undo diffserv domain {name}", label, Turn.DELETE)


def _borrowed(state: State, interface: Interface) -> tuple[str, Domain | None]:
    """What a port takes from its trunk and its domain."""
    classifier = state.classifier(interface)
    ignores_domain = classifier.domain == DEFAULT and state.lanes(interface) is None
    return classifier.trust, None if ignores_domain else state.domains.get(classifier.domain)


LANES = SwitchSetting(
    fields=("State.domains", "Domain.lanes"),
    label="the DSCP table",
    key=("classes",),
    keep="trust",
    stage="queues",
    reads={r"diffserv domain (\S+)": _read_domain},
    block=(_LANE.pattern,),
    planned=_with_lanes,
    removed=_without_lanes,
    edits=_lane_edits,
    loses=never,  # `TRUST` judges it
    reaches=lambda port: _borrowed(port.before, port.old) != _borrowed(port.after, port.new),
    limits=nothing,
    recover=nothing,  # a port votes for the table with its `DOMAIN`
)
