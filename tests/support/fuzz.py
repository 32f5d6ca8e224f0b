"""Damaged input, given to the real commands. Only an exit code and a diagnostic may come out."""

import io
import random
import re
from contextlib import redirect_stderr, redirect_stdout

from fabric.cli.main import run
from fabric.lab.scenarios import play
from fabric.vrp.snapshot import write_snapshots
from tests.support.observed import Fabric, clos_site
from tests.support.sites import MODELS, example, example_text, write_site

PIECES = [
    *"{}[],;:-\"'&*!|>#%()./\t\r\n\0 ?~é米²٣\x85\xa0\x0c\u2028\u3000\ufeff",
    *(
        "",
        "0",
        "3",
        "7",
        "9",
        "64",
        "08",
        "-1",
        "1e999",
        "9" * 20,
        "9" * 5000,
        "null",
        "true",
        "none",
        "default",
    ),
    *(
        "<<: ",
        "&a ",
        "*a",
        "\n  ",
        "{}",
        "[]",
        ": ",
        "---\n",
        '"\\ud800"',
        "\x1b[",
        "Error:",
        " to ",
        "*4",
        "(D)",
    ),
    *(
        "100GE1/0/1",
        "100GE1/0/1:2",
        "100GE9/0/99",
        "Eth-Trunk1",
        "Leaf1",
        "gpu01",
        "static",
        "dynamic",
        "auto",
    ),
]
RICH_PLAN = """
other_queues: {scheduling: drr, weight: 2}
overrides:
  - {match: {role: leaf, port: 100GE1/0/1-2, speed: 100}, classes: {oam: null, x: {priority: 1, ecn: none}}}
  - {match: {host: Leaf1}, ecn: {mode: static, low_kb: 1, high_kb: 200, probability: 3}}
  - {match: {group: spine}, pfc: {xoff: {static_kb: 900}, headroom: auto}, keep: [ecn]}
waivers: [{code: no-redundancy, reason: b, expires: 2030-01-01}]
models: {X: {dialect: V200, ports: [10GE1/0/1-4], cell_bytes: 96, buffer_mb: 16}}
cabling: {columns: {port_a: port_a}}
mtu: {roce: 4096, frame: 9216}
topology: {oversubscription: 1, planes: 1}
rollout: {min_uplink_share: 0.5, max_out_per_group: 1}
"""
RICH_HOSTS = """
a: {groups: [leaf], data: {trunks: {Eth-Trunk1: [100GE1/0/9]}, ports: [100GE1/0/1:1-2], sysname: b}}
c: {groups: [server], data: {bonds: {bond0: [eth2]}}, connection_options: {netmiko: {extras: {a: 1}}}}
"""


def damage(rng, text):
    for _ in range(rng.randint(1, 3)):
        kind, at = rng.random(), rng.randrange(len(text) + 1)
        if kind < 0.45:
            words = re.split(r"([\s,{}\[\]]+)", text)
            words[rng.randrange(0, len(words), 2)] = rng.choice([*PIECES, *rng.choices(words, k=20)])
            text = "".join(words)
        elif kind < 0.7:
            text = text[:at] + rng.choice(PIECES) + text[at + rng.choice((0, 1, 3, 12)) :]
        elif kind < 0.75:
            text = text[:at]
        else:
            lines = text.split("\n")
            at = rng.randrange(len(lines))
            lines[at : at + 1] = rng.choice([[], [lines[at]] * 2, [rng.choice(lines)]])
            text = "\n".join(lines)
    return text


def _plan(folder):
    write_site(folder, plan=example_text("plan") + RICH_PLAN, hosts=example_text("hosts") + RICH_HOSTS)
    files = [folder / f"{name}.yaml" for name in ("plan", "plan", "plan", "hosts", "groups")]
    return [
        (path, [["compile", "-i", folder], ["check", "-i", folder, "--format", "html"]]) for path in files
    ]


def _cabling(folder):
    write_site(folder)
    commands = [["compile", "-i", folder], ["check", "-i", folder], ["topology", "-i", folder]]
    return [(folder / "cabling.csv", commands)]


def _snapshots(folder):
    """For each dialect: the inventory, and two snapshots of a storm."""
    static = example("plan") | {"ecn": {"mode": "static", "low_kb": 100, "high_kb": 400, "probability": 20}}
    for dialect in MODELS:
        plan = {"plan": static} if dialect == "V300-B" else {}
        fabric = Fabric(clos_site(folder / dialect, dialect, 2, 1, 1, **plan))
        play(fabric.lab, "storm")
        pair = [folder / f"{dialect}-{age}" for age in ("new", "old")]
        for target, snapshots in zip(pair, fabric.samples(), strict=True):
            write_snapshots(target, snapshots)
        yield fabric.site.folder, *pair


def _configurations(folder):
    return [
        (
            new / "Leaf1" / "display_current-configuration.txt",
            [[name, "-i", site, "--from", new] for name in ("diff", "check", "verify")]
            + [["import", "--from", new, "-o", folder / "adopted", "--keep-outliers"]],
        )
        for site, new, _ in _snapshots(folder)
    ]


def _displays(folder):
    return [
        (
            path,
            [
                ["verify", "-i", site, "--from", new, "--since", old, "--format", "html"],
                ["verify", "-i", site, "--from", new],
                ["discover", "-i", site, "--from", new],
                ["parse", path.stem.replace("_", " "), path],
            ],
        )
        for site, new, old in _snapshots(folder)
        for path in sorted([*(new / "Leaf1").iterdir(), *(old / "Leaf1").iterdir()])
    ]


READERS = {"plans": _plan, "cabling": _cabling, "configurations": _configurations, "displays": _displays}


def fuzzer(reader, folder):
    """A function that plays the round of a given number."""
    cases = READERS[reader](folder)

    def play_round(number):
        rng = random.Random(f"{reader} {number}")
        path, commands = rng.choice(cases)
        whole, printed = path.read_text(encoding="utf-8"), io.StringIO()
        path.write_text(damage(rng, whole), encoding="utf-8")
        try:
            with redirect_stdout(printed), redirect_stderr(printed):
                code = run([str(part) for part in rng.choice(commands)])
        finally:
            path.write_text(whole, encoding="utf-8")
            for written in folder.glob("adopted/*"):
                written.unlink()
        assert code in (0, 1, 2, 3)
        assert code == 0 or printed.getvalue(), "a failure without a message"
        assert "\x1b" not in printed.getvalue(), "a terminal escape got through"

    return play_round
