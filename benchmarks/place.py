"""How long `place` takes to pick 1,024 of 16,384 servers. Run: python benchmarks/place.py"""

import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from fabric.jobs.placement.choose import place
from fabric.jobs.placement.network import Network
from fabric.site.load import load_site

SERVERS, WANTED = 16_384, 1_024
LEAVES_PER_SPINE, SPINES_PER_CORE = 16, 8
PLAN = "classes:\n  roce: {priority: 4, dscp: 24, scheduling: drr, weight: 65, lossless: true}\n"


def cables(per_leaf: int) -> Iterator[tuple[str, str]]:
    leaves = SERVERS // per_leaf
    spines = leaves // LEAVES_PER_SPINE
    yield from ((f"server{n}", f"leaf{n // per_leaf}") for n in range(SERVERS))
    yield from ((f"leaf{n}", f"spine{n // LEAVES_PER_SPINE}") for n in range(leaves))
    yield from ((f"spine{n}", f"core{n // SPINES_PER_CORE}") for n in range(spines))
    yield from ((f"core{n}", f"core{n - 1}") for n in range(1, spines // SPINES_PER_CORE))


def write_inventory(folder: Path, per_leaf: int) -> None:
    used: dict[str, int] = {}

    def end(host: str) -> str:
        used[host] = used.get(host, 0) + 1
        return f"{host},eth0" if host.startswith("server") else f"{host},100GE1/0/{used[host]}"

    rows = [f"{end(a)},{end(b)}\n" for a, b in cables(per_leaf)]
    switches = (
        f"{role}: {{data: {{role: {role}, model: CE8850-64CQ-EI}}}}\n" for role in ("leaf", "spine", "core")
    )
    (folder / "cabling.csv").write_text("device_a,port_a,device_b,port_b\n" + "".join(rows))
    (folder / "hosts.yaml").write_text(
        "".join(f"{h}: {{groups: [{h.rstrip('0123456789')}]}}\n" for h in used)
    )
    (folder / "groups.yaml").write_text("server: {data: {role: server, nic: linux}}\n" + "".join(switches))
    (folder / "plan.yaml").write_text(PLAN)


def measure(folder: Path, per_leaf: int) -> None:
    write_inventory(folder, per_leaf)
    site = load_site(folder)
    for share in (1.0, 0.5, 0.1):
        free = random.Random(1).sample(sorted(site.servers), int(SERVERS * share))
        start = time.process_time()
        ring = place(Network(site), WANTED, free)
        seconds = time.process_time() - start
        print(f"{per_leaf:2} a leaf, {share:4.0%} free: {seconds:.2f} s of CPU, hops {ring.hops()}")
    command = [sys.executable, "-m", "fabric", "place", "-i", str(folder), "--nodes", str(WANTED)]
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    print(f"{per_leaf:2} a leaf, the whole command: {time.perf_counter() - start:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for servers_per_leaf in (32, 8):
            measure(Path(scratch), servers_per_leaf)
