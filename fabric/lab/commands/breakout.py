"""Splitting ports into lanes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import NamedTuple

from fabric.lab.config import Config, Interface, TextBlock
from fabric.lab.edit import Editor
from fabric.lab.ports import Physical, listing_order, physical
from fabric.lab.registry import Commands

COMMANDS = Commands()
_START = "port split dimension interface "
_QUESTION = "Warning: This operation will delete current port(s) and create new port(s). Continue? [Y/N]:"
_NAME = r"\d+GE\d+/\d+/\d+"
_SPAN = re.compile(rf"({_NAME})(?: to ({_NAME}))?", re.IGNORECASE | re.ASCII)
_REST = re.compile(
    rf"(?P<spans>(?:{_SPAN.pattern} )+)split-type (?P<lanes>\d)\*(?P<gbps>\d{{2,3}})GE",
    re.IGNORECASE | re.ASCII,
)
_MOST_SPANS = 24


class Split(NamedTuple):
    lanes: int
    gbps: int


_V200_SPLITS = {Split(4, 25)}
_V300_SPLITS = {Split(lanes, whole // lanes) for whole in (100, 200, 400) for lanes in (2, 4)}


def _read(text: str) -> dict[Physical, Split]:
    """What follows `interface`; empty if it makes no sense."""
    found = _REST.fullmatch(re.sub(r"(?i)GE (?=\d+/)", "GE", " ".join(text.split())))
    if not found or len(spans := _SPAN.findall(found["spans"])) > _MOST_SPANS:
        return {}
    ports: list[Physical] = []
    for start, end in spans:
        first, last = physical(start), physical(end or start)
        if not (first and last and first[:3] == last[:3] and first <= last):
            return {}
        ports += (first._replace(number=number) for number in range(first.number, last.number + 1))
    return dict.fromkeys(ports, Split(int(found["lanes"]), int(found["gbps"])))


def splits_of(config: Config) -> dict[Physical, Split]:
    lines = (line for section in config.sections for line in section.lines if line.startswith(_START))
    return {port: split for line in lines for port, split in _read(line.removeprefix(_START)).items()}


def split_lines(splits: Mapping[Physical, Split]) -> Iterator[str]:
    """A line for each run of neighbours that are split alike."""
    runs = groupby(enumerate(sorted(splits)), lambda at: (at[1][:3], at[1].number - at[0], splits[at[1]]))
    for (*_, split), run in runs:
        first, *others = (port for _, port in run)
        span = f"{first} to {others[-1]}" if others else first
        yield f"{_START}{span} split-type {split.lanes}*{split.gbps}GE"


@COMMANDS.setting("system", f"[undo=undo] {_START}text:text", question=_QUESTION)
def split_ports(edit: Editor, text: str, undo: str = "") -> None:
    given, splits = _read(text), splits_of(edit.config)
    known = _V300_SPLITS if edit.model.dialect.v300 else _V200_SPLITS
    edit.check(given, "text")
    for port, split in given.items():
        if undo:
            edit.check(splits.pop(port, None) == split, "text")
        else:
            fits = split in known and split.lanes * split.gbps == port.gbps
            edit.check(fits and str(port) in edit.config.interfaces, "text")
            splits[port] = split
        for name in _parts(edit.config, port):
            edit.require("." not in name, "The interface has sub-interfaces.")
            edit.require(not edit.config.interfaces[name].trunk, "The interface is a member of a trunk.")
    others = (
        section._replace(lines=tuple(line for line in section.lines if not line.startswith(_START)))
        for section in edit.config.sections
    )
    sections = (TextBlock(tuple(split_lines(splits))), *others)
    edit.set(sections=tuple(section for section in sections if section.lines))
    if edit.model.dialect.v300:
        _rebuild(edit, given)


@COMMANDS.setting("system", "port split refresh", only="V200", question=_QUESTION)
def refresh(edit: Editor) -> None:
    _rebuild(edit, {port._replace(lane=0) for port in map(physical, edit.config.interfaces) if port})


def _parts(config: Config, port: Physical) -> list[str]:
    """The port or its lanes, and their sub-interfaces."""
    whole = str(port)
    return [
        name for name in config.interfaces if name == whole or name.startswith((f"{whole}:", f"{whole}."))
    ]


def _rebuild(edit: Editor, ports: Iterable[Physical]) -> None:
    """Make these ports what the split lines say. Each that changes loses its settings and its groups."""
    config, splits = edit.config, splits_of(edit.config)
    old: set[str] = set()
    new: set[str] = set()
    for port in ports:
        lanes = range(1, splits[port].lanes + 1) if port in splits else (0,)
        wanted, present = {str(port._replace(lane=lane)) for lane in lanes}, _parts(config, port)
        if wanted != {name for name in present if "." not in name}:
            old.update(present)
            new.update(wanted)
    kept = {name: interface for name, interface in config.interfaces.items() if name not in old}
    names = sorted([*kept, *new], key=listing_order)
    edit.set(
        interfaces={name: kept.get(name, Interface()) for name in names},
        groups={
            name: group._replace(members=tuple(member for member in group.members if member not in old))
            for name, group in config.groups.items()
        },
    )
