"""Which lines that fabricc does not manage can hurt a lossless queue. One is harmless only for a reason."""

import re
from collections.abc import Collection, Iterator

from fabric.qos import shaping
from fabric.qos.state import Interface
from fabric.site.plan import Policy

_HARMLESS = (
    "qos phb marking 8021p",  # only rewrites the tag
    "port priority",  # counts only where DSCP is not trusted
    "dcb compliance",  # a failed negotiation shows in `display dcb`
    "undo flow-control",
)
_OF_ONE_QUEUE = re.compile(r"qos (?:buffer )?queue ([0-7]) ")
_HAZARDS = {
    "traffic-policy": "can remark, police or drop RoCE",
    "qos car": "polices, which drops whatever PFC does",
    "qos lr": "shapes the port, which causes pauses",
    "qos phb marking dscp": "rewrites the DSCP, by which the next switch picks the queue",
    "qos burst-mode": "lets a queue take more of the shared buffer, with an undocumented effect on PFC",
    "qos local-precedence-queue-map": "changes the queue that a priority uses",
    "qos hpc": "lets a long pause on one of queues 0-5 block them all, and drop",
    "assign forward mode cut-through": "forwards damaged frames, and stops queue shaping",
    "buffer optimization": "divides the buffer anew, which can shift the limits of PFC and ECN",
    "flow-matrix": "pins flows to ports, whatever their load",
    "flow-control": "pauses every priority",
    "abs-pfc": "excludes `dcb pfc enable`",
    "mac-security-profile": "excludes PFC on the port",
    "mice-elephant-flow": "moves flows between queues, and can exclude PFC",
}


def unmanaged_lines(interface: Interface, policy: Policy | None = None) -> Iterator[str]:
    """With a policy, only those that it leaves as they run."""
    yield from interface.foreign
    if not (policy and shaping.SHAPING.is_owned(policy)):
        yield from shaping.lines(interface)
    for number, queue in enumerate(interface.queues):
        if queue.drop_profile and not queue.ecn:
            yield f"qos queue {number} wred {queue.drop_profile}"


def hazard(line: str, lossless: Collection[int]) -> str | None:
    """What a line can do to the lossless queues; None if nothing."""
    queue = _OF_ONE_QUEUE.match(line)
    if not lossless or line.startswith(_HARMLESS) or (queue and int(queue[1]) not in lossless):
        return None
    if line == "assign forward mode store-and-forward":
        return None
    if queue and " wred " in line:
        return "has no ECN beside it, so it drops packets instead of marking them"
    known = (harm for start, harm in _HAZARDS.items() if line.startswith(start))
    return next(known, "can change how a lossless queue is filled, paused or served")
