"""Damaged input, given to the real commands. Only an exit code and a diagnostic may come out."""

import csv
import io
import random
import re
import shutil
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from xml.sax.saxutils import escape
from zipfile import ZipFile

from openpyxl import Workbook

from fabric.cli.main import run
from fabric.files import write_text
from fabric.lab.scenarios import play
from fabric.site.hostlist import fold
from fabric.site.load import load_site
from fabric.vrp.snapshot import write_snapshots
from tests.support import server_mutants, speedup_mutants
from tests.support.observed import Fabric, clos_site
from tests.support.recordings import minute
from tests.support.sites import EXAMPLE, MODELS, example, example_text, write_site

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests" / "stored" / "v1"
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
                ["verify", "-i", site, "--from", new, "--at", "02:10"],
                ["ports", "-i", site, "--from", new, "--since", old],
                ["discover", "-i", site, "--from", new],
                ["parse", path.stem.replace("_", " "), path],
            ],
        )
        for site, new, old in _snapshots(folder)
        for path in sorted([*(new / "Leaf1").iterdir(), *(old / "Leaf1").iterdir()])
    ]


def _terminal_logs(folder):
    cases = []
    for site, new, old in _snapshots(folder):
        replies = [*sorted((old / "Leaf1").glob("*.txt")), *sorted((new / "Leaf1").glob("*.txt"))]
        log = site / "logs" / "Leaf1.log"
        write_text(
            log, "".join(f"<Leaf1>{each.stem.replace('_', ' ')}\n{each.read_text()}\n" for each in replies)
        )
        from_log = ["-i", site, "--limit", "Leaf1", "--from", log.parent]
        alone = ["diagnose", log, "--interval", "150"]
        cases.append((log, [alone, [*alone, "-i", site], ["verify", *from_log], ["diff", *from_log]]))
    return cases


def _recordings(folder):
    recording = Path(shutil.copy(STORED / "recording.db", folder))
    past = ["-i", EXAMPLE, "--from", recording, "--at", minute(7)]
    return [
        (recording, [["verify", *past, "--format", "html"], ["verify", *past, "--servers", "gpu[01-04]"]])
    ]


def _journals(folder):
    runs = shutil.copytree(STORED / "runs", write_site(folder) / ".fabricc" / "runs")
    commands = [["history", "-i", folder], ["history", "-i", folder, "--format", "json"]]
    return [(path, commands) for path in sorted(runs.glob("1/*"))]


def _workbooks(folder):
    book, site = Workbook(), write_site(folder)
    book.active.append(["Device", "Role", "Model", "Management IP", "Breakout", "RDMA"])
    for name in example("hosts"):
        role = {"L": "leaf", "S": "spine", "g": "server"}[name[0]]
        book.active.append([name, role, None, None, None, "eth2: mlx5_0" if role == "server" else None])
    cables = book.create_sheet("Cables")
    for row in csv.reader((site / "cabling.csv").read_text().splitlines()):
        cables.append(row)
    book.save(site / "pod.xlsx")
    (site / "hosts.yaml").unlink()
    (site / "cabling.csv").unlink()
    return [(site / "pod.xlsx", [["check", "-i", site], ["topology", "-i", site]])]


def _templates(folder):
    (template,) = re.findall(r"```jinja\n(.*?)```", (ROOT / "docs" / "first-day.md").read_text(), re.DOTALL)
    write_text(base := folder / "base.j2", template)
    return [(base, [["compile", "-i", EXAMPLE, "--base", base]])]


def _host_lists(folder):
    site, new, old = next(_snapshots(folder))
    names = list(load_site(site).servers)
    write_text(hosts := folder / "hostfile", f"# job\n{names[0]}.example.com slots=8\n{fold(names)}:8\n")
    return [(hosts, [["verify", "-i", site, "--from", new, "--since", old, "--hostfile", hosts]])]


def _server_output(folder):
    """What people paste from servers: NIC settings, link tests and benchmarks."""
    cases, hosts = [], {}
    for name, text, _ in server_mutants.inputs(folder):
        if name.startswith("link"):
            path = folder / f"{name}.txt"
            command = ["link", "report", path]
        else:
            hosts = hosts or {server.nic: host for host, server in load_site(folder / "site").servers.items()}
            path = folder / "pasted" / hosts[name] / "nic.txt"
            command = [
                "nic",
                "verify",
                "-i",
                folder / "site",
                "--limit",
                hosts[name],
                "--from",
                path.parents[1],
            ]
        write_text(path, text)
        cases.append((path, [command]))
    for name, (text, given) in speedup_mutants.INPUTS.items():
        write_text(path := folder / f"{name}.log", text)
        flags = [part for flag, value in given.items() for part in (f"--{flag}", value)]
        cases.append(
            (path, [["speedup", path, "-i", EXAMPLE, *flags, "--format", each] for each in ("text", "html")])
        )
    return cases


READERS = {
    "plans": _plan,
    "cabling": _cabling,
    "workbooks": _workbooks,
    "templates": _templates,
    "host-lists": _host_lists,
    "configurations": _configurations,
    "displays": _displays,
    "terminal-logs": _terminal_logs,
    "recordings": _recordings,
    "journals": _journals,
    "server-output": _server_output,
}


def _damaged_file(rng, path):
    data = path.read_bytes()
    if path.suffix == ".db":
        at = rng.choice([at for at, byte in enumerate(data) if byte])
        return data[:at] + rng.randbytes(1) + data[at + 1 :] if rng.random() < 0.9 else data[:at]
    if path.suffix != ".xlsx":
        return damage(rng, data.decode()).encode()
    with ZipFile(path) as old, ZipFile(packed := io.BytesIO(), "w") as new:
        cells = "xl/sharedStrings.xml"
        chosen = cells if rng.random() < 0.7 else rng.choice(old.namelist())
        for name in old.namelist():
            text = old.read(name).decode()
            if name == chosen == cells:
                cell = rng.choice(re.findall(r"<t>([^<]*)</t>", text))
                text = text.replace(f"<t>{cell}</t>", f"<t>{escape(damage(rng, cell))}</t>")
            elif name == chosen:
                text = damage(rng, text)
            new.writestr(name, text)
    return packed.getvalue()


def fuzzer(reader, folder):
    """A function that plays the round of a given number."""
    cases = READERS[reader](folder)

    def play_round(number):
        rng = random.Random(f"{reader} {number}")
        path, commands = rng.choice(cases)
        whole, printed = path.read_bytes(), io.StringIO()
        path.write_bytes(_damaged_file(rng, path))
        try:
            with redirect_stdout(printed), redirect_stderr(printed):
                code = run([str(part) for part in rng.choice(commands)])
        finally:
            path.write_bytes(whole)
            for written in folder.glob("adopted/*"):
                written.unlink()
        assert code in (0, 1, 2, 3)
        assert code == 0 or printed.getvalue(), "a failure without a message"
        assert "\x1b" not in printed.getvalue(), "a terminal escape got through"

    return play_round
