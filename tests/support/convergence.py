"""Random pairs of plans, with the lab as the judge of the change between them."""

import random
import re
from dataclasses import replace
from pathlib import Path

from fabric.checks.static import impossibilities
from fabric.compiler.planner import plan_change
from fabric.compiler.readback import applies, unmet
from fabric.findings import Place
from fabric.lab.network import lone_switch
from fabric.lab.spec import ManualReading
from fabric.site import catalogue
from fabric.site.breakout import lanes_of
from fabric.site.model import Link, Site, Switch
from fabric.site.plan import Plan
from fabric.site.ports import Port, sort_ports
from fabric.vrp.config import read_config
from tests.support.sites import MODELS

READINGS = [
    ManualReading.PRIORITY_3_SURVIVES,
    ManualReading.INTERVAL_IN_SYSTEM_VIEW,
    ManualReading.DEFAULTS_PRINTED,
    ManualReading.JOINED_DEADLOCK_LINE,
    ManualReading.V200_LAYER_2_TRUST,
]
# What `keep` must leave as it is. The first three are the parts of PFC.
KEPT_LINES = {
    "pfc.buffers": r" dcb pfc buffer |qos buffer headroom-pool",
    "pfc.deadlock": r".*(deadlock|turn-off|uplink group|adjust original)",
    "pfc.profile": r" priority [\d ]+$",
    "shaping": r" qos queue \d shaping",
    "frames": r" jumboframe",
}
SPLITTABLE = {
    "V200": {"100GE1/0/12": [25], "100GE1/0/13": [25], "100GE1/0/15": [25]},
    "V300-A": {"100GE1/0/12": [25, 50], "400GE1/0/1": [100, 200], "400GE1/0/2": [100]},
    "V300-B": {"100GE1/0/12": [25, 50], "100GE1/0/13": [25, 50], "100GE1/0/33": [25]},
}
# Port 2 is routed, 3 and 4 are a trunk, 5 is shut, and 20 is somebody else's.
FOREIGN = """\
diffserv domain storage
 ip-dscp-inbound 10 phb af2 green
#
drop-profile tcp
 ecn low-limit 50 high-limit 80 discard-percentage 30
#
interface Eth-Trunk7
 description to the pair
#
interface 100GE1/0/2
 undo portswitch
 ip address 198.51.100.1 255.255.255.252
#
interface 100GE1/0/3
 eth-trunk 7
#
interface 100GE1/0/4
 eth-trunk 7
#
interface 100GE1/0/5
 shutdown
#
interface 100GE1/0/6
 qos phb marking 8021p disable
#
interface 100GE1/0/20
 trust dscp
 trust upstream storage
 qos drr 1 to 2
 qos queue 1 drr weight 30
 qos queue 2 shaping cir 20000 kbps pir 20000 kbps
#
bgp 65001
 peer 198.51.100.2 as-number 65000
#
port-group storage
 group-member 100GE1/0/20
"""


def site_of(plan, model, numbers):
    ports = tuple(Port(f"100GE1/0/{number}") for number in sorted(numbers))
    switch = Switch("Leaf1", "leaf", catalogue.MODELS[model], "Leaf1", ports)
    if not (plan.get("pfc") or {}).get("deadlock_prevention"):
        return Site(Path(), Plan.model_validate(plan), {"Leaf1": switch})
    far = tuple(Port(f"100GE1/0/{number}") for number in (1, 2))
    spine = Switch("Spine1", "spine", switch.model, "Spine1", far)
    links = tuple(
        Link(Place("Leaf1", near), Place("Spine1", end)) for near, end in zip(ports[::-1], far, strict=False)
    )
    return Site(Path(), Plan.model_validate(plan), {"Leaf1": switch, "Spine1": spine}, links=links)


def read(box):
    """Every stage here is followed through its reboot."""
    return replace(read_config(box.configuration()), model=None, release=None, low_latency_active=True)


def text_of(box):
    return [line for line in box.configuration().splitlines() if not line.startswith("!")]


def send(box, switch, stages):
    """The lab raises on a refused line."""
    for stage in stages:
        if applies(stage, read(box).state):
            box.type(stage.commands)
            assert unmet(switch, stage, read(box)) == [], stage.purpose


