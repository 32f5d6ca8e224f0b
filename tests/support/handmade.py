"""Start states that no plan produces, written as a switch prints them, with the lab as the judge."""

import random

from fabric.compiler.diff import differences
from fabric.compiler.planner import plan_change
from fabric.lab.network import lone_switch
from fabric.vrp.config import read_config
from tests.support.convergence import READINGS, converge, random_site, read, send, text_of
from tests.support.sites import MODELS

_THRESHOLDS = {
    "V200": [
        *("xoff dynamic 4", "xoff static 1500 cells", "xoff static 300 kbytes", "hdrm 400 cells"),
        *("xoff dynamic 7 xon offset 30 cells", "guaranteed 20 cells"),
    ],
    "V300-A": ["xon dynamic 3 xoff dynamic 5", "xon static 1 mbytes xoff static 2 mbytes"],
    "V300-B": [
        *("xoff dynamic 5", "xoff dynamic 3 xon offset 12 kbytes", "xoff static 2 mbytes"),
        *("hdrm 1024 kbytes", "guaranteed 5 kbytes"),
    ],
}
_UNMODELLED = ["qos lr cir 95000 kbps outbound", "qos phb marking 8021p disable"]
_SHAPERS = ["qos queue 2 shaping cir 20000 kbps pir 20000 kbps", "qos queue 4 shaping percent cir 10 pir 30"]
_OBJECTS = """\
lldp enable
#
drop-profile marks
 ecn buffer-size low-limit 7000 high-limit 500000 discard-percentage 30
#
drop-profile drops
 color green low-limit 70 high-limit 90 discard-percentage 10
#
drop-profile fabricc
 ecn low-limit 20 high-limit 40 discard-percentage 5
#
diffserv domain ds1
 8021p-inbound 1 phb af4 green
 ip-dscp-inbound 7 phb af1 yellow
#
diffserv domain old
 ip-dscp-inbound 24 phb af4 green
#
dcb ets-profile default
#
"""


def _some(rng, chance, *lines):
    return [line for line in lines if rng.random() < chance]


def _profile(rng, dialect, head):
    queues = sorted(rng.sample(range(6), rng.randint(1, 3)))
    settings = ["turn-off threshold 7"]
    settings += ["deadlock-detect time 5", "deadlock-recovery time 20"] * (dialect != "V300-A")
    settings += ["error-down threshold 9"] * (dialect != "V200")
    own = _some(rng, 0.25, *(f" priority {queue} {setting}" for queue in queues for setting in settings))
    return [head, f" priority {' '.join(map(str, queues))}", *own, "#"]


def _classification(rng):
    trust = rng.choice(["trust dscp", "trust dscp", "trust 8021p inner"])
    return _some(rng, 0.6, trust, f"trust upstream {rng.choice(['ds1', 'ds1', 'old', 'none'])}")


def _queues(rng, dialect, wred):
    drr = sorted(rng.sample(range(7), rng.randint(0, 3)))
    lines = [f"qos drr {' '.join(map(str, drr))}"] * bool(drr)
    lines += _some(rng, 0.7, *(f"qos queue {queue} drr weight {rng.choice([5, 65])}" for queue in drr))
    if not drr and dialect != "V200":
        lines += _some(rng, 0.1, "qos lpq 1", "dcb ets enable default")[:1]
    if "dcb ets enable default" not in lines:
        lines += _some(rng, 0.15, *_SHAPERS)
    for queue in _some(rng, 0.3, *wred):
        lines += [f"qos queue {queue} wred {rng.choice(['marks', 'drops', 'fabricc'])}"]
        lines += _some(rng, 0.7, f"qos queue {queue} ecn") if queue < 6 else []
    for queue in _some(rng, 0.3, 3, 4):
        lines += [f"dcb pfc buffer {queue} {each}" for each in rng.sample(_THRESHOLDS[dialect], 2)]
    binding = rng.choice(["mode manual"] * 3 + ["rdma mode manual", "mode auto"])
    pfc = _some(rng, 0.6, f"dcb pfc enable {binding}") or _some(rng, 0.05, "flow-control")
    return ["lldp tlv-enable dcbx", *_some(rng, 0.1, *_UNMODELLED), *lines, *pfc]


