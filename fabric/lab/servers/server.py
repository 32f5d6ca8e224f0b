"""One server: its shell, its `sudo`, and the tools that its kind of NIC comes with."""

import re
import threading
from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from fabric.lab.servers.disk import CONFIGFS, Disk
from fabric.lab.servers.ethernet import Netdev, dcb, ip_link, mlnx_qos
from fabric.lab.servers.npu import Npu, hccn_tool, npu_smi
from fabric.lab.servers.roce_flows import RoceFlows
from fabric.lab.servers.syntax import CommandError, number, options, parse_line

HCCN_TOOL = "/usr/local/Ascend/driver/tools/hccn_tool"


class Surroundings(Protocol):
    """What a server needs of its rack."""

    clock: Callable[[], float]

    def mpirun(self, origin: str, words: list[str]) -> str: ...


class EmulatedServer:
    """Call it with a command line and its input; it returns stdout, stderr and the exit status."""

    def __init__(
        self,
        name: str,
        nic: str | None,
        rdma: Mapping[str, str],
        ports: Iterable[str],
        rack: Surroundings,
    ) -> None:
        self.name, self.nic = name, nic
        self.rdma = rdma
        names = {*ports, *rdma}
        chips = {int(port[3:]) for port in names if re.fullmatch("npu[0-9]{1,2}", port)}
        chips |= set(range(8)) if chips or nic == "ascend" else set()
        self.npus = {chip: Npu(logical) for logical, chip in enumerate(sorted(chips))}
        self.netdevs = {port: Netdev() for port in names if not port.startswith("npu")}
        self.disk = Disk()
        for device in rdma.values():
            self.disk.add_rdma_device(device, vendor_driver=nic == "connectx")
        for netdev in self.netdevs if nic == "connectx" else ():
            self.disk.add_congestion_control(netdev)
        self.open_mpi = "4.1.5"
        self.sudo_password: str | None = None
        self.enabled_units: set[str] = set()
        self.commands: list[str] = []  # every simple command that was started, in order
        self.rack = rack
        self._lock = threading.Lock()

    def __call__(self, line: str, stdin: str = "") -> tuple[str, str, int]:
        try:
            with self._lock:
                return self._shell(line, stdin, root=False, login=False), "", 0
        except CommandError as error:
            return "", f"{error}\n", error.status

    def traffic(self, port: str) -> RoceFlows | None:
        nics: dict[str, Netdev | Npu] = {f"npu{chip}": npu for chip, npu in self.npus.items()} | self.netdevs
        return nics[port].traffic if port in nics else None

    def sent_dscps(self, port: str) -> set[int]:
        """Of the jobs that run, and of new connections. An Ascend port marks nothing by itself."""
        traffic, device = self.traffic(port), self.rdma.get(port)
        forced = self.disk.files.get(f"/sys/class/infiniband/{device}/tc/1/traffic_class", "")
        tos = re.search(
            "[0-9]+", forced or self.disk.files.get(f"{CONFIGFS}/{device}/ports/1/default_roce_tos", "")
        )
        return ({int(tos[0]) >> 2} - {0} if tos else set()) | (traffic.jobs if traffic else set())

    def _shell(self, line: str, stdin: str, root: bool, login: bool) -> str:
        output = ""
        for words, target in parse_line(line):
            if target is not None and not root:
                raise CommandError(f"sh: cannot create {target}: Permission denied", 2)
            text = self._start(words, stdin, root, login)
            if target is None:
                output += text
            else:
                self.commands[-1] += f" > {target}"
                self.disk.write(target, text)
        return output

    def _start(self, words: list[str], stdin: str, root: bool, login: bool) -> str:
        match words:
            case ["sudo", "-n", *rest] if rest:
                if self.sudo_password is not None:
                    raise CommandError("sudo: a password is required")
                return self._start(rest, stdin, True, False)
            case ["sudo", "-S", "-p", "", *rest] if rest:
                if self.sudo_password not in (None, stdin.partition("\n")[0]):
                    raise CommandError("sudo: 1 incorrect password attempt")
                return self._start(rest, "", True, False)
            case ["sh" | "bash", "-c" | "-lc" as flags, line]:
                return self._shell(line, stdin, root, login or flags == "-lc")
        self.commands.append(" ".join(words))
        for family in (self._system_tool, self._nic_tool):
            if (output := family(words, root)) is not None:
                return output
        # Open MPI's environment comes from the login profile.
        if words[0] == "mpirun" and login and self.npus:
            version = f"mpirun (Open MPI) {self.open_mpi}\n\nReport bugs to the Open MPI community\n"
            return version if words[1:] == ["--version"] else self.rack.mpirun(self.name, words[1:])
        raise CommandError(f"sh: {words[0]}: not found", 127)

    def _system_tool(self, words: list[str], root: bool) -> str | None:
        match words:
            case ["true"] | ["systemctl", "daemon-reload"]:
                pass
            case ["id", "-u"]:
                return "0\n" if root else "1000\n"
            case ["echo", *text]:
                return " ".join(text) + "\n"
            case ["printf", "%s", content]:
                return content
            case ["ip", "link", "show", "dev", name]:
                return ip_link(self.netdevs, name, self.rack.clock())
            case ["cat", path]:
                return self.disk.read(path)
            case ["systemctl", "is-enabled", unit]:
                if unit not in self.enabled_units:
                    raise CommandError("disabled")
                return "enabled\n"
            case ["mkdir" | "chmod" | "mv" | "rm" | "systemctl" | "ip", *_] if not root:
                raise CommandError(f"{words[0]}: Permission denied")
            case ["ip", "link", "set", "dev", name, "mtu", mtu] if name in self.netdevs:
                self.netdevs[name].set_mtu(number(mtu, 9978), self.rack.clock())
            case ["rm", "-f", *paths]:
                for path in paths:
                    self.disk.files.pop(path, None)
            case ["systemctl", "disable", unit]:
                self.enabled_units.discard(unit)
            case ["mkdir", "-p", path]:
                self.disk.make_folder(path)
            case ["chmod", "644" | "755" as mode, path]:
                self.disk.read(path)
                (self.disk.executable.add if mode == "755" else self.disk.executable.discard)(path)
            case ["mv", source, target]:
                self.disk.move(source, target)
            case ["systemctl", "enable", unit]:
                start = re.search("^ExecStart=(.*)", self.disk.read(f"/etc/systemd/system/{unit}"), re.M)
                if not start or start[1] not in self.disk.executable:
                    raise CommandError(f"{unit}: the command to start is not executable")
                self.enabled_units.add(unit)
            case _:
                return None
        return ""

    def _nic_tool(self, words: list[str], root: bool) -> str | None:
        tool, *rest = words
        if self.npus and tool == HCCN_TOOL:
            return hccn_tool(self.npus, rest, self.rack.clock(), root)
        if self.npus and tool == "npu-smi":
            return npu_smi(self.npus, rest)
        if tool != "dcb" and (
            self.nic != "connectx" or tool not in ("mlnx_qos", "cma_roce_mode", "cma_roce_tos")
        ):
            return None
        if not root and not ("show" in rest or (tool == "mlnx_qos" and len(rest) == 2)):
            raise CommandError(f"{tool}: Operation not permitted")
        if tool in ("dcb", "mlnx_qos"):
            return (dcb if tool == "dcb" else mlnx_qos)(self.netdevs, rest, self.rack.clock())
        given = options(rest, {"-d", "-p", "-m" if tool == "cma_roce_mode" else "-t"})
        if "-d" not in given or given.get("-p", "1") != "1":
            raise CommandError("No such device or port")
        if tool == "cma_roce_tos":
            return self.disk.rdma_cm(given["-d"], "default_roce_tos", given.get("-t"))
        mode = {"1": "IB/RoCE v1", "2": "RoCE v2"}.get(given["-m"], "") if "-m" in given else None
        return self.disk.rdma_cm(given["-d"], "default_roce_mode", mode)
