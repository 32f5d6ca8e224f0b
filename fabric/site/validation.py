"""Validating part of a file against a model, with pydantic's errors reworded and placed on their lines."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from fabric.findings import Source
from fabric.site.hosts import Entry, Facts
from fabric.site.problems import Problems, UnreadableError, closest, shown
from fabric.site.redaction import names_secret
from fabric.site.yamlfile import KeyPath
from fabric.words import in_backticks

Parsed = TypeVar("Parsed", bound=BaseModel)
Locate = Callable[[KeyPath], Source]

_MAPPING = ("keys with values", "write `key: value` pairs, with a space after each colon")
_LIST = ("a list", "write `[a, b]`, or start each entry with `- `")
_EXPECTED = {
    "dict_type": _MAPPING,
    "model_type": _MAPPING,
    "list_type": _LIST,
    "tuple_type": _LIST,
    "string_type": ("text", "write one value, in quotes"),
}


def validate(model: type[Parsed], value: Any, locate: Locate, problems: Problems) -> Parsed | None:
    try:
        return model.model_validate(value)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
    misspelt = {
        (*error["loc"][:-1], _meant(model, error["loc"]))
        for error in errors
        if error["type"] == "extra_forbidden"
    }
    for error in errors:
        if error["type"] == "extra_forbidden":
            problems.add(*_unknown_key(model, error, locate(error["loc"])))
        elif not (error["type"] == "missing" and error["loc"] in misspelt):
            problems.add(*reworded(error), locate(error["loc"]))
    return None


def reworded(error: ErrorDetails) -> tuple[str, str]:
    """The cause and the fix."""
    path = error["loc"]
    if error["type"] == "missing":
        return f"{_subject(path[:-1])} has no `{path[-1]}`", f"add `{path[-1]}`"
    if isinstance(cause := error.get("ctx", {}).get("error"), UnreadableError):
        return f"{_subject(path)}: {cause.message}", cause.fix
    if error["type"] in _EXPECTED:
        expected, fix = _EXPECTED[error["type"]]
        return f"{_subject(path)} must be {expected}", fix  # without the value, which may be a secret
    return f"{_subject(path)}: {error['msg'].lower()}", "correct the value"


def _subject(path: KeyPath) -> str:
    keys = [key for key in path if isinstance(key, str) and key != "[key]"]
    return shown(".".join(keys)) if keys else "this entry"


def _unknown_key(model: type[BaseModel], error: ErrorDetails, source: Source) -> tuple[str, str, Source]:
    path, key = error["loc"], str(error["loc"][-1])
    meant = _meant(model, path)
    fix = f"did you mean `{meant}`?" if meant else f"use {in_backticks(_keys_at(model, path[:-1]))}"
    if error["input"] is None and (not source.text or names_secret(key)):  # the key may be part of a password
        return "a key has no value", "put a space after each colon, and quotes around a comma", source
    if error["input"] is None and not meant:
        fix = "put a space after each colon, and brackets around a list: `key: [a, b]`"
    if model is Entry and len(path) == 1 and key in Facts.model_fields:
        fix = "put it under `data`"
    if meant and names_secret(meant):
        source = source._replace(text="")
    return f"unknown key {shown(key)}" + (f" in {_subject(path[:-1])}" if path[:-1] else ""), fix, source


def _meant(model: type[BaseModel], path: KeyPath) -> str | None:
    return closest(str(path[-1]), _keys_at(model, path[:-1]))


def _keys_at(model: type[BaseModel], path: KeyPath) -> list[str]:
    keys = iter(path)
    for key in keys:
        if isinstance(key, str):
            annotation = model.model_fields[key].annotation
            if dict in map(get_origin, (annotation, *get_args(annotation))):
                next(keys, None)  # a name that the user chose
            model = _model_in(annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if get_origin(annotation) is None and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
