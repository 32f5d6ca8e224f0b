"""A server's files: the drivers' attributes, which check what is written, and a few plain ones."""

from collections.abc import Callable
from posixpath import dirname

from fabric.lab.servers.syntax import CommandError, number

CONFIGFS = "/sys/kernel/config/rdma_cm"
_FOLDERS = ("/usr/local/sbin", "/etc/systemd/system")


class Disk:
    def __init__(self) -> None:
        self.files: dict[str, str] = {}
        self.executable: set[str] = set()
        self._attributes: dict[str, Callable[[str], str]] = {}
        self._configured: set[str] = set()  # the devices whose configfs folder has been made

    def add_rdma_device(self, device: str, vendor_driver: bool) -> None:
        self._add(f"{CONFIGFS}/{device}/ports/1/default_roce_mode", "RoCE v2\n", _roce_mode)
        self._add(f"{CONFIGFS}/{device}/ports/1/default_roce_tos", "0\n", _up_to(255))
        if vendor_driver:
            path = f"/sys/class/infiniband/{device}/tc/1/traffic_class"
            self._add(path, "", lambda text: "" if text == "-1" else f"Global tclass={number(text, 255)}\n")

    def add_congestion_control(self, netdev: str) -> None:
        folder = f"/sys/class/net/{netdev}/ecn"
        for priority in range(8):
            self._add(f"{folder}/roce_np/enable/{priority}", "1\n", _up_to(1))
            self._add(f"{folder}/roce_rp/enable/{priority}", "1\n", _up_to(1))
        self._add(f"{folder}/roce_np/cnp_dscp", "48\n", _up_to(63))
        self._add(f"{folder}/roce_np/cnp_802p_prio", "6\n", _up_to(7))

    def _add(self, path: str, factory: str, store: Callable[[str], str]) -> None:
        self.files[path] = factory
        self._attributes[path] = store

    def read(self, path: str) -> str:
        if path not in self.files or self._hidden(path):
            raise CommandError(f"{path}: No such file or directory")
        return self.files[path]

    def write(self, path: str, text: str) -> None:
        if path in self._attributes and not self._hidden(path):
            text = self._attributes[path](text.strip())
        elif dirname(path) not in _FOLDERS:
            raise CommandError(f"cannot create {path}: Directory nonexistent", 2)
        self.files[path] = text

    def move(self, source: str, target: str) -> None:
        self.write(target, self.read(source))
        del self.files[source]
        self.executable = {target if path == source else path for path in self.executable - {target}}

    def make_folder(self, path: str) -> None:
        if f"{path}/ports/1/default_roce_mode" not in self.files:
            raise CommandError(f"mkdir: cannot create directory '{path}': No such device")
        self._configured.add(path)

    def rdma_cm(self, device: str, attribute: str, value: str | None) -> str:
        """As the `cma_roce_*` scripts do, which make the folder for a moment."""
        path = f"{CONFIGFS}/{device}/ports/1/{attribute}"
        if path not in self.files:
            raise CommandError(f"Failed to create configuration for {device}")
        if value is not None:
            self.files[path] = self._attributes[path](value)
        return self.files[path]

    def _hidden(self, path: str) -> bool:
        return path.startswith(CONFIGFS) and path.partition("/ports/1/")[0] not in self._configured


def _up_to(highest: int) -> Callable[[str], str]:
    return lambda text: f"{number(text, highest)}\n"


def _roce_mode(text: str) -> str:
    if text not in ("RoCE v2", "IB/RoCE v1"):
        raise CommandError("write error: Invalid argument")
    return text + "\n"
