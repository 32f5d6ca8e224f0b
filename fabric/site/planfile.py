"""Reading `plan.yaml`: the plan, the line behind each value, and the models that it describes."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from fabric.files import MIB
from fabric.findings import Source
from fabric.site.catalogue import MODELS, Bank, Model
from fabric.site.dialects import DIALECTS, V300_B, V300_B_LOW_LATENCY
from fabric.site.plan import ModelSpec, Plan
from fabric.site.ports import Port, port_runs
from fabric.site.problems import Problems, shown, suggestion
from fabric.site.units import MB
from fabric.site.validation import validate
from fabric.site.yamlfile import Document, Items, KeyPath, YamlMapping

MAX_PLAN_BYTES = 8 * MIB
_NAMED_BY_USER = ("classes", "models")
_LOW_LATENCY_CELL_BYTES = 96


def read_plan(document: Document, problems: Problems) -> Plan | None:
    if not isinstance(document.root, YamlMapping):
        problems.add(
            "the file holds no plan", "start from the one that `fabricc init` writes", document.at(1)
        )
        return None
    document.root = _lower_keys(document.root, document, problems)
    plan = validate(Plan, document.root, document.source, problems)
    if plan and not plan.classes:
        problems.add("the plan has no class", "add one under `classes`", document.source(["classes"]))
    for index, override in enumerate(plan.overrides if plan else ()):
        for key in override.match.model_fields_set:
            if not getattr(override.match, key):
                source = document.source(("overrides", index, "match", key))
                problems.add(f"`match.{key}` is empty", "give it a value, or remove it to match all", source)
    return plan


def _lower_keys(node: Any, document: Document, problems: Problems, names: bool = False) -> Any:
    """Keys may come in any letter case. `names` are the user's own, and keep theirs."""
    if isinstance(node, Items):
        items = Items(_lower_keys(item, document, problems) for item in node)
        items.lines = node.lines
        return items
    if not isinstance(node, YamlMapping):
        return node
    table = YamlMapping()
    table.lines = {}
    for typed, value in node.items():
        key = typed if names else typed.lower()
        if key in table:
            problems.add(
                f"the key {shown(key)} is given twice, first on line {table.lines[key]}",
                "keep one of them",
                document.at(node.lines[typed]),
            )
        table[key] = _lower_keys(value, document, problems, not names and key in _NAMED_BY_USER)
        table.lines[key] = node.lines[typed]
    return table


def plan_lines(document: Document) -> dict[KeyPath, Source]:
    def walk(node: Any, path: KeyPath) -> Iterator[tuple[KeyPath, Source]]:
        if isinstance(node, YamlMapping | Items):
            for key, line in node.lines.items() if isinstance(node, YamlMapping) else enumerate(node.lines):
                yield (*path, key), document.at(line)
                yield from walk(node[key], (*path, key))  # type: ignore[index]

    return dict(walk(document.root, ()))


def models_of(plan: Plan, lines: Mapping[KeyPath, Source], problems: Problems) -> dict[str, Model]:
    """The catalogue with the plan's additions and corrections, by upper-case name."""
    models = dict(MODELS)
    for name, spec in plan.models.items():
        source = lines.get(("models", name))
        known = MODELS.get(name.upper())
        if not known and not (spec.dialect and spec.ports):
            fix = suggestion(name, MODELS, "give both, as in `{dialect: V300-B, ports: 400GE1/0/1-128}`")
            problems.add(f"the new model {shown(name)} needs `dialect` and `ports`", fix, source)
        if (spec.cell_bytes is not None and spec.cell_bytes < 1) or (
            spec.buffer_mb is not None and spec.buffer_mb <= 0
        ):
            problems.add(f"the sizes of model {shown(name)} must be above 0", "correct them", source)
        model = _described(known or Model(name.upper(), V300_B, (), None), spec)
        if spec.low_latency_mode and not model.dialect.low_latency_mode:
            problems.add("only a V300-B model has a `low_latency_mode`", "remove the key", source)
        models[model.name] = model
    return models


def _described(model: Model, spec: ModelSpec) -> Model:
    if spec.dialect:
        model = replace(model, dialect=DIALECTS[spec.dialect])
    if spec.low_latency_mode and model.dialect.low_latency_mode:
        model = replace(model, dialect=V300_B_LOW_LATENCY, cell_bytes=_LOW_LATENCY_CELL_BYTES)
    if spec.ports:
        banks = (
            Bank((first.gbps,), range(first.number, last.number + 1), range(first.card, first.card + 1))
            for first, last in port_runs({Port(port).parent for port in spec.ports})
        )
        model = replace(model, banks=tuple(banks))
    if spec.cell_bytes:
        model = replace(model, cell_bytes=spec.cell_bytes, cell_confirmed=True)
    if spec.buffer_mb:
        model = replace(model, buffer_bytes=round(spec.buffer_mb * MB), buffer_confirmed=True)
    return model
