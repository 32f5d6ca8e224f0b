"""Command text, from the macros in `templates/vrp/`."""

from collections.abc import Hashable
from functools import cache, lru_cache
from typing import Any

from fabric import resources
from fabric.errors import FabriccError
from fabric.site.dialects import Dialect
from fabric.site.units import KB, MB, Size


@lru_cache(maxsize=8192)
def command(dialect: Dialect, macro: str, *arguments: Hashable) -> str:
    macros = _macros(dialect.name)
    if macro not in macros:
        raise FabriccError(f"{dialect.name} has no known command for `{macro}`", "check the switch's `model`")
    return checked(str(macros[macro](*arguments)))


def checked(line: str) -> str:
    """The last guard before a switch, where `?`, a tab or a newline acts at once."""
    if "?" in line or not (line.isascii() and line.isprintable()):
        raise FabriccError(f"{line!r} cannot be typed into a switch", "use printable ASCII names without `?`")
    return line


@cache
def _macros(dialect: str) -> dict[str, Any]:
    environment = resources.templates()
    environment.filters.update(with_unit=_with_unit, threshold=_threshold)
    modules = (environment.get_template(f"vrp/{name}.j2").module for name in ("common", dialect))
    return {name: macro for module in modules for name, macro in vars(module).items()}


def _with_unit(size: Size, largest: str = "kbytes") -> str:
    if size.unit == "bytes" and largest == "mbytes" and size.value % MB == 0:
        return f"{size.value // MB} mbytes"
    if size.unit == "bytes" and size.value % KB == 0:
        return f"{size.value // KB} kbytes"
    return f"{size.value} {size.unit}"


def _threshold(size: Size) -> str:
    return f"dynamic {size.value}" if size.unit == "dynamic" else f"static {_with_unit(size)}"
