"""The output of NIC tools, as settings. It is recognised by content; only a bare value needs its command."""

import re
from collections.abc import Iterator

from fabric.servers.nic import listings
from fabric.servers.nic.profile import DSCPS, PRIORITIES
from fabric.servers.nic.settings import DSCP_MAP, UNSET, Nic, NicReading, NicSetting, Value
from fabric.servers.stray import plain_lines

_EIGHT = r"((?:[ \t]+[0-9]){8})[ \t]*$"
_REPORT_LINE = re.compile(
    r"^\s*(DCBX mode:|dscp2prio mapping|Receive buffer size|Cable len|tc: [0-9]|prio:[0-9])", re.M
)
_DSCP_NAMES = {
    "default": 0,
    "EF": 46,
    **{f"CS{level}": 8 * level for level in range(8)},
    **{f"AF{level}{drop}": 8 * level + 2 * drop for level in range(1, 5) for drop in range(1, 4)},
}
_MLNX_QOS: tuple[NicSetting, ...] = (Nic.TRUST, Nic.PFC, Nic.SHARES, *DSCP_MAP)

# What a command reads or sets. A group is the DSCP or priority.
_TOPICS = {
    r"cma_roce_mode|default_roce_mode": Nic.MODE,
    r"cma_roce_tos|default_roce_tos": Nic.CM_TOS,
    r"traffic_class": Nic.FORCED_TOS,
    r"roce_np[/_]enable[/_]([0-7])\b": Nic.NOTIFY,
    r"roce_rp[/_]enable[/_]([0-7])\b": Nic.REACT,
    r"cnp_802p_prio": Nic.CNP_PRIORITY,
    r"cnp_dscp": Nic.CNP_DSCP,
    r"pfc (?:show|set)|-pfc -[gs]|ethtool (?:-A|--pause)": Nic.PFC,
    r"ets (?:show|set)": Nic.SHARES,
    r"-prio_tc -[gs]": Nic.PRIORITY_TC,
    r"-dscp_to_tc -[gs] dscp ([0-9]{1,2})\b": Nic.DSCP_TC,
    r"-dcqcn (?:-g status|-s enable)": Nic.DCQCN,
    r"-link -g|/operstate|(?:^|/|cat )carrier\b": Nic.LINK,
    r"ethtool (?:-\S+ )*(?:-a|--show-pause)\b": Nic.PAUSE,
    r"-net_health -g": Nic.HEALTH,
    r"(?<![a-z])mtu\b": Nic.MTU,
    r"show_gids": Nic.GID,
}
is_change = re.compile(
    r"^(?:echo |ethtool (?:-A|--pause)|(?:dcb|ip) .*\b(?:set|replace|add|del|flush) |ifconfig .* mtu "
    r"|hccn_tool .* -s |cma_roce_\w+ .*-[mt] ?[0-9]"
    r"|mlnx_qos .*(?:--(?!interface)\w|(?<!\S)-[fpstr]))"
).match
_DCQCN_SWITCHES = tuple(table.of(priority) for table in (Nic.NOTIFY, Nic.REACT) for priority in PRIORITIES)
_BARE_NUMBERS = (Nic.CM_TOS, Nic.CNP_PRIORITY, Nic.CNP_DSCP, *_DCQCN_SWITCHES)

# Lines that say what they are.
_LABELLED = {
    r"^\s*(RoCE v2|IB/RoCE v1)\s*$": Nic.MODE,
    r"^\s*cma_roce_tos\s*:\s*([0-9]{1,3})\s*$": Nic.CM_TOS,
    r"^\s*Global tclass=(-?[0-9]{1,3})\s*$": Nic.FORCED_TOS,
    r"^\s*cnp_dscp\s*:\s*([0-9]{1,2})\s*$": Nic.CNP_DSCP,
    r"^\s*link status\s*:\s*(UP|DOWN)\s*$": Nic.LINK,
    r"^\s*net health status\s*:\s*(\S.*)$": Nic.HEALTH,
}

