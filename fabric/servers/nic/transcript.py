"""A terminal's text, cut into commands and what each printed."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from fabric.servers.nic.readback import is_known
from fabric.servers.stray import looks_like_error

# A command line counts whatever prompt or wrapper stands before the tool.
_TOOL = re.compile(
    r"(?<![\w.-])(?:(?:mlnx_qos|hccn_tool|ethtool) -|dcb (?:-\w+ )*(?:app|pfc|ets) |npu-smi info"
    r"|ip (?:-\w+ )*(?:l|link|a|addr|address)(?: |$)|(?:cat|grep|echo) [^#$]{0,200}/|cat \w+$"
    r"|(?:cma_roce_\w+|show_gids|ibv_devinfo|ifconfig)(?: |$))"
)
_PROMPT = re.compile(
    r"(?:(?:\(\S{1,40}\) )?(?:\[[^\]]{1,200}\] ?|(?:\S{1,200} ){0,2}?\S{0,200}?)[#$%>\u276f]"
    r"|\++|\u279c \S+(?: git:\S+)?)(?: |$)"
)
_DEVICE = re.compile(
    r"(?: -(?!dscp_|dcqcn)[idA] ?| --interface[= ]| dev |^ip .*\b(?:show|set) (?!dev )"
    r"|^ifconfig (?!-)|^ethtool (?:-\S+ )*(?:-a|--show-pause) )([^\s;|)]+)"
    r"|/(?:class/net|class/infiniband|rdma_cm)/([^/]+)/"
)
_OTHER_PORT = re.compile(r"(?:^cma_roce.* -p ?|/tc/|/ports/)(?!1\b)(\w+)")
_FILE_AND_VALUE = re.compile(r"(/sys/[^\s:=]{1,200}) ?[:=] ?(.*)")  # from `grep -r .`, or a wrapper
_HEADING = re.compile(r"=+ show configuration for device (\S+) / ([^\s=]+)")
# A report has each of these once, so a repeat starts another report.
_ONCE = re.compile(
    r"(?:IB/)?(RoCE|DCBX mode|Priority trust|\*+ WARNING|priority 0 1|prio-pfc|dscp-prio|tc-bw|prio-tc|tc-tsa"
    r"|dscp tc|Global tclass|cnp_dscp|cma_roce_tos|link status|net health|dcqcn enable status|mtu|DEV PORT"
    r"|[RT]X:(?= o))"
)
GAP = "..."  # stands where a line went to a section of its own


class PastedLine(NamedTuple):
    number: int
    text: str


@dataclass
class CommandOutput:
    command: str  # from the tool on; for an unknown tool, all that follows the prompt
    start: PastedLine
    devices: frozenset[str] = frozenset()
    known: bool = True  # the tool is
    vague: bool = False  # the command is about several devices, or does not spell out which
    lines: list[PastedLine] = field(default_factory=list)
    finished: bool = False  # another command followed, so this one's output is all there
    labels: set[str] = field(default_factory=set)


def sections(text: str, file_name: str, host: str) -> list[CommandOutput]:
    """The file's name stands in for the command line of output that has none."""
    current = CommandOutput(file_name, PastedLine(0, ""))
    found = [current]
    for number, raw in enumerate(text.splitlines(), 1):
        words = raw.removeprefix(f"{host}: ").split()  # as pdsh and clush label it
        line = PastedLine(number, " ".join(words))
        if not line.text:
            continue
        if is_known(line.text):
            if once := _ONCE.match(line.text):
                if once[1] in current.labels:
                    current = CommandOutput("", line, current.devices, vague=current.vague)
                    found.append(current)
                current.labels.add(once[1])
            current.lines.append(line)
        elif following := _started_by(line):
            if not current.start.number and not current.lines:
                current.command = ""
            current.finished = bool(current.start.number)
            current = following
            found.append(current)
        elif file := _FILE_AND_VALUE.search(line.text):
            own = _of_command(file[1], line)
            own.devices = current.devices if own.devices <= current.devices and own.devices else own.devices
            own.lines, own.finished = [PastedLine(number, file[2])] if file[2] else [], True
            found.append(own)
            current.lines.append(PastedLine(number, GAP))
        else:
            current.lines.append(line)
    return found


def _started_by(line: PastedLine) -> CommandOutput | None:
    if heading := _HEADING.match(line.text):
        return CommandOutput("", line, frozenset(heading.groups()))
    if heading := re.fullmatch(r"Pause parameters for (\S+):", line.text):
        return _of_command(f"ethtool -a {heading[1]}", line)
    if tool := _TOOL.search(line.text):
        return _of_command(line.text[tool.start() :], line)
    if (prompt := _PROMPT.match(line.text)) and not looks_like_error(prompt[0]):
        command = line.text[prompt.end() :]
        return CommandOutput(command, line, known=not command)
    return None


def _of_command(command: str, line: PastedLine) -> CommandOutput:
    names = {(option or in_path).strip("'\"") for option, in_path in _DEVICE.findall(command)}
    npu = command.startswith("hccn_tool")
    spelt = all(re.fullmatch(r"[0-9]{1,3}" if npu else r"[^-$*?{<`][^$*?{`]*", name) for name in names)
    vague = len(names) > 1 or not spelt or (npu and not names)
    port = _OTHER_PORT.search(command)
    devices = (f"npu{name}" if npu else f"{name} port {port[1]}" if port else name for name in names)
    return CommandOutput(command, line, frozenset(devices), vague=vague)
