"""What holds for every command, so that none can forget it: groups of options, the ending of `-o`, `-v`."""

from collections.abc import Callable, Sequence
from functools import partial, wraps
from inspect import Signature, isfunction, signature
from pathlib import Path
from typing import Any, TypeVar, cast, get_args, get_type_hints

from typer import Option, Typer
from typer.main import get_command

from fabric.errors import InputError
from fabric.report.document import verbose
from fabric.report.formats import ENDINGS

# An ending that promises a kind of file. Any other, such as `.txt`, takes what the command writes anyway.
_PROMISES = {
    **ENDINGS,
    ".svg": "svg",
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
    **{ending: ending[1:] for ending in (".pdf", ".png", ".xls", ".xlsx", ".doc", ".docx")},
}
# What these write to a file without `--format`.
_OWN_KIND = {
    "demo": "html",
    "diff": "json",
    "discover": "csv",
    "job": "yaml",
    "parse": "json",
    "schema": "json",
    "topology": "yaml",
}

Value = TypeVar("Value")


def group(build: Callable[..., Value]) -> Value:
    """As a parameter's default, it stands for the options that `build` takes; the command gets the result."""
    return cast(Value, build)


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it, with each group spelt out."""
    own = signature(command).parameters
    groups = {name: signature(one.default).parameters for name, one in own.items() if isfunction(one.default)}

    @wraps(command)
    def call(**given: Any) -> None:
        for name, members in groups.items():
            given[name] = own[name].default(**{member: given.pop(member) for member in members})
        command(**given)

    flat = [each for name, one in own.items() for each in groups.get(name, {name: one}).values()]
    call.__signature__ = Signature(flat)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in flat}
    return call


def impose(command: Any) -> None:
    """On a command, or on all those of a group."""
    for inner in getattr(command, "commands", {}).values():
        impose(inner)
    options = {flag: option for option in command.params for flag in option.opts}
    formats = _choices(get_type_hints(command.callback)["format"]) if "--format" in options else []
    output = options.get("--output")
    # `compile` fills a folder, but its JSON is one file.
    if output and (output.metavar != "DIR" or command.name == "compile"):
        command.invoke = partial(_invoke, command.invoke, output.name, formats)
    if "junit" in formats or command.name == "demo":
        command.params.append(_verbose_option())


def _choices(hint: Any) -> list[str]:
    """Those of a `Literal`, which may be optional."""
    return (
        [hint] if isinstance(hint, str) else [choice for each in get_args(hint) for choice in _choices(each)]
    )


def _verbose_option() -> Any:
    """Typer makes options only from a function's signature."""
    app = Typer(add_completion=False)

    @app.command()
    def _(
        wanted: bool = Option(
            False,
            "--verbose",
            "-v",
            expose_value=False,
            callback=lambda wanted: bool(verbose.set(wanted)),
            help="Show every note, and all that was proved or set aside.",
        ),
    ) -> None: ...

    return get_command(app).params[0]


def _invoke(invoke: Callable[[Any], Any], output: str, formats: Sequence[str], context: Any) -> Any:
    path = context.params[output] and Path(context.params[output])
    chosen = formats and context.get_parameter_source("format").name == "COMMANDLINE"
    kind = _PROMISES.get(path.suffix.lower()) if path and not chosen and not path.is_dir() else None
    own = _OWN_KIND.get(context.command.name)
    if kind and kind in formats and kind != own:
        context.params["format"] = kind
    elif kind not in (None, own):
        endings = ", ".join(ending for ending, each in _PROMISES.items() if each in (own, *formats))
        raise InputError(
            f"`{context.command_path}` cannot write a `{path.suffix}` file, so nothing was done",
            f"end the name in one of {endings}, or give it no ending",
        )
    return invoke(context)
