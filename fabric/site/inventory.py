"""Nornir's SimpleInventory: each host with what it inherits from its groups and the defaults."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from fabric.errors import InputError
from fabric.files import MIB
from fabric.findings import Finding, Source
from fabric.site.hosts import Entry, Facts
from fabric.site.model import Access
from fabric.site.problems import Problems, closest, shown, suggestion
from fabric.site.validation import Locate, validate
from fabric.site.yamlfile import MAX_DEPTH, Document, KeyPath, YamlMapping, typed

MAX_INVENTORY_BYTES = 64 * MIB
_LOGIN = ("hostname", "port", "username", "password")
_FACTS = frozenset(Facts.model_fields)


@dataclass(slots=True)
class Layer:
    """What one entry sets, or several laid over each other."""

    login: dict[str, Any] = field(default_factory=dict)
    netmiko: dict[str, Any] = field(default_factory=dict)  # its connection options, which beat `login`
    data: dict[str, Any] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)  # validated, by field of `Facts`
    lines: dict[str, Source] = field(default_factory=dict)  # of the facts
    sound: bool = True  # otherwise its mistake has been reported

    def over(self, base: "Layer") -> "Layer":
        return Layer(
            base.login | self.login,
            base.netmiko | self.netmiko if self.netmiko else base.netmiko,
            base.data | self.data if self.data else base.data,
            base.facts | self.facts if self.facts else base.facts,
            base.lines | self.lines if self.lines else base.lines,
            base.sound and self.sound,
        )

    @property
    def access(self) -> Access:
        return Access(**self.login | self.netmiko)


@dataclass(slots=True)
class Host:
    name: str
    groups: tuple[str, ...]
    layer: Layer
    source: Source
    out_of_service: str = ""  # the status that keeps it from being managed


def read_layer(value: Any, locate: Locate, problems: Problems) -> tuple[Layer, tuple[str, ...]]:
    """An entry's own settings, and the groups that it names."""
    entry = validate(Entry, {} if value is None else value, locate, problems)
    layer = Layer(sound=entry is not None)
    if isinstance(value, dict) and isinstance(data := value.get("data"), dict):
        _read_data(layer, data, lambda path: locate(("data", *path)), problems)
    if entry is None:
        return layer, ()
    layer.login = {key: found for key in _LOGIN if (found := getattr(entry, key)) is not None}
    if entry.connection_options and (netmiko := entry.connection_options.get("netmiko")):
        layer.netmiko = netmiko.model_dump(include=set(_LOGIN), exclude_none=True)
        if netmiko.extras is not None:
            layer.netmiko["extras"] = typed(netmiko.extras)
    return layer, entry.groups


def _read_data(layer: Layer, data: dict[str, Any], locate: Locate, problems: Problems) -> None:
    layer.data = typed(data)
    ours = {key.lower(): key for key in sorted(data) if key.lower() in _FACTS}
    layer.lines = {fact: locate((key,)) for fact, key in ours.items()}
    given = {fact: data[key] for fact, key in ours.items()}
    facts = validate(Facts, given, lambda path: locate((ours[str(path[0])], *path[1:])), problems)
    layer.facts = {fact: getattr(facts, fact) for fact in ours} if facts else {}
    layer.sound &= facts is not None
    for key in data:
        if (meant := misspelt_fact(key)) and meant not in ours:
            message = f"fabricc does not read the key {shown(key)} under `data`"
            fix = f"did you mean `{meant}`?"
            problems.note(Finding("input-ignored", "warning", message, fix, source=locate((key,))))


@lru_cache(maxsize=1024)  # hosts repeat the same keys, and the search is slow
def misspelt_fact(key: str) -> str | None:
    return None if key.lower() in _FACTS else closest(key, Facts.model_fields, cutoff=0.75)


