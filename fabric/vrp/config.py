"""`display current-configuration`, as a `State`. Nothing but QoS is kept, so no secret is."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

from fabric.errors import UnknownError
from fabric.qos.reading import OWN_LINE, SWITCH_KEYWORDS, with_block
from fabric.qos.state import DEFAULT, Interface, State
from fabric.site.dialects import FACTORY_NAME
from fabric.site.ports import parse_port
from fabric.vrp.forwarding import read_forwarding
from fabric.vrp.interface_config import interface_of, relevant_lines
from fabric.vrp.reading import Reading
from fabric.vrp.routing import drain_signs
from fabric.vrp.traffic_policies import lines_of

# A line in column 0, and the indented lines below it.
_BLOCK = re.compile(r"\n([^\s#~].*+)((?:\n++[ \t].*+)*+)")
# The operator's own text, between two copies of a delimiter, may look like anything.
_BANNER = re.compile(r"\nheader (?:login|shell) information (\S)(?s:.{0,4000}?)\1")
_ERROR = re.compile(r"\n(Error(?:\[\d+\])?:.*)")
_START = re.compile(r"\n(?:sysname |!Software Version )")
_END = re.compile(r"\nreturn[ \t]*\n")
_RELEASE = re.compile(r"\n!Software Version (V\d{3}R\w+)")
_MODEL = re.compile(r"\ndevice board \d+ board-type (\S+)")

_UNUSED = re.compile(
    r"\ninterface (\d\S++)[ \t]*+(?:\n[ \t]++(?:shutdown|device transceiver|~).*+)*+(?=\n++\S)"
)
_PARENT = re.compile(r"\ninterface (\d[^\s.]++)\.")
_LANE = re.compile(r"interface (\d+GE[\d/]+):\d+(\.\d+)?\b")
_IDLE_LINE = re.compile(rf"{OWN_LINE}|device transceiver.*|~.*|")
_ALWAYS_INDENTED = ("trust ", "qos drr ", "dcb pfc enable", "ip-dscp-inbound ")
_BEARS_ON_LOSSLESS = (
    "dcb pfc ",
    "qos buffer ",
    "qos burst-mode",
    "qos local-precedence-queue-map",
    "qos hpc ",
)


def read_config(text: str) -> Reading:
    """Read a whole configuration. One that is cut short or holds an error is unreadable, never empty."""
    text = _BANNER.sub("", "\n" + text.replace("\r", "").replace("\N{NO-BREAK SPACE}", " ") + "\n")
    again = "take the configuration again with `display current-configuration`, paging off"
    if error := _ERROR.search(text):
        raise UnknownError(f"the configuration holds an error message: {error[1].strip()[:120]}", again)
    end = _END.search(text)
    if not end or _START.search(text, end.end() - 1):
        problem = "holds more than one configuration" if end else "is cut short: it has no final `return`"
        raise UnknownError(f"the configuration {problem}", again)
    if not _START.search(text):
        raise UnknownError("the configuration lacks its beginning: it has no `sysname` line", again)
    model, release = _MODEL.search(text), _RELEASE.search(text)
    blocks = _BLOCK.findall(text, 0, end.start())
    forwarding = read_forwarding({head.strip(): body for head, body in blocks}, text)
    unused = frozenset(_UNUSED.findall(text))
    return Reading(
        _read(blocks),
        model[1] if model else None,
        release[1] if release else None,
        forwarding=forwarding,
        unused=unused and unused.difference(_PARENT.findall(text)),
        lanes_in_use=frozenset(_lanes_in_use(blocks) if "\nport split " in text else ()),
        drain_signs=drain_signs(text),
    )


def _lanes_in_use(blocks: list[tuple[str, str]]) -> Iterator[str]:
    lanes = [(lane[1], lane[2], body) for head, body in blocks if (lane := _LANE.match(head))]
    bodies = {body for _, _, body in lanes}
    idle = {body for body in bodies if all(_IDLE_LINE.fullmatch(line.strip()) for line in body.split("\n"))}
    return (parent for parent, sub_interface, body in lanes if sub_interface or body not in idle)


def _read(blocks: list[tuple[str, str]]) -> State:
    sysname = FACTORY_NAME
    ports, own = [], []
    for head, body in blocks:
        if head.startswith("interface "):
            ports.append((head, relevant_lines(body)))
        elif head.startswith(_ALWAYS_INDENTED):
            raise UnknownError(
                f"the configuration has lost its indentation: `{head.strip()[:60]}` belongs to no block",
                "save it as the switch prints it, with the leading spaces",
            )
        elif (words := head.split())[0] == "sysname":
            sysname = (head.rstrip() if head.startswith("sysname ") else " ".join(words))[8:] or sysname
        elif words[0] in SWITCH_KEYWORDS:
            own.append((" ".join(words), body))
    return _nameless(tuple(own), tuple(ports)).named(sysname)


@lru_cache(maxsize=64)  # most switches of a fabric differ in name and addresses only
def _nameless(blocks: tuple[tuple[str, str], ...], ports: tuple[tuple[str, str], ...]) -> State:
    state = State()
    for head, body in blocks:
        if known := with_block(state, head, lines_of(body)):
            state = known
        elif head.startswith(_BEARS_ON_LOSSLESS):
            state = replace(state, foreign=(*state.foreign, head))
    interfaces: dict[str, Interface] = {}
    for head, lines in ports:
        name = head[10:].strip()
        interface, port = interface_of(lines), parse_port(name)
        # Other kinds matter only as users of a domain.
        if port or re.fullmatch(r"Eth-Trunk\d+", name) or interface.domain != DEFAULT:
            interfaces[port or name] = interface
    return replace(state, interfaces=interfaces)
