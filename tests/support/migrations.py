"""A small fabric with a server of each kind, due for a migration, and the judge of its losslessness."""

from contextlib import ExitStack, contextmanager, nullcontext
from types import SimpleNamespace
from unittest.mock import patch

from fabric import api
from fabric.journal.history import History
from fabric.lab.servers.answers import queue_of
from fabric.lab.spec import LabOptions
from fabric.servers.nic import over_ssh, undo
from fabric.transport.shell import Completed
from fabric.twins.lab import build_lab
from tests.support.rollouts import configured, plan, settings
from tests.support.sites import MODELS, make_site
from tests.support.underlay import with_underlay
from tests.support.wireless import Disk, wireless

PORTS = {"gpu": "eth2", "npu": "npu0", "plain": "eth2"}
CABLING = """\
device_a,port_a,device_b,port_b,length_m
Leaf1,100GE1/0/1,gpu,eth2,3
Leaf1,100GE1/0/2,npu,npu0,3
Leaf1,100GE1/0/3,plain,eth2,3
Leaf1,100GE1/0/4,Spine1,100GE1/0/1,3
"""
SECOND_PATH = """\
Leaf1,100GE1/0/5,Spine2,100GE1/0/1,3
Leaf2,100GE1/0/4,Spine1,100GE1/0/2,3
Leaf2,100GE1/0/5,Spine2,100GE1/0/2,3
"""


def roce(dscp, priority, profile=None):
    wanted = plan(priority=priority)
    wanted["classes"]["roce"]["dscp"] = dscp
    wanted["pfc"] |= {"profile": profile} if profile else {}
    return wanted


def site_with(folder, dialect, wanted, routed=False):
    switches = ("Leaf1", "Spine1", *("Leaf2", "Spine2") * routed)
    cabling = CABLING.replace("Leaf1,100GE1/0/3", "Leaf2,100GE1/0/3") + SECOND_PATH if routed else CABLING
    hosts = {name: {"data": {"role": name[:-1].lower(), "model": MODELS[dialect]}} for name in switches}
    for name in switches if routed else ():
        hosts[name]["data"]["routed"] = [f"100GE1/0/{n}" for n in ((4, 5) if "Leaf" in name else (1, 2))]
    for name, nic in {"gpu": "connectx", "npu": "ascend", "plain": "linux"}.items():
        rdma = {} if nic == "ascend" else {"rdma": {"eth2": "mlx5_0"}}
        hosts[name] = {"data": {"role": "server", "nic": nic, **rdma}}
    return make_site(folder, plan=wanted, hosts=hosts, groups=None, cabling=cabling)


class Killed(BaseException):
    pass


class Fabric:
    """Every line to a switch and every command on a server is followed by a look at all that is sent."""

    def __init__(self, folder, dialect, old, new, routed):
        self.old_site, self.site = (
            site_with(folder / "old", dialect, old, routed),
            site_with(folder / "new", dialect, new, routed),
        )
        self.state = self.site.folder / ".fabricc"
        backups = configured(self.old_site)
        backups = with_underlay(self.old_site, backups) if routed else backups
        self.lab = build_lab(self.site, backups, LabOptions(time_scale=20))
        self.servers = {name: server.handler for name, server in self.lab.servers.items()}
        self.watching, self.lossy, self.on_write = False, set(), lambda: None

    def start_jobs(self, dscp, *servers):
        for name in servers or PORTS:
            self.servers[name].traffic(PORTS[name]).jobs = {dscp}

    def look(self, *_):
        for name, port in PORTS.items() if self.watching else ():
            for dscp in self.servers[name].sent_dscps(port):
                hops = [
                    (self.lab.switches[end.device], end.port)
                    for end in self.lab.peers
                    if end.device not in PORTS
                ]
                queues = {queue_of(switch, own, dscp) for switch, own in hops}
                protected = self._paused_on_nic(name, dscp).intersection(
                    *(switch.running.lossless(own) for switch, own in hops)
                )
                if len(queues) > 1 or not queues <= protected:
                    self.lossy.add((name, dscp))

    def _paused_on_nic(self, name, dscp):
        """The priorities whose pause frames stop this DSCP."""
        if name == "npu":
            npu = self.servers[name].npus[0]
            return {
                each for each in range(8) if npu.pfc[each] and npu.prio_tc[each] == npu.dscp_tc.get(dscp, 0)
            }
        netdev = self.servers[name].netdevs["eth2"]
        return {each for each in netdev.dscp.get(dscp, ()) if netdev.pfc[each]}

    def shell(self, _, server):
        def run(command, stdin=""):
            out, err, status = self.servers[server.name](command, stdin)
            self.look()
            return Completed(status, out, err)

        return nullcontext(SimpleNamespace(run=run))

    def everything(self):
        nics = {
            name: (
                [(own.dscp, own.pfc, own.tsa, own.bandwidth, own.mtu) for own in server.netdevs.values()],
                [
                    ([own.dscp_tc.get(d, 0) for d in range(64)], own.prio_tc, own.pfc, own.dcqcn, own.mtu)
                    for own in server.npus.values()
                ],
                sorted(server.disk.files.items()),
                server.enabled_units,
            )
            for name, server in self.servers.items()
        }
        return repr(nics), {name: settings(each.configuration()) for name, each in self.lab.switches.items()}

    def migrate(self, **options):
        return api.apply(self.site, **{"migrate": True, "allow": "shutdown,outage", **options})

    def resume(self, **options):
        return api.apply(self.site, resume=True, **options)

    def rollback(self, *run, **options):
        return api.rollback(self.site, *run, **{"allow": "shutdown,outage", **options})

    def history(self):
        return History(self.state)


@contextmanager
def fabric_of(folder, dialect="V300-B", old=None, new=None, set_up=True, routed=False):
    fabric = Fabric(folder, dialect, old or roce(24, 4), new or roce(26, 3), routed)
    with ExitStack() as stack:
        stack.enter_context(wireless(fabric.lab, fabric.look, Disk(lambda: fabric.on_write())))
        stack.enter_context(patch.object(over_ssh, "shell", fabric.shell))
        for function in (over_ssh.apply_nics, undo.undo_nics):
            stack.enter_context(patch.dict(function.__kwdefaults__, sleep=fabric.lab.advance))
        if set_up:
            assert api.apply_nics(fabric.old_site, allow="shutdown").status == "pass"
            fabric.start_jobs(fabric.old_site.plan.classes["roce"].dscp[0])
            fabric.watching = True
        yield fabric