def converge(box, site, **flags):
    switch = site.switches["Leaf1"]
    change = plan_change(site, switch, read(box), **flags)
    assert not [finding for finding in change.findings if finding.severity == "error"]
    send(box, switch, change.stages)
    assert plan_change(site, switch, read(box), **flags).stages == ()
    return change


def _xoff(rng, dialect):
    static = (
        {"static_cells": rng.choice([800, 1500])}
        if dialect == "V200"
        else {"static_kb": rng.choice([125, 500, 2048])}
    )
    return rng.choice(["auto", "default", {"dynamic": rng.randint(1, 8)}, static])


def _buffers(rng, dialect):
    buffers = {"xoff": _xoff(rng, dialect)}
    if dialect == "V300-B":
        buffers["headroom"] = rng.choice(["default", "auto", {"kb": rng.choice([256, 512])}])
        buffers["xon"] = rng.choice(["default", {"offset_kb": rng.choice([6, 12])}])
        buffers["guaranteed"] = rng.choice(["default", {"bytes": rng.choice([1600, 3200, 5120])}])
    return buffers


def _curve(rng):
    unit, low, high = rng.choice(
        [("kb", 7, 500), ("kb", 100, 750), ("bytes", 7000, 150000), ("cells", 20, 900), ("percent", 10, 60)]
    )
    return {f"low_{unit}": low, f"high_{unit}": high, "probability": rng.choice([5, 30])}


def _classes(rng, dialect, most_lossless):
    queues = rng.sample(range(6), rng.randint(1, 5))
    dscps = rng.sample([3, 12, 24, 25, 26, 33, 34, 40, 46, 48], 10)
    lossless = rng.choice([0, 1, 1, 1, 2, 2, 3])
    classes = {}
    for index, queue in enumerate(queues):
        traffic = {"priority": queue, "dscp": [dscps.pop() for _ in range(rng.randint(0, 2))]}
        traffic |= rng.choice([{"scheduling": "pq"}, {"weight": rng.choice([1, 5, 65, 70])}, {"weight": 30}])
        if dialect != "V200" and rng.random() < 0.1:
            traffic |= {"scheduling": "lpq", "weight": None}
        traffic["lossless"] = index < min(lossless, most_lossless)
        if traffic["lossless"] and rng.random() < 0.2:
            traffic["pfc"] = _buffers(rng, dialect)
        if index == 0 or rng.random() < 0.2:
            traffic |= rng.choice([{"max_percent": 100}] * 3 + [{"max_percent": 30}, {"max_gbps": 2.5}])
        classes[f"c{index}"] = traffic
    return classes


def _rewrites(rng, classes):
    targets = [(each["priority"], each["dscp"][0]) for each in classes.values() if each["dscp"]]
    chosen = zip(
        rng.sample([24, 26, 33], 2), rng.sample(targets, min(len(targets), rng.randint(0, 2))), strict=False
    )
    return [{"dscp": was, "to_priority": queue, "to_dscp": dscp} for was, (queue, dscp) in chosen]


def random_plan(rng, dialect, profile=None):
    """It declares every feature, since one that is left out stays as it runs."""
    mode = rng.choice(["ai", "static", "none"] + ["dynamic"] * (dialect == "V200"))
    detect, recovery = rng.choice([(100, 100), (100, 100), (50, 200), (200, 100), (1500, 1000)])
    plan = {
        "classes": _classes(rng, dialect, 2 if mode == "ai" and dialect != "V200" else 3),
        "pfc": {
            **_buffers(rng, dialect),
            "deadlock": {"detect_ms": detect, "recovery_ms": recovery, "turn_off_after": rng.choice([5, 30])},
        },
        "ecn": {"mode": mode, **(_curve(rng) if mode == "static" else {})},
        "other_queues": rng.choice([{}, {}, {"scheduling": "drr", "weight": 2}]),
        "trust": rng.choice(["dscp"] * 9 + ["8021p"]),
        "mtu": {"frame": rng.choice([9216, 9216, 4500, 9400]), "manage": True},
        "overrides": [],
    }
    plan["pfc"]["profile"] = profile
    if dialect == "V200":
        plan["low_latency"] = mode == "dynamic" or rng.random() < 0.6
    else:
        plan["pfc"]["recovery"] = rng.choice(["discard", "forwarding"])
        plan["pfc"]["headroom_pool"] = rng.choice(["auto", {"kb": 2048}])
        plan["pfc"]["deadlock_prevention"] = _rewrites(rng, plan["classes"])
        if mode == "ai":
            plan["ecn"]["model"] = rng.choice(["default", "ai_ecn_hpc"])
    for _ in range(rng.choice([0, 0, 1, 2])):
        patch = rng.choice(
            [
                {"pfc": {"xoff": _xoff(rng, dialect)}},
                {"classes": {"c0": {"scheduling": "drr", "weight": 11}}},
                {"ecn": _curve(rng)} if mode == "static" else {"other_queues": {"scheduling": "drr"}},
            ]
        )
        plan["overrides"].append({"match": {"port": [f"100GE1/0/{rng.randint(1, 8)}"]}, **patch})
    return plan


