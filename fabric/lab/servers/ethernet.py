"""An Ethernet NIC port as it leaves the factory, with `mlnx_qos`, `dcb` and `ip link` on top."""

from dataclasses import dataclass, field

from fabric.lab.servers.roce_flows import RoceFlows
from fabric.lab.servers.syntax import CommandError, eight, number, options

BOUNCE_S = 1.5


@dataclass
class Netdev:
    dscp: dict[int, set[int]] = field(default_factory=dict)  # any entry means that DSCP is trusted
    pfc: list[int] = field(default_factory=lambda: [0] * 8)
    prio_tc: list[int] = field(default_factory=lambda: [1, 0, 2, 3, 4, 5, 6, 7])
    tsa: list[str] = field(default_factory=lambda: ["vendor"] * 8)
    bandwidth: list[int] = field(default_factory=lambda: [0] * 8)
    mtu: int = 9000  # the site has set it, with the addresses
    takes_app: bool = True  # whether the driver accepts DSCP entries
    down_until: float = float("-inf")
    bounces: int = 0
    traffic: RoceFlows = field(default_factory=RoceFlows)

    def set_pfc(self, bits: list[int], now: float) -> None:
        """mlx5 takes the link down and up when the bitmap changes, and only then."""
        if bits != self.pfc:
            self.pfc = bits
            self.bounce(now)

    def set_mtu(self, mtu: int, now: float) -> None:
        if mtu != self.mtu:
            self.mtu = mtu
            self.bounce(now)

    def bounce(self, now: float) -> None:
        self.down_until = max(self.down_until, now + BOUNCE_S)
        self.bounces += 1

    def schedule(self, prio_tc: list[int], tsa: list[str], bandwidth: list[int]) -> None:
        if not set(tsa) <= {"ets", "strict", "vendor"}:
            raise CommandError("Bad TSA value")
        if any(share for share, algorithm in zip(bandwidth, tsa, strict=True) if algorithm != "ets"):
            raise CommandError("ETS BW for a strict/vendor TC must be 0")
        if "ets" in tsa and sum(bandwidth) != 100:
            raise CommandError("Netlink error: Bad value. see dmesg.")
        self.prio_tc, self.tsa, self.bandwidth = prio_tc, tsa, bandwidth


def ip_link(netdevs: dict[str, Netdev], name: str, now: float) -> str:
    if name not in netdevs:
        raise CommandError(f'Device "{name}" does not exist.')
    port = netdevs[name]
    up = now >= port.down_until
    flags = "BROADCAST,MULTICAST,UP,LOWER_UP" if up else "NO-CARRIER,BROADCAST,MULTICAST,UP"
    return (
        f"4: {name}: <{flags}> mtu {port.mtu} qdisc mq state {'UP' if up else 'DOWN'} "
        "mode DEFAULT group default qlen 1000\n    link/ether 00:00:5e:00:53:01 brd ff:ff:ff:ff:ff:ff\n"
    )


def mlnx_qos(netdevs: dict[str, Netdev], words: list[str], now: float) -> str:
    given = options(words, {"-i", "--trust", "--dscp2prio", "--pfc", "--prio_tc", "--tsa", "--tcbw"})
    if given.get("-i") not in netdevs:
        raise CommandError("Netlink error: No such device")
    port = netdevs[given["-i"]]
    if "--trust" in given and "--dscp2prio" in given:
        raise CommandError("Trust and dscp2prio commands cannot be used at the same time.")
    if "--trust" in given:
        if given["--trust"] not in ("dscp", "pcp"):
            raise CommandError("Invalid Trust state.")
        port.dscp = {dscp: {dscp >> 3} for dscp in range(64)} if given["--trust"] == "dscp" else {}
    if "--dscp2prio" in given:
        match given["--dscp2prio"].split(","):
            case ["set", dscp, priority]:
                port.dscp[number(dscp, 63)] = {number(priority, 7)}
            case _:
                raise CommandError("Invalid dscp2prio command.")
    if "--pfc" in given:
        port.set_pfc([number(bit, 1) for bit in eight(given["--pfc"], "pfc")], now)
    if given.keys() & {"--prio_tc", "--tsa", "--tcbw"}:
        port.schedule(
            _numbers(given, "--prio_tc", 7) or port.prio_tc,
            eight(given["--tsa"], "tsa") if "--tsa" in given else port.tsa,
            _numbers(given, "--tcbw", 100) or port.bandwidth,
        )
    return _report(port)


def _numbers(given: dict[str, str], option: str, highest: int) -> list[int]:
    return [number(item, highest) for item in eight(given[option], option[2:])] if option in given else []


