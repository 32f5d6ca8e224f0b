"""Hosts from the device sheets of the cabling workbook, as entries of an inventory."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from fabric.errors import InputError
from fabric.files import read_bytes
from fabric.findings import Finding, Source
from fabric.site.catalogue import MODELS
from fabric.site.cells import clean, is_idle
from fabric.site.columns import MAX_HEADER_ROW, plain_heading
from fabric.site.problems import Problems, shown
from fabric.site.redaction import names_secret
from fabric.site.sheets import FAILED_FORMULAS, Row, Sheet
from fabric.site.workbook import workbook_sheets

_HEADINGS = {
    "name": "(?:device|host|switch|node|equipment)?name|device|host|switch|node|"
    "(?:设备|主机|节点)(?:名称?)?|名称",
    "role": "(?:device)?role|(?:设备)?角色",
    "model": "(?:device)?model|devicetype|(?:设备)?型号",
    "hostname": "(?:management|mgmt|oob|primary)?(?:ip(?:v4)?(?:address)?|address)|"
    "(?:管理)?(?:ip地址|ip|地址)",
    "groups": "groups?",
    "status": "status|状态",
    "port": "(?:port|interface)(?:name)?|端口|接口",
}
_ROLES = {
    **{role: role for role in ("leaf", "spine", "core", "server", "other")},
    "tor": "leaf",
    "接入": "leaf",
    "汇聚": "spine",
    "核心": "core",
    "服务器": "server",
}


def device_entries(
    path: Path, groups: set[str], problems: Problems
) -> list[tuple[str, dict[str, Any], Source]]:
    """Each host's name, entry and row. It joins the group of its role, if that is among `groups`."""
    entries: dict[str, tuple[str, dict[str, Any], Source]] = {}
    for sheet in workbook_sheets(str(path), read_bytes(path)):
        for cells, source in () if sheet.hidden else _rows(sheet, str(path), problems):
            name = cells.pop("name", "")
            if not FAILED_FORMULAS.isdisjoint([name, *cells.values()]):
                problems.add("a formula failed, or has no saved result", "correct it, and save again", source)
            elif not (name and cells):
                doubtful = "role" in cells or "model" in cells
                _skip("a row without both a device's name and its role", doubtful, source, problems)
            elif name in entries:
                problems.add(
                    f"{shown(name)} is listed twice, first at {entries[name][2]}", "keep one row", source
                )
            else:
                entries[name] = name, _entry(name, cells, groups, source, problems), source
    if not entries:
        raise InputError(
            "there is no `hosts.yaml`, and no sheet of the workbook lists devices",
            "add a sheet with the columns `Device`, `Role`, `Model` and `Management IP`",
            Source(str(path)),
        )
    return list(entries.values())


def _skip(what: str, doubtful: bool, source: Source, problems: Problems) -> None:
    problems.note(
        Finding("input-ignored", "warning" if doubtful else "info", f"skipped {what}", source=source)
    )


def _keys(row: Row) -> list[str]:
    """fabricc's name for each column; any other heading becomes a key such as `bgp_as`."""
    plain = list(map(plain_heading, row.cells))
    keys = [
        next((key for key, pattern in _HEADINGS.items() if re.fullmatch(pattern, heading)), None)
        or re.sub(r"\W+", "_", clean(cell).lower()).strip("_")
        for heading, cell in zip(plain, row.cells, strict=True)
    ]
    if keys.count("name") > 1 and "hostname" in plain:  # beside a name, it is Nornir's word for the address
        keys[plain.index("hostname")] = "sysname" if "hostname" in keys else "hostname"
    return keys


def _rows(sheet: Sheet, file: str, problems: Problems) -> Iterator[tuple[dict[str, str], Source]]:
    """The filled cells of each row, if this is a device sheet: it has names and roles, but no ports."""
    rows = iter(sheet.rows)
    header = next((row for row in islice(rows, MAX_HEADER_ROW) if {"name", "role"} <= {*_keys(row)}), None)
    if not header or "port" in (keys := _keys(header)):
        return
    at_header = Source(file, header.number, sheet=sheet.name)
    for key in _HEADINGS:
        if keys.count(key) > 1:
            first, second, *_ = (
                shown(cell) for cell, own in zip(header.cells, keys, strict=True) if own == key
            )
            raise InputError(f"columns {first} and {second} could both be `{key}`", "rename one", at_header)
    for key in filter(names_secret, keys):
        _skip(f"the column `{key}`: no password is read from a workbook", False, at_header, problems)
    for row in rows:
        pairs = zip(keys, map(clean, row.cells), strict=False)
        cells = {key: cell for key, cell in pairs if key and cell and not names_secret(key)}
        if row.cells != header.cells and not cells.get("name", "").startswith("# "):
            text = ",".join(cells[key] for key in _HEADINGS if key in cells)
            yield cells, Source(file, row.number, text, sheet.name)


def _entry(
    name: str, cells: dict[str, str], groups: set[str], source: Source, problems: Problems
) -> dict[str, Any]:
    given = cells.pop("role", "").lower()
    role = _ROLES.get(re.sub(r"\s*(?:switch|交换机)$|^[gn]pu\s*(?=server|服务器)", "", given))
    own = [group.strip() for group in cells.pop("groups", "").split(",") if group.strip()]
    own += [group for group in dict.fromkeys((given, role)) if group in groups]
    if is_idle(cells.get("status", "")) or (given and not role and given not in groups):
        cause = f"whose role is {shown(given)}" if not role else f"whose status is {shown(cells['status'])}"
        _skip(f"{shown(name)}, {cause}", cells.get("model", "").upper() in MODELS, source, problems)
        return {"data": {"role": "other"}}
    address = cells.pop("hostname", "").partition("/")[0]  # with its prefix length, as IPAMs write it
    data: dict[str, Any] = cells | ({"role": role} if role else {})
    for key in cells.keys() & {"breakout", "rdma"}:  # `400GE1/0/1-4: 4x100, 400GE1/0/8: 2x200`
        pairs = (part.rpartition(":") for part in re.split(r"[,;\n]", cells[key].strip("{}")) if part.strip())
        data[key] = {left.strip(): right.strip() for left, _, right in pairs}
    return {"hostname": address or None, "groups": own, "data": data}
