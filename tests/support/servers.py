"""Sites with servers of each kind, and emulated servers to judge their commands."""

from ipaddress import ip_address
from shlex import quote
from textwrap import wrap

from fabric.lab.servers.rack import Rack
from fabric.servers.nic.readback import read_port
from fabric.servers.nic.recipes import ASCEND_TOOLS, recipe_of
from tests.support.sites import example, write_site

CABLING_HEADER = "device_a,port_a,device_b,port_b,kind\n"
SWITCH = {"Leaf1": {"hostname": "192.0.2.11", "groups": ["leaf"]}}


def server(number, nic, **data):
    return {"hostname": f"192.0.2.{100 + number}", "data": {"role": "server", "nic": nic, **data}}


def write_mixed_site(folder, **files):
    """`gpu` has a ConnectX, `npu` two Ascend ports, and `plain` a NIC that only `dcb` can set."""
    hosts = {
        "gpu": server(1, "connectx", rdma={"eth2": "mlx5_0"}),
        "npu": server(2, "ascend"),
        "plain": server(3, "linux", rdma={"eth2": "mlx5_0"}),
    }
    ends = ("gpu,eth2", "npu,npu0", "npu,npu1", "plain,eth2")
    cabling = "".join(f"Leaf1,100GE1/0/{port},{end},data\n" for port, end in enumerate(ends, 1))
    return write_site(folder, **{"hosts": SWITCH | hosts, "cabling": CABLING_HEADER + cabling, **files})


def write_ub_site(folder, links):
    """`links` are rows such as `a,npu0,b,npu0`."""
    names = sorted({name for link in links for name in link.split(",")[::2]})
    hosts = {name: server(number, "ascend") for number, name in enumerate(names, 1)}
    cabling = CABLING_HEADER + "".join(f"{link},ub\n" for link in links)
    return write_site(folder, hosts=SWITCH | hosts, cabling=cabling)


def plan_with(**classes):
    """The example plan, with keys of its classes replaced, or classes added."""
    plan = example("plan")
    for name, keys in classes.items():
        plan["classes"][name] = plan["classes"].get(name, {}) | keys
    return plan


class Machine:
    """An emulated server without SSH, on a clock that moves only when told."""

    def __init__(self, ports):
        self.now = 0.0
        rdma = {port.name: port.rdma for port in ports if port.rdma}
        names = [port.name for port in ports]
        self.server = Rack(lambda: self.now).add("host", ports[0].kind, rdma, names, "192.0.2.1")

    def as_root(self, command):
        command = f"{ASCEND_TOOLS}/{command}" if command.startswith("hccn_tool") else command
        return self.server(f"sudo -n sh -c {quote(command)}")

    def set_up(self, port):
        for command in (command for step in recipe_of(port).steps for command in step.commands):
            assert self.as_root(command)[1:] == ("", 0), command
            self.now += 10

    def reading(self, port):
        reading = {}
        for command in recipe_of(port).reads:
            output, _, status = self.as_root(command)
            reading |= read_port(command, output, finished=not status)
        return reading

    def transcript(self, port, prompt="root@host:~# "):
        return "".join(f"{prompt}{read}\n{self.as_root(read)[0]}" for read in recipe_of(port).reads) + prompt


def gid_table(*addresses, device="mlx5_0", netdev="eth2"):
    """As `show_gids` prints it: the link-local address first, and each address as v1 and as v2."""
    rows = []
    for address in map(ip_address, ("fe80::1", *addresses)):
        four = address.version == 4
        gid = ":".join(wrap(f"{int(address) | (0xFFFF << 32 if four else 0):032x}", 4))
        for version in ("v1", "v2"):
            rows.append(f"{device}\t1\t{len(rows)}\t{gid}\t{address if four else ''}\t{version}\t{netdev}")
    head = ["$ show_gids", "DEV\tPORT\tINDEX\tGID\tIPv4\tVER\tDEV", "---\t----\t-----\t---\t----\t---\t---"]
    return "\n".join([*head, *rows, f"n_gids_found={len(rows)}", ""])