class _Groups:
    def __init__(self, groups: Document | None, defaults: Document | None, problems: Problems) -> None:
        self._problems = problems
        self._defaults = read_layer(defaults.root, defaults.source, problems)[0] if defaults else Layer()
        self._entries = {
            name: (*read_layer(value, locate, problems), locate)
            for name, value, locate in _entries(groups, problems)
        }
        self.spellings = {name.lower(): name for name in self._entries}
        self._inherited: dict[tuple[str, ...], tuple[tuple[str, ...], Layer]] = {}

    def inherited(self, names: tuple[str, ...], locate: Locate) -> tuple[tuple[str, ...], Layer]:
        """Every group above an entry, the nearest first and depth first, and what they set together."""
        if names not in self._inherited:
            found: dict[str, None] = {}
            sound = self._climb(names, locate, (), found)
            layer = Layer(sound=sound).over(self._defaults)
            for name in reversed(found):
                layer = self._entries[name][0].over(layer)
            self._inherited[names] = tuple(found), layer
        return self._inherited[names]

    def _climb(self, names: tuple[str, ...], locate: Locate, below: KeyPath, found: dict[str, None]) -> bool:
        sound = True
        for index, given in enumerate(names):
            name = given if given in self._entries else self.spellings.get(given.lower())
            if name is None:
                fix = suggestion(given, self._entries, "define it in groups.yaml")
                self._problems.add(f"unknown group {shown(given)}", fix, locate(("groups", index)))
                sound = False
            elif name in below or len(below) >= MAX_DEPTH:
                cause = "is its own ancestor" if name in below else f"is nested over {MAX_DEPTH} levels deep"
                self._problems.add(
                    f"group {shown(name)} {cause}", "remove it here", locate(("groups", index))
                )
                sound = False
            elif name not in found:
                found[name] = None
                _, parents, locate_group = self._entries[name]
                sound &= self._climb(parents, locate_group, (*below, name), found)
        return sound


def _entries(document: Document | None, problems: Problems) -> Iterator[tuple[str, Any, Locate]]:
    if document is None or document.root is None:
        return
    if not isinstance(document.root, YamlMapping):
        fix = "start each entry with its name, as in `Leaf1: {hostname: 192.0.2.11, groups: [leaf]}`"
        problems.add("the file must map names to entries", fix, document.at(1))
        return
    for name, value in document.root.items():
        yield name, value, lambda path, name=name: document.source((name, *path))  # type: ignore[misc]


def yaml_path(folder: Path, stem: str) -> Path:
    """`.yml` serves where there is no `.yaml`."""
    usual, short = folder / f"{stem}.yaml", folder / f"{stem}.yml"
    return short if short.exists() and not usual.exists() else usual


def read_hosts(paths: Mapping[str, Path], problems: Problems, workbook: Path | None = None) -> list[Host]:
    """`paths` names the files of `hosts`, `groups` and `defaults`; the last two need not exist.

    A `workbook` takes the place of the first.
    """
    documents: dict[str, Document] = {}
    wanted = {
        kind: path for kind, path in paths.items() if (kind == "hosts" and not workbook) or path.exists()
    }
    for kind, path in wanted.items():
        with problems.collecting():
            documents[kind] = Document.read(path, MAX_INVENTORY_BYTES, problems)
    groups = _Groups(documents.get("groups"), documents.get("defaults"), problems)
    complete = len(documents) == len(wanted)
    if complete and not workbook and not documents["hosts"].root:
        raise InputError("the inventory has no host", "add your switches", documents["hosts"].at(1))
    entries = _rows(workbook, groups, problems) if workbook else _entries(documents.get("hosts"), problems)
    hosts = []
    for name, value, locate in entries:
        own, named = read_layer(value, locate, problems)
        above, inherited = groups.inherited(named, locate) if complete else ((), Layer(sound=False))
        hosts.append(Host(name, above, own.over(inherited), locate(())))
        if not workbook:
            documents["hosts"].root[name] = None  # the next hosts take its memory
    return hosts


def _rows(workbook: Path, groups: _Groups, problems: Problems) -> Iterator[tuple[str, Any, Locate]]:
    from fabric.site.devicesheet import device_entries  # openpyxl is slow to import

    for name, entry, source in device_entries(workbook, set(groups.spellings), problems):
        yield name, entry, lambda _, source=source: source  # type: ignore[misc]
