"""How each kind of NIC is given one value of one setting: the plan's, or the one that it had before."""

from collections.abc import Iterable
from shlex import quote

from fabric.servers.nic.ports import NicPort, npu_number
from fabric.servers.nic.profile import PRIORITIES
from fabric.servers.nic.settings import ROCE_V2, UNSET, Nic, NicSetting, NicStep, TableEntry, Value

# Commands, the one that reads their effect, and a pattern for where repeating them is not harmless.
Spelt = tuple[tuple[str, ...], str, str | None]

# mlx5 and Ascend take the link down and up for a new bitmap. Other drivers, and a new MTU, are taken to.
_BOUNCING = (Nic.PFC, Nic.PRIORITY_TC, Nic.PORT_MTU)


def step_for(port: NicPort, setting: NicSetting, value: Value, now: Value | None = None) -> NicStep | None:
    """None if no command gives that value. Only deleting a DSCP's entry needs to know what it is `now`."""
    if port.kind == "ascend":
        spelt = _ascend(hccn_tool(port), setting, value)
    elif setting is Nic.PORT_MTU:
        spelt = (f"ip link set dev {quote(port.name)} mtu {value}",), ip_link(port), f"mtu {value} "
    else:
        spelt = (
            _connectx(port, setting, value) if port.kind == "connectx" else _dcb(port, setting, value, now)
        )
    return spelt and NicStep(spelt[0], spelt[1], {setting: value}, spelt[2], setting in _BOUNCING)


def hccn_tool(port: NicPort) -> str:
    return f"hccn_tool -i {npu_number(port.name)}"


def ip_link(port: NicPort) -> str:
    return f"ip link show dev {quote(port.name)}"


def _connectx(port: NicPort, setting: NicSetting, value: Value) -> Spelt | None:
    qos, ecn = f"mlnx_qos -i {quote(port.name)}", f"/sys/class/net/{port.name}/ecn"
    match setting, value:
        case Nic.MODE, _ if port.rdma:
            mode = f"cma_roce_mode -d {quote(port.rdma)} -p 1"
            return (f"{mode} -m {2 if value == ROCE_V2 else 1}",), mode, None
        case Nic.TRUST, "dscp" | "pcp":
            return (f"{qos} --trust {value}",), qos, f"trust state: *{value}"
        case TableEntry(Nic.DSCP_PRIORITY, dscp), int():
            return (f"{qos} --dscp2prio set,{dscp},{value}",), qos, None
        case Nic.PFC, tuple(lossless):
            return (f"{qos} --pfc {_listed(_bits(lossless))}",), qos, _row("enabled", _bits(lossless))
        case Nic.SHARES, tuple(shares):
            ets = (
                f"--tsa {_listed(map(_algorithm, shares))} --tcbw {_listed(max(0, each) for each in shares)}"
            )
            return (f"{qos} --prio_tc {_listed(PRIORITIES)} {ets}",), qos, None
        case Nic.CM_TOS, int() if port.rdma:
            tos = f"cma_roce_tos -d {quote(port.rdma)}"
            return (f"{tos} -t {value}",), tos, None
        case Nic.FORCED_TOS, _ if port.rdma:
            return _file(f"/sys/class/infiniband/{port.rdma}/tc/1/traffic_class", value)
        case TableEntry(Nic.NOTIFY | Nic.REACT as table, priority), _:
            return _file(f"{ecn}/roce_{'np' if table is Nic.NOTIFY else 'rp'}/enable/{priority}", value)
        case Nic.CNP_DSCP | Nic.CNP_PRIORITY, _:
            return _file(f"{ecn}/roce_np/{'cnp_dscp' if setting is Nic.CNP_DSCP else 'cnp_802p_prio'}", value)
    return None


def _dcb(port: NicPort, setting: NicSetting, value: Value, now: Value | None) -> Spelt | None:
    device = f"dev {quote(port.name)}"
    app = f"dcb -N app show {device}"
    match setting, value:
        case Nic.TRUST, "pcp":
            return (f"dcb app flush {device} dscp-prio",), app, None
        case TableEntry(Nic.DSCP_PRIORITY, dscp), int():
            verb, priority = ("del", now) if value == UNSET else ("replace", value)
            return (f"dcb app {verb} {device} dscp-prio {dscp}:{priority}",), app, None
        case Nic.PFC, tuple(lossless):
            pfc = " ".join([f"dcb pfc set {device} prio-pfc all:off", *(f"{each}:on" for each in lossless)])
            states = (f"{priority}:{'on' if priority in lossless else 'off'}" for priority in PRIORITIES)
            return (pfc,), f"dcb pfc show {device}", _row("prio-pfc", states)
        case Nic.SHARES, tuple(shares):
            words = [
                *("prio-tc", *(f"{priority}:{priority}" for priority in PRIORITIES)),
                *(
                    "tc-tsa",
                    "all:strict",
                    *(f"{tc}:{_algorithm(own)}" for tc, own in enumerate(shares) if own),
                ),
                *("tc-bw", "all:0", *(f"{tc}:{own}" for tc, own in enumerate(shares) if own > 0)),
            ]
            return (f"dcb ets set {device} {' '.join(words)}",), f"dcb ets show {device}", None
        case Nic.MODE, _ if port.rdma:
            folder = f"/sys/kernel/config/rdma_cm/{port.rdma}"
            commands, read, _ = _file(f"{folder}/ports/1/default_roce_mode", value)
            return (f"mkdir -p {quote(folder)}", *commands), read, None
        case Nic.CM_TOS, _ if port.rdma:
            return _file(f"/sys/kernel/config/rdma_cm/{port.rdma}/ports/1/default_roce_tos", value)
    return None


def _ascend(tool: str, setting: NicSetting, value: Value) -> Spelt | None:
    match setting, value:
        case TableEntry(Nic.DSCP_TC, dscp), int():
            return (
                (f"{tool} -dscp_to_tc -s dscp {dscp} tc {value}",),
                f"{tool} -dscp_to_tc -g dscp {dscp}",
                None,
            )
        case Nic.PRIORITY_TC, tuple(classes):
            return (f"{tool} -prio_tc -s map {_listed(classes)}",), f"{tool} -prio_tc -g", _row("TC", classes)
        case Nic.PFC, tuple(lossless):
            bits = _bits(lossless)
            return (f"{tool} -pfc -s bitmap {_listed(bits)}",), f"{tool} -pfc -g", _row("enabled", bits)
        case Nic.DCQCN, "on" | "off":
            return (
                (f"{tool} -dcqcn -s enable {int(value == 'on')} alg_mode 0",),
                f"{tool} -dcqcn -g status",
                None,
            )
        case Nic.CNP_DSCP, int():
            return (f"{tool} -dcqcn -s cnp_dscp {value}",), f"{tool} -dcqcn -g cnp_dscp", None
        case Nic.PORT_MTU, int():
            return (f"{tool} -mtu -s size {value}",), f"{tool} -mtu -g", f"mtu *: *{value}([^0-9]|$)"
    return None


def _file(path: str, value: Value) -> Spelt:
    return (f"echo {quote(str(value))} > {quote(path)}",), f"cat {quote(path)}", None


def _algorithm(share: int) -> str:
    return "vendor" if share == UNSET else "ets" if share else "strict"


def _bits(lossless: tuple[int, ...]) -> list[int]:
    return [int(priority in lossless) for priority in PRIORITIES]


def _row(label: str, values: Iterable[object]) -> str:
    return "[[:space:]]+".join([label, *map(str, values)])


def _listed(values: Iterable[object]) -> str:
    return ",".join(map(str, values))
