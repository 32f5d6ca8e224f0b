"""The folders that ship beside the code: templates, parsers and the example inventory."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from jinja2 import Environment

_PACKAGE = Path(__file__).parent


def folder(name: Literal["templates", "parsers", "inventory"]) -> Path:
    """The wheel's copy, or the original in a checkout."""
    packaged = _PACKAGE / "_data" / name
    return packaged if packaged.is_dir() else _PACKAGE.parent / name


@cache
def templates() -> "Environment":
    """Markup templates escape every value; in scripts, the `quote` filter does."""
    import shlex

    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(folder("templates")),
        autoescape=jinja2.select_autoescape(("html.j2", "svg.j2", "xml.j2")),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters["quote"] = lambda value: shlex.quote(str(value))
    return environment
