"""Real programs that judge exported files. They run on loopback, on ports chosen here."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest


def require(*programs):
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"not on the PATH: {', '.join(missing)}; see docs/placement.md and docs/pinning.md")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def daemon(command, log, **options):
    with log.open("w") as file:
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=file, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def wait_until(ready, log=None, seconds=90):
    deadline = time.monotonic() + seconds
    while not ready():
        assert time.monotonic() < deadline, log.read_text()[-2000:] if log else "timed out"
        time.sleep(0.1)


def mpirun(*arguments, **variables):
    """Open MPI's output. It can reach no other host."""
    require("mpirun.openmpi")
    allowed = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    local = ["--mca", "plm_rsh_agent", "false", "--mca", "oob_tcp_if_include", "lo", "--mca", "ras", "^slurm"]
    command = ["mpirun.openmpi", *local, *map(str, arguments)]
    done = subprocess.run(
        command, env=os.environ | allowed | variables, capture_output=True, text=True, timeout=60
    )
    return done.stdout + done.stderr
