"""Whether a switch has the trunks and routed ports that the inventory declares."""

from collections.abc import Iterator

from fabric.checks.rules.survey import FabricView
from fabric.findings import Finding, Place
from fabric.qos.state import Interface, State
from fabric.site.model import Switch
from fabric.site.ports import Port, port_ranges, sort_ports


def rules(survey: FabricView) -> Iterator[Finding]:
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
