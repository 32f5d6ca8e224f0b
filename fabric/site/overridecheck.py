"""Trying the overrides on the inventory, so that none fails later or is dropped in silence."""

from collections.abc import Iterator

from fabric.findings import Finding, Severity
from fabric.site.hostlist import fold
from fabric.site.model import Site
from fabric.site.overrides import by_port
from fabric.site.patterns import pattern
from fabric.site.plan import Match, Override
from fabric.site.problems import Problems, closest, shown, suggestion

_SWITCH_WIDE = {
    "pfc": ("deadlock", "recovery", "headroom_pool", "dscp_mapping"),
    "names": ("port_group",),
}
_MAX_SUGGESTIONS = 20  # each compares a name with every host's


def check_overrides(site: Site, problems: Problems) -> None:
    if not site.plan.overrides:
        return
    used: set[int] = set()
    merged = 0
    for switch in site.switches.values():
        with problems.collecting():
            for applied in (site.policies.of_switch(switch), *site.policies.of_ports(switch)):
                used.update(applied.overrides)
            merged += 1
    _check_contents(site, problems)
    if merged == len(site.switches):
        _note_unused(site, sorted(set(range(len(site.plan.overrides))) - used), problems)
        _note_absent_hosts(site, sorted(used), problems)


def _note_absent_hosts(site: Site, used: list[int], problems: Problems) -> None:
    known = set(map(str.lower, site.switches))
    for index in used:
        source = site.plan_lines.get(("overrides", index, "match", "host"))
        for entry in site.policies.matches[index].host:
            if absent := (named := pattern(entry).names) - known:
                message = f"the override names {shown(fold(absent))}, which is no switch"
                severity: Severity = "warning" if absent == named else "info"  # a range may leave room
                fix = "correct its `host`"
                problems.note(Finding("override-unused", severity, message, fix, source=source))


def _note_unused(site: Site, unused: list[int], problems: Problems) -> None:
    for count, index in enumerate(unused):
        match = site.plan.overrides[index].match
        fix = (count < _MAX_SUGGESTIONS and _near_name(match, site)) or "correct its `match`, or remove it"
        message = f"the override matches no {'managed port' if by_port(match) else 'switch'}"
        source = site.plan_lines.get(("overrides", index, "match"))
        problems.note(Finding("override-unused", "warning", message, fix, source=source))


def _check_contents(site: Site, problems: Problems) -> None:
    classes = set(site.plan.classes)
    for index, override in enumerate(site.plan.overrides):
        for path in _switch_wide(override) if by_port(override.match) else ():
            problems.add(
                f"`{'.'.join(path)}` holds for a whole switch, but this override matches ports",
                "move it to an override without `port` and `speed`",
                site.plan_lines.get(("overrides", index, *path)),
            )
        for name, patch in override.classes.items():
            if patch is not None:
                classes.add(name)
            elif name not in classes:
                problems.add(
                    f"there is no class {shown(name)} to remove",
                    suggestion(name, classes, "remove this entry"),
                    site.plan_lines.get(("overrides", index, "classes", name)),
                )


def _switch_wide(override: Override) -> Iterator[tuple[str, ...]]:
    if "low_latency" in override.model_fields_set:
        yield ("low_latency",)
    for section, keys in _SWITCH_WIDE.items():
        yield from ((section, key) for key in keys if key in getattr(override, section).model_fields_set)


def _near_name(match: Match, site: Site) -> str | None:
    switches = site.switches.values()
    for patterns, names in (
        (match.host, set(site.switches)),
        (match.group, {group for switch in switches for group in switch.groups}),
        (match.model, {switch.model.name for switch in switches}),
    ):
        if patterns and (near := closest(patterns[0], sorted(names))) and near.lower() != patterns[0].lower():
            return f"did you mean `{near}`?"
    return None
