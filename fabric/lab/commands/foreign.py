"""Common lines that fabricc does not manage. The lab stores them as text, each replacing its like."""

from fabric.lab.config import Interface
from fabric.lab.edit import Editor, View
from fabric.lab.registry import ANY_INTERFACE, PORT, PORT_OR_TRUNK, Commands
from fabric.lab.stanzas import edited, replaced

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
    ("jumboframe enable", "size=1518-12288", PORT_OR_TRUNK),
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
        if line and name == "jumboframe enable":
            edit.require(not interface.trunk, "The command is not supported on an Eth-Trunk member.")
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


@COMMANDS.setting(
    "system",
    "[undo=undo] lldp enable",
    "[undo=undo] vlan batch text:text",
    "[undo=undo] ip route-static text:text",
    "[undo=undo] ntp unicast-server text:text",
    "[undo=undo] snmp-agent [text:text]",
    "[undo=undo] configuration checkpoint auto-save disable",
    "undo=undo vlan number=1-4094",
)
def global_line(edit: Editor, undo: str = "", **_: object) -> None:
    line = edit.line.removeprefix("undo ")
    edit.config = replaced(edit.config, line, ()) if undo else edited(edit.config, line, tuple)


@COMMANDS.setting("system", "vlan number=1-4094")
def enter_vlan(edit: Editor, number: int) -> None:
    global_line(edit)
    edit.view = View("vlan", edit.line)


@COMMANDS.setting("vlan", "description text:text", "undo description")
def describe_vlan(edit: Editor, text: str = "") -> None:
    line = edit.line if text else None
    edit.config = edited(edit.config, edit.view.name, lambda lines: replace_line(lines, "description", line))
