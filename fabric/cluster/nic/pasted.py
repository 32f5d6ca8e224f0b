"""Output that someone pasted into `DIR/<host>/*.txt`, sorted to the ports that it is about."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fabric.checks.waivers import apply_waivers
from fabric.cluster.nic.judge import Evidence, judge_nics
from fabric.cluster.nic.ports import NicPort, npu_number
from fabric.cluster.nic.readback import read_output
from fabric.cluster.nic.scripts import is_settable, settable_ports
from fabric.errors import InputError
from fabric.files import MIB, read_text
from fabric.findings import Finding, NotEvaluated, Place, Source, Verdict
from fabric.site.model import Server, Site
from fabric.switch.terminal_text import clean

_PROMPT = re.compile(
    r"(?:\(\S{1,40}\) )?(?:\[[^\]]{1,200}\] ?[#$]|[\w.-]{1,64}@\S{1,200} ?[#$%]|[\w.:~/-]{0,200}[#$])(?: +|$)"
)
_TOOL = re.compile(r"(?:sudo )?(?:/\S{1,200}/)?(?:mlnx_qos|cma_roce_\w+|dcb|hccn_tool|npu-smi|cat|echo) \S")
_DEVICE = re.compile(
    r"(?: -[id] ?| --interface[= ]| dev )(\S+)|/(?:class/net|class/infiniband|rdma_cm)/([^/]+)/"
)
_FILE_AND_VALUE = re.compile(r"(/sys/[^\s:=]{1,200}) ?[:=] ?(.*)")  # from `grep -r .`, or a wrapper
_FAILED_OR_BARE = re.compile(
    r"\A-?[0-9]+\Z|not found|No such (?:file|device)|Permission denied|Operation not (?:permitted|supported)"
)
_HEADING = re.compile(r"=+ show configuration for device (\S+) / ([^\s=]+)")


@dataclass
class _Section:
    command: str
    devices: frozenset[str]
    lines: list[str] = field(default_factory=list)
    finished: bool = False  # another command followed, so this one's output is all there


def verify_pasted(site: Site, servers: Sequence[Server], folder: Path) -> Verdict:
    if not folder.is_dir():
        raise InputError(f"`{folder}` is not a folder", "give the folder that holds <host>/*.txt")
    ports = settable_ports(site, servers)
    evidence = {host: read_pasted(folder, host, each) for host, each in ports.items() if is_settable(each)}
    return apply_waivers(site, judge_nics(ports, evidence))


def read_pasted(folder: Path, host: str, ports: Sequence[NicPort]) -> Evidence:
    """Files are read in the order of their names, and later output replaces earlier."""
    evidence = Evidence({port.name: {} for port in ports})
    paths = sorted(
        path
        for path in (folder / host).glob("*")
        if path.suffix.lower() == ".txt" and not path.name.startswith(".")
    )
    if not paths:
        return Evidence(
            {}, [_unknown(host, "there is no pasted output", f"save it as {folder}/<host>/*.txt")]
        )
    for path in paths:
        evidence.remarks.extend(_read_file(path, host, ports, evidence))
    return evidence


def _read_file(
    path: Path, host: str, ports: Sequence[NicPort], evidence: Evidence
) -> Iterator[Finding | NotEvaluated]:
    text = clean(read_text(path, 4 * MIB)).replace("\xa0", " ")
    if not text.strip():
        yield _unknown(host, f"`{path.name}` is empty", "paste the output again, with its command line", path)
        return
    recognised = False
    for section in _sections(text, path.stem):
        reading = read_output(section.command, "\n".join(section.lines), section.finished)
        if not reading:
            continue
        recognised = True
        owners = _owners(section, path.stem, ports)
        for port in owners:
            evidence.readings[port.name].update(reading)
        if not owners and section.devices:
            devices = " / ".join(sorted(section.devices))
            reason = f"output about `{devices}`, which the inventory does not give the host"
            yield NotEvaluated("host-qos-mismatch", reason, (Place(host),))
        elif not owners:
            help = "paste the command line above the output, or put the port in the file's name"
            yield _unknown(host, f"`{path.name}` does not say which port it is about", help, path)
    if recognised:
        return
    if _FAILED_OR_BARE.search(text.strip()):
        message = f"`{path.name}` holds an error, or a number that does not say what it is"
        yield _unknown(host, message, "run the command as root, and paste it above its output", path)
    else:
        yield NotEvaluated("host-qos-mismatch", f"`{path.name}` holds no NIC setting", (Place(host),))


def _sections(text: str, file_name: str) -> list[_Section]:
    """The file's name stands in for the command line of output that has none."""
    current = _Section(file_name, frozenset())
    sections = [current]
    for line in map(str.strip, text.splitlines()):
        prompt = _PROMPT.match(line)
        command = " ".join(line[prompt.end() if prompt else 0 :].split())
        if prompt or _TOOL.match(command):
            if current is sections[0] and not any(current.lines):
                current.command = ""
            current.finished = current is not sections[0]
            current = _Section(command, _devices(command))
            sections.append(current)
        elif heading := _HEADING.match(line):
            current = _Section("", frozenset(heading.groups()))
            sections.append(current)
        elif file := _FILE_AND_VALUE.search(line):
            devices = _devices(file[1])
            sections.append(
                _Section(file[1], current.devices if devices <= current.devices else devices, [file[2]], True)
            )
            current.lines.append("...")
        else:
            current.lines.append(line)
    return sections


def _devices(command: str) -> frozenset[str]:
    names = {(option or in_path).strip("'\"") for option, in_path in _DEVICE.findall(command)}
    return frozenset(f"npu{name}" if "hccn_tool" in command else name for name in names)


def _owners(section: _Section, file_name: str, ports: Sequence[NicPort]) -> Sequence[NicPort]:
    if section.devices:
        return [port for port in ports if section.devices & _names(port)]
    named = [
        port
        for port in ports
        if any(re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", file_name) for name in _names(port))
    ]
    return named or (ports if len(ports) == 1 else [])


def _names(port: NicPort) -> set[str]:
    return {f"npu{npu_number(port.name)}"} if port.kind == "ascend" else {port.name, port.rdma or port.name}


def _unknown(host: str, message: str, help: str, path: Path | None = None) -> Finding:
    source = Source(str(path)) if path else None
    return Finding("sample-incomplete", "unknown", message, help, (Place(host),), source)
