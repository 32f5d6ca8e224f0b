"""Whether a server may take part in a link test, from what `mpirun` and `npu-smi` print."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from fabric.errors import FabriccError, UnknownError

OPEN_MPI = "4.1.5"


class NotReadyError(FabriccError):
    code = "link-test-precondition"


class NpuChip(NamedTuple):
    board: int  # what `npu-smi` calls the NPU
    logical: int


def require_open_mpi(output: str) -> None:
    """From `mpirun --version`."""
    version = re.search(r"\((?:Open MPI|OpenRTE)\) +(\S+)", output)
    if not version or version[1] != OPEN_MPI:
        found = (
            f"`mpirun` is Open MPI {version[1]}"
            if version
            else "the login shell finds no `mpirun` of Open MPI"
        )
        help = f"install Open MPI {OPEN_MPI}, and put it first on the PATH of the login profile"
        raise NotReadyError(f"{found}, and the test supports only {OPEN_MPI}", help)


def read_chips(output: str) -> dict[int, NpuChip]:
    """From `npu-smi info -m`, by physical id. Boards with one chip print none, since it is the board's."""
    if "Chip Logic ID" not in output:
        raise UnknownError("`npu-smi info -m` lists no NPU", "check the Ascend driver")
    physical = r"[ \t]+([0-9]{1,4})" if "Phy-ID" in output else "()"
    rows = re.findall(
        rf"^[ \t]*([0-9]{{1,4}})[ \t]+[0-9]+[ \t]+([0-9]{{1,4}}){physical}[ \t]+\S", output, re.M
    )
    return {int(own or board): NpuChip(int(board), int(logical)) for board, logical, own in rows}


def require_idle(output: str, chips: Iterable[NpuChip]) -> None:
    """From `npu-smi info`. Every NPU must be called idle, since the test interrupts the whole server."""
    busy = re.findall(r"^\| *([0-9]+) +[0-9]+ *\| *([0-9]+) *\| *([^|]*?) *\|", output, re.M)
    if busy:
        board, process, name = busy[0]
        message = f"NPU {board} is in use by `{name}` (process {process}), which the test would interrupt"
        raise NotReadyError(message, "stop the job, or leave the server out with `--limit`")
    idle = {int(board) for board in re.findall(r"No running processes found in NPU ([0-9]{1,4})", output)}
    if not idle or {chip.board for chip in chips} - idle:
        raise UnknownError(
            "`npu-smi info` does not show that every NPU is idle", "run it on the server to see why"
        )