def random_site(rng, dialect, profile=None):
    numbers = {1, *rng.sample([2, 5, 6, 7, 8, 9, 10, 11], rng.randint(1, 8)), *rng.choice([(), (3, 4)])}
    site = site_of(random_plan(rng, dialect, profile), MODELS[dialect], numbers)
    assert impossibilities(site) == []
    return site


def with_breakout(rng, site, breakout):
    """Some of the lanes are managed."""
    leaf, lanes = site.switches["Leaf1"], lanes_of(breakout)
    ports = sort_ports({*leaf.ports, *(lane for lane in lanes if rng.random() < 0.7)})
    leaf = replace(leaf, ports=ports, speeds=lanes, breakout=breakout)
    return replace(site, switches={**site.switches, "Leaf1": leaf})


def _split_by_hand(box, dialect, breakout):
    lines = [
        f"port split dimension interface {port} split-type {port.gbps // gbps}*{gbps}GE"
        for port, gbps in breakout.items()
    ]
    refresh = ["port split refresh"] * (dialect == "V200" and bool(lines))
    box.type(["system-view", "sysname Leaf1", *lines, *refresh, "commit", "return"])


def _priorities(state):
    return bool(state.pfc_ports), {name: list(profile) for name, profile in state.profiles.items()}


def _judge_keeping(box, site, part):
    """A priority that comes or goes takes its deadlock settings with it."""

    def kept():
        return [line for line in text_of(box) if re.match(KEPT_LINES[part], line)]

    site = replace(site, plan=site.plan.model_copy(update={"keep": (part,)}))
    switch, start, before = site.switches["Leaf1"], text_of(box), kept()
    if any(each.severity == "error" for each in plan_change(site, switch, read(box), prune=True).findings):
        return
    change = converge(box, site, prune=True)
    if part != "pfc.deadlock" or _priorities(change.running) == _priorities(change.wanted):
        assert kept() == before, f"`keep: [{part}]` did not keep it"
    send(box, switch, change.rollback)
    assert text_of(box) == start, f"the rollback did not restore A, with `keep: [{part}]`"


def judge_pair(dialect, seed):
    rng = random.Random(f"{dialect} {seed}")
    readings = [reading for reading in READINGS if rng.random() < 0.3]
    profile = rng.choice([None, None, "ROCE"])  # one for both: a profile that the plan stops naming stays
    first, second = random_site(rng, dialect, profile), random_site(rng, dialect, profile)
    readings.append(ManualReading.DEADLOCK_NEEDS_SHUTDOWN)
    cabled = sorted({*first.switches["Leaf1"].ports, *second.switches["Leaf1"].ports})
    box, fresh, bare = (lone_switch(MODELS[dialect], cabled, FOREIGN, readings) for _ in range(3))
    # B splits all that A does, since a split that the inventory stops naming stays.
    splits = {
        Port(port): rng.choice(gbps) for port, gbps in SPLITTABLE[dialect].items() if rng.random() < 0.3
    }
    early = {port: gbps for port, gbps in splits.items() if rng.random() < 0.5}
    first, second = with_breakout(rng, first, early), with_breakout(rng, second, splits)

    converge(box, first)
    state_a = text_of(box)
    change = converge(box, second, prune=True)
    converge(fresh, second)
    assert text_of(box) == text_of(fresh), "B over A differs from B on a factory switch"

    send(box, change.switch, change.rollback)
    assert text_of(box) == state_a, "the rollback did not restore A"

    if rng.random() < 0.5:
        _judge_keeping(box, second, rng.choice(list(KEPT_LINES)))

    converge(box, first, remove=True)
    _split_by_hand(bare, dialect, early)
    assert text_of(box) == text_of(bare), "foreign configuration moved"
