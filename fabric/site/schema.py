"""The plan's JSON Schema, for editors. It takes every spelling that the loader takes."""

import ast
import inspect
from functools import cache
from itertools import pairwise
from typing import Any

from fabric.site import plan
from fabric.site.spellings import any_case


def plan_schema() -> dict[str, Any]:
    _describe_fields()
    schema: dict[str, Any] = _in_any_case(plan.Plan.model_json_schema())
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "title": "fabricc plan"}


@cache
def _describe_fields() -> None:
    """From the text below each. With `use_attribute_docstrings`, every command would pay for this."""
    for node in ast.parse(inspect.getsource(plan)).body:
        if isinstance(node, ast.ClassDef):
            section = getattr(plan, node.name)
            for name, field in section.model_fields.items():
                owner = next(each for each in section.__mro__ if name in inspect.get_annotations(each))
                field.description = owner.model_fields[name].description
            for above, below in pairwise(node.body):
                match above, below:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        section.model_fields[name].description = inspect.cleandoc(text)
            section.model_rebuild(force=True)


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
