"""Random jobs on a troubled lab, with the answer that the lab's own cables and meters give."""

import random

from fabric import api
from fabric.lab.scenarios import SCENARIOS, play
from fabric.site.clos import clos_files, rail_pod
from tests.support.observed import Fabric
from tests.support.sites import make_site

PAUSING = ("storm", "slow-receiver", "congested-port", "deadlock")
LOCAL = ("lossless-drops", "dirty-optic", "flapping-link", "hot-uplink", "heavy-marking")
TROUBLES = [name for name in ("healthy", *PAUSING, *LOCAL) if name in SCENARIOS]
BACKGROUND = 100  # pauses a second; healthy traffic in the lab stays below


def rail_site(folder, rails=8, servers=32):
    files = clos_files(rail_pod(rails, servers))
    return make_site(folder, **{name.partition(".")[0]: text for name, text in files.items()})


def truth(lab, origins, servers):
    """For two tiers: a job uses its own cables and, if it spans leaves, all their uplinks."""
    own = {end for end, peer in lab.peers.items() if peer.device in servers}
    leaves = {end.device for end in own}
    spans = len(servers) > 1 and len(leaves) > 1
    up = {
        end
        for end, peer in lab.peers.items()
        if spans and end.device in leaves and peer.device in lab.switches
    }
    used = own | up | {lab.peers[end] for end in up}
    loads = (lab.switches[device].meters[port].rates for device, port in used)
    paused = any(max(load.received, load.sent) > BACKGROUND for load in loads)
    return "at-fault" if paused or any(origin[1:3] in used for origin in origins) else "clear"


def trials(site, trouble, seed, jobs):
    """For each job: its servers, the truth, and the report."""
    fabric, dice = Fabric(site), random.Random(f"jobs {seed}")
    origins = play(fabric.lab, trouble, seed)
    later, earlier = fabric.samples()
    for _ in range(jobs):
        servers = dice.sample(list(site.servers), dice.choice((1, 2, 4, 8, 16)))
        report = api.verify(site, servers=servers, source=later, since=earlier)
        yield servers, truth(fabric.lab, origins, servers), report
