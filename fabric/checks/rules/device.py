"""What a whole configuration asks of the hardware: limits, prerequisites and frame sizes."""

from collections.abc import Iterator

from fabric.checks.rules import unmanaged
from fabric.checks.rules.survey import FabricView, PortView, SwitchView
from fabric.findings import Finding, Place
from fabric.qos.headroom import ROCE_HEADERS
from fabric.qos.limits import Problem
from fabric.qos.state import Interface, State
from fabric.site.dialects import Dialect
from fabric.site.model import Switch
from fabric.site.ports import Port, port_ranges, sort_ports
from fabric.site.units import KB, Size
from fabric.words import counted, named, span

_IP_HEADERS = 64  # IPv4, UDP, the longest transport headers and the ICRC
_MOST_DISTINCT = {"guaranteed": 30, "xoff": 28, "headroom": 31}  # where headroom can be set
_EXCLUDED = {"flow-control": "PFC", "dcb ets enable": "`qos drr`"}


def port_rules(view: PortView) -> Iterator[Problem]:
    yield from _frame_sizes(view)
    yield from _exclusions(view)
    yield from unmanaged.port_rules(view)
    dialect = view.model.dialect
    if beyond := set(view.lossless).difference(dialect.priorities):
        message = (
            f"PFC is on {named('priority', beyond)}, outside {span(dialect.priorities)} on {dialect.name}"
        )
        yield Problem((), message, "check the model in the inventory")
    elif not dialect.fits(view.lossless):
        message = f"PFC is on {named('priority', view.lossless)}, more than {dialect.name} holds"
        yield Problem((), message, "check the model in the inventory")
    for queue in (view.interface.queues[number] for number in view.lossless):
        yield from _sizes(view, dialect, queue.xoff, queue.headroom)


def _sizes(view: PortView, dialect: Dialect, xoff: Size | None, headroom: Size | None) -> Iterator[Problem]:
    if (
        xoff
        and xoff.unit == "dynamic"
        and xoff.value not in dialect.xoff_dynamic
        and dialect.limits_confirmed
    ):
        message = f"xoff is {xoff}, outside {span(dialect.xoff_dynamic)} on {dialect.name}"
        yield Problem((), message, "check the model in the inventory")
    legal = dialect.headroom_kb
    if headroom and headroom.unit == "bytes" and legal and headroom.value // KB not in legal:
        message = f"the headroom is {headroom}, outside {span(legal)} KB on {dialect.name}"
        yield Problem(view.path("pfc", "headroom"), message, "check the cable's length")


def switch_rules(view: SwitchView) -> Iterator[Problem]:
    yield from unmanaged.switch_rules(view)
    if not view.model.dialect.headroom_kb:
        return
    queues = {kind.interface.queues[queue] for kind in view.kinds for queue in kind.lossless}
    for setting, most in _MOST_DISTINCT.items():
        if (count := len({getattr(queue, setting) for queue in queues} - {None})) > most:
            yield Problem(
                view.path("pfc", setting),
                f"the ports have {counted(count, f'distinct {setting} value')}; one switch holds {most}",
                "use fewer values, for example by rounding the cable lengths up",
            )


def _frame_sizes(view: PortView) -> Iterator[Problem]:
    if (view.planned and not view.mtu.manage) or not (view.lossless or view.policy.lossless):
        return
    roce = view.mtu.roce
    for what, size, headers in (
        ("frame size", view.max_frame, ROCE_HEADERS),
        ("IP MTU", view.ip_mtu, _IP_HEADERS),
    ):
        if size and size < roce + headers:
            yield Problem(
                ("mtu", "roce"),
                f"the port's {what} is {size}, below the RoCE MTU of {roce} plus {headers} bytes of headers",
                f"raise it to {roce + headers} or more: small probes pass now, but large messages hang",
                "mtu-too-small",
            )


def _exclusions(view: PortView) -> Iterator[Problem]:
    interface = view.interface
    in_use = {"PFC": bool(interface.pfc), "`qos drr`": any(q.scheduling == "drr" for q in interface.queues)}
    for command, feature in _EXCLUDED.items():
        if any(line.strip().startswith(command) for line in interface.foreign):
            yield Problem(
                (),
                f"the port has `{command}`, which excludes {feature}",
                f"remove `{command}` from the port",
                "feature-prerequisite",
                "error" if in_use[feature] else "warning",
            )


def layout_rules(survey: FabricView) -> Iterator[Finding]:
    """Both keys are optional, so a trunk or a routed port that is not declared is no fault."""
    for name, view in survey.by_host.items():
        if faults := dict(_faults(survey.site.switches[name], view.state)):
            yield Finding(
                "port-layout-wrong",
                "error",
                "ports lack the trunk or the routed mode that the inventory declares",
                "restore the switch's own configuration, which fabricc does not set; "
                "or correct `trunks` and `routed` in the inventory",
                tuple(Place(name, port) for port in sort_ports(set().union(*faults.values()))),
                evidence=tuple(
                    f"{name} {', '.join(port_ranges(ports))}: {fault}" for fault, ports in faults.items()
                ),
            )


def _faults(switch: Switch, state: State) -> Iterator[tuple[str, list[Port]]]:
    def running(port: Port) -> Interface:
        return state.interfaces.get(port, Interface())

    for trunk, members in switch.trunks.items():
        if outside := [port for port in members if running(port).trunk != trunk]:
            yield f"not in {trunk}", outside
    if switched := [port for port in switch.routed if not state.classifier(running(port)).routed]:
        yield "not routed", switched
