"""Finding the header of a cabling list, whatever its columns are called."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest

from fabric.site.problems import UnreadableError, shown

ENDS = ("device_a", "port_a", "device_b", "port_b")
MAX_HEADER_ROW = 100
METRES = {
    unit: metres
    for units, metres in (
        ("m meter meters metre metres 米", 1.0),
        ("cm centimeters centimetres 厘米", 0.01),
        ("km kilometers kilometres 千米 公里", 1000.0),
        ("ft foot feet", 0.3048),
        ("in inch inches", 0.0254),
        ("mi miles", 1609.344),
    )
    for unit in units.split()
}

_SIDES = {
    "a": "a|sidea|aside|enda|aend|start|from|source|src|local|1|本端|源端?|起始|起点|a端",
    "b": "[bz]|side[bz]|[bz]side|end[bz]?|[bz]end|to|dest|destination|dst|remote|peer|neighbou?r|2|"
    "对端|远端|目的端?|终点|[bz]端",
}
_PARTS = {
    "device": "(?:device|host|switch|node|system|sys|server|equipment)(?:name)?|"
    "(?:设备|主机|交换机|服务器|节点|网元|系统)(?:名称?)?",
    "port": "(?:port|interface|intf|iface)(?:name)?|termination|(?:端口|接口|网口)(?:号|名称?)?",
}
_PATTERNS = {
    **{
        f"{part}_{side}": f"(?:{sides})(?:{parts})|(?:{parts})(?:{sides})"
        + (f"|side{side}name" if part == "port" else "")
        for side, sides in _SIDES.items()
        for part, parts in _PARTS.items()
    },
    **_PARTS,  # without a side: the first is A's and the second B's
    "length_unit": "lengthunit|长度单位",
    "length_m": f"(?:cable|线缆|线|光纤)?(?:length|len|distance|长度|线长|距离)(?:in)??({'|'.join(METRES)})?",
    "kind": "(?:link|cable)?kind",
    "medium": "medium|media|cabletype|线缆类型",
    "end_type": "sideatype",
    "type": "type|类型",
    "status": "(?:cable|线缆)?(?:status|状态)",
}
_VAGUE = re.compile("sys|server|equipment|intf|iface|neighbo|主机|交换机|服务器|节点|网元|系统|网口|远端")
_HEADINGS = {name: re.compile(pattern) for name, pattern in _PATTERNS.items()}


@dataclass(frozen=True)
class Columns:
    positions: Mapping[str, int]  # by fabricc's name for the column
    headings: Sequence[str]
    length_unit: str = "m"


def find_columns(row: Sequence[str], above: Sequence[str], given: Mapping[str, str]) -> Columns | None:
    """The columns, if `row` is a header. The row `above` may name the sides; `given` is the plan's map."""
    if sum(map(bool, row)) < len(ENDS):
        return None
    # A merged heading stands in the first of its columns.
    spread: Iterable[str] = accumulate(above, lambda left, own: own or left)
    stacked = [
        top + cell if cell and _recognise(plain_heading(top + cell)) else cell or own
        for top, own, cell in zip_longest(spread, above, row, fillvalue="")
    ]
    sideless = any(_recognise(plain_heading(heading)) in _PARTS for heading in row)
    return _columns(stacked if sideless else row, given)


def _columns(row: Sequence[str], given: Mapping[str, str]) -> Columns | None:
    headings = [plain_heading(cell) for cell in row]
    chosen = {
        name: headings.index(plain_heading(text))
        for name, text in given.items()
        if plain_heading(text) in headings
    }
    found: dict[str, list[int]] = {}
    for position, heading in enumerate(headings):
        if position not in chosen.values() and (name := _recognise(heading)):
            found.setdefault(name, []).append(position)
    for part in _PARTS:
        sideless = found.pop(part, [])
        open_ends = [end for end in (f"{part}_a", f"{part}_b") if end not in found and end not in chosen]
        if len(sideless) > len(open_ends):
            sideless = _clearest(sideless, headings)
        if len(sideless) == len(open_ends):
            found |= {end: [position] for end, position in zip(open_ends, sideless, strict=True)}
    found = {name: _clearest(positions, headings) for name, positions in found.items()}
    if chosen.keys().isdisjoint(ENDS) and not all(end in found for end in ENDS):
        found |= _ends_by_owner(headings)
    if not all(end in found or end in chosen for end in ENDS):
        return None
    for name in sorted(given.keys() - chosen.keys()):
        raise UnreadableError(
            f"no column is headed {shown(given[name])}", "correct `cabling.columns` in the plan"
        )
    for name, positions in found.items():
        if len(positions) > 1 and name not in (*chosen, "medium", "type", "status"):
            first, second = (shown(row[position]) for position in positions[:2])
            fix = "rename one, or choose under `cabling.columns` in the plan"
            raise UnreadableError(f"columns {first} and {second} could both be `{name}`", fix)
    columns = {name: positions[0] for name, positions in found.items()} | chosen
    length = _HEADINGS["length_m"].fullmatch(headings[columns["length_m"]]) if "length_m" in columns else None
    return Columns(columns, row, length[1] if length and length[1] else "m")


def _ends_by_owner(headings: Sequence[str]) -> dict[str, list[int]]:
    """`Switch Port` belongs to `Switch`, wherever it stands."""
    positions: list[int] = []
    for at, device in enumerate(headings):
        if _HEADINGS["device"].fullmatch(device):
            its_port = re.compile(f"{re.sub('(?:name|名称?)$', '', device)}(?:{_PARTS['port']})")
            for port_at, port in enumerate(headings):
                positions += [at, port_at] if its_port.fullmatch(port) else []
    if not len(set(positions)) == len(positions) == len(ENDS):
        return {}
    return {end: [position] for end, position in zip(ENDS, positions, strict=True)}


def _clearest(positions: list[int], headings: Sequence[str]) -> list[int]:
    """Beside `Device`, a column such as `System` holds something else."""
    return [each for each in positions if not _VAGUE.search(headings[each])] or positions


def _recognise(heading: str) -> str | None:
    return next((name for name, pattern in _HEADINGS.items() if pattern.fullmatch(heading)), None)


def plain_heading(heading: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading[:100])).lower()
