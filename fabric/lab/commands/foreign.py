"""Common lines that fabricc does not manage. The lab stores them as text, each replacing its like."""

from fabric.lab.config import Interface, TextBlock
from fabric.lab.edit import Editor, View
from fabric.lab.registry import ANY_INTERFACE, PORT, PORT_OR_TRUNK, Commands

COMMANDS = Commands()
_RATE = "1-400000000 [unit=kbps|mbps|gbps]"
# The words that name a setting, what follows them, and the views that take it.
_INTERFACE_LINES = (
    ("description", "text:text", ANY_INTERFACE),
    ("shutdown", "", ANY_INTERFACE),
    ("ip address", "text:text", ANY_INTERFACE),
    ("ip binding vpn-instance", "name:word", ANY_INTERFACE),
    ("ipv6 enable", "", ANY_INTERFACE),
    ("mtu", "size=46-9600", ANY_INTERFACE),
    ("ospf enable", "text:text", ANY_INTERFACE),
    ("ospf network-type", "kind=p2p|broadcast", ANY_INTERFACE),
    ("jumboframe enable", "size=1518-12288", PORT),
    ("flow-control", "", PORT),
    ("lldp tlv-enable dcbx", "", PORT),
    ("dcb ets enable", "name:word", PORT),
    ("port link-type", "kind=access|trunk|hybrid", PORT_OR_TRUNK),
    ("port default vlan", "vlan=1-4094", PORT_OR_TRUNK),
    ("port trunk allow-pass vlan", "text:text", PORT_OR_TRUNK),
    ("port priority", "priority=0-7", PORT_OR_TRUNK),
    ("stp edged-port", "state=enable|disable", PORT_OR_TRUNK),
    ("mode", "mode=lacp-static|lacp-dynamic", ("trunk",)),
    ("qos lr", "text:text", PORT),
    ("qos phb marking dscp enable", "", PORT_OR_TRUNK),
    ("qos phb marking 8021p disable", "", PORT_OR_TRUNK),
    ("qos queue queue=0-7 shaping", "percent cir cir=1-100 [pir pir=1-100]", PORT),
    ("qos queue queue=0-7 shaping", f"cir cir={_RATE} [pir pir={_RATE}]", PORT),
    ("qos buffer queue queue=0-7", "shared-threshold dynamic alpha={dynamic}", PORT),
    ("qos buffer queue queue=0-7", "shared-threshold static size=1-34078720 unit=bytes|kbytes|mbytes", PORT),
)


def replace_line(lines: tuple[str, ...], start: str, line: str | None) -> tuple[str, ...]:
    """The lines with the one that begins with the words `start` replaced, added or removed."""
    new = (line,) if line else ()
    for index, old in enumerate(lines):
        if f"{old} ".startswith(f"{start} "):
            return (*lines[:index], *new, *lines[index + 1 :])
    return (*lines, *new)


def _declare(name: str, rest: str, views: tuple[str, ...]) -> None:
    length = len(name.split())

    @COMMANDS.interface(f"{name} {rest}", f"undo {name}", views=views)
    def store(edit: Editor, interface: Interface, **_: object) -> Interface:
        start = " ".join(edit.line.removeprefix("undo ").split()[:length])
        line = None if edit.line.startswith("undo ") else edit.line
        if line and " shaping " in line:
            edit.require(not interface.line("dcb ets enable"), "Shaping conflicts with the ETS profile.")
        if line == "flow-control" and "B" in edit.model.dialect.tags:
            edit.require(not interface.pfc, "Flow control conflicts with PFC.")
        return interface._replace(lines=replace_line(interface.lines, start, line))


for _line in _INTERFACE_LINES:
    _declare(*_line)


@COMMANDS.interface("[undo=undo] portswitch", views=PORT_OR_TRUNK)
def portswitch(edit: Editor, interface: Interface, undo: str = "") -> Interface:
    lines = replace_line(interface.lines, "undo portswitch", None)
    if not undo:
        return interface._replace(lines=lines)
    return interface._replace(lines=("undo portswitch", *lines), trust=None)


@COMMANDS.interface("eth-trunk number=0-1023", "undo eth-trunk")
def join_trunk(edit: Editor, interface: Interface, number: int | None = None) -> Interface:
    line = None if number is None else f"eth-trunk {number}"
    edit.require(not line or f"Eth-Trunk{number}" in edit.config.interfaces, "The trunk does not exist.")
    return interface._replace(lines=replace_line(interface.lines, "eth-trunk", line))


def _drop_line(edit: Editor, line: str) -> None:
    """Remove a top-level line, with the block that it opens."""
    kept = []
    for section in edit.config.sections:
        opens_block = section.lines[0] == line and all(other[0] == " " for other in section.lines[1:])
        lines = () if opens_block else tuple(other for other in section.lines if other != line)
        if lines:
            kept.append(section._replace(lines=lines))
    edit.set(sections=tuple(kept))


def _add_line(edit: Editor, line: str) -> None:
    if not edit.config.has_line(line):
        edit.set(sections=(*edit.config.sections, TextBlock((line,), after_interfaces=True)))


@COMMANDS.setting(
    "system",
    "[undo=undo] lldp enable",
    "[undo=undo] vlan batch text:text",
    "[undo=undo] ip route-static text:text",
    "[undo=undo] ntp unicast-server text:text",
    "[undo=undo] snmp-agent [text:text]",
    "[undo=undo] configuration checkpoint auto-save disable",
    "undo=undo bgp number=1-4294967295",
    "undo=undo vlan number=1-4094",
)
def global_line(edit: Editor, undo: str = "", **_: object) -> None:
    if undo:
        _drop_line(edit, edit.line.removeprefix("undo "))
    else:
        _add_line(edit, edit.line)


@COMMANDS.setting("system", "bgp number=1-4294967295", "vlan number=1-4094")
def enter_section(edit: Editor, number: int) -> None:
    _add_line(edit, edit.line)
    edit.view = View("section", edit.line)


@COMMANDS.setting("section", "[undo=undo] word=description|router-id|peer|network text:text")
def section_line(edit: Editor, word: str, text: str, undo: str = "") -> None:
    line = f" {word} {text}"
    sections = []
    for section in edit.config.sections:
        if edit.view.name in section.lines and (line in section.lines) == bool(undo):
            lines = [other for other in section.lines if other != line]
            if not undo:
                lines.insert(lines.index(edit.view.name) + 1, line)
            section = section._replace(lines=tuple(lines))
        sections.append(section)
    edit.set(sections=tuple(sections))
