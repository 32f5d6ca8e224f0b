"""The commands of each kind of NIC."""

from collections.abc import Iterable
from functools import lru_cache
from shlex import quote

from fabric.errors import FabriccError
from fabric.findings import Finding
from fabric.servers.nic.ports import NicPort, npu_number
from fabric.servers.nic.profile import PRIORITIES, NicProfile
from fabric.servers.nic.settings import ROCE_V2, Name, NicSetting, NicStep, Recipe, Value

ASCEND_TOOLS = "/usr/local/Ascend/driver/tools"
ASCEND_PRIORITY_TC = (3, 3, 3, 2, 2, 1, 0, 3)
ASCEND_MAX_LOSSLESS = 4

_NO_RDMA_DEVICE = "the RoCE version and the TOS are not set: the host's `rdma` names no device for this port"
_SWITCH_TRUSTS_8021P = "no VLAN is set up, although the switch port trusts 802.1p and so needs tagged frames"


@lru_cache(maxsize=4096)
def recipe_of(port: NicPort) -> Recipe:
    if port.kind is None:
        return Recipe(gaps=("nothing is set: the host's `nic` is missing, or does not cover this port",))
    return {"connectx": _connectx, "ascend": _ascend, "linux": _linux}[port.kind](port, port.profile)


def _connectx(port: NicPort, profile: NicProfile) -> Recipe:
    qos = f"mlnx_qos -i {quote(port.name)}"
    rdma = quote(port.rdma or "")
    mode, tos = f"cma_roce_mode -d {rdma} -p 1", f"cma_roce_tos -d {rdma}"
    ecn = f"/sys/class/net/{port.name}/ecn"
    steps = [_step(f"{mode} -m 2", mode, NicSetting(Name.MODE), ROCE_V2)] if port.rdma else []
    # Trust goes before the map, since switching it on loads the default map.
    steps.append(
        NicStep((f"{qos} --trust dscp",), qos, {NicSetting(Name.TRUST): "dscp"}, "trust state: *dscp")
    )
    for dscp, priority in profile.mapping:
        steps.append(
            _step(
                f"{qos} --dscp2prio set,{dscp},{priority}",
                qos,
                NicSetting(Name.DSCP_PRIORITY, dscp),
                priority,
            )
        )
    bits = _pfc_bits(profile)
    steps.append(_pfc(f"{qos} --pfc {_listed(bits)}", qos, _row("enabled", bits), profile))
    if any(profile.shares):
        algorithms = _listed("ets" if share else "strict" for share in profile.shares)
        ets = f"{qos} --prio_tc {_listed(PRIORITIES)} --tsa {algorithms} --tcbw {_listed(profile.shares)}"
        steps.append(_step(ets, qos, NicSetting(Name.SHARES), profile.shares))
    if port.rdma:
        forced = f"/sys/class/infiniband/{port.rdma}/tc/1/traffic_class"
        steps.append(_step(f"{tos} -t {profile.tos}", tos, NicSetting(Name.CM_TOS), profile.tos))
        steps.append(_file(forced, NicSetting(Name.FORCED_TOS), profile.tos))
    if profile.dcqcn:
        for priority in dict.fromkeys((profile.roce_priority, *profile.lossless)):
            steps.append(_file(f"{ecn}/roce_np/enable/{priority}", NicSetting(Name.NOTIFY, priority), 1))
            steps.append(_file(f"{ecn}/roce_rp/enable/{priority}", NicSetting(Name.REACT, priority), 1))
    if profile.cnp_dscp is not None:
        steps.append(_file(f"{ecn}/roce_np/cnp_dscp", NicSetting(Name.CNP_DSCP), profile.cnp_dscp))
    if profile.cnp_priority is not None:
        steps.append(
            _file(f"{ecn}/roce_np/cnp_802p_prio", NicSetting(Name.CNP_PRIORITY), profile.cnp_priority)
        )
    return Recipe(tuple(steps), _netdev_gaps(port), _netdev_essentials(profile), _netdev_observed(port))


def _linux(port: NicPort, profile: NicProfile) -> Recipe:
    device = f"dev {quote(port.name)}"
    pairs = " ".join(f"{dscp}:{priority}" for dscp, priority in profile.mapping)
    mapped: dict[NicSetting, Value] = {
        NicSetting(Name.DSCP_PRIORITY, dscp): to for dscp, to in profile.mapping
    }
    pfc = " ".join(["all:off", *(f"{priority}:on" for priority in profile.lossless)])
    states = (f"{priority}:{'on' if on else 'off'}" for priority, on in enumerate(_pfc_bits(profile)))
    steps = [
        # There is no trust switch: any DSCP entry selects DSCP mode.
        NicStep(
            (f"dcb app replace {device} dscp-prio {pairs}",),
            f"dcb -N app show {device}",
            {NicSetting(Name.TRUST): "dscp", **mapped},
            read_back={f" {dscp}:[0-7]": f" {dscp}:{priority}" for dscp, priority in profile.mapping},
        ),
        _pfc(
            f"dcb pfc set {device} prio-pfc {pfc}",
            f"dcb pfc show {device}",
            _row("prio-pfc", states),
            profile,
        ),
    ]
    if shares := {priority: share for priority, share in enumerate(profile.shares) if share}:
        words = [
            *("prio-tc", *(f"{priority}:{priority}" for priority in PRIORITIES)),
            *("tc-tsa", "all:strict", *(f"{priority}:ets" for priority in shares)),
            *("tc-bw", "all:0", *(f"{priority}:{share}" for priority, share in shares.items())),
        ]
        ets = f"dcb ets set {device} {' '.join(words)}"
        steps.append(_step(ets, f"dcb ets show {device}", NicSetting(Name.SHARES), profile.shares))
    if port.rdma:
        folder = f"/sys/kernel/config/rdma_cm/{port.rdma}"
        mode = _file(f"{folder}/ports/1/default_roce_mode", NicSetting(Name.MODE), ROCE_V2)
        steps.append(NicStep((f"mkdir -p {quote(folder)}", *mode.commands), mode.read, mode.wanted))
        steps.append(_file(f"{folder}/ports/1/default_roce_tos", NicSetting(Name.CM_TOS), profile.tos))
    gaps = (
        "`dcb` can neither set nor read DCQCN and the CNP DSCP: use the NIC vendor's tool",
        "`dcb` cannot force a TOS outside RDMA-CM: give jobs the variables of `fabricc nic env`",
    )
    return Recipe(
        tuple(steps), (*gaps, *_netdev_gaps(port)), _netdev_essentials(profile), _netdev_observed(port)
    )


