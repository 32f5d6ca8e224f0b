"""An Ascend NPU's port as it leaves the factory, with `hccn_tool` and `npu-smi` on top."""

from dataclasses import dataclass, field

from fabric.lab.servers.roce_flows import RoceFlows
from fabric.lab.servers.syntax import CommandError, eight, number

BOUNCE_S = 5.0


@dataclass
class Npu:
    logical: int
    dscp_tc: dict[int, int] = field(default_factory=lambda: {0: 3, 33: 2})  # all others: 0
    prio_tc: list[int] = field(default_factory=lambda: [3, 3, 3, 2, 2, 1, 0, 3])
    pfc: list[int] = field(default_factory=lambda: [0, 0, 0, 0, 1, 0, 0, 0])
    dcqcn: int = 0
    algorithm: int = 0
    cnp_dscp: int = 48
    has_dcqcn: bool = True  # some builds of the tool lack it
    down_until: float = float("-inf")
    bounces: int = 0
    process: str | None = None
    mtu: int = 8192  # the site has set it, with the addresses
    traffic: RoceFlows = field(default_factory=RoceFlows)

    def bounce(self, now: float) -> None:
        self.down_until = max(self.down_until, now + BOUNCE_S)
        self.bounces += 1


def hccn_tool(npus: dict[int, Npu], words: list[str], now: float, root: bool) -> str:
    match words:
        case ["-i", chip, option, "-g" | "-s" as verb, *rest] if number(chip, 63) in npus:
            npu = npus[int(chip)]
        case _:
            raise CommandError("Command execute failed! Invalid parameter or device id.")
    if option == "-dcqcn" and not npu.has_dcqcn:
        raise CommandError("Command execute failed! Unknown command.")
    if verb == "-g":
        return _get(npu, option, rest, now >= npu.down_until) + "\n"
    if not root:
        raise CommandError("Command execute failed! Permission denied.")
    _set(npu, option, rest, now)
    return "Cmd executed successfully!\n"


def _get(npu: Npu, option: str, rest: list[str], up: bool) -> str:
    priorities = "priority   0 1 2 3 4 5 6 7"
    match option, rest:
        case "-link", []:
            return f"link status: {'UP' if up else 'DOWN'}"
        case "-net_health", []:
            return f"net health status: {'Success' if up else 'Fault'}"
        case "-pfc" | "-prio_tc", [] if not up:
            raise CommandError("Command execute failed! The link is down.")
        case "-pfc", []:
            return f"{priorities}\nenabled    {' '.join(map(str, npu.pfc))}"
        case "-prio_tc", []:
            return f"Priority mapping:\n{priorities}\nTC         {' '.join(map(str, npu.prio_tc))}"
        case "-dscp_to_tc", [] | ["dscp", _]:
            codes = [number(rest[1], 63)] if rest else range(64)
            return "dscp      tc\n" + "\n".join(f"{code:4}{npu.dscp_tc.get(code, 0):8}" for code in codes)
        case "-mtu", []:
            return f"mtu:{npu.mtu}"
        case "-dcqcn", ["status"]:
            state = "enable" if npu.dcqcn else "disable"
            return f"dcqcn enable status:   {state}\ndcqcn enable alg_mode: {npu.algorithm}"
        case "-dcqcn", ["cnp_dscp"]:
            return f"cnp_dscp : {npu.cnp_dscp}"
    raise CommandError("Command execute failed! Invalid parameter.")


def _set(npu: Npu, option: str, rest: list[str], now: float) -> None:
    match option, rest:
        case "-dscp_to_tc", ["dscp", dscp, "tc", tc]:
            npu.dscp_tc[number(dscp, 63)] = number(tc, 3)
        case "-pfc", ["bitmap", bitmap]:
            bits = [number(bit, 1) for bit in eight(bitmap, "bitmap")]
            if sum(bits) > 4:
                raise CommandError("Command execute failed! At most 4 priorities may have PFC.")
            npu.pfc = bits
            npu.bounce(now)
        case "-prio_tc", ["map", classes]:
            npu.prio_tc = [number(tc, 3) for tc in eight(classes, "map")]
            npu.bounce(now)
        case "-mtu", ["size", size]:
            npu.mtu = number(size, 9702)
            npu.bounce(now)
        case "-dcqcn", ["enable", enable, "alg_mode", algorithm]:
            npu.dcqcn, npu.algorithm = number(enable, 1), number(algorithm, 1)
        case "-dcqcn", ["cnp_dscp", dscp]:
            npu.cnp_dscp = number(dscp, 63)
        case _:
            raise CommandError("Command execute failed! Invalid parameter.")


def npu_smi(npus: dict[int, Npu], words: list[str]) -> str:
    if words == ["info", "-m"]:
        rows: list[tuple[object, ...]] = [("NPU ID", "Chip ID", "Chip Logic ID", "Chip Name")]
        for chip, npu in npus.items():
            rows += [(chip, 0, npu.logical, "Ascend"), (chip, 1, "-", "Mcu")]
        return "".join("\t" + "".join(f"{cell:<31}" for cell in row).rstrip() + "\n" for row in rows)
    if words != ["info"]:
        raise CommandError("Error parameter")
    rule = "+" + "=" * 92 + "+"
    lines = [
        f"| {'NPU     Chip':<24}| {'Process id':<14}| {'Process name':<25}| {'Process memory(MB)':<22}|",
        rule,
    ]
    for chip, npu in npus.items():
        busy = f"{chip:<8}{0:<16}| {4100 + chip:<14}| {npu.process or '':<25}| 30512"
        lines += [f"| {busy if npu.process else f'No running processes found in NPU {chip}':<91}|", rule]
    return "\n".join(lines) + "\n"
