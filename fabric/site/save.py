"""Writing inventory files that read back as the same values, here and in any other YAML reader."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from fabric.errors import InputError
from fabric.files import write_text

CABLING_HEADER = ("device_a", "port_a", "device_b", "port_b", "length_m", "kind")
_WIDTH = 1_000_000  # never fold a line


class _Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: Any, text: str) -> Any:
    """Also quotes what only YAML 1.2 reads as a number, such as `08` and `1e3`."""
    numeric = re.fullmatch(r"[-+]?(?:[0-9_]*\.?[0-9_]+(?:[eE][-+]?[0-9]+)?|0o[0-7]+)", text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", str(text), "'" if numeric else None)


_Dumper.add_representer(str, _text)
_Dumper.add_multi_representer(str, _text)
_Dumper.add_multi_representer(tuple, _Dumper.represent_list)
_Dumper.add_multi_representer(dict, _Dumper.represent_dict)


def yaml_text(value: Mapping[str, Any] | BaseModel) -> str:
    """Keys keep their order, and innermost lists and mappings take one line. A model gives what was set."""
    plain = value.model_dump(exclude_unset=True) if isinstance(value, BaseModel) else dict(value)
    nested = any(isinstance(part, dict | list | tuple) for part in plain.values())
    text: str = yaml.dump(
        plain,
        Dumper=_Dumper,
        default_flow_style=None if nested else False,
        sort_keys=False,
        allow_unicode=True,
        width=_WIDTH,
    )
    return text


def cabling_text(rows: Iterable[Sequence[object]]) -> str:
    """Rows in the order of CABLING_HEADER; the last two columns are optional."""
    rows = list(rows)
    width = max(map(len, rows), default=4)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(CABLING_HEADER[:width])
    writer.writerows([*row, *[""] * (width - len(row))] for row in rows)
    return text.getvalue()


def write_new_files(folder: Path, files: Mapping[str, str]) -> list[Path]:
    """All of the files, by name, or none. Nothing is overwritten."""
    paths = [folder / name for name in files]
    if taken := [path.name for path in paths if path.is_symlink() or path.exists()]:
        raise InputError(
            f"`{folder}` already holds {', '.join(taken)}, so nothing was written", "name another folder"
        )
    written: list[Path] = []
    try:
        for path, text in zip(paths, files.values(), strict=True):
            write_text(path, text)
            written.append(path)
    except BaseException:
        for path in written:
            path.unlink()
        raise
    return written
