"""A change, told as findings: each setting that differs from the plan, with its places."""

from fabric.compiler.change import Change
from fabric.compiler.diff import differences
from fabric.findings import Finding, Place
from fabric.site.model import Site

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
    switch = change.switch
    if not change.stages and not any(finding.severity == "error" for finding in change.findings):
        return []
    applied = site.policies.of_switch(switch)
    places: dict[tuple[str, str], list[Place]] = {}
    for feature, setting, actual, wanted, port in differences(switch.dialect, change.running, change.wanted):
        message = f"{setting} is {actual}, but the plan wants {wanted}"
        places.setdefault((feature, message), []).append(Place(switch.name, port))
    return [
        Finding(
            "drift",
            "error",
            message,
            "`fabricc diff` shows the commands, and `fabricc apply` sends them",
            tuple(where),
            applied.source(*_PLAN_SECTIONS.get(feature, ())),
        )
        for (feature, message), where in places.items()
    ]
