"""The mutation sweep over the inputs of `nic verify` and `link report`."""

import json
import random
from collections import Counter
from pathlib import Path

from fabric.findings import Verdict
from fabric.servers.nic.judge import judge_nics
from fabric.servers.nic.pasted import Paste
from fabric.servers.nic.ports import nic_ports
from fabric.servers.prbs.results import judge_results
from fabric.servers.prbs.saved import read_results
from fabric.site.load import load_site
from tests.support.mutants import mutants, reason_for
from tests.support.servers import Machine, gid_table, write_mixed_site

FOUND, UNEXPLAINED = "a finding", "UNEXPLAINED"
NOT_PASTED = "an optional output is lost, and is listed as not evaluated"
PAIRS = ("on off", "UP DOWN", "dscp pcp", "enable disable", "ets strict", "OS Firmware", "Success Fault")
OPPOSITES = {one: other for pair in PAIRS for one, other in (pair.split(), pair.split()[::-1])}
OPPOSITES |= {"unlimited": "10.0 Gbps", "LOWER_UP": "DORMANT"}

# Tried only on a mutant that loses no setting: so a damaged command line here still has its output read.
HARMLESS = {
    "a command line or prompt, whose output says what it is": r"^(removed: )?\$",
    "a heading, or a line that some releases omit": (
        r"^removed: (DCBX|---|PFC conf)|^«(DCBX|PFC)→|^.{0,12}DEV.*\t|\tVER\t|mapping"
    ),
    "an address, or the place of a GID that is not used": (
        r"^mlx5_0\t1\t(«[0-2]→[0-3]»|[01]\tfe«80→81»|[01]\t.*«1→2»\t|.*\t.*«[0-9]+\.[0-9]→|.*\tv[12]\t.*«)"
        r"|brd|00:53:01"
    ),
    "what `ip link` says besides the name, state and MTU; an MTU that holds the same RoCE MTU": (
        r"^«4→.*: eth2: <|: eth2: <.*(«(BROAD|MULTI)CAST→»|«9000→9001»|mtu 9000 .*«(?!UP→DOWN))"
    ),
    "a DSCP outside the plan moves between lossy priorities, or out of the lossless": (
        r"^prio:«[1-7]→[0-35-7]» dscp:(?!.*2[45],)"
    ),
    "an unplanned priority gets a rate limit, or a strict one another strict class or bandwidth": (
        r"^tc: [12357] .*«unlimited|^removed: tc: .*strict|^tc-bw .*«100→|^prio-tc .*:«[1256]→[2367]»"
    ),
    "the NIC's capabilities, cable length and sizes of buffers, which no plan sets": (
        r"Receive|Cable|macsec-bypass|willing|^(removed: |«)?buffer"
    ),
    "the ECN bits of a TOS": r"«98→99»",
    "a lane's figures that stay healthy; another pattern": (
        r"^[0-3]   .*«[0-9.]+→[0-9.]+»|^\"(error_cnt|error_rate|time)\": \"?«[0-9.]+→[0-9.]+»|PRBS«31→[0-9]+»"
    ),
}


def inputs(folder):
    """By name: a text that passes, and what judges it."""
    site = load_site(write_mixed_site(folder / "site"))
    for host, ports in nic_ports(site, site.servers.values()).items():
        machine = Machine(ports)
        for port in ports:
            machine.set_up(port)
        text = "\n".join(machine.transcript(port, "$ ") for port in ports)
        yield ports[0].kind, (gid_table("192.0.2.9") if host == "gpu" else "") + text, _nic_judge(host, ports)
    lanes = [
        {"lane": lane, "error_cnt": count, "error_rate": f"{count / 3.36e9:.10f}%", "alos": 0, "time": 3000}
        for lane, count in enumerate((900, 130, 410, 55))
    ]
    rule, rows = "-" * 60, ("   ".join(map(str, lane.values())) for lane in lanes)
    table = ["PRBS31 on device 1:", rule, "lane  error count  error rate  alos  time(ms)", rule, *rows, rule]
    document = {"prbs": [{"device": 1, "pattern": "PRBS31", "prbs_result": lanes}]}
    command = "$ mpirun -n 2 --host 192.0.2.1:1,192.0.2.2:1 ascend-dmi -pc -lt crossMesh -ds 3 -dd 1 -q\n"
    yield "link table", command + "\n".join(table), _link_judge(folder / "result.txt")
    yield "link JSON", command + json.dumps(document, indent=2), _link_judge(folder / "result.txt")


def _nic_judge(host, ports):
    def judge(text):
        paste = Paste(host, ports)
        paste.read(Path("pasted.txt"), text)
        return judge_nics({host: ports}, {host: paste.evidence()})

    return judge


def _link_judge(path):
    def judge(text):
        path.write_text(text)
        results, unused = read_results([path])
        return judge_results(results) + Verdict.of(unused)

    return judge


def sweep(folder, share=1.0, seed=0):
    """How many mutants of each input had each outcome, and those that nothing explains."""
    tally, unexplained, chance = Counter(), [], random.Random(seed)
    for name, text, judge in inputs(folder):
        sound = judge(text)
        assert not sound.findings, sound.findings
        for mutant in mutants(text, OPPOSITES):
            if chance.random() >= share:
                continue
            verdict = judge(mutant.text)
            added = {each.reason for each in set(verdict.not_evaluated) - set(sound.not_evaluated)}
            if verdict.findings:
                outcome = FOUND
            elif any(reason.startswith("no output was given") for reason in added):
                outcome = NOT_PASTED
            elif not (outcome := reason_for(mutant, HARMLESS)):
                outcome = UNEXPLAINED
                unexplained.append(f"{name}:{mutant.number}: {mutant}")
            tally[name, outcome] += 1
    return tally, unexplained
