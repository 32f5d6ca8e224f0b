"""Running programs and labs for the benchmarks, and measuring them."""

import json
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
RELEASE_COMMIT = "fca67b9"
RELEASE = PEERS / "release" / "bin" / "fabricc"

# Every tool runs from cached bytecode, as an installed one does.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class RowError(Exception):
    """A program failed. The other rows still run."""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float
    out: str
    line_times: list[float]  # when each line of `out` came, if it was asked for

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def measure(*command, expect=(0,), repeats=1, open_files=None, time_lines=False):
    """The whole process: the best wall time of its repeats, and its peak memory."""
    environment = dict(os.environ)
    if command[0] != FABRICC:
        environment.pop("PYTHONPATH", None)  # or the release could import today's code
    if open_files:
        command = ("sh", "-c", f'ulimit -n {open_files} && exec "$@"', "sh", *command)
    return min(_once([*map(str, command)], environment, expect, time_lines) for _ in range(repeats))


def beside_release(*arguments, repeats=1, **options):
    """Today's best run and the release's. They take turns, so that a busy moment hits both."""
    runs = [[measure(each, *arguments, **options) for each in (FABRICC, RELEASE)] for _ in range(repeats)]
    return [min(of_one) for of_one in zip(*runs, strict=True)]


def _once(command, environment, expect, time_lines):
    with tempfile.TemporaryDirectory() as folder:
        figures, out, err = (Path(folder, name) for name in ("figures", "out", "err"))
        metered, line_times = [sys.executable, Path(__file__).with_name("meter.py"), figures, *command], []
        with out.open("wb") as sink, err.open("wb") as errors:
            stdout = subprocess.PIPE if time_lines else sink
            with subprocess.Popen(
                metered, env=environment, stdin=subprocess.DEVNULL, stdout=stdout, stderr=errors
            ) as child:
                for line in child.stdout or ():
                    line_times.append(time.perf_counter())
                    sink.write(line)
        # A crash exits 1, as a finding does.
        if child.returncode not in expect or "Traceback" in err.read_text():
            said = out.read_text()[-2000:] + err.read_text()[-2000:]
            raise RowError(f"{' '.join(command)} exited {child.returncode}:\n{said}")
        return Measured(*json.loads(figures.read_text()), out.read_text(), line_times)


def peer(*arguments, **options):
    return measure(PEERS / "bin" / "python", Path(__file__).with_name("peers.py"), *arguments, **options)


def install_peers():
    if not (PEERS / "bin" / "annet").exists():
        _install(PEERS, *PEER_PACKAGES)
    if not RELEASE.exists():
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "release.tar.gz")
            if subprocess.run(
                ["git", "archive", "--prefix=src/", "-o", source, RELEASE_COMMIT], cwd=ROOT
            ).returncode:
                sys.exit(f"release {RELEASE_COMMIT} is not in this checkout: clone the whole history")
            _install(RELEASE.parents[1], source)


def _install(environment, *packages):
    subprocess.run([sys.executable, "-m", "venv", environment], check=True)
    subprocess.run(
        [environment / "bin" / "python", "-I", "-m", "pip", "install", "-q", *packages], check=True
    )


@contextmanager
def lab(inventory, folder, *flags):
    """`fabricc lab up`, as a process of its own."""
    command = [str(part) for part in (FABRICC, "lab", "up", "-i", inventory, "-o", folder, *flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            if not process.stdout.readline().startswith("ready"):
                raise RowError("the lab did not start")
            yield folder
        finally:
            process.terminate()


def row(work, ours, theirs, result, target, met):
    print(f"| {work} | {ours} | {theirs} | {result} | {target} | {'yes' if met else 'NO'} |", flush=True)
    return met
