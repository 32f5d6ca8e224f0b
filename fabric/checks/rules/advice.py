"""Lines of a plan that are legal, but do not do what they seem to."""

from collections.abc import Iterator

from fabric.checks.codes import explanations, suggestion_for
from fabric.checks.rules.survey import PortView, SwitchView
from fabric.findings import Finding
from fabric.qos.buffer_limits import buffers_of
from fabric.qos.headroom import ROCE_HEADERS
from fabric.qos.limits import Problem, dotted
from fabric.site.model import Site
from fabric.site.overrides import Applied
from fabric.site.plan import Policy, Threshold
from fabric.words import span

_NO_EFFECT = "no-effect"
_UNCONFIRMED = "value-unconfirmed"


def plan_rules(site: Site) -> Iterator[Finding]:
    plan = Applied(site.plan, (), site.plan_lines)
    return (problem.finding(plan, ()) for rule in (_classes, _frames, _waivers) for problem in rule(site))


def _classes(site: Site) -> Iterator[Problem]:
    for name, traffic in site.plan.classes.items():
        if site.plan.purpose_of(name) == "roce" and not traffic.lossless:
            yield Problem(
                ("classes", name, "lossless"),
                f"RoCE class `{name}` is not lossless, so congestion drops its packets",
                "add `lossless: true`; if lossy RoCE is meant, waive this code",
                "roce-not-lossless",
                "warning",
            )


def _frames(site: Site) -> Iterator[Problem]:
    mtu = site.plan.mtu
    if mtu.frame < mtu.roce + ROCE_HEADERS:
        yield Problem(
            ("mtu", "frame"),
            f"{mtu.frame}-byte frames cannot hold a RoCE MTU of {mtu.roce} plus {ROCE_HEADERS} of headers",
            f"raise the frame size to {mtu.roce + ROCE_HEADERS} or more, or lower `mtu.roce`",
            "mtu-too-small",
        )


def _waivers(site: Site) -> Iterator[Problem]:
    for index, waiver in enumerate(site.plan.waivers):
        path = ("waivers", index, "code")
        if waiver.code not in explanations():
            help = suggestion_for(waiver.code)
            yield Problem(
                path, f"the waiver names `{waiver.code}`, which is no code", help, "waiver-invalid", "warning"
            )
        elif explanations()[waiver.code].waivable == "no":
            message = f"an error `{waiver.code}` is an impossibility, which no waiver silences"
            yield Problem(path, message, "remove the waiver", "waiver-invalid", "warning")
        if not waiver.reason.strip():
            message = f"the waiver of `{waiver.code}` has no reason"
            yield Problem(("waivers", index, "reason"), message, "say why it is acceptable", "waiver-invalid")


def switch_rules(view: SwitchView) -> Iterator[Problem]:
    dialect = view.model.dialect
    if view.applied.policy.low_latency and not dialect.low_latency:
        yield Problem(("low_latency",), "`low_latency` has no effect on V300", "", _NO_EFFECT, "info")
    if dialect.limits_confirmed:
        return
    count = len(view.switches[0].ports)
    for kind in view.kinds:
        for name in _lossless_classes(kind):
            section, path = buffers_of(kind.policy, name, "xoff")
            xoff = kind.interface.queues[kind.policy.classes[name].priority].xoff
            if (
                section.xoff == "auto"
                and xoff
                and count not in view.model.documented_xoff.get(xoff.value, ())
            ):
                yield Problem(
                    path,
                    f"`xoff: auto` gives {xoff} on {view.model.name}: for so many ports it extends the "
                    "vendor's advice, whose own table is not known",
                    "if `verify` finds `pause-rate-high`, try the next index up",
                    _UNCONFIRMED,
                    "info",
                )


def port_rules(view: PortView) -> Iterator[Problem]:
    policy, dialect = view.policy, view.model.dialect
    yield from _unused_keys(policy)
    for name, traffic in policy.classes.items():
        if traffic.scheduler == "lpq" and not dialect.limits_confirmed:
            message = f"`lpq` is not confirmed to exist on {dialect.name}"
            help = "try it on one switch first, or use `drr` with weight 1"
            yield Problem(("classes", name, "scheduling"), message, help, _UNCONFIRMED, "warning")
    for name in _lossless_classes(view):
        section, path = buffers_of(policy, name, "headroom")
        if section.headroom == "auto" and not dialect.headroom_kb:
            message = f"`headroom: auto` sets nothing on {dialect.name}, where the switch manages headroom"
            yield Problem(path, message, "", _NO_EFFECT, "info")
        section, path = buffers_of(policy, name, "xoff")
        if not isinstance(xoff := section.xoff, Threshold):
            continue
        if xoff.dynamic is not None and xoff.dynamic not in dialect.xoff_dynamic:
            yield Problem(
                (*path, "dynamic"),
                f"{dialect.name} will probably refuse xoff dynamic {xoff.dynamic}: "
                f"its range is inferred to be {span(dialect.xoff_dynamic)}",
                "use `xoff: auto`, or try it on one switch first",
                _UNCONFIRMED,
                "warning",
            )
        if xoff.static_kb is not None and not dialect.xoff_static_kb and not view.model.cell_confirmed:
            yield Problem(
                path,
                f"`static_kb` becomes {view.interface.queues[policy.classes[name].priority].xoff} on "
                f"{view.model.name}, by an inferred cell size",
                "give `static_cells` to set the exact value",
                _UNCONFIRMED,
                "info",
            )


def _lossless_classes(view: PortView) -> list[str]:
    return [name for name, traffic in view.policy.classes.items() if traffic.lossless and view.knows("pfc")]


def _unused_keys(policy: Policy) -> Iterator[Problem]:
    if policy.ecn and policy.ecn.mode != "static":
        for key in sorted(policy.ecn.model_dump(exclude={"mode"}, exclude_none=True))[:1]:
            message = f"ECN thresholds have no effect with `mode: {policy.ecn.mode}`"
            yield Problem(("ecn", key), message, "remove them, or use `mode: static`", _NO_EFFECT, "warning")
    for name, traffic in policy.classes.items():
        if traffic.pfc and not traffic.lossless:
            path = ("classes", name, "pfc")
            message = f"{dotted(path)} has no effect, as the class is not lossless"
            yield Problem(path, message, "remove it, or add `lossless: true`", _NO_EFFECT, "warning")
