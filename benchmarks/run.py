"""fabricc beside its peers, on the same input: `python -m benchmarks.run [NAME...]`."""

import gc
import json
import shutil
import sys
import time
from functools import _lru_cache_wrapper
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import fabrics
from benchmarks.harness import FABRICC, PEERS, install_peers, lab, measure, peer, row
from benchmarks.peers import cpu_ms
from fabric.compiler.planner import plan_change
from fabric.report.change_text import paste_text
from fabric.resources import templates
from fabric.site.load import load_site
from fabric.vrp.config import read_config
from tests.support.sites import example, write_site


def one_switch(scratch):
    """Four changes: a weight, a queue that joins DRR, a DSCP and the threshold."""
    old = load_site(fabrics.flat(scratch / "old", 1))
    plan = example("plan")
    plan["classes"]["roce"] |= {"weight": 70, "dscp": 26}
    plan["classes"]["tcp"] = {"priority": 5, "weight": 15}
    plan["pfc"]["xoff"] = {"dynamic": 4}
    hosts = (old.folder / "hosts.yaml").read_text()
    new = load_site(write_site(scratch / "new", plan=plan, hosts=hosts, cabling=None))
    files = [scratch / "running.cfg", scratch / "wanted.cfg"]
    for path, site in zip(files, (old, new), strict=True):
        path.write_text(fabrics.configured(site, site.switches["leaf0"]))
    running = files[0].read_text()
    # Only the compiled templates stay, as the peers keep their rule books.
    caches = [
        each
        for each in gc.get_objects()
        if type(each) is _lru_cache_wrapper and each.__module__.startswith("fabric") and each is not templates
    ]

    def work():
        for cache in caches:
            cache.cache_clear()
        return paste_text([plan_change(new, new.switches["leaf0"], read_config(running))])

    ours = cpu_ms(work, repeats=200)
    met = []
    for name, target in (("annet", 25), ("hier_config", 3)):
        theirs = json.loads(peer(name, *files).out)
        assert "weight 70" in ours["output"] and "weight 70" in theirs["output"]
        ratio = theirs["ms"] / ours["ms"]
        work_done = f"Read, diff and render {len(running.splitlines()):,} lines, CPU time"
        met.append(
            row(
                work_done,
                f"{ours['ms']:.1f} ms",
                f"{name}: {theirs['ms']:.1f} ms",
                f"{ratio:.1f}x faster",
                f"{target}x",
                ratio >= target,
            )
        )
    return all(met)


def push(scratch):
    inventory = fabrics.flat(scratch / "inventory", 64)
    with lab(
        inventory,
        scratch / "lab",
        "--from",
        fabrics.backups(inventory, scratch / "backups"),
        "--latency-ms",
        20,
    ) as live:
        plan = live / "plan.yaml"
        original, runs = plan.read_text(), []
        for weight in (68, 69, 70):
            plan.write_text(original.replace("weight: 65", f"weight: {weight}"))
            runs.append(measure(FABRICC, "apply", "-i", live, "--yes", "--workers", 20))
            assert "changed; saved" in runs[-1].out
        ours = min(runs).seconds
        hosts = scratch / "hosts.json"
        fields = ("hostname", "port", "username", "password")
        logins = [
            {name: getattr(switch.access, name) for name in fields}
            for switch in load_site(live).switches.values()
        ]
        hosts.write_text(json.dumps(logins))
        times = {}
        for name, source, weight in (("nornir_push", live, 71), ("paramiko_push", hosts, 72)):
            times[name] = peer(
                name, source, "port-group all_using", f"qos queue 4 drr weight {weight}", "quit"
            ).seconds
            drift = measure(FABRICC, "diff", "-i", live, expect=[1]).out
            assert f"{weight} -> 70" in drift, f"{name} did not make its change"
    work, stock, raw = (
        "`apply` of a weight, 64 switches, 20 ms delay",
        times["nornir_push"],
        times["paramiko_push"],
    )
    met = row(
        work,
        f"{ours:.1f} s",
        f"Nornir and netmiko: {stock:.1f} s",
        f"{stock / ours:.1f}x faster",
        "8x",
        stock / ours >= 8,
    )
    row(
        work,
        f"{ours:.1f} s",
        f"paramiko, sending only: {raw:.1f} s",
        f"{ours / raw:.1f}x its time",
        "none",
        True,
    )
    return met


