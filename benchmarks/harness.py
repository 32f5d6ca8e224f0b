"""Running programs and labs for the benchmarks, and measuring them."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
FABRICC = Path(sys.executable).with_name("fabricc")
PEERS = ROOT / ".venv-peers"
PEER_PACKAGES = ("annet", "hier_config", "nornir", "nornir-netmiko")

# Every tool runs from cached bytecode, as an installed one does.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    out: str


def measure(*command, expect=(0,), repeats=1, open_files=None):
    """The whole process: the best wall time of its repeats, and its peak memory."""
    if open_files:
        command = ("sh", "-c", f'ulimit -n {open_files} && exec "$@"', "sh", *command)
    return min(_once([str(part) for part in command], expect) for _ in range(repeats))


def _once(command, expect):
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        started = time.perf_counter()
        child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if child.returncode not in expect:
            sys.exit(
                f"{' '.join(command)} exited {child.returncode}:\n{out.read()[-2000:]}{err.read()[-2000:]}"
            )
        return Measured(seconds, usage.ru_maxrss / 1024, out.read())


def peer(*arguments, **options):
    return measure(PEERS / "bin" / "python", Path(__file__).with_name("peers.py"), *arguments, **options)


def install_peers():
    if not (PEERS / "bin" / "annet").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
        subprocess.run([PEERS / "bin" / "python", "-m", "pip", "install", "-q", *PEER_PACKAGES], check=True)


@contextmanager
def lab(inventory, folder, *flags):
    """`fabricc lab up`, as a process of its own."""
    command = [str(part) for part in (FABRICC, "lab", "up", "-i", inventory, "-o", folder, *flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not process.stdout.readline().startswith("ready"):
                sys.exit("the lab did not start")
            yield folder
        finally:
            process.terminate()


def row(work, ours, theirs, result, target, met):
    print(f"| {work} | {ours} | {theirs} | {result} | {target} | {'yes' if met else 'NO'} |", flush=True)
    return met