def _ascend(port: NicPort, profile: NicProfile) -> Recipe:
    tool = f"hccn_tool -i {npu_number(port.name)}"
    classes = _ascend_classes(profile)
    steps = [
        _step(
            f"{tool} -dscp_to_tc -s dscp {dscp} tc {classes[priority]}",
            f"{tool} -dscp_to_tc -g dscp {dscp}",
            NicSetting(Name.DSCP_TC, dscp),
            classes[priority],
        )
        for dscp, priority in profile.mapping
    ]
    for option, keyword, row, values, wanted in (
        ("-prio_tc", "map", "TC", classes, {NicSetting(Name.PRIORITY_TC): classes}),
        ("-pfc", "bitmap", "enabled", _pfc_bits(profile), {NicSetting(Name.PFC): profile.lossless}),
    ):
        command = f"{tool} {option} -s {keyword} {_listed(values)}"
        steps.append(NicStep((command,), f"{tool} {option} -g", wanted, _row(row, values), bounces=True))
    dcqcn = f"{tool} -dcqcn"
    if profile.dcqcn:
        steps.append(
            _step(f"{dcqcn} -s enable 1 alg_mode 0", f"{dcqcn} -g status", NicSetting(Name.DCQCN), "on")
        )
    if (cnp := profile.cnp_dscp) is not None:
        steps.append(
            _step(f"{dcqcn} -s cnp_dscp {cnp}", f"{dcqcn} -g cnp_dscp", NicSetting(Name.CNP_DSCP), cnp)
        )
    gaps = (
        "`hccn_tool` cannot mark RoCE traffic: HCCL does, so give jobs the variables of `fabricc nic env`",
        "the RoCE version, the connection set-up mode and the scheduling of an Ascend port stay as they are",
        *(() if profile.switch_trusts_dscp else (_SWITCH_TRUSTS_8021P,)),
    )
    essential = (
        NicSetting(Name.DSCP_TC, profile.roce_dscp),
        NicSetting(Name.PRIORITY_TC),
        NicSetting(Name.PFC),
    )
    observed = {NicSetting(Name.LINK): f"{tool} -link -g", NicSetting(Name.HEALTH): f"{tool} -net_health -g"}
    return Recipe(tuple(steps), gaps, essential, observed, settle_s=5, needs_link=True)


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


def _netdev_gaps(port: NicPort) -> tuple[str, ...]:
    gaps = {_NO_RDMA_DEVICE: not port.rdma, _SWITCH_TRUSTS_8021P: not port.profile.switch_trusts_dscp}
    return tuple(gap for gap, applies in gaps.items() if applies)


def _netdev_essentials(profile: NicProfile) -> tuple[NicSetting, ...]:
    return (NicSetting(Name.TRUST), NicSetting(Name.DSCP_PRIORITY, profile.roce_dscp), NicSetting(Name.PFC))


def _netdev_observed(port: NicPort) -> dict[NicSetting, str]:
    return dict.fromkeys(
        (NicSetting(Name.LINK), NicSetting(Name.MTU)), f"ip link show dev {quote(port.name)}"
    )


def _pfc(command: str, read: str, done_if: str, profile: NicProfile) -> NicStep:
    """mlx5 takes the link down and up for a new bitmap. Other drivers are taken to do the same."""
    return NicStep((command,), read, {NicSetting(Name.PFC): profile.lossless}, done_if, bounces=True)


def _row(label: str, values: Iterable[object]) -> str:
    return "[[:space:]]+".join([label, *map(str, values)])


def _step(command: str, read: str, setting: NicSetting, wanted: Value) -> NicStep:
    return NicStep((command,), read, {setting: wanted})


def _file(path: str, setting: NicSetting, wanted: int | str) -> NicStep:
    return _step(f"echo {quote(str(wanted))} > {quote(path)}", f"cat {quote(path)}", setting, wanted)


def _pfc_bits(profile: NicProfile) -> tuple[int, ...]:
    return tuple(int(priority in profile.lossless) for priority in PRIORITIES)


def _listed(values: Iterable[object]) -> str:
    return ",".join(map(str, values))
