"""Output that someone pasted into `DIR/<host>/`, sorted to its ports. What is passed over is named."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fabric.checks.waivers import apply_waivers
from fabric.errors import InputError
from fabric.files import MIB, read_text
from fabric.findings import Finding, NotEvaluated, Place, Source, Verdict
from fabric.servers.nic import readback
from fabric.servers.nic.judge import CODE, Evidence, judge_nics, judge_port
from fabric.servers.nic.listings import read_listings
from fabric.servers.nic.ports import NicPort, npu_number
from fabric.servers.nic.scripts import is_settable, settable_ports
from fabric.servers.nic.settings import Nic, NicReading
from fabric.servers.nic.transcript import GAP, CommandOutput, PastedLine, sections
from fabric.servers.stray import is_output, looks_like_error, quoted
from fabric.site.model import Server, Site
from fabric.vrp.terminal_text import clean

_SIZE_LIMIT = 4 * MIB
_LISTING = re.compile(r"ip |ifconfig|ibv_devinfo")  # these print much that is no setting
# Files that hold a setting, read in a way that does not tell which value is whose.
_SETTING_FILES = re.compile(r"/ecn/roce_[nr]p/(enable|[*$])|/qos/(trust|pfc|dscp2prio)|^cat [0-7]$")
_LIKE_A_DEVICE = re.compile(r"(?<![a-z0-9])(?:eth|en[ops]|bond|mlx5_|rocep|npu)[0-9][a-z0-9]*")


def verify_pasted(site: Site, servers: Sequence[Server], folder: Path) -> Verdict:
    if not folder.is_dir():
        raise InputError(f"`{folder}` is not a folder", "give the folder that holds <host>/*.txt")
    ports = settable_ports(site, servers)
    evidence = {
        host: read_pasted(folder, host, each, site.servers)
        for host, each in ports.items()
        if is_settable(each)
    }
    verdict = judge_nics(ports, evidence)
    if strangers := sorted({path.name for path in folder.glob("[!.]*")} - site.servers.keys()):
        reason = f"passed over, as no server's folder: {quoted(strangers)}"
        verdict += Verdict.of([NotEvaluated(CODE, reason)])
    return apply_waivers(site, verdict)


def read_pasted(folder: Path, host: str, ports: Sequence[NicPort], servers: Collection[str] = ()) -> Evidence:
    """Files are read in the order of their names. `servers` are all those of the inventory."""
    paste = Paste(host, ports, servers)
    paths = sorted((folder / host).glob("[!.]*"))
    if not paths:
        help = f"save it as {folder}/<host>/*.txt"
        missing = Finding("sample-incomplete", "unknown", "there is no pasted output", help, (Place(host),))
        return Evidence({}, [missing])
    for path in paths:
        if is_output(path, _SIZE_LIMIT, readback.is_known):
            paste.read(path, clean(read_text(path, _SIZE_LIMIT)))
        else:
            paste.note(f"`{path.name}` holds no NIC setting")
    return paste.evidence()


@dataclass
class Paste:
    """All that was pasted for one server."""

    host: str
    ports: Sequence[NicPort]
    servers: Collection[str] = ()
    _readings: dict[NicPort, NicReading] = field(default_factory=dict)
    _replaced: list[tuple[NicPort, NicReading, Source]] = field(default_factory=list)  # and by which line
    _remarks: list[Finding | NotEvaluated] = field(default_factory=list)

    def read(self, path: Path, text: str) -> None:
        if not text.strip():
            help = "paste the output again, with its command line"
            self._doubt(f"`{path.name}` is empty", help, Source(str(path)))
        commands: list[str] = []
        lines: list[str] = []
        for section in sections(text, path.stem, self.host):
            used, strays = _sorted_lines(section)
            if not self._take(section, used, strays, path) and section.start.number and section.command:
                commands.append(section.command)
            doubtful = [line for line in strays if self._could_matter(line.text, section, bool(used))]
            if doubtful:
                message = (
                    f"`{path.name}` has what looks like an error or a setting, and cannot be read: "
                    + quoted([line.text for line in doubtful])
                )
                help = "run the command as root, and paste it unedited above its output"
                self._doubt(message, help, Source(str(path), *doubtful[0]))
            elif not _LISTING.match(section.command) and (
                used or not section.start.number or not section.command
            ):
                lines += (line.text for line in strays)
        if commands:
            self.note(f"`{path.name}`: passed over the output of {quoted(commands)}")
        if lines:
            self.note(f"`{path.name}`: passed over {quoted(lines)}")

    def evidence(self) -> Evidence:
        readings = {port.name: self._readings.get(port, {}) for port in self.ports}
        return Evidence(readings, [*self._remarks, *self._second_reports()])

    def note(self, reason: str) -> None:
        self._remarks.append(NotEvaluated(CODE, reason, (Place(self.host),)))

    def _doubt(self, message: str, help: str, source: Source) -> None:
        self._remarks.append(
            Finding("sample-incomplete", "unknown", message, help, (Place(self.host),), source)
        )

    def _take(
        self, section: CommandOutput, used: Sequence[str], strays: Sequence[PastedLine], path: Path
    ) -> bool:
        """Whether the section is about a setting."""
        source = Source(str(path), section.start.number or None, section.start.text)
        command = section.command if section.known else ""
        output = "\n".join(used)
        listed_devices = list(read_listings(output))
        if listed_devices or (GAP in used and not command.startswith("mlnx_qos")):
            command = ""  # the lines name their own devices
        reading = readback.read_output(command, output, section.finished and not strays)
        changed = readback.topics(command) if readback.is_change(command) else ()
        changed += (Nic.PAUSE,) if Nic.PFC in changed else ()  # setting PFC turns it off
        if not (reading or changed or listed_devices):
            return GAP in used
        if other := self._other_server(section):
            message = f"`{path.name}` holds output that seems to be from `{other}`"
            self._doubt(message, "move it to that server's folder", source)
            return True
        for devices, said in listed_devices:
            for port in self._ports_named(devices):
                self._update(port, said, source)
        if reading or changed:
            for port in self._owners(section, path, source):
                known = self._readings.setdefault(port, {})
                known |= dict.fromkeys(known.keys() & changed)  # what was read before a change is stale
                self._update(port, reading, source)
        return True

    def _update(self, port: NicPort, reading: NicReading, source: Source) -> None:
        known = self._readings.setdefault(port, {})
        if earlier := {each: known[each] for each in reading if known.get(each) not in (None, reading[each])}:
            self._replaced.append((port, earlier, source))
        known |= reading

    def _second_reports(self) -> Iterator[Finding | NotEvaluated]:
        """Without a command between them that explains it, either of two reports may be the true one."""
        for port, earlier, source in self._replaced:
            last, where = self._readings[port], (Place(self.host, port.name),)
            message = f"`{Path(source.file).name}` holds a second report for the port, which differs"
            if hidden := _faults(port, last | earlier) - _faults(port, last):
                help = "keep only the current output, each under its own command line"
                evidence = tuple(f"by the first, {fault}" for fault in sorted(hidden))
                yield Finding("sample-incomplete", "unknown", message, help, where, source, evidence)
            else:
                yield NotEvaluated(CODE, f"{message}; the first is passed over", where)

    def _owners(self, section: CommandOutput, path: Path, source: Source) -> Sequence[NicPort]:
        if section.devices and not section.vague:
            return self._ports_named(section.devices)
        has_arguments = not section.known and " " in section.command.removeprefix("sudo ")
        clue = section.command if has_arguments else path.stem
        named = self._ports_in(clue)
        alone = len(self.ports) == 1 and not has_arguments and not _LIKE_A_DEVICE.search(clue)
        bonded = len({port.rdma or port.name for port in named}) == 1
        if section.vague or not (bonded or alone):
            subject = f"`{section.command[:80]}` in " if section.start.number and section.command else ""
            help = "paste each command line, with the device spelt out, or put the port in the file's name"
            self._doubt(f"{subject}`{path.name}` does not say which port it is about", help, source)
            return []
        return named or self.ports

    def _ports_in(self, text: str) -> list[NicPort]:
        return [port for port in self.ports if any(_mentions(text, name) for name in _names(port))]

    def _ports_named(self, devices: frozenset[str]) -> list[NicPort]:
        ports = [port for port in self.ports if devices & _names(port)]
        if not ports and devices != {"lo"}:
            self.note(
                f"output about `{' / '.join(sorted(devices))}`, which the inventory does not give the host"
            )
        return ports

    def _other_server(self, section: CommandOutput) -> str | None:
        """One that the prompt or an `ssh` names in place of this one."""
        before = section.start.text.removesuffix(section.command) if section.command else ""
        words = re.findall(r"(?<![\w/.-])[\w-]+", before)
        return None if self.host in words else next((word for word in words if word in self.servers), None)

    def _could_matter(self, line: str, section: CommandOutput, beside_settings: bool) -> bool:
        if section.known and _LISTING.match(section.command):
            return False  # a row that is missing shows as unread
        if (
            section.start.number
            and section.command
            and not beside_settings
            and not readback.topics(section.command)
        ):
            if _SETTING_FILES.search(section.command):
                return True
            return bool(
                not section.known and self._ports_in(section.command) and readback.looks_like_setting(line)
            )
        own_names = {name for port in self.ports for name in _names(port)} if len(self.ports) == 1 else set()
        other_device = beside_settings and not set(_LIKE_A_DEVICE.findall(line)) <= own_names | {self.host}
        return bool(other_device or looks_like_error(line) or readback.looks_like_setting(line))


def _sorted_lines(section: CommandOutput) -> tuple[list[str], list[PastedLine]]:
    """Those that can be read, and the strays."""
    used = [line.text for line in section.lines if line.text == GAP or readback.is_known(line.text)]
    strays = [line for line in section.lines if line.text != GAP and not readback.is_known(line.text)]
    answers = [line for line in strays if section.known and readback.is_answer(line.text, section.command)]
    if len(answers) == 1 and not used:
        return [answers[0].text], [line for line in strays if line not in answers]
    return used, strays


def _faults(port: NicPort, reading: NicReading) -> set[str]:
    findings = (each for each in judge_port(port, reading, {}) if isinstance(each, Finding))
    return {finding.message for finding in findings if finding.severity in ("error", "warning")}


def _mentions(text: str, name: str) -> bool:
    return bool(re.search(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", text))


def _names(port: NicPort) -> set[str]:
    return {f"npu{npu_number(port.name)}"} if port.kind == "ascend" else {port.name, port.rdma or port.name}
