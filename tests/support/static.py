"""The example with one small change, as a plan or as backups, and what `check` says about it."""

import yaml

from fabric.checks.static import check
from fabric.vrp.config import read_config
from tests.support.sites import example, example_text, make_site

MODELS = {"A": "CE8851-32CQ8DQ-P", "B": "CE8855-32CQ4BQ"}
PORTS = {"Spine1": 9, "Leaf1": 6, "Leaf2": 6, "Leaf3": 6}
STATIC = "ecn: {mode: static, low_kb: %s, high_kb: %s, probability: 10}"


def merged(base, patch):
    """Key by key; null removes a key."""
    for key, value in patch.items():
        if value is None:
            base.pop(key, None)
        else:
            nested = isinstance(value, dict) and isinstance(base.get(key), dict)
            base[key] = merged(base[key], value) if nested else value
    return base


def changed_site(folder, plan="{}", on=None, rows="", hosts="{}", **files):
    """`on` gives V300 models: one letter for all switches, or two for the leaves and the spine."""
    groups = example("groups")
    for role, letter in zip(("leaf", "spine"), (on or "") * 2, strict=False):
        groups[role]["data"]["model"] = MODELS.get(letter, groups[role]["data"]["model"])
    files = {
        "plan": merged(example("plan"), yaml.safe_load(plan)),
        "groups": groups,
        "hosts": merged(example("hosts"), yaml.safe_load(hosts)),
        "cabling": example_text("cabling") + rows,
    } | files
    return make_site(folder, **files)


def backup(host, on=None):
    """A switch that runs the example's plan."""
    release = "V300R023C00SPC500" if on else "V200R019C10SPC800"
    xoff = {None: f" dcb pfc buffer 4 xoff dynamic {5 if host == 'Spine1' else 6}\n"}.get(on, "")
    ports = "".join(
        f"interface 100GE1/0/{number}\n trust dscp\n trust upstream ds1\n qos drr 0 4\n"
        f" qos queue 0 drr weight 5\n qos queue 4 drr weight 65\n{xoff} dcb pfc enable mode manual\n#\n"
        for number in range(1, PORTS[host] + 1)
    )
    return (
        f"!Software Version {release}\n#\nsysname {host}\n#\n"
        + "dcb pfc dscp-mapping enable slot 1\n#\n" * (on != "A")
        + "qos buffer headroom-pool size 4 mbytes slot 1\n#\n" * (on == "B")
        + "diffserv domain ds1\n ip-dscp-inbound 24 phb af4 green\n ip-dscp-inbound 25 phb cs6 green\n#\n"
        + "dcb pfc\n priority 4\n priority 4 turn-off threshold 5\n#\n"
        + "low-latency fabric\n undo qos dynamic-ecn-threshold enable\n#\n" * (not on)
        + ports
        + "ai-service\n #\n ai-ecn\n  ai-ecn enable\n"
        + "  assign queue 4\n" * bool(on)
        + "#\nreturn\n"
    )


def audit(folder, *edits, on=None, **changes):
    """Each edit is an old and a new text, replaced once in Leaf1's backup."""
    texts = {host: backup(host, on) for host in PORTS}
    for old, new in edits:
        assert old in texts["Leaf1"]
        texts["Leaf1"] = texts["Leaf1"].replace(old, new, 1)
    site = changed_site(folder, on=on, **changes)
    return check(site, None, {host: read_config(text) for host, text in texts.items()})


def found(verdict, code):
    return [finding for finding in verdict.findings if finding.code == code]


def clos_files(leaves, spines, extra=()):
    """Each leaf has one server and one cable to each spine."""
    hosts = {f"S{n}": {"groups": ["spine"]} for n in range(1, spines + 1)}
    rows = ["device_a,port_a,device_b,port_b,length_m,kind"]
    for leaf in range(1, leaves + 1):
        hosts |= {f"L{leaf}": {"groups": ["leaf"]}, f"gpu{leaf}": {"groups": ["server"]}}
        rows.append(f"L{leaf},100GE1/0/20,gpu{leaf},eth2,3,")
        rows += [f"L{leaf},100GE1/0/{n},S{n},100GE1/0/{leaf},30," for n in range(1, spines + 1)]
    return {"hosts": hosts, "cabling": "\n".join([*rows, *extra, ""])}
