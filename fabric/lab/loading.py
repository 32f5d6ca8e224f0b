"""A switch's first configuration: the factory's, or a backup. Foreign lines stay as they are."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from fabric.lab.commands import buffers, ecn, interfaces, pfc, qos
from fabric.lab.commands.breakout import Split, split_lines
from fabric.lab.commands.interfaces import interface_view
from fabric.lab.config import Config, Interface, TextBlock
from fabric.lab.edit import SYSTEM, Editor
from fabric.lab.errors import Refused
from fabric.lab.grammar import Grammar
from fabric.lab.models import Model, fitted_ports
from fabric.lab.ports import Physical, canonical, listing_order, physical
from fabric.lab.registry import CommandTable, grammars
from fabric.lab.spec import SwitchSpec

_UNDERSTOOD = CommandTable(buffers.COMMANDS, ecn.COMMANDS, interfaces.COMMANDS, pfc.COMMANDS, qos.COMMANDS)
_RELEASE = re.compile(r"^!Software Version (\S+)", re.MULTILINE)
_FACTORY = """\
aaa
 authentication-scheme default
 #
 domain default
#
interface MEth0/0/0
#
interface NULL0
#
lldp enable
#
stelnet server enable
ssh authorization-type default aaa
#
user-interface vty 0 4
 authentication-mode aaa
 protocol inbound ssh
#
"""
_HOLDERS = {
    "domain": "domains",
    "profile": "profiles",
    "drop": "drop_profiles",
    "group": "groups",
    "uplinks": "uplink_groups",
}


class Start(NamedTuple):
    config: Config
    release: str


def first_configuration(spec: SwitchSpec, model: Model, used: Iterable[str]) -> Start:
    text = spec.configuration or ""
    if backup := _RELEASE.search(text):
        return Start(_load(model, text, frozenset()), backup[1])
    named = frozenset(filter(None, (physical(_whole(spec, name) or name) for name in used)))
    if not text.rstrip().endswith("return"):
        lanes = {port: spec.speeds.get(str(port)) for port in named if port.lane}
        text = "".join([*_splits(lanes), _FACTORY, *_layout(spec), text])
    return Start(_load(model, text, named), model.dialect.release)


def _whole(spec: SwitchSpec, lane: str) -> str | None:
    """The port that is there in place of a lane, until someone splits it."""
    parent = lane.partition(":")[0]
    return parent if parent != lane and parent in spec.unsplit else None


def _splits(lanes: dict[Physical, int | None]) -> Iterator[str]:
    for parent in sorted({lane._replace(lane=0) for lane in lanes}):
        own = {lane.lane: speed for lane, speed in lanes.items() if lane[:4] == parent[:4]}
        speed = next(filter(None, own.values()), parent.gbps // 4)
        count = max(parent.gbps // speed, *own)
        yield from (f"{line}\n#\n" for line in split_lines({parent: Split(count, speed)}))
        yield from (f"interface {parent._replace(lane=lane)}\n#\n" for lane in range(1, count + 1))


def _layout(spec: SwitchSpec) -> Iterator[str]:
    yield from (f"interface {trunk}\n#\n" for trunk in spec.trunks)
    yield from (f"interface {port}\n undo portswitch\n#\n" for port in spec.routed if not _whole(spec, port))
    for trunk, members in spec.trunks.items():
        number = re.sub(r"\D", "", trunk)
        yield from (
            f"interface {port}\n eth-trunk {number}\n#\n" for port in members if not _whole(spec, port)
        )


def _load(model: Model, text: str, named: frozenset[Physical]) -> Config:
    blocks = list(_blocks(text))
    names = {name for header, _, _ in blocks if (name := _interface_of(header))}
    if not _RELEASE.search(text):
        used = named.union(filter(None, map(physical, names)))
        split = {port._replace(lane=0) for port in used if port.lane}
        names.update(map(str, fitted_ports(model, used) - split))
    loader = _Loader(model, sorted(names, key=lambda name: (listing_order(name), name)))
    for header, body, starts_section in blocks:
        loader.add(header, body, starts_section)
    return loader.edit.config


def _interface_of(header: str) -> str | None:
    name = header.removeprefix("interface ")
    return (canonical(name) or name) if name != header else None


def _blocks(text: str) -> Iterator[tuple[str, list[str], bool]]:
    """Each top-level line, the lines under it, and whether a `#` came before it."""
    block: tuple[str, list[str], bool] | None = None
    separated = True
    for line in (line.rstrip() for line in text.splitlines()):
        if line == "return":
            break
        if not line or line[0] == "!":
            continue
        if line == "#":
            separated = True
        elif line[0] == " " and block and not separated:
            block[1].append(line)
        else:
            if block:
                yield block
            block, separated = (line.strip(), [], separated), False
    if block:
        yield block


class _Loader:
    def __init__(self, model: Model, names: list[str]) -> None:
        config = Config(interfaces=dict.fromkeys(names, Interface()))
        self.edit = Editor(model, frozenset(), config, SYSTEM, loading=True)
        either_view = set() if model.dialect.v300 else {"interval-in-system-view", "interval-in-profile-view"}
        self._grammars = grammars(_UNDERSTOOD, model.dialect, model.dialect.tags | either_view)
        self._match = cache(Grammar.match)  # most ports repeat the same lines
        self._past_ports = False
        self._in_section = False

    def add(self, header: str, body: list[str], starts_section: bool) -> None:
        self.edit.view = SYSTEM
        if name := _interface_of(header):
            self.edit.view = interface_view(name)
            self._past_ports |= name == "NULL0" or physical(name) is not None
        elif not self._run(header):
            self._keep_section((header, *body), self._in_section and not starts_section)
            return
        self._in_section = False
        outer = self.edit.view
        for line in body:
            if not line.startswith("  "):
                self.edit.view = outer
            if line.strip() != "#" or outer.kind != "ai-service":
                self._add_line(line)

    def _add_line(self, line: str) -> None:
        nested = line.startswith("  ") and self.edit.view.kind == "ai-service"
        if nested or not self._run(line.strip()):
            self._keep_line(line[2:] if self.edit.view.kind == "ai-ecn" else line[1:])

    def _run(self, line: str) -> bool:
        match = self._match(self._grammars[self.edit.view.kind], line)
        # The only `undo` that a switch prints as a setting is that of dynamic ECN.
        if isinstance(match, Refused) or (line.startswith("undo ") and self.edit.view.kind != "low-latency"):
            return False
        try:
            self.edit.apply(match)
        except Refused:
            return False
        return True

    def _keep_section(self, lines: tuple[str, ...], continues: bool) -> None:
        sections = list(self.edit.config.sections)
        start = sections.pop().lines if continues else ()
        self.edit.set(sections=(*sections, TextBlock(start + lines, self._past_ports)))
        self._in_section = True

    def _keep_line(self, line: str) -> None:
        edit, (kind, name, _) = self.edit, self.edit.view
        config = edit.config
        if kind == "low-latency":
            edit.set(low_latency=(*(config.low_latency or ()), line))
        elif kind == "ai-service":
            edit.set(ai_service=(*(config.ai_service or ()), line))
        elif kind == "ai-ecn" and config.ai_ecn:
            edit.set(ai_ecn=config.ai_ecn._replace(lines=(*config.ai_ecn.lines, line)))
        elif not name:
            self._keep_section((line,), self._in_section)
        else:
            field = _HOLDERS.get(kind, "interfaces")
            holders = getattr(config, field)
            edit.set(**{field: {**holders, name: holders[name]._replace(lines=(*holders[name].lines, line))}})
