"""Configuration lines, read by the patterns that the settings declare."""

import re
from collections.abc import Iterable

from fabric.qos import observed
from fabric.qos.setting import Lines
from fabric.qos.settings import PORT_SETTINGS, SETTINGS, SWITCH_SETTINGS
from fabric.qos.state import Interface, State

_PORT_READERS = [
    (re.compile(pattern), read)
    for reads in (*(setting.reads for setting in PORT_SETTINGS), observed.PORT_READS)
    for pattern, read in reads.items()
]
_SWITCH_READERS = [
    (re.compile(pattern), read)
    for reads in (*(setting.reads for setting in SWITCH_SETTINGS), observed.SWITCH_READS)
    for pattern, read in reads.items()
]
SWITCH_KEYWORDS = frozenset(re.findall(r"[\w-]+", pattern.pattern)[0] for pattern, _ in _SWITCH_READERS)
# The words that begin a line: `port` alone would let `port default vlan` make every port differ.
PORT_KEYWORDS = frozenset(
    re.findall(r"[\w-]+(?: [\w-]+(?= |$))?", pattern.pattern)[0] for pattern, _ in _PORT_READERS
)
# Any line that fabricc may have written, as a configuration prints it.
OWN_LINE = "|".join(
    [pattern for setting in SETTINGS for pattern in setting.reads]
    + [pattern for setting in SWITCH_SETTINGS for pattern in setting.block]
)


def with_lines(interface: Interface, lines: Iterable[str]) -> Interface:
    """A line that no setting reads becomes foreign."""
    for line in lines:
        for pattern, read in _PORT_READERS:
            if found := pattern.fullmatch(line):
                interface = read(interface, *found.groups())
                break
        else:
            interface = interface._replace(foreign=(*interface.foreign, line))
    return interface


def with_block(state: State, head: str, lines: Lines) -> State | None:
    """None if no setting reads the block."""
    for pattern, read in _SWITCH_READERS:
        if found := pattern.fullmatch(head):
            return read(state, lines, *found.groups())
    return None
