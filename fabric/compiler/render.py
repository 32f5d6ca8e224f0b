"""Edits as typed lines: views entered and left, and the port group used where every member agrees."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import attrgetter

from fabric.compiler.diff import Edits, edits
from fabric.errors import FabriccError
from fabric.qos.naming import group_view
from fabric.qos.setting import Edit, Turn, View
from fabric.qos.state import State
from fabric.site.dialects import Dialect
from fabric.site.ports import Port
from fabric.vrp.commands import Line


def render(dialect: Dialect, old: State, new: State, group: str | None) -> tuple[Line, ...]:
    """The lines of one commit, from the system view on."""
    first, ports, last = edits(dialect, old, new)
    if not ports:
        return tuple(_on_switch(first + last))
    on_ports = _on_ports(ports, group or "", old.port_groups.get(group or "", ()))
    return (*_on_switch(first), *on_ports, *_on_switch(last))


def checked(line: str) -> str:
    """The last guard before a switch, where `?`, a tab or a newline acts at once."""
    if "?" in line or not (line.isascii() and line.isprintable()):
        raise FabriccError(f"{line!r} cannot be typed into a switch", "use printable ASCII names without `?`")
    return line


def _on_switch(own: Edits) -> Iterator[Line]:
    for views, within in groupby((edit for _, edit in own), attrgetter("views")):
        yield from _block(views, within)


def _on_ports(ports: Mapping[str, Edits], group: str, members: tuple[Port, ...]) -> Iterator[Line]:
    variants = {id(own := ports.get(member, ())): own for member in members}
    if shared := _shared(set(variants.values())):
        yield from _block((group_view(group),), shared)
    sent, in_group = {edit.command for edit in shared}, set(members)
    unsent = {key: [edit for _, edit in own if edit.command not in sent] for key, own in variants.items()}
    for name, own in ports.items():
        if remaining := unsent[id(own)] if name in in_group else [edit for _, edit in own]:
            yield from _block((View(f"interface {name}", name),), remaining)


def _shared(variants: set[Edits]) -> list[Edit]:
    """What every member needs. Order matters within a section of the plan, so it ends where they part."""
    by_section: dict[object, list[list[Edit]]] = {}
    for own in variants:
        for section, within in groupby(own, lambda each: each[0].key[:1]):
            by_section.setdefault(section, []).append([edit for _, edit in within])
    shared = []
    for sequences in by_section.values():
        for step in zip(*sequences, strict=False) if len(sequences) == len(variants) else ():
            if len({(edit.command, edit.undoes) for edit in step}) > 1:
                break
            shared.append(step[0])
    return shared


def _block(views: tuple[View, ...], within: Iterable[Edit]) -> Iterator[Line]:
    prompts = ["", *(view.prompt for view in views)]
    yield from (Line(checked(view.command), view.prompt) for view in views)
    for edit in within:
        if edit.command and views and edit.turn == Turn.LAST:
            # The switch may run this line in the system view and stay there. It ends its commit, and
            # `commit` works in both views, whereas `quit` would not.
            yield Line(checked(edit.command), prompts[-1], or_view="")
            return
        if edit.command:
            yield Line(checked(edit.command), prompts[-1])
    yield from (Line("quit", prompt) for prompt in reversed(prompts[:-1]))
