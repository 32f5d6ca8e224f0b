"""What the plan asks of each kind of NIC, in the order in which it is set."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from shlex import quote

from fabric.errors import FabriccError
from fabric.findings import Finding
from fabric.servers.nic.listings import MTU_HEADERS
from fabric.servers.nic.ports import NicPort
from fabric.servers.nic.profile import NicProfile
from fabric.servers.nic.settings import ROCE_V2, Nic, NicSetting, NicStep, Recipe, Value
from fabric.servers.nic.tool_lines import hccn_tool, ip_link, step_for
from fabric.site.plan import Mtu

Wanted = Iterator[tuple[NicSetting, Value]]

ASCEND_TOOLS = "/usr/local/Ascend/driver/tools"
ASCEND_PRIORITY_TC = (3, 3, 3, 2, 2, 1, 0, 3)
ASCEND_MAX_LOSSLESS = 4

_NO_RDMA_DEVICE = "the RoCE version and the TOS are not set: the host's `rdma` names no device for this port"
_SWITCH_TRUSTS_8021P = "no VLAN is set up, although the switch port trusts 802.1p and so needs tagged frames"
_BONDED = "the MTU of a bond is not set: give it in the server's network configuration"
_USUAL_MTUS = {4096: 9000, 1024: 1500}  # by the RoCE MTU that they give
_FRAMING = 22  # the Ethernet header, a VLAN tag and the checksum
_DCB_CANNOT = (
    "`dcb` can neither set nor read DCQCN and the CNP DSCP: use the NIC vendor's tool",
    "`dcb` cannot force a TOS outside RDMA-CM: give jobs the variables of `fabricc nic env`",
)
_HCCN_CANNOT = (
    "`hccn_tool` cannot mark RoCE traffic: HCCL does, so give jobs the variables of `fabricc nic env`",
    "the RoCE version, the connection set-up mode and the scheduling of an Ascend port stay as they are",
)


@lru_cache(maxsize=4096)  # judging asks several times for each port, and a recipe takes 50 µs
def recipe_of(port: NicPort) -> Recipe:
    if port.kind is None:
        return Recipe(gaps=("nothing is set: the host's `nic` is missing, or does not cover this port",))
    profile = port.profile
    gaps: tuple[str, ...] = () if profile.switch_trusts_dscp else (_SWITCH_TRUSTS_8021P,)
    gaps += (_BONDED,) * (port.mtu.manage and port.bonded)
    mtu = [*_steps(port, [(Nic.PORT_MTU, port_mtu(port.mtu))])] if port.mtu.manage and not port.bonded else []
    if port.kind == "ascend":
        tool = hccn_tool(port)
        observed: dict[NicSetting, str] = {Nic.LINK: f"{tool} -link -g", Nic.HEALTH: f"{tool} -net_health -g"}
        return Recipe(
            steps=(*mtu, *_steps(port, _ascend(profile))),
            gaps=(*_HCCN_CANNOT, *gaps),
            essential=(Nic.DSCP_TC.of(profile.roce_dscp), Nic.PRIORITY_TC, Nic.PFC),
            observed=observed | {Nic.MTU: mtu[0].read} if mtu else observed,
            settle_s=5,
            needs_link=True,
        )
    if port.kind == "connectx":
        steps = [*_steps(port, _connectx(profile))]
    else:
        steps = [_dcb_map(port, profile), *_steps(port, _linux(profile))]
    return Recipe(
        steps=(*mtu, *steps),
        gaps=(*_DCB_CANNOT * (port.kind == "linux"), *(() if port.rdma else (_NO_RDMA_DEVICE,)), *gaps),
        essential=(Nic.TRUST, Nic.DSCP_PRIORITY.of(profile.roce_dscp), Nic.PFC),
        observed=dict.fromkeys((Nic.LINK, Nic.MTU), ip_link(port)),
    )


def port_mtu(mtu: Mtu) -> int:
    """The usual MTU for the plan's RoCE MTU, or less if the plan's frames are smaller."""
    return max(mtu.roce + MTU_HEADERS, min(_USUAL_MTUS.get(mtu.roce, 0), mtu.frame - _FRAMING))


def _steps(port: NicPort, wanted: Iterable[tuple[NicSetting, Value]]) -> Iterator[NicStep]:
    """What belongs to an RDMA device has no step on a port that names none."""
    return filter(None, (step_for(port, setting, value) for setting, value in wanted))


def _connectx(profile: NicProfile) -> Wanted:
    yield Nic.MODE, ROCE_V2
    yield Nic.TRUST, "dscp"  # before the map, since switching it on loads the default map
    yield from ((Nic.DSCP_PRIORITY.of(dscp), priority) for dscp, priority in profile.mapping)
    yield from _queues(profile)
    yield from ((Nic.CM_TOS, profile.tos), (Nic.FORCED_TOS, profile.tos))  # once its path is lossless
    for priority in dict.fromkeys((profile.roce_priority, *profile.lossless)) if profile.dcqcn else ():
        yield from ((Nic.NOTIFY.of(priority), 1), (Nic.REACT.of(priority), 1))
    if profile.cnp_dscp is not None:
        yield Nic.CNP_DSCP, profile.cnp_dscp
    if profile.cnp_priority is not None:
        yield Nic.CNP_PRIORITY, profile.cnp_priority


def _queues(profile: NicProfile) -> Wanted:
    yield Nic.PFC, profile.lossless
    if any(profile.shares):
        yield Nic.SHARES, profile.shares


def _dcb_map(port: NicPort, profile: NicProfile) -> NicStep:
    """There is no trust switch: any DSCP entry selects DSCP mode."""
    device = f"dev {quote(port.name)}"
    pairs = " ".join(f"{dscp}:{priority}" for dscp, priority in profile.mapping)
    return NicStep(
        (f"dcb app replace {device} dscp-prio {pairs}",),
        f"dcb -N app show {device}",
        {Nic.TRUST: "dscp", **{Nic.DSCP_PRIORITY.of(dscp): priority for dscp, priority in profile.mapping}},
        read_back={f" {dscp}:[0-7]": f" {dscp}:{priority}" for dscp, priority in profile.mapping},
    )


def _linux(profile: NicProfile) -> Wanted:
    yield from _queues(profile)
    yield from ((Nic.MODE, ROCE_V2), (Nic.CM_TOS, profile.tos))


def _ascend(profile: NicProfile) -> Wanted:
    classes = _ascend_classes(profile)
    yield from ((Nic.DSCP_TC.of(dscp), classes[priority]) for dscp, priority in profile.mapping)
    yield from ((Nic.PRIORITY_TC, classes), (Nic.PFC, profile.lossless))
    if profile.dcqcn:
        yield Nic.DCQCN, "on"
    if profile.cnp_dscp is not None:
        yield Nic.CNP_DSCP, profile.cnp_dscp


def _ascend_classes(profile: NicProfile) -> tuple[int, ...]:
    """The factory's map of 8 priorities to 4 classes, changed only to keep lossy traffic from being paused.

    Classes 1 and 2 carry the lossless priorities, since 3 holds DSCP 0 and 0 holds every unmapped DSCP.
    """
    if len(profile.lossless) > ASCEND_MAX_LOSSLESS:
        message = f"an Ascend port has PFC on at most {ASCEND_MAX_LOSSLESS} priorities, and the plan has more"
        raise FabriccError.of([Finding("value-unsupported", "error", message, "make fewer classes lossless")])
    classes = list(ASCEND_PRIORITY_TC)
    paused: set[int] = set()
    staying = (priority for priority in profile.lossless if priority not in profile.leaving)
    for priority in sorted(
        staying, key=lambda each: (each != profile.roce_priority, classes[each] not in (1, 2))
    ):
        free = [tc for tc in (classes[priority], 2, 1) if tc in (1, 2) and tc not in paused]
        classes[priority] = free[0] if free else 1
        paused.add(classes[priority])
    for priority in profile.leaving:  # as in the old plan: traffic that runs must not change its class
        if profile.roce_stays:
            classes[priority] = 1 if classes[profile.roce_priority] == 2 else 2
        elif classes[priority] != 1:
            classes[priority] = 2
        paused.add(classes[priority])
    for _, priority in profile.mapping:
        if priority not in profile.lossless and classes[priority] in paused:
            classes[priority] = 0 if priority == profile.cnp_priority else 3
    return tuple(classes)