# Every line that the tools are known to print, with single spaces.
is_known = re.compile(
    "|".join(
        [
            *_LABELLED,
            *listings.LINES,
            r"DCBX mode: (OS|Firmware) controlled|Priority trust state: (dscp|pcp)|dscp2prio mapping:",
            r"prio:[0-7] dscp:(([0-5][0-9]|6[0-3]),)+|default priority:( ?[0-7])*|Cable len: [0-9]+",
            r"Receive buffer size \(bytes\): ([0-9]+,){7}[0-9]+,?((max_buffer|total)_size=[0-9]+)?",
            r"PFC configuration:|priority 0 1 2 3 4 5 6 7|enabled( [01]){8}|buffer( [0-7]){8}",
            r"tc: [0-7] ratelimit: (unlimited|[0-9.]+ ?[GMK]bps), tsa: (vendor|strict|ets, bw: [0-9]{1,3}%)",
            r"priority: [0-7]|\*+ WARNING: lldpad service is running.*",
            r"pfc-cap [0-9]+ macsec-bypass (on|off) delay [0-9]+",
            r"willing (on|off) ets-cap [0-9]+ cbs (on|off)",
            r"(prio-pfc|(reco-)?(prio-tc|tc-tsa|tc-bw)|pg-bw)( [0-7]:\w+){8}",
            r"dscp-prio( ([0-9]{1,2}|default|EF|CS[0-7]|AF[1-4][1-3]):[0-7])+",
            r"(ethtype|stream-port|dgram-port|port|default|pcp)-prio .*",
            r"(Autonegotiate|[RT]X): (on|off)",
            r"Priority mapping:|TC( [0-3]){8}|dscp tc|[0-9]{1,2} [0-3]|Cmd executed successfully!",
            r"dcqcn enable status ?: ?(en|dis)able|dcqcn enable alg[ _]mode ?: ?[0-9]|mtu ?: ?[0-9]{1,5}",
        ]
    )
).fullmatch
looks_like_setting = re.compile(
    r"^-?[0-9]{1,3}$|^RoCE\b|RoCE v|tclass|\b(prio|dscp|pfc|tc|tsa|dcqcn|cnp_dscp|dcbx|mtu|trust)\b.*[:=]"
    r"|^(prio|dscp|pfc|tc|enabled|dcqcn|link status|net health)\b|^(priority|buffer)\W+[0-9]|\bn_gids"
    r"|^Link detected: no",
    re.I,
).search
_BARE = re.compile(r"[0-9]{1,5}|up|down")


def unread_lines(command: str, output: str) -> list[str]:
    """Those that look like a setting and are none that is known, such as a rule under `Global tclass`."""
    doubtful = filter(looks_like_setting, plain_lines(output))
    return [line for line in doubtful if not (is_known(line) or is_answer(line, command))]


def is_answer(line: str, command: str) -> bool:
    """A value that means nothing without its command."""
    return bool(_BARE.fullmatch(line) and topics(command))


def read_output(command: str, output: str, finished: bool = True) -> NicReading:
    """Of a command about one port. `finished`: it ended well, so no output means "nothing is set"."""
    output = "\n".join(plain_lines(output))
    asked = topics(command)
    reading: NicReading = {} if is_change(command) else dict.fromkeys(asked)
    if re.search(r"^(DCBX mode|Priority trust state)", output, re.M):
        return reading | _mlnx_qos(output) | {Nic.RIVAL: _rival(output)}
    if not output and finished and not is_change(command):
        if Nic.FORCED_TOS in asked:
            reading[Nic.FORCED_TOS] = UNSET
        if "app show" in command:
            reading[Nic.TRUST] = "pcp"
    elif len(asked) == 1 and _BARE.fullmatch(output) and not command.startswith("echo"):
        reading[asked[0]] = _bare(asked[0], output)
    for parse in (_labelled, _pause, _dcb, _hccn):
        reading.update(parse(output))
    return reading


def read_port(command: str, output: str, finished: bool = True) -> NicReading:
    """As `read_output`, where a listing can only be of the port that the command names."""
    reading = read_output(command, output, finished)
    for _, listed in listings.read_listings("\n".join(plain_lines(output))):
        reading |= listed
    return reading


def topics(command: str) -> tuple[NicSetting, ...]:
    """The settings that a command reads or sets."""
    if "mlnx_qos" in command:
        return _MLNX_QOS
    if re.search(r"\bapp (show|replace|add|del|flush)", command):
        return (Nic.TRUST, *DSCP_MAP)
    if re.match(r"ip (-\w+ )*(l|link|a|addr|address)\b|ifconfig", command) and not is_change(command):
        return Nic.LINK, Nic.MTU
    for pattern, name in _TOPICS.items():
        if match := re.search(pattern, command):
            return (name.of(int(match[1])) if match.groups() else name,)
    return ()


