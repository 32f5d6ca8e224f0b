"""Where a program's processes run now, from /proc and nvidia-smi."""

import os
import re
import subprocess
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePath

from fabric.errors import FabriccError, InputError
from fabric.jobs.pinning.cpusets import parse_list
from fabric.jobs.pinning.machine import NVIDIA, CpuSet, Machine

# These carry the program's name on their command lines without being the program.
_STARTERS = re.compile(
    r"(ba|da|z|k|c|tc)?sh|fish|(mpirun|mpiexec)([._].*)?|orte(d|run)|prte(d|run)?|hydra_.*|mpispawn|srun|sbatch"
    r"|salloc|slurmstepd:?|blaunch|bsub|ssh|pdsh|pssh|sudo|time|timeout|watch|torchrun|horovodrun|deepspeed"
    r"|msrun|torch\.distributed\.(run|launch)"
)
# Fields of /proc/PID/stat, counted from the one after the name.
_STATE, _PARENT, _LAST_CPU = 0, 1, 36


@dataclass(frozen=True)
class Process:
    pid: int
    threads: int
    running: int
    last_cpu: int
    allowed: CpuSet


def find_processes(pattern: str, proc: Path = Path("/proc")) -> list[Process]:
    """Those whose command line holds the text or matches it as a regular expression."""
    if not pattern.strip():
        raise InputError("the application name pattern is empty", "give a part of the program's name")
    matchers = [re.compile(re.escape(pattern))]
    with suppress(re.error, OverflowError), warnings.catch_warnings(action="ignore"):
        matchers.append(re.compile(pattern))
    own = set(_lineage(os.getpid(), proc))
    found = []
    for pid in sorted({int(folder.name) for folder in proc.glob("[0-9]*")} - own):
        with suppress(OSError):  # it has exited meanwhile, or is not ours to see
            words = _text(proc / str(pid) / "cmdline").rstrip("\0").split("\0")
            matches = any(matcher.search(" ".join(words)) for matcher in matchers)
            if words[0] and matches and not _is_starter(words):
                found.append(_process(proc / str(pid)))
    if not found:
        raise FabriccError(
            f"no running process matches `{pattern}`",
            "run this on the compute node while the program runs; shells and launchers do not count",
        )
    return found


def _is_starter(words: list[str]) -> bool:
    names = [PurePath(word).name for word in words[:4] if not word.startswith("-")]
    return any(map(_STARTERS.fullmatch, names[: 2 if names and names[0].startswith("python") else 1]))


def _lineage(pid: int, proc: Path) -> Iterator[int]:
    with suppress(OSError):
        while pid:
            yield pid
            pid = int(_stat(proc / str(pid))[_PARENT])


def _process(folder: Path) -> Process:
    threads, running, allowed = 0, 0, _allowed(folder)
    for task in (folder / "task").iterdir():
        with suppress(OSError):
            if _stat(task)[_STATE] == "R":
                allowed |= _allowed(task)  # OpenMP may bind each thread to a core of its own
                running += 1
            threads += 1
    return Process(int(folder.name), threads, running, int(_stat(folder)[_LAST_CPU]), allowed)


def _text(path: Path) -> str:
    return path.read_text(errors="replace")


def _stat(folder: Path) -> list[str]:
    """The name, in brackets, may hold spaces and brackets itself."""
    if not (fields := _text(folder / "stat").rpartition(")")[2].split()):
        raise ProcessLookupError
    return fields


def _allowed(folder: Path) -> CpuSet:
    if not (line := re.search(r"^Cpus_allowed_list:(.*)", _text(folder / "status"), re.MULTILINE)):
        raise ProcessLookupError
    return parse_list(line[1])


def gpu_users(machine: Machine) -> dict[int | None, set[int]] | None:
    """The processes on each NVIDIA GPU, by its number; None if nvidia-smi does not say."""
    users = {}
    for gpu in (device for device in machine.accelerators if device.vendor == NVIDIA):
        command = ["nvidia-smi", f"--id={gpu.number}", "--query-compute-apps=pid", "--format=csv,noheader"]
        try:
            answer = subprocess.run(command, capture_output=True, text=True, check=True, timeout=30)
            users[gpu.number] = set(map(int, answer.stdout.split()))
        except (OSError, ValueError, subprocess.SubprocessError):
            return None
    return users
