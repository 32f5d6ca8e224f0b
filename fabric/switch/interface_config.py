"""The lines under one `interface`, as an `Interface`."""

import re
from functools import lru_cache
from typing import Any

from fabric.site.dialects import QUEUES
from fabric.site.units import Size, size_of
from fabric.switch.state import DEFAULT, Interface, PfcBinding, Queue

_QOS = (
    r"(?:undo )?(?:trust|qos|dcb|rpfc|flow-control|traffic-policy|port priority|port pfc-deadlock"
    r"|abs-pfc|mice-elephant-flow|mac-security-profile)"  # never `mka`, whose lines hold keys
)
_CONTEXT = r"shutdown|undo portswitch|eth-trunk|stack-port|port mode stack|jumboframe|mtu"
_RELEVANT = re.compile(rf"\n[ \t]+((?:{_QOS}|{_CONTEXT})\b.*)")
_IS_QOS = re.compile(_QOS)

_SIZE = r"(dynamic \d{1,9}|(?:static )?\d{1,9}(?: (?:cells|bytes|kbytes|mbytes))?)"
_SCHEDULING = re.compile(r"qos (drr|pq|lpq)((?: [0-7](?: to [0-7])?)+)")
_QUEUE = re.compile(r"qos queue ([0-7]) (?:drr weight (\d{1,3})|wred (\S+)|(ecn))")
_BUFFER = re.compile(
    rf"dcb pfc buffer ([0-7])(?: guaranteed {_SIZE})?(?: xon {_SIZE})?(?: xoff {_SIZE})?"
    rf"(?: xon offset {_SIZE})?(?: hdrm {_SIZE})?"
)
_PFC = re.compile(r"dcb pfc enable(?: (?!mode\b)(\S+))?(?: mode (manual|auto))?")
_NUMBERED = re.compile(r"(eth-trunk|jumboframe enable|mtu) (\d{1,9})(?: .*)?")


def read_interface(body: str) -> Interface:
    return _interface(tuple(_RELEVANT.findall(body)))


@lru_cache(maxsize=1024)  # most ports of a fabric have the same lines
def _interface(lines: tuple[str, ...]) -> Interface:
    fields: dict[str, Any] = {}
    queues: list[dict[str, Any]] = [{} for _ in QUEUES]
    foreign = []
    for line in (" ".join(line.split()) for line in lines):
        if settings := _port_settings(line):
            fields |= settings
        elif by_queue := _queue_settings(line):
            for queue, settings in by_queue.items():
                queues[queue] |= settings
        elif _IS_QOS.match(line):
            foreign.append(line)
    return Interface(**fields, queues=tuple(Queue(**queue) for queue in queues), foreign=tuple(foreign))


def _port_settings(line: str) -> dict[str, Any] | None:
    match line.split():
        case ["trust", "dscp"] | ["trust", "8021p", "outer" | "inner"]:
            return {"trust": line.removeprefix("trust ")}
        case ["trust", "upstream", domain]:
            return {"domain": domain}
        case ["shutdown"]:
            return {"shutdown": True}
        case ["undo", "portswitch"]:
            return {"routed": True}
        case ["stack-port", _] | ["port", "mode", "stack"]:
            return {"stacking": True}
    if found := _PFC.fullmatch(line):
        return {"pfc": PfcBinding(found[1] or DEFAULT, found[2] or "manual")}
    if found := _NUMBERED.fullmatch(line):
        if found[1] == "eth-trunk":
            return {"trunk": f"Eth-Trunk{int(found[2])}"}
        return {"ip_mtu" if found[1] == "mtu" else "max_frame": int(found[2])}
    return None


def _queue_settings(line: str) -> dict[int, dict[str, Any]] | None:
    if found := _SCHEDULING.fullmatch(line):
        spans = re.findall(r"(\d)(?: to (\d))?", found[2])
        listed = (queue for first, last in spans for queue in range(int(first), int(last or first) + 1))
        return {queue: {"scheduling": found[1]} for queue in listed}
    if found := _QUEUE.fullmatch(line):
        queue, weight, profile, _ = found.groups()
        setting = (
            {"weight": int(weight)} if weight else {"drop_profile": profile} if profile else {"ecn": True}
        )
        return {int(queue): setting}
    if (found := _BUFFER.fullmatch(line)) and any(found.groups()[1:]):
        queue, guaranteed, xon, xoff, offset, headroom = found.groups()
        sizes: dict[str, Any] = {
            "guaranteed": _size(guaranteed, "bytes"),
            "xon": _size(xon or offset, "kbytes"),
            "xon_is_offset": bool(offset and not xon),
            "xoff": _size(xoff, "kbytes"),
            "headroom": _size(headroom, "kbytes"),
        }
        return {int(queue): {name: size for name, size in sizes.items() if size}}
    return None


def _size(text: str | None, default_unit: str) -> Size | None:
    if not text:
        return None
    first, _, second = text.removeprefix("static ").partition(" ")
    return Size(int(second), "dynamic") if first == "dynamic" else size_of(int(first), second or default_unit)