def _bare(name: NicSetting, text: str) -> Value | None:
    if name is Nic.LINK:
        return {"up": "UP", "1": "UP", "down": "DOWN", "0": "DOWN"}.get(text)
    if not text.isdigit():
        return None
    if name is Nic.MTU:
        return listings.roce_mtu(int(text))
    return int(text) if name in _BARE_NUMBERS and int(text) < 256 else None


def _mlnx_qos(output: str) -> NicReading:
    """Every call prints the whole report, so the last one counts. One that is cut off tells nothing."""
    *_, last = re.finditer(r"^(DCBX mode.*\n?)?Priority trust state|^DCBX mode", output, re.M)
    report = output[last.start() :]
    trust = re.search(r"^Priority trust state: *(dscp|pcp)$", report, re.M)
    pfc = _pfc_row(report)
    if not trust or pfc is None:
        return dict.fromkeys(_MLNX_QOS)
    reading: NicReading = {Nic.TRUST: trust[1], Nic.PFC: pfc}
    if not _REPORT_LINE.search(report) and re.search(r"^buffer.*\n(?!t?c?:? ?$).", report, re.M):
        return reading | dict(_labelled(report))  # a wrapper's digest, which goes on with other lines
    mapping: NicReading = {
        Nic.DSCP_PRIORITY.of(int(dscp)): int(priority)
        for priority, listed in re.findall(r"^prio:([0-7]) +dscp:([0-9,]*)", report, re.M)
        for dscp in re.findall("([0-9]{1,2}),", listed)
    }
    shares = _mlnx_shares(report)
    if shares is None or (trust[1] == "dscp" and len(mapping) < len(DSCPS)):
        return dict.fromkeys(_MLNX_QOS)
    reading |= _mlnx_limits(report)
    return dict.fromkeys(DSCP_MAP) | reading | mapping | {Nic.SHARES: shares} | dict(_labelled(report))


def _mlnx_limits(report: str) -> NicReading:
    limited = re.findall(r"^tc:.*ratelimit: (?!unlimited).*((?:\npriority: [0-7]$)*)", report, re.M)
    reading: NicReading = {Nic.LIMITED: tuple(map(int, re.findall("[0-7]", "".join(limited))))}
    sizes = re.search(r"^Receive buffer size \(bytes\): ((?:[0-9]+,){7}[0-9]+)", report, re.M)
    if sizes and (buffers := re.search(r"^buffer((?: [0-7]){8})$", report, re.M)):
        empty = {str(index) for index, size in enumerate(sizes[1].split(",")) if not size.strip("0")}
        used = enumerate(buffers[1].split())
        reading[Nic.UNBUFFERED] = tuple(priority for priority, index in used if index in empty)
    return reading


def _rival(output: str) -> str:
    if re.findall(r"^DCBX mode: *(\w+)", output, re.M)[-1:] == ["Firmware"]:
        return "the NIC's firmware"
    return "lldpad" if "lldpad service is running" in output else ""


def _mlnx_shares(report: str) -> tuple[int, ...] | None:
    classes = re.findall(r"^tc: *([0-7])", report, re.M)
    if len(set(classes)) < len(classes):
        return None
    shares = {}
    for algorithm, share, rows in re.findall(
        r"^tc: *[0-7] .*tsa: *(\w+)(?:, bw: *([0-9]{1,3})%)?.*((?:\npriority: *[0-7]$)*)", report, re.M
    ):
        for priority in re.findall("[0-7]", rows):
            shares[int(priority)] = _share(algorithm, share)
    return tuple(shares[priority] for priority in PRIORITIES) if len(shares) == len(PRIORITIES) else None


def _share(algorithm: str, bandwidth: str) -> int:
    """A strict class may read back any bandwidth."""
    return {"strict": 0, "ets": int(bandwidth or 0) or UNSET}.get(algorithm, UNSET)


