"""Whether each class reaches a queue that treats it as the plan says."""

from collections.abc import Iterator

from fabric.checks.codes import explanations
from fabric.checks.rules import policies
from fabric.checks.rules.survey import PortView, Remark
from fabric.findings import NotEvaluated
from fabric.qos.limits import Problem
from fabric.qos.state import CONTROL_QUEUES, DEFAULT
from fabric.words import listed, named

_IF_TAGGED = "if every frame is tagged with its priority, waive this code"


def port_rules(view: PortView) -> Iterator[Remark]:
    for check in explanations().values() if view.planned else ():
        if check.kept_by and not view.knows(check.kept_by):
            yield NotEvaluated(
                check.code, f"the plan keeps {check.kept_by} as it runs; `check --from` judges it"
            )
    yield from policies.port_rules(view)
    if view.knows("trust"):
        yield from _trust(view)
        yield from _unplanned_dscps(view)
    if view.knows("pfc"):
        yield from _lossless_classes(view)
        yield from _lossless_queues(view)


def _trust(view: PortView) -> Iterator[Problem]:
    policy, code = view.policy, "trust-incomplete"
    marked = {name: traffic for name, traffic in policy.classes.items() if traffic.dscp}
    if not marked:
        return
    if view.lanes is None:
        chosen = policy.trust != "dscp"
        yield Problem(
            ("trust",) if chosen else (),
            "the classes are marked by DSCP, but "
            + ("`trust upstream none` ignores it" if view.domain == "none" else "the port trusts 802.1p"),
            f"use `trust: dscp`; {_IF_TAGGED}" if chosen else "`fabricc apply` sets the trust",
            code,
        )
        return
    astray = {
        name: f"{named('DSCP', dscps)} of class `{name}` goes to "
        f"{named('queue', (view.lanes[dscp].queue for dscp in dscps))}, not {traffic.priority}"
        for name, traffic in marked.items()
        if (dscps := [dscp for dscp in traffic.dscp if view.lanes[dscp].queue != traffic.priority])
    }
    if astray:
        unbound = view.domain == DEFAULT != policy.names.diffserv_domain
        cause = "the port has no `trust upstream`, so " if unbound else f"in domain `{view.domain}`, "
        yield Problem(
            ("classes", next(iter(astray)), "dscp"),
            cause + "; ".join(astray.values()),
            f"bind a domain that maps the classes; `fabricc apply` sets up `{policy.names.diffserv_domain}`",
            code,
        )
    if view.lossless and not view.pauses_by_dscp:
        chosen = not policy.pfc.dscp_mapping
        yield Problem(
            ("pfc", "dscp_mapping") if chosen else (),
            "`dcb pfc dscp-mapping` is off in the port's slot, so pauses follow 802.1p, not DSCP",
            f"remove the key; {_IF_TAGGED}" if chosen else "enable it in each slot; `fabricc apply` does",
            code,
        )


def _unplanned_dscps(view: PortView) -> Iterator[Problem]:
    declared = {dscp for traffic in view.policy.classes.values() for dscp in traffic.dscp}
    for queue in view.lossless:
        if stray := [
            d for d, lane in enumerate(view.lanes or ()) if lane.queue == queue and d not in declared
        ]:
            yield Problem(
                view.class_path(queue, "priority"),
                f"lossless queue {queue} also takes {named('DSCP', stray)}, which no class declares",
                "such traffic can pause RoCE: if there is any, give its DSCP a lossy class",
                "unplanned-dscp-lossless",
                "info",
            )


def _lossless_classes(view: PortView) -> Iterator[Problem]:
    classes = view.policy.classes
    for name, traffic in classes.items():
        queues = view.queues_of(name)
        if traffic.lossless and (lossy := queues.difference(view.lossless)):
            protected = f"PFC is on {named('queue', view.lossless)} only" if view.lossless else "PFC is off"
            if (pfc := view.interface.pfc) and pfc.profile != DEFAULT:
                protected += f" (the port uses PFC profile `{pfc.profile}`)"
            yield Problem(
                ("classes", name, "lossless"),
                f"class `{name}` is declared lossless and lands in {named('queue', lossy)}, but {protected}",
                "enable PFC for that priority, or correct the DSCP map; `fabricc diff` shows the commands",
                "lossless-misrouted" if traffic.priority in view.lossless else "roce-not-lossless",
            )
        moved = queues.intersection(view.lossless) - {traffic.priority}
        if moved and not traffic.lossless and view.policy.purpose_of(name) != "cnp":
            yield Problem(
                ("classes", name, "dscp"),
                f"lossy class `{name}` lands in lossless {named('queue', moved)}",
                f"map its DSCP to queue {traffic.priority}",
                "dscp-conflict",
            )


def _lossless_queues(view: PortView) -> Iterator[Problem]:
    for queue in set(view.lossless).intersection(CONTROL_QUEUES):
        yield Problem(
            view.class_path(queue, "priority"),
            f"PFC is on queue {queue}, which carries protocol packets: a pause can stop routing",
            "use priority 3, 4 or 5",
            "lossless-on-control-queue",
            "warning",
        )
    needed = {*view.policy.lossless, *view.bounce_priorities}
    if unused := [queue for queue in view.lossless if queue not in needed and not view.classes_in(queue)]:
        yield Problem(
            (),
            f"PFC is on {named('priority', unused)}, which no class uses",
            f"each priority takes its own headroom: remove {listed(unused)} from the PFC profile",
            "too-many-lossless",
            "warning",
        )
    elif len(view.lossless) > 2:
        yield Problem(
            view.class_path(view.lossless[-1], "lossless"),
            f"{named('priority', view.lossless)} are lossless, and each takes its own headroom on every port",
            "keep to two lossless priorities",
            "too-many-lossless",
            "warning",
        )
