"""ECN modes, and the way back for congestion notifications."""

from collections.abc import Iterator

from fabric.checks.rules.survey import PortView, Remark, SwitchView
from fabric.findings import NotEvaluated
from fabric.qos.limits import Problem
from fabric.qos.static_ecn import capped
from fabric.site.dialects import QUEUES
from fabric.site.ports import port_ranges
from fabric.words import named, span

_CONFLICT = "ecn-mode-conflict"


def port_rules(view: PortView) -> Iterator[Problem]:
    if view.knows("ecn", "pfc"):
        yield from _absent(view)
        yield from _conflicts(view)
        if any(map(view.ecn, view.lossless)):
            yield from _notifications(view)


def switch_rules(view: SwitchView) -> Iterator[Remark]:
    if view.model.dialect.ecn_global_switch:
        yield from _global_switch(view)
    yield from _ai_ecn(view)


def _global_switch(view: SwitchView) -> Iterator[Problem]:
    for kind, ports in view.kinds.items():
        if not kind.knows("ecn", "pfc"):
            continue
        which = ("on " + " ".join(port_ranges(ports)),)
        for queue in sorted(capped(view.state, kind.interface)):
            yield Problem(
                kind.class_path(queue, "ecn"),
                f"lossless queue {queue} has no ECN, so under `qos ecn enable`, which any static curve "
                "turns on, it holds 0.5 MB of ECN-capable packets and drops the rest",
                "give every lossless queue of the switch ECN on every port, or use no static curve on it",
                _CONFLICT,
                evidence=which,
            )
        if not view.state.static_ecn and any(kind.ecn(queue) == "static" for queue in kind.lossless):
            message = "static ECN is set on lossless queues, but marks nothing without `qos ecn enable`"
            yield Problem((), message, "send `qos ecn enable`", "ecn-absent", "warning", which)


def _ai_ecn(view: SwitchView) -> Iterator[Remark]:
    state, dialect, policy = view.state, view.model.dialect, view.applied.policy
    wanted = view.planned and "ecn" not in policy.keep and policy.ecn and policy.ecn.mode == "ai"
    if not (state.ai_ecn or wanted):
        return
    path = view.path("ecn", "mode")
    if state.dynamic_ecn:
        yield Problem(path, "AI ECN and dynamic ECN are both on", "turn dynamic ECN off first", _CONFLICT)
    if dialect.ai_ecn_queues and len(state.ai_queues) > dialect.ai_ecn_queues:
        message = (
            f"AI ECN has {named('queue', state.ai_queues)}: {dialect.name} allows {dialect.ai_ecn_queues}"
        )
        yield Problem(path, message, "assign fewer queues", _CONFLICT)
    protected = policy.lossless if view.planned else view.lossless
    if (lossy := state.ai_queues.keys() - protected) or not protected:
        which = f"{named('queue', lossy)} lacks it" if lossy else "no queue is lossless"
        help = "make the class lossless, or turn AI ECN off"
        yield Problem(path, f"AI ECN acts only on queues with PFC, and {which}", help, _CONFLICT)
    if view.planned:
        yield from _prerequisites(view)


def _prerequisites(view: SwitchView) -> Iterator[Remark]:
    code, path = "feature-prerequisite", ("ecn", "mode")
    if not view.model.dialect.low_latency:
        yield Problem(
            path,
            "AI ECN needs licence CE-LIC-AFRD on V300, which an offline check cannot see",
            "confirm it on the switches, then waive this code",
            code,
            "warning",
        )
    elif view.state.low_latency:
        yield NotEvaluated(code, "whether AI ECN needs a licence on V200 is not known")
    else:
        yield Problem(
            path,
            "AI ECN on V200 is documented only within the low-latency fabric, which the plan leaves off",
            "add `low_latency: true`",
            code,
            "warning",
        )


def _absent(view: PortView) -> Iterator[Problem]:
    policy = view.policy
    if policy.ecn and policy.ecn.mode == "none":
        return
    exempt = {traffic.priority for traffic in policy.classes.values() if traffic.ecn == "none"}
    if unmarked := [queue for queue in view.lossless if not view.ecn(queue) and queue not in exempt]:
        what = "the plan sets no ECN for" if view.planned else "no ECN marks in"
        yield Problem(
            view.class_path(unmarked[0], "lossless"),
            f"{what} lossless {named('queue', unmarked)}, so pauses alone control congestion",
            "choose an `ecn.mode`; if PFC alone is meant, write `ecn: {mode: none}`",
            "ecn-absent",
            "warning",
        )


def _conflicts(view: PortView) -> Iterator[Problem]:
    queues, dialect = view.interface.queues, view.model.dialect
    static = {queue for queue in QUEUES if queues[queue].ecn}
    with_ai = view.ai_queues if view.interface.pfc else ()
    if both := [queue for queue in with_ai if queue in static or queues[queue].drop_profile]:
        yield Problem(
            (),
            f"{named('queue', both)} has AI ECN together with static ECN or WRED",
            "take the drop profile off the queue, or turn AI ECN off",
            _CONFLICT,
        )
    if len(marking := static.union(view.ai_queues)) > dialect.max_ecn_queues:
        message = f"ECN is on in {named('queue', marking)}: {dialect.name} allows {dialect.max_ecn_queues}"
        yield Problem((), message, "mark in fewer queues", _CONFLICT)
    if beyond := static.difference(dialect.ecn_queues):
        message = (
            f"static ECN is on {named('queue', beyond)}, outside {span(dialect.ecn_queues)} on {dialect.name}"
        )
        yield Problem((), message, "turn it off there")


def _notifications(view: PortView) -> Iterator[Problem]:
    def misplaced(path: tuple[str, ...], message: str) -> Problem:
        help = "give CNP a lossy, strict queue of its own: `cnp: {priority: 6, dscp: 48, scheduling: pq}`"
        return Problem(path, message, help, "cnp-misplaced", "warning")

    names = view.with_purpose("cnp")
    if not names:
        yield misplaced(("classes",), "ECN is on, but no class carries its congestion notifications (CNP)")
    for name in names:
        for queue in view.queues_of(name):
            if queue in view.lossless:
                message = f"CNP class `{name}` is in lossless queue {queue}, where a pause holds it back too"
                yield misplaced(("classes", name, "priority"), message)
            elif view.knows("scheduling") and view.interface.queues[queue].scheduling != "pq":
                message = (
                    f"CNP class `{name}` is in queue {queue}, which is not strict, so it waits behind data"
                )
                yield misplaced(("classes", name, "scheduling"), message)
