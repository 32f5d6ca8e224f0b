import os
import secrets
import subprocess
import sys
from contextlib import ExitStack

import pytest

from fabric.jobs.pinning.audit import audit
from fabric.jobs.pinning.cpusets import parse_list
from fabric.jobs.pinning.processes import Process, find_processes, gpu_users
from tests.support.judges import daemon, require, wait_until
from tests.support.machines import make_machine

# Key derivation releases Python's lock, so each thread stays runnable. The name has a space and a bracket.
BUSY = """
import hashlib, os, sys, threading
os.nice(19)
open("/proc/self/comm", "w").write("a) R b")
for _ in range(int(sys.argv[1])):
    threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"", b"", 10**9), daemon=True).start()
print("ready", flush=True)
threading.Event().wait(60)
"""


def judge(machine, rows, users=None):
    processes = [Process(*row[:4], parse_list(row[4])) for row in rows]
    return audit(machine, processes, users)


def messages(verdict):
    return [finding.message for finding in verdict.findings]


def test_four_threads_on_one_core(tmp_path):
    rows = [(13405 + n, 7, 4, 4 * n, str(4 * n)) for n in range(4)]
    assert messages(judge(make_machine(tmp_path, "D"), rows)) == [
        *(f"4 threads are mapped to 1 core(s), for pid ({13405 + n})" for n in range(4)),
        "4 processes use 1 of 4 NUMA domains",
    ]


def test_fewer_threads_than_gpus(tmp_path):
    rows = [(32473 + n, 6, 2 if n else 0, 24 * n, str(24 * n)) for n in range(4)]
    users = {3: {32473}, 1: {32474}, 7: {32475}, 5: {32476}}
    assert messages(judge(make_machine(tmp_path, "C"), rows, users)) == [
        *(f"2 threads are mapped to 1 core(s), for pid ({pid})" for pid in (32474, 32475, 32476)),
        "the machine has 8 GPUs, but only 6 threads are running",
    ]


def test_threads_that_span_caches(tmp_path):
    rows = [(11588 + n, 7, 4, last, f"{30 * n}-{30 * n + 29}") for n, last in enumerate((12, 31, 62, 92))]
    assert messages(judge(make_machine(tmp_path, "E"), rows)) == [
        "the threads of pid (11588) span L3 caches 0-3"
    ]


@pytest.mark.parametrize(
    ("rows", "codes"),
    [
        ([(1, 8, 8, 0, "0-3,32-35")], []),
        ([(1, 2, 2, 0, "0,32")], []),
        ([(1, 1, 1, 0, "0-8")], ["spans-numa"]),
        ([(1, 1, 1, 0, "0"), (2, 1, 1, 1, "1")], ["idle-numa", "idle-l3"]),
        ([(1, 65, 65, 0, "0-3")], ["oversubscribed", "threads-share-cores"]),
    ],
)
def test_hardware_threads_and_split_lists(tmp_path, rows, codes):
    assert [finding.code for finding in judge(make_machine(tmp_path, "smt"), rows).findings] == codes


def test_one_threaded_process_for_each_gpu(tmp_path):
    machine = make_machine(tmp_path, "C")
    rows = [(100 + n, 12, 12, 12 * n, f"{12 * n}-{12 * n + 11}") for n in range(8)]
    users = {gpu: {100 + n} for n, gpu in enumerate((3, 2, 1, 0, 7, 6, 5, 4))}
    assert messages(judge(machine, rows, users)) == []
    assert judge(machine, rows, None).status == "unknown"
    assert messages(judge(machine, rows, users | {3: {9}, 4: {100}})) == [
        "pid (100) uses GPU 4, which is outside its NUMA domains",
        "pid (107) uses no GPU",
        "GPU 3 is also used by pid (9)",
    ]


def test_npu_processes_belong_in_the_domains_of_the_npus(tmp_path):
    def codes(cpus):
        rows = [(cpu, 1, 1, cpu, str(cpu)) for cpu in cpus]
        return [finding.code for finding in judge(make_machine(tmp_path, "atlas"), rows).findings]

    assert codes([0, 1, 48, 49, 96, 97, 144, 145]) == []
    assert codes(range(8)) == ["idle-numa", "idle-l3"]


def test_nvidia_smi_is_asked_for_each_gpu(tmp_path, monkeypatch):
    machine = make_machine(tmp_path, "lopsided")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert gpu_users(machine) is None
    (tmp_path / "nvidia-smi").write_text('#!/bin/sh\n[ "$1" = --id=1 ] && printf "41\\n42\\n"\nexit 0\n')
    (tmp_path / "nvidia-smi").chmod(0o755)
    assert gpu_users(machine) == {0: set(), 1: {41, 42}, 2: set()}


def test_a_process_that_exits_during_the_scan_is_passed_over(tmp_path):
    for pid in ("7", "8", "7/task/7"):
        (tmp_path / pid).mkdir(parents=True)
        (tmp_path / pid / "cmdline").write_text("./solver\0")
    for pid in ("7", "7/task/7"):
        (tmp_path / pid / "stat").write_text("7 (solver) R " + "0 " * 35 + "5 0")
        (tmp_path / pid / "status").write_text("Cpus_allowed_list:\t4-5\n")
    assert find_processes("(?i)SOL.*r", tmp_path) == [Process(7, 1, 1, 5, frozenset({4, 5}))]


@pytest.mark.parametrize(("threads", "crowded"), [(3, True), (1, False)])
def test_real_children_under_taskset(cli, tmp_path, threads, crowded):
    require("taskset")
    name, cpu, log = f"solver-{secrets.token_hex(4)}", max(os.sched_getaffinity(0)), tmp_path / "log"
    with ExitStack() as stack:
        child = stack.enter_context(
            daemon(["taskset", "-c", cpu, sys.executable, "-c", BUSY, threads, name], log)
        )
        stack.enter_context(
            daemon(["sh", "-c", "read line", name], tmp_path / "shell", stdin=subprocess.PIPE)
        )
        wait_until(lambda: "ready" in log.read_text(), log)
        wait_until(lambda: find_processes(name)[0].running == threads)
        document, text = cli("pin", "-anp", name, "--format", "json").json, cli("pin", "-anp", name)
    (row,) = document["processes"]
    assert (row["pid"], row["threads"], row["running"]) == (child.pid, threads + 1, threads)
    assert (row["last_cpu"], row["cpus"]) == (cpu, str(cpu))
    assert (f"Warning: 3 threads are mapped to 1 core(s), for pid ({child.pid})" in text.out) == crowded
    assert text.code == (1 if document["findings"] else 0)


def test_no_process_is_an_error(cli):
    outcome = cli("pin", "-anp", f"absent({secrets.token_hex(4)}")
    assert outcome.code == 1 and "no running process" in outcome.err
