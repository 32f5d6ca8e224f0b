"""Edits as typed lines: views entered and left, and the port group used where every member agrees."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from operator import attrgetter

from fabric.compiler.change import Line
from fabric.compiler.diff import PROFILE, edits
from fabric.compiler.edit import Command, Edit, View
from fabric.compiler.syntax import command
from fabric.site.dialects import Dialect
from fabric.site.ports import Port
from fabric.switch.state import State

_PROMPTS = {
    "interface": "{}",
    "port_group": "port-group-{}",
    "domain": "dsdomain-{}",
    "drop_profile": "drop-{}",
    "pfc_profile": "dcb-pfc-default",
    "low_latency": "low-latency-fabric",
    "ai_service": "ai-service",
    "ai_ecn": "ai-service-ai-ecn",
}


def render(dialect: Dialect, old: State, new: State, group: str | None) -> tuple[Line, ...]:
    """The lines of one commit, from the system view on."""
    first, ports, last = edits(dialect, old, new)
    members = old.port_groups.get(group, ()) if group else ()
    everything = [*first, *_port_edits(ports, group, members), *last]
    return tuple(
        line
        for view, within in groupby(everything, attrgetter("view"))
        for line in _block(dialect, view, [edit.command for edit in within if edit.command])
    )


def _port_edits(
    ports: Mapping[str, tuple[Edit, ...]], group: str | None, members: tuple[Port, ...]
) -> Iterator[Edit]:
    shared = _shared({ports.get(member, ()) for member in members})
    yield from (edit._replace(view=(("port_group", group),)) for edit in shared)
    sent, in_group = {edit.command for edit in shared}, set(members)
    remaining = {own: [edit for edit in own if edit.command not in sent] for own in set(ports.values())}
    for name, own in ports.items():
        view: View = (("interface", name),)
        yield from (
            Edit(edit.difference, edit.command, view)
            for edit in (remaining[own] if name in in_group else own)
        )


def _shared(variants: set[tuple[Edit, ...]]) -> list[Edit]:
    """What every member needs. Within a feature order matters, so it ends where the members part."""
    by_feature: dict[str, list[list[Edit]]] = {}
    for own in sorted(variants, key=repr) if len(variants) > 1 else variants:
        for feature, within in groupby(own, lambda edit: edit.difference.feature):
            by_feature.setdefault(feature, []).append(list(within))
    shared = []
    for sequences in by_feature.values():
        if len(sequences) < len(variants):
            continue
        for step in zip(*sequences, strict=False):
            if len({edit.command for edit in step}) > 1:
                break
            shared.append(step[0])
    return shared


def _block(dialect: Dialect, view: View, commands: list[Command]) -> Iterator[Line]:
    prompts = ["", *(_PROMPTS[macro].format(*arguments) for macro, *arguments in view)]
    for entry, prompt in zip(view, prompts[1:], strict=True):
        yield Line(command(dialect, *entry), prompt)
    for each in commands:
        if view == PROFILE and each[0] == "interval_ms":
            # The switch may run this line in the system view and stay there. It ends its commit, and
            # `commit` works in both views, whereas `quit` would not.
            yield Line(command(dialect, *each), prompts[-1], or_view="")
            return
        yield Line(command(dialect, *each), prompts[-1])
    for prompt in reversed(prompts[:-1]):
        yield Line("quit", prompt)