def _pfc_row(output: str) -> tuple[int, ...] | None:
    match = re.search(rf"^priority{_EIGHT}\nenabled{_EIGHT}", output, re.M)
    if not match:
        return None
    return tuple(int(prio) for prio, on in zip(match[1].split(), match[2].split(), strict=True) if on != "0")


def _labelled(output: str) -> Iterator[tuple[NicSetting, Value]]:
    for pattern, name in _LABELLED.items():
        for text in re.findall(pattern, output, re.M):
            yield name, int(text) if re.fullmatch("-?[0-9]{1,3}", text) else text


def _pause(output: str) -> Iterator[tuple[NicSetting, Value | None]]:
    """Of `ethtool -a`. What was negotiated comes last, and counts."""
    if states := dict(re.findall(r"^([RT]X)(?: negotiated)?: (on|off)$", output, re.M)):
        yield Nic.PAUSE, "on" if "on" in states.values() else "off" if len(states) == 2 else None


def _dcb(output: str) -> Iterator[tuple[NicSetting, Value]]:
    rows = {
        name: re.findall(r"(\w+):(\w+)", pairs)
        for name, pairs in re.findall(r"^(prio-pfc|dscp-prio|prio-tc|tc-tsa|tc-bw) +(.*)", output, re.M)
    }
    whole = {
        name: dict(pairs) for name, pairs in rows.items() if [key for key, _ in pairs] == list("01234567")
    }
    if "prio-pfc" in whole and set(whole["prio-pfc"].values()) <= {"on", "off"}:
        yield Nic.PFC, tuple(int(prio) for prio, state in whole["prio-pfc"].items() if state == "on")
    if {"prio-tc", "tc-tsa", "tc-bw"} <= whole.keys():
        classes, algorithms, bandwidths = whole["prio-tc"].values(), whole["tc-tsa"], whole["tc-bw"]
        if all(re.fullmatch("[0-9]{1,3}", bandwidths.get(tc, "")) for tc in classes):
            yield Nic.SHARES, tuple(_share(algorithms[tc], bandwidths[tc]) for tc in classes)
    if rows.get("dscp-prio"):
        yield Nic.TRUST, "dscp"
        yield from _dcb_map(rows["dscp-prio"])
    elif (
        re.search(r"^(ethtype|stream-port|dgram-port|port|default)-prio ", output, re.M)
        and "dscp" not in output
    ):
        yield Nic.TRUST, "pcp"


def _dcb_map(entries: list[tuple[str, str]]) -> Iterator[tuple[NicSetting, Value]]:
    """`dcb app add` leaves a DSCP with several priorities, which are given as a tuple."""
    priorities: dict[str, list[int]] = {}
    for key, priority in entries:
        if re.fullmatch("[0-7]", priority):
            priorities.setdefault(str(_DSCP_NAMES.get(key, key)), []).append(int(priority))
    for setting in DSCP_MAP:
        found = priorities.get(str(setting.number), [UNSET])
        yield setting, found[0] if len(found) == 1 else tuple(found)


def _hccn(output: str) -> Iterator[tuple[NicSetting, Value]]:
    if (pfc := _pfc_row(output)) is not None and "PFC configuration" not in output:
        yield Nic.PFC, pfc
    if match := re.search(rf"^priority{_EIGHT}\nTC{_EIGHT}", output, re.M):
        yield Nic.PRIORITY_TC, tuple(map(int, match[2].split()))
    for table in re.findall(r"^dscp[ \t]+tc((?:\n[0-9]{1,2}[ \t]+[0-3]$)+)", output, re.M):
        for dscp, tc in re.findall(r"([0-9]+)\s+([0-3])", table):
            yield Nic.DSCP_TC.of(int(dscp)), int(tc)
    if match := re.search(r"^mtu ?: ?([0-9]{1,5})$", output, re.M):
        yield Nic.MTU, listings.roce_mtu(int(match[1]))
        yield Nic.PORT_MTU, int(match[1])
    if re.search(r"^dcqcn enable status *: *disable$", output, re.M):
        yield Nic.DCQCN, "off"
    elif match := re.search(
        r"^dcqcn enable status *: *enable\ndcqcn enable alg[ _]mode *: *(\w+)", output, re.M
    ):
        yield Nic.DCQCN, "on" if match[1] == "0" else f"replaced by algorithm {match[1]}"
