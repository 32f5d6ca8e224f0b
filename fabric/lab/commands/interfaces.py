"""The system's name, interfaces and port groups."""

from fabric.lab.config import FACTORY_NAME, Interface, PortGroup, without
from fabric.lab.edit import Editor, View
from fabric.lab.ports import is_trunk, listing_order, physical
from fabric.lab.registry import Commands

COMMANDS = Commands()
Spans = tuple[tuple[str, str], ...]
_CREATED_ON_ENTRY = ("Eth-Trunk", "Vlanif", "LoopBack", "Tunnel", "Nve")


@COMMANDS.setting("system", "sysname name:text", "undo sysname", level=3)
def sysname(edit: Editor, name: str = FACTORY_NAME) -> None:
    edit.check(len(name) <= 246, "name")
    edit.set(sysname=name)


def interface_view(name: str) -> View:
    return View("port" if physical(name) else "trunk" if is_trunk(name) else "logical", name)


@COMMANDS.setting("system", "interface name:port")
def enter_interface(edit: Editor, name: str) -> None:
    interfaces = edit.config.interfaces
    if name not in interfaces:
        parent, dot, _ = name.partition(".")
        edit.check(parent in interfaces if dot else name.startswith(_CREATED_ON_ENTRY), "name")
        names = sorted([*interfaces, name], key=listing_order)
        edit.set(interfaces={other: interfaces.get(other, Interface()) for other in names})
    edit.view = interface_view(name)


@COMMANDS.setting("system", "undo interface name:port")
def delete_interface(edit: Editor, name: str) -> None:
    edit.check(name in edit.config.interfaces and not physical(name), "name")
    edit.require(all(port.trunk != name for port in edit.interfaces), "The trunk has member interfaces.")
    edit.set(interfaces=without(edit.config.interfaces, name))


def _members(edit: Editor, spans: Spans) -> list[str]:
    ports = [name for name in edit.config.interfaces if physical(name)]
    members: list[str] = []
    for first, last in spans:
        start, end = physical(first), physical(last)
        edit.check(first in ports and last in ports, "spans")
        assert start and end
        edit.require(start.gbps == end.gbps, "The start and end interfaces must be of the same type.")
        edit.require(start <= end, "The end interface must be greater than the start interface.")
        members += (name for name in ports if start <= (physical(name) or ()) <= end)
    return members


def _group_named(edit: Editor, name: str) -> str:
    return next((known for known in edit.config.groups if known.lower() == name.lower()), name)


@COMMANDS.setting("system", "port-group name:word")
def enter_group(edit: Editor, name: str) -> None:
    name = _group_named(edit, name)
    if name not in edit.config.groups:
        edit.check_name(name, 32, "group-member")
        edit.check(name.lower() != "all", "name")
        edit.set(groups={**edit.config.groups, name: PortGroup()})
    edit.view = View("group", name)


@COMMANDS.setting("system", "undo port-group name:word")
def delete_group(edit: Editor, name: str) -> None:
    name = _group_named(edit, name)
    edit.require(name in edit.config.groups, "The port group does not exist.")
    edit.set(groups=without(edit.config.groups, name))


@COMMANDS.setting("system", "port-group group-member spans:ports")
def enter_temporary_group(edit: Editor, spans: Spans) -> None:
    members = tuple(dict.fromkeys(_members(edit, spans)))
    edit.require(len(members) <= 512, "A port group holds at most 512 interfaces.")
    edit.view = View("group", members=members)


@COMMANDS.setting("system", "interface range spans:ports")
def enter_range(edit: Editor, spans: Spans) -> None:
    same_card = all(first.rpartition("/")[0] == last.rpartition("/")[0] for first, last in spans)
    edit.require(same_card, "The start and end interfaces must be on the same card.")
    edit.require(len(set(_members(edit, spans))) <= 48, "A range holds at most 48 interfaces.")
    enter_temporary_group(edit, spans)


@COMMANDS.setting("group", "[undo=undo] group-member spans:ports")
def group_member(edit: Editor, spans: Spans, undo: str = "") -> None:
    name = edit.view.name
    edit.require(name, "Members cannot be added to or removed from a temporary port group.")
    group, given = edit.config.groups[name], set(_members(edit, spans))
    members = set(group.members) - given if undo else set(group.members) | given
    edit.require(len(members) <= 512, "A port group holds at most 512 interfaces.")
    group = group._replace(members=tuple(sorted(members, key=listing_order)))
    edit.set(groups={**edit.config.groups, name: group})
