"""The commands of each kind of NIC."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from shlex import quote

from fabric.errors import FabriccError
from fabric.findings import Finding
from fabric.servers.nic.ports import NicPort, npu_number
from fabric.servers.nic.profile import PRIORITIES, NicProfile
from fabric.servers.nic.settings import ROCE_V2, Nic, NicSetting, NicStep, Recipe

ASCEND_TOOLS = "/usr/local/Ascend/driver/tools"
ASCEND_PRIORITY_TC = (3, 3, 3, 2, 2, 1, 0, 3)
ASCEND_MAX_LOSSLESS = 4

_NO_RDMA_DEVICE = "the RoCE version and the TOS are not set: the host's `rdma` names no device for this port"
_SWITCH_TRUSTS_8021P = "no VLAN is set up, although the switch port trusts 802.1p and so needs tagged frames"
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
    gaps = () if profile.switch_trusts_dscp else (_SWITCH_TRUSTS_8021P,)
    if port.kind == "ascend":
        tool = f"hccn_tool -i {npu_number(port.name)}"
        return Recipe(
            steps=tuple(_ascend(tool, profile)),
            gaps=(*_HCCN_CANNOT, *gaps),
            essential=(Nic.DSCP_TC.of(profile.roce_dscp), Nic.PRIORITY_TC, Nic.PFC),
            observed={Nic.LINK: f"{tool} -link -g", Nic.HEALTH: f"{tool} -net_health -g"},
            settle_s=5,
            needs_link=True,
        )
    steps, cannot = (_connectx, ()) if port.kind == "connectx" else (_linux, _DCB_CANNOT)
    return Recipe(
        steps=tuple(steps(port, profile)),
        gaps=(*cannot, *(() if port.rdma else (_NO_RDMA_DEVICE,)), *gaps),
        essential=(Nic.TRUST, Nic.DSCP_PRIORITY.of(profile.roce_dscp), Nic.PFC),
        observed=dict.fromkeys((Nic.LINK, Nic.MTU), f"ip link show dev {quote(port.name)}"),
    )


def _connectx(port: NicPort, profile: NicProfile) -> Iterator[NicStep]:
    qos = f"mlnx_qos -i {quote(port.name)}"
    ecn = f"/sys/class/net/{port.name}/ecn"
    if port.rdma:
        mode = f"cma_roce_mode -d {quote(port.rdma)} -p 1"
        yield NicStep((f"{mode} -m 2",), mode, {Nic.MODE: ROCE_V2})
    # Trust goes before the map, since switching it on loads the default map.
    yield NicStep((f"{qos} --trust dscp",), qos, {Nic.TRUST: "dscp"}, "trust state: *dscp")
    for dscp, priority in profile.mapping:
        yield NicStep(
            (f"{qos} --dscp2prio set,{dscp},{priority}",), qos, {Nic.DSCP_PRIORITY.of(dscp): priority}
        )
    bits = _pfc_bits(profile)
    yield _pfc(f"{qos} --pfc {_listed(bits)}", qos, _row("enabled", bits), profile)
    if any(profile.shares):
        algorithms = _listed("ets" if share else "strict" for share in profile.shares)
        ets = f"{qos} --prio_tc {_listed(PRIORITIES)} --tsa {algorithms} --tcbw {_listed(profile.shares)}"
        yield NicStep((ets,), qos, {Nic.SHARES: profile.shares})
    if port.rdma:
        tos = f"cma_roce_tos -d {quote(port.rdma)}"
        yield NicStep((f"{tos} -t {profile.tos}",), tos, {Nic.CM_TOS: profile.tos})
        yield _file(f"/sys/class/infiniband/{port.rdma}/tc/1/traffic_class", Nic.FORCED_TOS, profile.tos)
    if profile.dcqcn:
        for priority in dict.fromkeys((profile.roce_priority, *profile.lossless)):
            yield _file(f"{ecn}/roce_np/enable/{priority}", Nic.NOTIFY.of(priority), 1)
            yield _file(f"{ecn}/roce_rp/enable/{priority}", Nic.REACT.of(priority), 1)
    if profile.cnp_dscp is not None:
        yield _file(f"{ecn}/roce_np/cnp_dscp", Nic.CNP_DSCP, profile.cnp_dscp)
    if profile.cnp_priority is not None:
        yield _file(f"{ecn}/roce_np/cnp_802p_prio", Nic.CNP_PRIORITY, profile.cnp_priority)


def _linux(port: NicPort, profile: NicProfile) -> Iterator[NicStep]:
    device = f"dev {quote(port.name)}"
    pairs = " ".join(f"{dscp}:{priority}" for dscp, priority in profile.mapping)
    # There is no trust switch: any DSCP entry selects DSCP mode.
    yield NicStep(
        (f"dcb app replace {device} dscp-prio {pairs}",),
        f"dcb -N app show {device}",
        {Nic.TRUST: "dscp", **{Nic.DSCP_PRIORITY.of(dscp): priority for dscp, priority in profile.mapping}},
        read_back={f" {dscp}:[0-7]": f" {dscp}:{priority}" for dscp, priority in profile.mapping},
    )
    pfc = " ".join([f"dcb pfc set {device} prio-pfc all:off", *(f"{each}:on" for each in profile.lossless)])
    states = (f"{priority}:{'on' if on else 'off'}" for priority, on in enumerate(_pfc_bits(profile)))
    yield _pfc(pfc, f"dcb pfc show {device}", _row("prio-pfc", states), profile)
    if shares := {priority: share for priority, share in enumerate(profile.shares) if share}:
        words = [
            *("prio-tc", *(f"{priority}:{priority}" for priority in PRIORITIES)),
            *("tc-tsa", "all:strict", *(f"{priority}:ets" for priority in shares)),
            *("tc-bw", "all:0", *(f"{priority}:{share}" for priority, share in shares.items())),
        ]
        ets = f"dcb ets set {device} {' '.join(words)}"
        yield NicStep((ets,), f"dcb ets show {device}", {Nic.SHARES: profile.shares})
    if port.rdma:
        folder = f"/sys/kernel/config/rdma_cm/{port.rdma}"
        mode = _file(f"{folder}/ports/1/default_roce_mode", Nic.MODE, ROCE_V2)
        yield NicStep((f"mkdir -p {quote(folder)}", *mode.commands), mode.read, mode.wanted)
        yield _file(f"{folder}/ports/1/default_roce_tos", Nic.CM_TOS, profile.tos)


def _ascend(tool: str, profile: NicProfile) -> Iterator[NicStep]:
    classes, bits = _ascend_classes(profile), _pfc_bits(profile)
    to_tc, prio_tc, dcqcn = f"{tool} -dscp_to_tc", f"{tool} -prio_tc", f"{tool} -dcqcn"
    for dscp, priority in profile.mapping:
        tc = classes[priority]
        yield NicStep(
            (f"{to_tc} -s dscp {dscp} tc {tc}",), f"{to_tc} -g dscp {dscp}", {Nic.DSCP_TC.of(dscp): tc}
        )
    command = f"{prio_tc} -s map {_listed(classes)}"
    yield NicStep((command,), f"{prio_tc} -g", {Nic.PRIORITY_TC: classes}, _row("TC", classes), bounces=True)
    yield _pfc(f"{tool} -pfc -s bitmap {_listed(bits)}", f"{tool} -pfc -g", _row("enabled", bits), profile)
    if profile.dcqcn:
        yield NicStep((f"{dcqcn} -s enable 1 alg_mode 0",), f"{dcqcn} -g status", {Nic.DCQCN: "on"})
    if (cnp := profile.cnp_dscp) is not None:
        yield NicStep((f"{dcqcn} -s cnp_dscp {cnp}",), f"{dcqcn} -g cnp_dscp", {Nic.CNP_DSCP: cnp})


def _ascend_classes(profile: NicProfile) -> tuple[int, ...]:
    """The factory's map of 8 priorities to 4 classes, changed only to keep lossy traffic from being paused.

    Classes 1 and 2 carry the lossless priorities, since 3 holds DSCP 0 and 0 holds every unmapped DSCP.
    """
    if len(profile.lossless) > ASCEND_MAX_LOSSLESS:
        message = f"an Ascend port has PFC on at most {ASCEND_MAX_LOSSLESS} priorities, and the plan has more"
        raise FabriccError.of([Finding("value-unsupported", "error", message, "make fewer classes lossless")])
    classes = list(ASCEND_PRIORITY_TC)
    paused: set[int] = set()
    for priority in sorted(
        profile.lossless, key=lambda each: (each != profile.roce_priority, classes[each] not in (1, 2))
    ):
        free = [tc for tc in (classes[priority], 2, 1) if tc in (1, 2) and tc not in paused]
        classes[priority] = free[0] if free else 1
        paused.add(classes[priority])
    for _, priority in profile.mapping:
        if priority not in profile.lossless and classes[priority] in paused:
            classes[priority] = 0 if priority == profile.cnp_priority else 3
    return tuple(classes)


def _pfc(command: str, read: str, done_if: str, profile: NicProfile) -> NicStep:
    """mlx5 takes the link down and up for a new bitmap. Other drivers are taken to do the same."""
    return NicStep((command,), read, {Nic.PFC: profile.lossless}, done_if, bounces=True)


def _row(label: str, values: Iterable[object]) -> str:
    return "[[:space:]]+".join([label, *map(str, values)])


def _file(path: str, setting: NicSetting, wanted: int | str) -> NicStep:
    return NicStep((f"echo {quote(str(wanted))} > {quote(path)}",), f"cat {quote(path)}", {setting: wanted})


def _pfc_bits(profile: NicProfile) -> tuple[int, ...]:
    return tuple(int(priority in profile.lossless) for priority in PRIORITIES)


def _listed(values: Iterable[object]) -> str:
    return ",".join(map(str, values))
