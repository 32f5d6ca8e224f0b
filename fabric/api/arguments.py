"""What the functions of the API take: a site, paths, hosts and choices."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from fabric.errors import InputError
from fabric.transport.options import Options

if TYPE_CHECKING:
    from fabric.site.model import Limit, Site

Folder = str | PathLike[str]
Allowances = str | Iterable[str] | None

SSH = Options()


def load(folder: Folder = "inventory") -> Site:
    from fabric.site.load import load_site

    return load_site(Path(folder))


def site_of(given: Site | Folder) -> Site:
    """A folder is loaded only once the other arguments are right, and the site is needed."""
    return load(given) if isinstance(given, str | PathLike) else given


def path_of(given: Folder | None) -> Path | None:
    return Path(given) if given else None


def paths_of(files: Folder | Iterable[Folder]) -> list[Path]:
    return [Path(files)] if isinstance(files, str | PathLike) else [*map(Path, files)]


def pattern_of(limit: Limit) -> str | None:
    return limit if limit is None or isinstance(limit, str) else ",".join(limit)


def require_choice(name: str, value: str | None, choices: Collection[str]) -> None:
    if value is not None and value not in choices:
        raise InputError(f"`{name}` cannot be `{value}`", f"give one of {', '.join(choices)}")


def require_within(name: str, value: float | None, least: float, most: float | None = None) -> None:
    if value is not None and (value < least or value > (most or value)):
        raise InputError(
            f"`{name}` cannot be {value}", f"give {least} to {most}" if most else f"give {least} or more"
        )
