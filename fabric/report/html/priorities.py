"""The priority plan as tables: the plan's own, and one for each combination of overrides in use."""

from typing import NamedTuple

from pydantic import BaseModel

from fabric.grouping import by_key
from fabric.report import wording
from fabric.site.model import Site
from fabric.site.overrides import Applied
from fabric.site.plan import Policy


class ClassRow(NamedTuple):
    name: str
    priority: int
    dscp: str
    scheduling: str
    weight: int | None
    lossless: bool


class PriorityTable(NamedTuple):
    scope: str
    classes: list[ClassRow]
    settings: list[tuple[str, str]]


def priority_tables(site: Site) -> list[PriorityTable]:
    switches = site.switches.values()
    hosts = by_key((applied, each.name) for each in switches for applied in site.policies.of_ports(each))
    if not any(applied.overrides for applied in hosts):
        return [_table("", site.plan)]
    return [_table(_scope(applied, names), applied.policy) for applied, names in hosts.items()]


def _scope(applied: Applied, hosts: list[str]) -> str:
    numbers = ", ".join(str(index + 1) for index in applied.overrides)
    return f"{f'With override {numbers}' if numbers else 'No override'}: {wording.names(hosts, 12)}"


def _table(scope: str, policy: Policy) -> PriorityTable:
    classes = [
        ClassRow(
            name, each.priority, ", ".join(map(str, each.dscp)), each.scheduler, each.weight, each.lossless
        )
        for name, each in sorted(policy.classes.items(), key=lambda item: -item[1].priority)
    ]
    settings = {
        "Trust": policy.trust,
        "PFC xoff": policy.pfc.xoff,
        "Headroom": policy.pfc.headroom,
        "Deadlock": policy.pfc.deadlock,
        "ECN": policy.ecn,
        "Low latency": policy.low_latency,
    }
    return PriorityTable(scope, classes, [(name, _spelt(value)) for name, value in settings.items()])


def _spelt(value: object) -> str:
    if isinstance(value, BaseModel):
        parts = value.model_dump(exclude_none=True)
        return ", ".join(part if key == "mode" else f"{key} {part}" for key, part in parts.items())
    if isinstance(value, bool):
        return "on" if value else "off"
    return "left as it runs" if value is None else str(value)