def handmade(rng, dialect):
    """Port 2 is routed, 3 and 4 are a trunk, 5 is shut, and no plan names 20."""
    ai = rng.random() < 0.3
    wred = [] if ai else rng.sample([0, 3, 4, 6], rng.randint(0, 2))
    lines = [*_profile(rng, dialect, "dcb pfc"), *_profile(rng, dialect, "dcb pfc rdma")]
    if dialect == "V300-A":
        lines += _some(rng, 0.4, "dcb pfc deadlock-detect timer 300", *["qos ecn enable"] * (6 not in wred))
    else:
        lines += _some(rng, 0.4, "dcb pfc deadlock-detect interval 100", "dcb pfc dscp-mapping enable slot 1")
    if dialect != "V200":
        lines += ["qos buffer headroom-pool size 2 mbytes slot 1"]
    elif rng.random() < 0.5:
        lines += ["low-latency fabric", *_some(rng, 0.5 + ai, " undo qos dynamic-ecn-threshold enable")]
    lines += ["#", "interface Eth-Trunk7", *(f" {line}" for line in _classification(rng)), "#"]
    usual = _queues(rng, dialect, wred)
    for number in (*range(1, 12), 20):
        own = {2: ["undo portswitch"], 3: ["eth-trunk 7"], 4: ["eth-trunk 7"]}.get(number)
        own = own or ["shutdown"] * (number == 5) + _some(
            rng, 0.2, "jumboframe enable 4400"
        ) + _classification(rng)
        own += usual if rng.random() < 0.7 else _queues(rng, dialect, wred)
        lines += [f"interface 100GE1/0/{number}", *(f" {line}" for line in own), "#"]
    if ai:
        assigned = ["  assign queue 4 model ai_ecn_hpc"] * (dialect != "V200")
        lines += ["ai-service", " #", " ai-ecn", *_some(rng, 0.8, "  ai-ecn enable", *assigned), "#"]
    if members := _some(rng, 0.5, *range(1, 12)) * rng.randint(0, 1):
        lines += ["port-group ALL_using", *(f" group-member 100GE1/0/{number}" for number in members), "#"]
    return _OBJECTS + "\n".join(lines) + "\n"


def _block(box, head):
    return box.configuration().partition(f"\n{head}")[2].partition("\n#")[0]


def _foreign(box, profile):
    heads = ("interface 100GE1/0/20", "dcb pfc rdma", "diffserv domain old", "drop-profile drops")
    kept = (*_UNMODELLED, "8021p-inbound", "flow-control", "dcb ets", "lldp")
    return [_block(box, head) for head in heads if head != f"dcb pfc {profile}"], [
        line for line in text_of(box) if line.strip().startswith(kept)
    ]


def judge_handmade(dialect, seed):
    """False if the change was refused beforehand, as one that the switch would not take."""
    rng = random.Random(f"handmade {dialect} {seed}")
    readings = [reading for reading in READINGS if rng.random() < 0.3]
    box = lone_switch(MODELS[dialect], configuration=handmade(rng, dialect), readings=readings)
    profile = rng.choice([None, None, "rdma"])
    site, flags = (
        random_site(rng, dialect, profile),
        {"prune": rng.random() < 0.5, "remove": rng.random() < 0.15},
    )
    switch, start, foreign = site.switches["Leaf1"], box.configuration(), _foreign(box, profile)
    if any(each.severity == "error" for each in plan_change(site, switch, read(box), **flags).findings):
        return False

    change = converge(box, site, **flags)
    assert _foreign(box, profile) == foreign, "foreign configuration moved"

    send(box, switch, change.rollback)
    assert differences(switch.dialect, read(box).state, read_config(start).state) == []
    assert _spelt_alike(box.configuration()) == _spelt_alike(start), "the rollback did not restore the start"
    return True


def _spelt_alike(text):
    for size in (1, 2):
        text = text.replace(f" {size} mbytes", f" {size * 1024} kbytes")
    return [line for line in text.splitlines() if not line.startswith("!")]