def compile_thousand(scratch):
    inventory = fabrics.clos(scratch / "inventory")
    ours = measure(FABRICC, "compile", "-i", inventory, repeats=3)
    # The stricter reading of "the same hosts": the peer loads the switches, and not the servers.
    switches = shutil.copytree(inventory, scratch / "switches")
    hosts = (inventory / "hosts.yaml").read_text().splitlines(keepends=True)
    (switches / "hosts.yaml").write_text("".join(line for line in hosts if "[server]" not in line))
    met = []
    for folder in (inventory, switches):
        theirs = peer("nornir_load", folder, repeats=3)
        ratio, loaded = ours.seconds / theirs.seconds, json.loads(theirs.out)["hosts"]
        met.append(
            row(
                "`compile` of 1,024 switches, checks included",
                f"{ours.seconds:.1f} s, {ours.megabytes:.0f} MB",
                f"`InitNornir`, {loaded:,} hosts: {theirs.seconds:.1f} s",
                f"{ratio:.1f}x its time",
                "3x, 500 MB",
                ratio <= 3 and ours.megabytes < 500,
            )
        )
    return all(met)


def tenfold(scratch):
    results = {}
    for planes in (1, 10):
        inventory = fabrics.clos(scratch / f"inventory{planes}", planes)
        offline = ("--from", fabrics.backups(inventory, scratch / f"backups{planes}"))
        for name, *flags in (("check",), ("compile",), ("diff", *offline), ("verify", *offline)):
            results.setdefault(name + " --from" * bool(flags), []).append(
                measure(FABRICC, name, "-i", inventory, *flags)
            )
    met = [
        _scaling(f"`{name}`, 10,240 switches", large, "1,024", small, 12)
        for name, (small, large) in results.items()
    ]
    return all(met)


def verify_live(scratch):
    results = []
    for count in (128, 1024):
        inventory = fabrics.flat(scratch / f"inventory{count}", count)
        with lab(
            inventory,
            scratch / f"lab{count}",
            "--from",
            fabrics.backups(inventory, scratch / f"backups{count}"),
        ) as live:
            results.append(measure(FABRICC, "verify", "-i", live, open_files=1024))
            time.sleep(1)  # for the lab to record the last logout
            events = [json.loads(line)["event"] for line in (live / "record.jsonl").read_text().splitlines()]
            assert events.count("login") == events.count("logout") == count, "a connection was left open"
    return (
        _scaling("`verify` over SSH, 1,024 switches, `ulimit -n 1024`", results[1], "128", results[0], 8.8)
        and results[1].megabytes < 1000
    )


def _scaling(work, large, size, small, target):
    slower, larger = large.seconds / small.seconds, large.megabytes / small.megabytes
    return row(
        work,
        f"{large.seconds:.1f} s, {large.megabytes:.0f} MB",
        f"itself at {size}: {small.seconds:.1f} s, {small.megabytes:.0f} MB",
        f"{slower:.1f}x time, {larger:.1f}x memory",
        f"{target}x",
        max(slower, larger) <= target,
    )


def help_screen(scratch):
    ours, theirs = (
        measure(program, "--help", repeats=15).seconds for program in (FABRICC, PEERS / "bin" / "annet")
    )
    return row(
        "`--help`",
        f"{ours:.2f} s",
        f"annet: {theirs:.2f} s",
        f"{theirs / ours:.1f}x faster",
        "faster",
        ours < theirs,
    )


def main(names):
    benchmarks = {
        each.__name__: each
        for each in (one_switch, push, compile_thousand, tenfold, verify_live, help_screen)
    }
    install_peers()
    print("| Work | fabricc | Beside | Result | Target | Met |\n|---|---|---|---|---|---|")
    met = []
    for name in names or benchmarks:
        with TemporaryDirectory(prefix="fabricc-bench-") as scratch:
            met.append(benchmarks[name](Path(scratch)))
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