def _report(port: Netdev) -> str:
    lines = ["DCBX mode: OS controlled", f"Priority trust state: {'dscp' if port.dscp else 'pcp'}"]
    if port.dscp:
        lines.append("dscp2prio mapping:")
    for priority in range(8):
        codes = [f"{dscp:02}," for dscp in sorted(port.dscp, reverse=True) if priority in port.dscp[dscp]]
        lines += [f"\tprio:{priority} dscp:{''.join(codes[at : at + 8])}" for at in range(0, len(codes), 8)]
    bits = "".join(f"{bit}   " for bit in port.pfc)
    buffers = "130944,130944" if any(port.pfc) else "262016,0"
    lines += [
        f"Receive buffer size (bytes): {buffers},0,0,0,0,0,0,max_buffer_size=262016",
        "Cable len: 7",
        "PFC configuration:",
        "\tpriority    " + "   ".join("01234567"),
        f"\tenabled     {bits}",
        f"\tbuffer      {bits}",
    ]
    for tc in sorted(set(port.prio_tc)):
        share = f", bw: {port.bandwidth[tc]}%" if port.tsa[tc] == "ets" else ""
        lines.append(f"tc: {tc} ratelimit: unlimited, tsa: {port.tsa[tc]}{share}")
        lines += [f"\t priority:  {priority}" for priority in range(8) if port.prio_tc[priority] == tc]
    return "\n".join(lines) + "\n"


def dcb(netdevs: dict[str, Netdev], words: list[str], now: float) -> str:
    numeric = words[:1] == ["-N"]
    match words[numeric:]:
        case [table, verb, "dev", name, *rest] if name in netdevs:
            port = netdevs[name]
        case _:
            raise CommandError("Attribute read: No such device")
    match table, verb, rest:
        case "app", "show", []:
            entries = [
                f"{_dscp_word(d, numeric)}:{p}" for d in sorted(port.dscp) for p in sorted(port.dscp[d])
            ]
            return f"dscp-prio {' '.join(entries)}\n" if entries else ""
        case "app", "replace", _ if not port.takes_app:
            pass  # `dcb` exits 0 all the same
        case "app", "add" | "replace", ["dscp-prio", *pairs] if pairs:
            for code, _, priority in (pair.partition(":") for pair in pairs):
                kept = port.dscp.get(number(code, 63), set()) if verb == "add" else set()
                port.dscp[int(code)] = kept | {number(priority, 7)}
        case "app", "flush", ["dscp-prio"]:
            port.dscp = {}
        case "app", "del", ["dscp-prio", *pairs] if pairs:
            for code, _, priority in (pair.partition(":") for pair in pairs):
                port.dscp.get(number(code, 63), set()).discard(number(priority, 7))
            port.dscp = {dscp: priorities for dscp, priorities in port.dscp.items() if priorities}
        case "pfc", "show", []:
            states = ["on" if bit else "off" for bit in port.pfc]
            return f"pfc-cap 8 macsec-bypass off delay 7\nprio-pfc {_pairs(states)}\n"
        case "pfc", "set", _:
            states = _arrays(rest, {"prio-pfc": ["on" if bit else "off" for bit in port.pfc]})["prio-pfc"]
            if not set(states) <= {"on", "off"}:
                raise CommandError('Error: argument of "prio-pfc" must be one of "on", "off"')
            port.set_pfc([int(state == "on") for state in states], now)
        case "ets", "show", []:
            arrays = _ets_arrays(port)
            arrays["tc-bw"] = [
                "100" if tsa == "strict" else bw for tsa, bw in zip(port.tsa, arrays["tc-bw"], strict=True)
            ]
            return "willing off ets-cap 8 cbs off\n" + "".join(
                f"{key} {_pairs(each)}\n" for key, each in arrays.items()
            )
        case "ets", "set", _:
            arrays = _arrays(rest, _ets_arrays(port))
            shares = [number(share, 100) for share in arrays["tc-bw"]]
            port.schedule([number(tc, 7) for tc in arrays["prio-tc"]], arrays["tc-tsa"], shares)
        case _:
            raise CommandError(f'What is "{" ".join([table, verb, *rest])}"?')
    return ""


def _ets_arrays(port: Netdev) -> dict[str, list[str]]:
    return {
        "tc-bw": list(map(str, port.bandwidth)),
        "tc-tsa": list(port.tsa),
        "prio-tc": list(map(str, port.prio_tc)),
    }


def _arrays(words: list[str], arrays: dict[str, list[str]]) -> dict[str, list[str]]:
    current = None
    for word in words:
        key, colon, value = word.partition(":")
        if word in arrays:
            current = arrays[word]
        elif not colon or current is None:
            raise CommandError(f'What is "{word}"?')
        else:
            for index in range(8) if key == "all" else [number(key, 7)]:
                current[index] = value
    return arrays


def _pairs(values: list[str]) -> str:
    return " ".join(f"{index}:{value}" for index, value in enumerate(values))


def _dscp_word(dscp: int, numeric: bool) -> str:
    level, low = divmod(dscp, 8)
    if not numeric and level and not low:
        return f"CS{level}"
    if not numeric and 1 <= level <= 4 and low % 2 == 0:
        return f"AF{level}{low // 2}"
    return str(dscp)
