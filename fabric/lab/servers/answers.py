"""A server's traffic in the queues of its switch port."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fabric.lab.config import DEFAULT, PHBS, default_mapping
from fabric.lab.servers.roce_flows import PACKETS_PER_S
from fabric.lab.servers.server import EmulatedServer
from fabric.lab.spec import End

if TYPE_CHECKING:
    from fabric.lab.switch import Switch

_TABLE = "ip-dscp-inbound"


def queue_of(switch: Switch, port: str, dscp: int) -> int:
    """By the port's own table, which stands for that of every port."""
    running = switch.running
    interface = running.interfaces[running.interfaces[port].trunk or port]
    if interface.trust != "dscp" and not interface.routed:
        return 0
    domain = running.domains.get(interface.domain or DEFAULT, running.domains[DEFAULT])
    return PHBS.index(dict(domain.entries).get((dscp, _TABLE), default_mapping(_TABLE, dscp)).split()[0])


def answers(switch: Switch, port: str) -> dict[int, tuple[int, int]]:
    """The packets so far, and those a second, by queue."""
    peer = switch.lab.peers.get(End(switch.name, port))
    device = switch.lab.servers.get(peer.device) if peer else None
    server = device.handler if device else None
    if not (peer and isinstance(server, EmulatedServer) and (traffic := server.traffic(peer.port))):
        return {}
    queues = {queue_of(switch, port, dscp) for dscp in server.sent_dscps(peer.port) if switch.is_up(port)}
    counted = traffic.count(queues, switch.timeline.now())
    return {queue: (packets, PACKETS_PER_S * (queue in queues)) for queue, packets in counted.items()}
