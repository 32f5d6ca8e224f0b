"""A change, told as findings: what differs from the plan, with its places."""

from collections.abc import Sequence

from fabric.compiler.change import Change
from fabric.compiler.diff import differences
from fabric.findings import Finding, Place, Source
from fabric.site.model import Site
from fabric.switch.state import DEFAULT, State

_HELP = "`fabricc diff` shows the commands, and `fabricc apply` sends them"
_MOST_SPELT_OUT = 3
_PLAN_SECTIONS = {
    "group": ("names", "port_group"),
    "domain": ("classes",),
    "scheduling": ("classes",),
    "pfc": ("pfc",),
    "deadlock": ("pfc", "deadlock"),
    "ecn": ("ecn",),
    "low-latency": ("low_latency",),
}


def drift(site: Site, change: Change) -> list[Finding]:
    """One finding for a switch without QoS; else one for each set of ports, and each device-wide feature."""
    switch = change.switch
    if not change.stages and not any(finding.severity == "error" for finding in change.findings):
        return []
    applied = site.policies.of_switch(switch)
    places: dict[tuple[str, str], list[Place]] = {}
    for feature, setting, actual, wanted, port in differences(switch.dialect, change.running, change.wanted):
        message = f"{setting} is {actual}, but the plan wants {wanted}"
        places.setdefault((feature, message), []).append(Place(switch.name, port))
    if len(places) > _MOST_SPELT_OUT and _unconfigured(change.running) and not _unconfigured(change.wanted):
        message = f"the switch has no PFC and no DiffServ domain: {len(places)} settings differ from the plan"
        evidence = tuple(message for _, message in places)
        return [Finding("drift", "error", message, _HELP, (Place(switch.name),), applied.source(), evidence)]
    causes: dict[tuple[tuple[Place, ...], str], tuple[Source | None, list[str]]] = {}
    for (feature, message), ends in places.items():
        source = applied.source(*_PLAN_SECTIONS.get(feature, ()))
        causes.setdefault((tuple(ends), "" if ends[0].port else feature), (source, []))[1].append(message)
    return [_finding(messages, where, source) for (where, _), (source, messages) in causes.items()]


def _unconfigured(state: State) -> bool:
    return not state.pfc_ports and state.domains.keys() <= {DEFAULT}


def _finding(messages: Sequence[str], where: tuple[Place, ...], source: Source | None) -> Finding:
    if len(messages) <= _MOST_SPELT_OUT:
        return Finding("drift", "error", "; ".join(messages), _HELP, where, source)
    message = f"{messages[0]}; {len(messages) - 1} more settings differ"
    return Finding("drift", "error", message, _HELP, where, source, tuple(messages[1:]))
