"""The servers together, the NPU-to-NPU cables between them, and the PRBS test over those."""

import json
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Literal

from fabric.lab.servers.server import EmulatedServer
from fabric.lab.servers.syntax import CommandError, number, options

End = tuple[str, int]  # a server and a physical NPU
LaneFault = Literal["noisy", "saturated", "weak"]

_GAP_S = 15
_LANES = 4
_BITS_PER_S = 112e9
_FULL = 2**26 - 1


class Rack:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        self.clock = clock
        self.servers: dict[str, EmulatedServer] = {}
        self.lane_faults: dict[tuple[End, End, int], LaneFault] = {}  # by sender, receiver and lane
        self.stuck: set[End] = set()  # ports that stay down after a test
        self.runs: list[tuple[float, End, End]] = []
        self._addresses: dict[str, EmulatedServer] = {}
        self._cables: set[frozenset[End]] = set()
        self._last_run: dict[str, float] = {}
        self._lock = threading.Lock()

    def add(
        self, name: str, nic: str | None, rdma: Mapping[str, str], ports: Iterable[str], address: str
    ) -> EmulatedServer:
        """`address` is only the name that `mpirun` knows the server by. Nothing dials it."""
        server = EmulatedServer(name, nic, rdma, ports, self)
        self.servers[name] = self._addresses[address] = server
        return server

    def connect(self, one: End, other: End) -> None:
        self._cables.add(frozenset((one, other)))

    def mpirun(self, origin: str, words: list[str]) -> str:
        match words:
            case ["-n", "2", "--host", hosts, "ascend-dmi", *rest]:
                given = options(rest, {"-lt", "-ds", "-dd", "-dur", "-fmt"}, frozenset({"-pc", "-q"}))
            case _:
                raise CommandError("mpirun: only the documented command is supported")
        if not {"-pc", "-ds", "-dd", "-q"} <= given.keys() or given.get("-lt") != "crossMesh":
            raise CommandError(
                "ascend-dmi: -pc, -lt crossMesh, -ds and -dd are required, and -q without a terminal"
            )
        if given.get("-fmt", "normal") not in ("normal", "json"):
            raise CommandError("ascend-dmi: unknown format")
        slots = hosts.split(",")
        if len(slots) != 2 or not all(slot.endswith(":1") and slot[:-2] in self._addresses for slot in slots):
            raise CommandError("mpirun: cannot reach the hosts")
        sender, receiver = (
            self._end(slot[:-2], given[id]) for slot, id in zip(slots, ("-ds", "-dd"), strict=True)
        )
        if sender[0] == receiver[0] or origin not in (sender[0], receiver[0]):
            raise CommandError("ascend-dmi: the test needs this server and one other")
        seconds = number(given.get("-dur", "3"), 14400)
        with self._lock:
            self._occupy(sender, receiver)
        lanes = [self._lane(sender, receiver, lane, seconds) for lane in range(_LANES)]
        return (_json if given.get("-fmt") == "json" else _table)(int(given["-dd"]), lanes)

    def _end(self, address: str, logical: str) -> End:
        server = self._addresses[address]
        if server.open_mpi != "4.1.5":
            raise CommandError("ascend-dmi: MPI initialisation failed")
        for chip, npu in server.npus.items():
            if npu.logical == number(logical, 63):
                return server.name, chip
        raise CommandError(f"ascend-dmi: there is no device {logical}")

    def _occupy(self, sender: End, receiver: End) -> None:
        now = self.clock()
        if any(now - self._last_run.get(host, float("-inf")) <= _GAP_S for host, _ in (sender, receiver)):
            raise CommandError("ascend-dmi: runs must be more than 15 s apart")
        self.runs.append((now, sender, receiver))
        for host, chip in (sender, receiver):
            self._last_run[host] = now
            npu = self.servers[host].npus[chip]
            npu.down_until = float("inf") if (host, chip) in self.stuck else now + _GAP_S
            npu.process = None  # the test kills whatever was training

    def _lane(self, sender: End, receiver: End, lane: int, seconds: int) -> dict[str, Any]:
        cabled = frozenset((sender, receiver)) in self._cables
        fault = self.lane_faults.get((sender, receiver, lane)) if cabled else "weak"
        background = 50 + zlib.crc32(repr((sender, receiver, lane)).encode()) % 500
        errors = {None: background * seconds, "noisy": 2_240_000 * seconds, "saturated": _FULL, "weak": 0}[
            fault
        ]
        errors = min(errors, _FULL)
        return {
            "alos": int(fault == "weak"),
            "error_cnt": errors,
            "error_rate": f"{100 * errors / (_BITS_PER_S * max(seconds, 1)):.10f}%",
            "lane": lane,
            "time": 1000 * seconds,
        }


def _json(device: int, lanes: list[dict[str, Any]]) -> str:
    document = {"prbs": [{"device": device, "pattern": "PRBS31", "prbs_result": lanes}]}
    return f"Do you want to continue?(Y/N)y\n{json.dumps(document, indent=4)}\n"


def _table(device: int, lanes: list[dict[str, Any]]) -> str:
    layout, rule = "{lane:<12}{error_cnt:<20}{error_rate:<24}{alos:<12}{time}", "-" * 100
    header = layout.format(
        lane="lane", error_cnt="error count", error_rate="error rate", alos="alos", time="time(ms)"
    )
    rows = [layout.format(**lane) for lane in lanes]
    return "\n".join([f"PRBS31 on device {device}:", rule, header, rule, *rows, rule]) + "\n"
