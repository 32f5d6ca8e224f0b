"""The plan's JSON Schema, for editors. It takes every spelling that the loader takes."""

from typing import Any

from fabric.site.plan import Plan
from fabric.site.spellings import any_case


def plan_schema() -> dict[str, Any]:
    schema: dict[str, Any] = _in_any_case(Plan.model_json_schema())
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "fabricc plan"}


def _in_any_case(node: Any, pointer: str = "#") -> Any:
    """The usual spelling stays first, since editors complete from it."""
    if isinstance(node, list):
        return [_in_any_case(item, f"{pointer}/{index}") for index, item in enumerate(node)]
    if not isinstance(node, dict):
        return node
    node = {key: _in_any_case(value, f"{pointer}/{key}") for key, value in node.items()}
    words = node.get("enum", [node.get("const")])
    if all(isinstance(word, str) for word in words):
        about = {key: value for key, value in node.items() if key not in ("enum", "const")}
        return about | {"anyOf": [{"enum": words}, {"type": "string", "pattern": _whole(*words)}]}
    if node.get("additionalProperties") is False:
        keys = node["properties"]
        node["patternProperties"] = {
            f"^(?!{key}$){_whole(key)}": {"$ref": f"{pointer}/properties/{key}"} for key in keys
        }
        if required := node.pop("required", None):
            node["allOf"] = [{"anyOf": [{"required": [key]}, _has_key_like(key)]} for key in required]
    return node


def _has_key_like(key: str) -> dict[str, Any]:
    return {"not": {"propertyNames": {"not": {"pattern": _whole(key)}}}}


def _whole(*words: str) -> str:
    return f"^(?:{any_case(*words)})$"
