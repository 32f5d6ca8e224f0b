"""fabricc beside its peers, on the same input: `python -m benchmarks.run [--tiny] [ROW...]`."""

import argparse
import gc
import json
import shutil
import sys
import time
from contextlib import contextmanager
from functools import _lru_cache_wrapper, cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import fabrics
from benchmarks.harness import (
    FABRICC,
    PEERS,
    RowError,
    beside_release,
    install_peers,
    lab,
    measure,
    peer,
    row,
)
from benchmarks.peers import cpu_ms
from fabric.compiler.planner import plan_change
from fabric.report.change_text import paste_text
from fabric.resources import templates
from fabric.site.clos import Clos
from fabric.site.load import load_site
from fabric.vrp.config import read_config
from tests.support.sites import example, write_site


class Sizes(NamedTuple):
    clos: Clos = fabrics.THOUSAND
    pushed: int = 64
    few: int = 128
    many: int = 1024


TINY = Sizes(fabrics.TINY, pushed=2, few=1, many=8)


def one_switch(scratch, sizes):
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
        for each in caches:
            each.cache_clear()
        return paste_text([plan_change(new, new.switches["leaf0"], read_config(running))])

    met = []
    for name, target in (("annet", 50), ("hier_config", 3)):
        turns = [(cpu_ms(work, repeats=200), json.loads(peer(name, *files).out)) for _ in range(3)]
        ours, theirs = (min(of_one, key=lambda turn: turn["ms"]) for of_one in zip(*turns, strict=True))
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


def push(scratch, sizes):
    with _flat_lab(scratch, sizes.pushed, "--latency-ms", 20) as live:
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
        f"`apply` of a weight, {sizes.pushed} switches, 20 ms delay",
        times["nornir_push"],
        times["paramiko_push"],
    )
    met = row(
        work,
        f"{ours:.1f} s",
        f"Nornir and netmiko: {stock:.1f} s",
        f"{stock / ours:.1f}x faster",
        "13x",
        stock / ours >= 13,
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


def inventory_load(scratch, sizes):
    inventory, _, count = _clos(scratch.parent, sizes.clos, 1)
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
                f"`compile` of {count:,} switches, checks included",
                ours,
                f"`InitNornir`, {loaded:,} hosts: {theirs.seconds:.1f} s",
                f"{ratio:.1f}x its time",
                "3x, 500 MB",
                ratio <= 3 and ours.megabytes < 500,
            )
        )
    return all(met)


def offline(command, planes, scratch, sizes):
    inventory, backups, count = _clos(scratch.parent, sizes.clos, planes)
    source = ("--from", backups) if command in ("diff", "verify") else ()
    ours, release = beside_release(command, "-i", inventory, *source, repeats=5 if planes == 1 else 1)
    work = f"`{command}{' --from' * bool(source)}`, {count:,} switches"
    if command == "verify":
        return _against_release(work, ours, release, "1.3x", 1.3)
    return _against_release(work, ours, release, "0.5x, no more memory", 0.5, release.megabytes)


def verify_ssh(scratch, sizes):
    with _flat_lab(scratch, sizes.many) as live:
        ours, release = beside_release("verify", "-i", live, "--interval", 1, open_files=1024)
        time.sleep(1)  # for the lab to record the last logout
        events = [json.loads(line)["event"] for line in (live / "record.jsonl").read_text().splitlines()]
        assert events.count("login") == events.count("logout") >= 2 * sizes.many, "a connection was left open"
    work = f"`verify --interval 1` over SSH, {sizes.many:,} switches, `ulimit -n 1024`"
    return _against_release(work, ours, release, "1.5x, 1 GB", 1.5, 1000)


def watch(scratch, sizes):
    """The first round logs in and has no rates, so the two after it count."""
    with _flat_lab(scratch, sizes.many) as live:
        flags = ("--count", 3, "--interval", 0.01, "--format", "json")
        runs = beside_release("watch", "-i", live, *flags, time_lines=True)
    ours, release = (run._replace(seconds=(run.line_times[2] - run.line_times[0]) / 2) for run in runs)
    work = f"A round of `watch`, {sizes.many:,} switches"
    return _against_release(work, ours, release, "1.5x, 1 GB", 1.5, 1000)


def verify_since(scratch, sizes):
    older, newer = scratch / "older", scratch / "newer"
    with _flat_lab(scratch, sizes.many) as live:
        for folder in (older, newer):
            measure(FABRICC, "collect", "-i", live, "-o", folder)
    runs = []
    for count in (sizes.few, sizes.many):
        inventory = fabrics.flat(scratch / f"inventory{count}", count)
        runs.append(measure(FABRICC, "verify", "-i", inventory, "--from", newer, "--since", older, repeats=2))
    work = f"`verify --from --since`, full snapshots of {sizes.many:,} switches"
    return _scaling(work, runs[1], sizes.few, runs[0], 8.8)


@cache
def _clos(folder, shape, planes):
    """Built once, for all the rows that read it."""
    inventory = fabrics.clos(folder / f"clos{planes}", planes, shape)
    backups = fabrics.backups(inventory, folder / f"backups{planes}")
    return inventory, backups, len(list(backups.iterdir()))


@contextmanager
def _flat_lab(scratch, switches, *flags):
    inventory = fabrics.flat(scratch / "inventory", switches)
    backups = fabrics.backups(inventory, scratch / "backups")
    with lab(inventory, scratch / "lab", "--from", backups, *flags) as live:
        yield live


def _against_release(work, ours, release, target, most_time, most_megabytes=float("inf")):
    ratio = ours.seconds / release.seconds
    met = ratio <= most_time and ours.megabytes <= most_megabytes
    return row(work, ours, f"the release: {release}", f"{ratio:.2f}x its time", target, met)


def _scaling(work, large, size, small, target):
    slower, larger = large.seconds / small.seconds, large.megabytes / small.megabytes
    return row(
        work,
        large,
        f"itself at {size}: {small}",
        f"{slower:.1f}x time, {larger:.1f}x memory",
        f"{target}x",
        max(slower, larger) <= target,
    )


def help_screen(scratch, sizes):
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


ROWS = {
    "help": help_screen,
    "one-switch": one_switch,
    "apply": push,
    "inventory": inventory_load,
    **{name: partial(offline, name, 1) for name in ("check", "compile", "diff", "verify")},
    **{f"{name}-tenfold": partial(offline, name, 10) for name in ("check", "compile", "diff")},
    "verify-ssh": verify_ssh,
    "watch": watch,
    "verify-since": verify_since,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=", ".join(ROWS))
    parser.add_argument("--tiny", action="store_true", help="only try the rows: the figures mean nothing")
    given = parser.parse_args()
    if unknown := [name for name in given.rows if name not in ROWS]:
        parser.error(f"no row is called {unknown[0]}; choose from {', '.join(ROWS)}")
    install_peers()
    print("| Work | fabricc | Beside | Result | Target | Met |\n|---|---|---|---|---|---|")
    met = []
    with TemporaryDirectory(prefix="fabricc-bench-") as folder:
        for name in dict.fromkeys(given.rows or ROWS):
            scratch = Path(folder, name)
            scratch.mkdir()
            try:
                met.append(ROWS[name](scratch, TINY if given.tiny else Sizes()))
            except RowError as error:
                met.append(row(name, "failed", "", "", "", False))
                print(error, file=sys.stderr)
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
