"""What fabricc reads on a port but never sets: link, global pause, MTU, GID, limits, rivals for DCB."""

from collections.abc import Iterator

from fabric.findings import Finding
from fabric.servers.nic.listings import MTU_HEADERS
from fabric.servers.nic.ports import NicPort
from fabric.servers.nic.profile import DSCPS, NicProfile
from fabric.servers.nic.settings import UNSET, Nic, NicReading
from fabric.words import listed

_USUAL_GID = 3


def judge_surroundings(port: NicPort, reading: NicReading) -> Iterator[Finding]:
    if rival := reading.get(Nic.RIVAL):
        help = "stop lldpad; take control from the firmware with `mlnx_qos -i PORT --dcbx os`"
        message = f"{rival} runs DCBX, and may overwrite these settings"
        yield Finding("nic-not-persistent", "warning", message, help)
    yield from _limits(port.profile, reading)
    yield from _unplanned_dscps(port.profile, reading)
    yield from _link(reading)
    if reading.get(Nic.PAUSE) == "on" and port.profile.lossless:
        yield _global_pause(port)
    if isinstance(mtu := reading.get(Nic.MTU), int):
        yield from _mtu(mtu, port.mtu.roce, port.mtu.frame)
    if isinstance(index := reading.get(Nic.GID), int):
        yield from _gid(index)


def _limits(profile: NicProfile, reading: NicReading) -> Iterator[Finding]:
    planned = {*profile.lossless, *dict(profile.mapping).values()}
    planned |= {priority for priority, share in enumerate(profile.shares) if share}
    for name, fault, help in (
        (Nic.LIMITED, "has a rate limit on the NIC", "lift it with `mlnx_qos --ratelimit`"),
        (Nic.UNBUFFERED, "uses a receive buffer of 0 bytes", "size it with `mlnx_qos --buffer_size`"),
    ):
        priorities = reading.get(name)
        for priority in sorted(planned.intersection(priorities)) if isinstance(priorities, tuple) else ():
            yield Finding("host-qos-mismatch", "warning", f"priority {priority} {fault}", help)


def _unplanned_dscps(profile: NicProfile, reading: NicReading) -> Iterator[Finding]:
    """Unmarked traffic that leaves its priority, and any that the NIC moves in with the lossless."""
    moved = [
        f"{dscp} to {priority}"
        for dscp in DSCPS
        if dscp not in dict(profile.mapping)
        and (priority := reading.get(Nic.DSCP_PRIORITY.of(dscp))) not in (None, UNSET, dscp >> 3)
        and (dscp == 0 or priority in profile.lossless)
    ]
    if moved:
        message = f"the NIC gives unplanned DSCPs other priorities than the switch does: {listed(moved)}"
        help = "map them back with `mlnx_qos --dscp2prio` or `dcb app del`, or add them to the plan"
        yield Finding("host-qos-mismatch", "warning", message, help)


def _link(reading: NicReading) -> Iterator[Finding]:
    health = reading.get(Nic.HEALTH)
    if reading.get(Nic.LINK) == "DOWN":
        yield Finding("link-degraded", "warning", "the link is down", "check the cable and the switch port")
    elif health not in (None, "Success", "Init"):  # Init: no address to probe has been set
        help = "check the port's address, gateway and probe target (`hccn_tool -netdetect`), then its cable"
        yield Finding("link-degraded", "warning", f"the port's own network probe reports `{health}`", help)


def _global_pause(port: NicPort) -> Finding:
    help = "take `ethtool -A` out of the boot scripts, turn global pause off, then run `fabricc nic apply`"
    if port.kind == "connectx":
        return Finding("host-qos-mismatch", "error", "global pause is on, which turns PFC off", help)
    return Finding(
        "sample-incomplete", "unknown", "global pause is on, and may be in use in place of PFC", help
    )


def _mtu(actual: int, planned: int, frame: int) -> Iterator[Finding]:
    found = f"the port's MTU gives a RoCE MTU of {actual}"
    help = f"set the port's MTU to {planned + MTU_HEADERS}, or change `mtu.roce` in the plan"
    if actual + MTU_HEADERS > frame:
        yield Finding("mtu-too-small", "error", f"{found}, too much for the plan's frames of {frame}", help)
    elif actual > planned:
        yield Finding("mtu-too-small", "warning", f"{found}, but headroom is sized for {planned}", help)
    elif actual < planned:
        yield Finding("mtu-too-small", "warning", f"{found}, below the plan's {planned}", help)


def _gid(index: int) -> Iterator[Finding]:
    if index == UNSET:
        message = "the port has no RoCEv2 GID with a routable address, so its RoCE cannot cross a router"
        yield Finding("nic-gid", "warning", message, "give the port its IP address")
    elif index != _USUAL_GID:
        message = f"the RoCEv2 GID has index {index}, not the usual {_USUAL_GID}"
        yield Finding("nic-gid", "info", message, f"a job that sets NCCL_IB_GID_INDEX needs {index} here")
