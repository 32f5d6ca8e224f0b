"""The plan's overrides, merged into the policy of each switch and port."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

from pydantic import ValidationError

from fabric.errors import InputError
from fabric.findings import Finding, Source
from fabric.grouping import by_key
from fabric.site.equipment import Switch
from fabric.site.patterns import any_match, as_meant, pattern
from fabric.site.plan import MARKING_UNITS, Match, Plan, Policy
from fabric.site.ports import Port
from fabric.site.problems import suggestion
from fabric.site.validation import reworded
from fabric.site.yamlfile import KeyPath

# A threshold is one choice among its keys, so a later one replaces it whole.
_REPLACED_WHOLE = ("xoff", "xon")


@dataclass(frozen=True, eq=False)
class Applied:
    """A policy, and the overrides that made it. Equal combinations are one object, so it can key a cache."""

    policy: Policy
    overrides: tuple[int, ...]
    lines: Mapping[KeyPath, Source]

    def source(self, *path: str | int) -> Source | None:
        """The plan line that sets the value at `path`, or failing that the nearest section around it."""
        return _source(self.lines, [*_roots(self.overrides), ()], path)


class Policies:
    """Overrides that say the same give the same `Applied.policy` object, whatever they match."""

    def __init__(
        self, plan: Plan, lines: Mapping[KeyPath, Source], switches: Collection[Switch] = ()
    ) -> None:
        self._plan = plan
        self._lines = lines
        self.matches = [_as_meant(override.match, switches) for override in plan.overrides]
        self._patches = [each.model_dump(exclude={"match"}, exclude_unset=True) for each in plan.overrides]
        self._by_host: dict[str, list[int]] = {}  # the overrides that name their hosts without globs
        self._general: list[int] = []
        for index, match in enumerate(self.matches):
            if match.host and not any(pattern(entry).globs for entry in match.host):
                for host in {name for entry in match.host for name in pattern(entry).names}:
                    self._by_host.setdefault(host, []).append(index)
            else:
                self._general.append(index)
        self._matched: dict[tuple[object, ...], list[int]] = {}
        self._applied: dict[tuple[int, ...], Applied] = {}
        self._policies: dict[str, Policy] = {}

    def of_switch(self, switch: Switch) -> Applied:
        """Without the overrides that match ports or speeds."""
        return self._merged(tuple(i for i in self._matching(switch) if not by_port(self.matches[i])))

    def of_ports(self, switch: Switch) -> dict[Applied, tuple[Port, ...]]:
        """The managed ports, grouped by their policy."""
        matching = self._matching(switch)
        if not any(by_port(self.matches[index]) for index in matching):
            return {self._merged(tuple(matching)): switch.ports} if switch.ports else {}
        indexes: dict[str, list[int]] = {port: [] for port in switch.ports}
        for index in matching:
            match = self.matches[index]
            for port in match.port or switch.ports:
                if port in indexes and (not match.speed or switch.speed(cast(Port, port)) in match.speed):
                    indexes[port].append(index)
        groups = by_key((tuple(indexes[port]), port) for port in switch.ports)
        return {self._merged(chosen): tuple(ports) for chosen, ports in groups.items()}

    def _matching(self, switch: Switch) -> list[int]:
        key = (switch.name, switch.role, switch.model.name, switch.groups)
        if key not in self._matched:
            named = self._by_host.get(switch.name.lower(), [])
            general = [index for index in self._general if any_match(self.matches[index].host, [switch.name])]
            self._matched[key] = sorted(i for i in named + general if _of_kind(self.matches[i], switch))
        return self._matched[key]

    def _merged(self, indexes: tuple[int, ...]) -> Applied:
        if indexes not in self._applied:
            content = repr([self._patches[index] for index in indexes])
            if content not in self._policies:
                self._policies[content] = self._policy(indexes)
            self._applied[indexes] = Applied(self._policies[content], indexes, self._lines)
        return self._applied[indexes]

    def _policy(self, indexes: tuple[int, ...]) -> Policy:
        values = self._plan.model_dump(include=set(Policy.model_fields), exclude_unset=True)
        for index in indexes:
            patch = dict(self._patches[index])
            classes = _merge_classes(values["classes"], patch.pop("classes", {}))
            values = _merge(values, patch) | {"classes": classes}
        try:
            return Policy.model_validate(values)
        except ValidationError as failure:
            raise InputError.of(self._finding(error, indexes) for error in failure.errors()) from None

    def _finding(self, error: Any, indexes: tuple[int, ...]) -> Finding:
        message, fix = reworded(error)
        if error["loc"][0] == "classes" and error["type"] == "missing":
            fix = suggestion(error["loc"][1], self._plan.classes, f"{fix}, which a new class needs")
        source = _source(self._lines, _roots(indexes), error["loc"])
        return Finding(InputError.code, "error", f"with the overrides merged, {message}", fix, source=source)


def by_port(match: Match) -> bool:
    return bool(match.port or match.speed)


def _roots(overrides: tuple[int, ...]) -> list[KeyPath]:
    return [("overrides", index) for index in reversed(overrides)]


def _source(lines: Mapping[KeyPath, Source], roots: list[KeyPath], path: KeyPath) -> Source | None:
    for depth in range(len(path), 0, -1):
        for root in roots:
            if found := lines.get(root + path[:depth]):
                return found
    return None


def _of_kind(match: Match, switch: Switch) -> bool:
    return (
        (not match.role or switch.role in match.role)
        and any_match(match.group, switch.groups)
        and any_match(match.model, [switch.model.name])
    )


def _merge_classes(base: dict[str, Any], patches: dict[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, patch in patches.items():
        if patch is None:
            merged.pop(name, None)
        else:
            merged[name] = _merge(base.get(name, {}), patch)
    return merged


def _merge(base: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    """Key by key, dropping what the patch makes meaningless."""
    if patch.get("mode", base.get("mode")) != base.get("mode"):
        return patch
    merged = dict(base)
    for end in ("low", "high"):  # low_kb replaces low_bytes
        spellings = {f"{end}_{unit}" for unit in MARKING_UNITS}
        if spellings & patch.keys():
            merged = {key: value for key, value in merged.items() if key not in spellings}
    if patch.get("scheduling") in ("pq", "lpq"):
        merged.pop("weight", None)
    for key, value in patch.items():
        nested = isinstance(value, dict) and isinstance(merged.get(key), dict) and key not in _REPLACED_WHOLE
        merged[key] = _merge(merged[key], value) if nested else value
    return merged


def _as_meant(match: Match, switches: Collection[Switch]) -> Match:
    def meant(entries: tuple[str, ...], names: Iterable[str]) -> tuple[str, ...]:
        known = set(names) if "[" in "".join(entries) else ()
        return tuple(as_meant(entry, known) for entry in entries)

    return match.model_copy(
        update={
            "host": meant(match.host, (switch.name for switch in switches)),
            "group": meant(match.group, (group for switch in switches for group in switch.groups)),
            "model": meant(match.model, (switch.model.name for switch in switches)),
        }
    )
