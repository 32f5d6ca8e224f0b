"""Seeded trouble on one lab, and whether the first finding names the cable that the lab made ill."""

import random
from dataclasses import replace
from functools import cache

from fabric.checks.live.job import JobPaths, judge_job
from fabric.checks.verify import examine
from fabric.lab.history import LinkHistory
from fabric.lab.scenarios import play
from fabric.lab.spec import End
from fabric.report.document import Report
from fabric.vrp import commands as show
from fabric.vrp.snapshot import ALL_COMMANDS, COUNTER_COMMANDS, READING_COMMANDS, reading_of
from tests.support.jobs import truth

EXPECTED = {
    "healthy": None,
    "dirty-optic": "link-degraded",
    "flapping-link": "link-flapping",
    "hot-uplink": "uplink-imbalance",
    "heavy-marking": "ecn-marks-heavy",
    "slow-receiver": "slow-receiver",
    "came-and-went": "lossless-drop",
}


_STEADY = (*READING_COMMANDS[1:], show.DCB, show.AI_ECN, show.ECN_THRESHOLDS, show.UNSAVED)


@cache
def _steady(fabric):
    """No scenario changes a configuration, so that is read once."""
    snapshots = fabric.snapshots((show.VERSION, *_STEADY))
    return snapshots, {name: reading_of(snapshot) for name, snapshot in snapshots.items()}


def _diagnose(fabric):
    steady, readings = _steady(fabric)
    earlier = fabric.snapshots(COUNTER_COMMANDS)
    fabric.lab.advance(30)
    later = {
        name: replace(fresh, outputs={**steady[name].outputs, **fresh.outputs})
        for name, fresh in fabric.snapshots([each for each in ALL_COMMANDS if each not in _STEADY]).items()
    }
    return examine(fabric.site, later, earlier, read=lambda snapshot: readings[snapshot.host])


def mistakes(fabric, scenario, seed):
    """What `verify` and the answer for a random job get wrong. The lab first forgets its last case."""
    lab, site, dice = fabric.lab, fabric.site, random.Random(f"{scenario} {seed}")
    lab.flapping.clear()
    while lab.dark:
        lab.update_links(lab.switches[lab.dark.pop().device])
    for switch in lab.switches.values():
        switch.meters.clear()
        switch.history = LinkHistory()
    origins = play(lab, scenario, seed)
    lab.advance(dice.uniform(0, 60))
    diagnosis = _diagnose(fabric)
    faults = [each for each in diagnosis.verdict.findings if each.severity != "info"]
    wrong = []
    if not origins:
        wrong += (f"false alarm: {each.message}" for each in faults)
    else:
        end = End(*origins[0][1:3])
        first = faults[0] if faults else None
        named = first and first.where[0] in ((end, lab.peers[end]) if scenario == "flapping-link" else (end,))
        if not (first and named and first.code == EXPECTED[scenario]):
            wrong.append(f"the trouble is at {end}, and the first finding is {first}")
    servers = dice.sample(list(site.servers), min(dice.choice((1, 1, 2, 4, 16)), len(site.servers)))
    job = judge_job(JobPaths(site, servers), diagnosis)
    answer = Report("verify", job.verdict, site, job).network
    expected = truth(lab, () if scenario == "came-and-went" else origins, servers)
    if answer != expected:
        wrong.append(f"the job on {','.join(servers)} is {expected}, and the answer is {answer}")
    return wrong, len(faults), answer
