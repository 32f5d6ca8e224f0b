"""What fabricc types. No `display` command here changes a switch or clears a counter."""

import re
from typing import NamedTuple

VERSION = "display version"
CONFIGURATION = "display current-configuration"
COMMITS = "display configuration commit list verbose"
UNSAVED = "display configuration changes"
DCB = "display dcb"
PFC = "display dcb pfc"
PFC_BUFFER = "display dcb pfc buffer"
TRIGGERS = "display dcb pfc deadlock trigger status"
AI_ECN = "display ai-ecn calculated state"
ECN_THRESHOLDS = "display qos ecn threshold"
INTERFACES = "display interface brief"
NEIGHBORS = "display lldp neighbor brief"
QUEUES = "display qos queue statistics"
MARKS = "display qos ecn statistics"
INGRESS_DROPS = "display qos buffer ingress-statistics"
PORT_DETAILS = "display interface"
TRANSCEIVERS = "display interface transceiver verbose"
ALARMS = "display alarm active verbose"
LOG = "display logbuffer"
CLOCK = "display clock"

BGP_PEERS = "display bgp peer"
BGP_IPV6_PEERS = "display bgp ipv6 peer"
OSPF_PEERS = "display ospf peer brief"


class Line(NamedTuple):
    """One line of a change."""

    text: str
    view: str  # the prompt's suffix once the line is accepted: "100GE1/0/1", or "" for the system view
    or_view: str | None = None  # where releases may differ, the other view that the line can leave


def abbreviates(typed: str, command: str) -> bool:
    """Whether a switch would take `dis cur` for the command."""
    words, full = typed.lower().split(), command.split()
    return len(words) == len(full) and all(map(str.startswith, full, words))


def split_scope(command: str) -> tuple[str, str | None]:
    """The command without a final `interface X` or `slot N`, and that interface."""
    words = command.split()
    if one := re.fullmatch(r"(?i)(display interface) ([0-9]+GE ?[0-9/:]+)(.*)", " ".join(words)):
        return (one[1] + one[3]).lower(), one[2].replace(" ", "")
    lowered = [word.lower() for word in words]
    for index in range(2 if lowered[:2] == DCB.split() else 3, len(words) - 1):
        if lowered[index] in ("interface", "slot"):
            port = "".join(words[index + 1 :]) if lowered[index] == "interface" else None
            return " ".join(lowered[:index]), port
    return " ".join(lowered), None
