"""The plan's overrides, merged into the policy of each switch and port."""

from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

from fabric.findings import Source
from fabric.site.plan import Match, Plan, Policy
from fabric.site.ports import Port
from fabric.site.yamlfile import KeyPath

if TYPE_CHECKING:
    from fabric.site.model import Switch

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
        roots: list[KeyPath] = [*(("overrides", index) for index in reversed(self.overrides)), ()]
        for depth in range(len(path), 0, -1):
            for root in roots:
                if found := self.lines.get(root + path[:depth]):
                    return found
        return None


class Policies:
    def __init__(self, plan: Plan, lines: Mapping[KeyPath, Source]) -> None:
        self._plan = plan
        self._lines = lines
        self._applied: dict[tuple[int, ...], Applied] = {}

    def of_switch(self, switch: "Switch") -> Applied:
        """Without the overrides that match ports or speeds."""
        overrides = self._plan.overrides
        return self._merged(tuple(i for i in self._matching(switch) if not _by_port(overrides[i].match)))

    def of_ports(self, switch: "Switch") -> dict[Applied, tuple[Port, ...]]:
        """The managed ports, grouped by their policy."""
        matches = {index: self._plan.overrides[index].match for index in self._matching(switch)}
        if not any(map(_by_port, matches.values())):
            return {self._merged(tuple(matches)): switch.ports} if switch.ports else {}
        groups: dict[tuple[int, ...], list[Port]] = {}
        for port in switch.ports:
            indexes = tuple(
                index
                for index, match in matches.items()
                if (not match.port or port in match.port)
                and (not match.speed or switch.speed(port) in match.speed)
            )
            groups.setdefault(indexes, []).append(port)
        return {self._merged(indexes): tuple(ports) for indexes, ports in groups.items()}

    def _matching(self, switch: "Switch") -> list[int]:
        return [
            index for index, override in enumerate(self._plan.overrides) if _matches(override.match, switch)
        ]

    def _merged(self, indexes: tuple[int, ...]) -> Applied:
        if indexes not in self._applied:
            values = self._plan.model_dump(include=set(Policy.model_fields), exclude_unset=True)
            for index in indexes:
                values = _merge(
                    values, self._plan.overrides[index].model_dump(exclude={"match"}, exclude_unset=True)
                )
                values["classes"] = {
                    name: kept for name, kept in values["classes"].items() if kept is not None
                }
            self._applied[indexes] = Applied(Policy.model_validate(values), indexes, self._lines)
        return self._applied[indexes]


def _by_port(match: Match) -> bool:
    return bool(match.port or match.speed)


def _matches(match: Match, switch: "Switch") -> bool:
    wanted = (
        (match.role, (switch.role,)),
        (match.group, switch.groups),
        (match.model, (switch.model.name,)),
        (match.host, (switch.name,)),
    )
    return all(
        not patterns
        or any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns for name in names)
        for patterns, names in wanted
    )


def _merge(base: dict[str, Any], patch: dict[str, Any]) -> dict[str, Any]:
    """Key by key, dropping what the patch makes meaningless."""
    if patch.get("mode", base.get("mode")) != base.get("mode"):
        return patch
    limits = {key.partition("_")[0] for key in patch} & {"low", "high"}  # low_kb replaces low_bytes
    merged = {
        key: value
        for key, value in base.items()
        if key == "low_latency" or key.partition("_")[0] not in limits
    }
    if patch.get("scheduling") in ("pq", "lpq"):
        merged.pop("weight", None)
    for key, value in patch.items():
        nested = isinstance(value, dict) and isinstance(merged.get(key), dict) and key not in _REPLACED_WHOLE
        merged[key] = _merge(merged[key], value) if nested else value
    return merged
