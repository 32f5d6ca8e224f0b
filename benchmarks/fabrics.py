"""The fabrics and configurations that the benchmarks work on."""

from dataclasses import replace

from fabric.compiler.planner import plan_change
from fabric.lab.network import lone_switch
from fabric.site.clos import Clos
from fabric.site.load import load_site
from fabric.site.starter import init
from tests.support.sites import write_site

MODEL = "CE8850-64CQ-EI"
# 384 leaves, 384 spines and 256 cores, with 12,288 servers.
THOUSAND = Clos(leaves=32, spines=32, servers_per_leaf=32, pods=12, cores=256)
TINY = Clos(leaves=2, spines=2, servers_per_leaf=2)


def clos(folder, planes=1, shape=THOUSAND):
    init(folder, clos=replace(shape, planes=planes))
    return folder


def flat(folder, switches):
    """Switches with 64 managed ports each, and no cabling."""
    data = {"role": "leaf", "model": MODEL, "ports": ["100GE1/0/1-64"]}
    host = {"hostname": "192.0.2.1", "platform": "huawei_vrpv8", "data": data}
    return write_site(folder, hosts={f"leaf{number}": host for number in range(switches)}, cabling=None)


def configured(site, switch):
    """What the lab prints after the compiled commands, with each port described and addressed."""
    box = lone_switch(switch.model.name)
    for stage in plan_change(site, switch, None).stages:
        if not stage.when:
            box.type(stage.commands)
    lines = []
    for line in box.configuration().splitlines():
        lines.append(line)
        if line.startswith("interface 100GE"):
            number = line.rpartition("/")[2]
            lines += [f" description {switch.sysname} port {number}", f" port default vlan 1{number}"]
            lines += [" stp edged-port enable", " lldp tlv-enable dcbx", " device transceiver 100GBASE-FIBER"]
    return "\n".join(lines) + "\n"


def backups(inventory, folder):
    """One for each switch, every one a different text."""
    site, samples = load_site(inventory), {}
    folder.mkdir()
    for switch in site.switches.values():
        if switch.ports not in samples:
            samples[switch.ports] = configured(site, replace(switch, sysname="SAMPLE"))
        (folder / f"{switch.name}.cfg").write_text(samples[switch.ports].replace("SAMPLE", switch.sysname))
    return folder
