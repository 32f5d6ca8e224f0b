"""A three-switch lab that runs one plan and is due for another, and the judge of what a run did to it."""

import io
import json
import re
import shutil
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fabric.cli.main import run
from fabric.compiler.planner import plan_change
from fabric.journal.history import History
from fabric.lab.faults import Fault
from fabric.site.save import yaml_text
from fabric.twins.lab import build_lab
from tests.support.lab import lab_of
from tests.support.sites import MODELS, make_site
from tests.support.underlay import with_underlay

SWITCHES = ("Leaf1", "Leaf2", "Spine1")
CABLING = """\
device_a,port_a,device_b,port_b,length_m
Leaf1,100GE1/0/1,gpu1,eth2,3
Leaf2,100GE1/0/1,gpu1,eth3,3
Leaf1,100GE1/0/2,Spine1,100GE1/0/1,3
Leaf2,100GE1/0/2,Spine1,100GE1/0/2,3
"""


def plan(weight=65, detect_ms=100, priority=4, **more):
    classes = {
        "cnp": {"priority": 6, "dscp": 25},
        "roce": {"priority": priority, "dscp": 24, "weight": weight, "lossless": True},
        "oam": {"priority": 0, "weight": 5},
    }
    deadlock = {"detect_ms": detect_ms, "recovery_ms": 100, "turn_off_after": 5}
    return {"version": 1, "classes": classes, "pfc": {"deadlock": deadlock}, **more}


def hardest_plan(dialect):
    """On V200 a port shutdown, a reboot and a trial after it; elsewhere two trials."""
    if dialect == "V200":
        return plan(detect_ms=50, low_latency=True, ecn={"mode": "none"})
    return plan(weight=70, detect_ms=50)


def three_switches(folder, dialect, wanted):
    hosts = {name: {"data": {"role": name[:-1].lower(), "model": MODELS[dialect]}} for name in SWITCHES}
    hosts["gpu1"] = {"data": {"role": "server", "nic": "linux", "bonds": {"bond0": ["eth2", "eth3"]}}}
    return make_site(folder, plan=wanted, hosts=hosts, groups=None, cabling=CABLING)


def two_spines(folder, dialect, wanted, bonded=False):
    """Two leaves under two spines, with routed ports between them."""
    hosts = {
        f"{role}{number}": {"data": {"role": role.lower(), "model": MODELS[dialect], "routed": ports}}
        for role, ports in (("Leaf", ["100GE1/0/2", "100GE1/0/3"]), ("Spine", ["100GE1/0/1", "100GE1/0/2"]))
        for number in (1, 2)
    }
    rows = [f"Leaf{a},100GE1/0/{b + 1},Spine{b},100GE1/0/{a},3" for a in (1, 2) for b in (1, 2)]
    for number in (1, 2):
        server = "gpu1" if bonded else f"gpu{number}"
        bonds = {"bond0": ["eth1", "eth2"]} if bonded else {}
        hosts[server] = {"data": {"role": "server", "nic": "linux", "bonds": bonds}}
        rows.append(f"Leaf{number},100GE1/0/1,{server},eth{number},3")
    cabling = "\n".join([CABLING.splitlines()[0], *rows, ""])
    return make_site(folder, plan=wanted, hosts=hosts, groups=None, cabling=cabling)


@cache
def routed_backups(dialect, protocol, **choices):
    with TemporaryDirectory() as folder:
        site = two_spines(Path(folder), dialect, plan())
        return with_underlay(site, configured(site), protocol, **choices)


def _without_spare_ports(configuration, switch):
    """Few ports make a quick lab."""
    kept = "|".join({*switch.ports, "100GE1/0/3"})
    return re.sub(rf"interface (?!(?:{kept})\n)\d+GE.*\n( .*\n)*#\n", "", configuration)


def configured(site):
    """Each switch's configuration once the site's plan has been typed into it."""
    lab = build_lab(site)
    for name, switch in site.switches.items():
        stages = plan_change(site, switch, None).stages
        lab.switches[name].type(line for stage in stages if not stage.when for line in stage.commands)
    return {
        name: _without_spare_ports(switch.configuration(), site.switches[name])
        for name, switch in lab.switches.items()
    }


@cache
def _backups(dialect, plan_json):
    with TemporaryDirectory() as folder:
        return configured(three_switches(Path(folder), dialect, json.loads(plan_json)))


def backups(dialect, wanted):
    return _backups(dialect, json.dumps(wanted))


def settings(configuration):
    return [line for line in configuration.splitlines() if not line.startswith("!")]


class Outcome(NamedTuple):
    code: int
    document: dict
    err: str

    @property
    def states(self):
        return {switch["name"]: switch["state"] for switch in self.document.get("switches", ())}

    @property
    def text(self):
        return json.dumps(self.document["findings"])


class Bench:
    def __init__(self, running, dialect, old):
        self.lab, self.service, self.inventory = running.lab, running.service, running.inventory
        self.dialect = dialect
        self.consent = ["--yes", "--allow", "all", *["--interval", "0.01"] * (dialect == "V200")]
        self.old = {name: settings(text) for name, text in old.items()}

    def arguments(self, command, *more):
        return [command, "-i", str(self.inventory), "--format", "json", *map(str, more)]

    def run(self, command, *more):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            code = run(self.arguments(command, *more))
        return Outcome(code, json.loads(out.getvalue()), err.getvalue())

    def apply(self, *more):
        return self.run("apply", *self.consent, *more)

    def rollback(self, *more):
        return self.run("rollback", "--yes", "--allow", "all", *more)

    def replan(self, wanted):
        (self.inventory / "plan.yaml").write_text(yaml_text(wanted))

    def fault(self, *texts):
        for text in texts:
            self.lab.add_fault(Fault.parse(text))

    def by_hand(self, name, *lines):
        self.lab.switches[name].type(["system-view", *lines, "commit", "return"])

    def running(self):
        return {name: settings(switch.configuration()) for name, switch in self.lab.switches.items()}

    def saved(self):
        return {name: settings(switch.saved_configuration()) for name, switch in self.lab.switches.items()}

    def typed(self, since=0):
        """Every line but those that only read."""
        lines = (event["line"] for event in self.lab.events[since:] if event["event"] == "line")
        return [line for line in lines if not line.startswith(("display ", "screen-length "))]

    def history(self):
        return History(self.inventory / ".fabricc")

    def shut(self, name):
        running = self.lab.switches[name].running
        return {port for port in running.interfaces if running.is_shut(port)}


@contextmanager
def bench_of(folder, dialect="V200", old=None, new=None, **options):
    """The lab runs `old`, and its inventory holds `new`."""
    texts = backups(dialect, old or plan())
    site = three_switches(folder / "site", dialect, new or plan(weight=70))
    shutil.rmtree(folder / "lab", ignore_errors=True)
    with lab_of(site, folder / "lab", texts, **{"time_scale": 20, **options}) as running:
        yield Bench(running, dialect, texts)
