"""A change, told as findings: what differs from the plan, with its places."""

from collections.abc import Sequence

from fabric.compiler.change import Change
from fabric.compiler.diff import differences
from fabric.findings import Finding, Place, Source
from fabric.qos.setting import Setting
from fabric.qos.state import DEFAULT, State
from fabric.site.model import Site

_HELP = "`fabricc diff` shows the commands, and `fabricc apply` sends them"
_MOST_SPELT_OUT = 3


def drift(site: Site, change: Change) -> list[Finding]:
    """One finding for a switch without QoS; else one for each set of ports, and each device-wide feature."""
    switch = change.switch
    if not change.stages and not any(finding.severity == "error" for finding in change.findings):
        return []
    applied = site.policies.of_switch(switch)
    places: dict[tuple[Setting, str], list[Place]] = {}
    for each in differences(switch.dialect, change.running, change.wanted):
        places.setdefault((each.setting, str(each)), []).append(Place(switch.name, each.port))
    if len(places) > _MOST_SPELT_OUT and _unconfigured(change.running) and not _unconfigured(change.wanted):
        message = f"the switch has no PFC and no DiffServ domain: {len(places)} settings differ from the plan"
        evidence = tuple(message for _, message in places)
        return [Finding("drift", "error", message, _HELP, (Place(switch.name),), applied.source(), evidence)]
    causes: dict[tuple[tuple[Place, ...], object], tuple[Source | None, list[str]]] = {}
    for (setting, message), ends in places.items():
        feature = None if ends[0].port else (setting.keep or setting.stage).partition(".")[0]
        causes.setdefault((tuple(ends), feature), (applied.source(*setting.key), []))[1].append(message)
    return [_finding(messages, where, source) for (where, _), (source, messages) in causes.items()]


def _unconfigured(state: State) -> bool:
    return not state.pfc_ports and state.domains.keys() <= {DEFAULT}


def _finding(messages: Sequence[str], where: tuple[Place, ...], source: Source | None) -> Finding:
    if len(messages) <= _MOST_SPELT_OUT:
        return Finding("drift", "error", "; ".join(messages), _HELP, where, source)
    message = f"{messages[0]}; {len(messages) - 1} more settings differ"
    return Finding("drift", "error", message, _HELP, where, source, tuple(messages[1:]))
