"""Whether traffic has left a switch, and whether the switch is back."""

from collections.abc import Collection, Mapping

from fabric.errors import FabriccError, UnknownError
from fabric.report import wording
from fabric.rollout.contact import Contact
from fabric.rollout.probes import ports_up
from fabric.site.ports import parse_port
from fabric.vrp import commands as show
from fabric.vrp import peers, port_details
from fabric.vrp.routing import Routing

WINDOW_S = 10.0  # long enough to span the pause between two steps of a training job
_CONVERGENCE_S = 120.0  # eBGP spaces its updates by 30 s, on each of several hops

Vitals = Mapping[str, int]  # each link and peer that is up, with the prefixes that it gives


class TrafficStaysError(FabriccError):
    code = "drain-not-proved"


class NotBackError(FabriccError):
    code = "not-back"


def vitals(contact: Contact, routing: Routing) -> Vitals:
    families = (each for each in routing.families if routing.under(routing.bgp, each, pattern="peer .*"))
    bgp = [show.BGP_IPV6_PEERS if "6" in family else show.BGP_PEERS for family in families]
    snapshot = contact.read(show.INTERFACES, *bgp, *[show.OSPF_PEERS] * bool(routing.ospf))
    up = ports_up(snapshot)
    found = {f"the link on {port}": 0 for port in contact.switch.ports if port in up}
    for command in bgp:
        rows = snapshot.rows(command, peers.bgp_peers)
        found |= {f"BGP peer {row.peer}": row.prefixes for row in rows if row.state == "Established"}
    for row in snapshot.rows(show.OSPF_PEERS, peers.ospf_neighbors) if routing.ospf else ():
        if row.state == "Full":
            found[f"OSPF neighbour {row.neighbor} on {row.port}"] = 0
    return found


def await_back(contact: Contact, routing: Routing, before: Vitals, timeout: float) -> None:
    """Raises unless every link, peer and count of prefixes is at least as before."""
    contact.operator.status(f"{contact.switch.name}: waiting for its peers")
    for _ in contact.fleet.dialer.polls(timeout):
        try:
            now = vitals(contact, routing)
            missing = [
                f"{name} gives {now[name]} of {count} prefixes" if name in now else f"{name} is down"
                for name, count in before.items()
                if now.get(name, -1) < count
            ]
        except UnknownError as error:  # just after a boot, a protocol may have nothing to show
            missing = [f"its peers cannot be read ({error})"]
        if not missing:
            return
        if contact.operator.interrupt.is_set():
            break
    raise NotBackError(
        f"the switch is not back as it was: {'; '.join(wording.capped(missing, 4))}",
        "repair that; if it is meant, `fabricc undrain --force` gives a drained switch its traffic anyway",
    )


def await_quiet(contact: Contact, unjudged: Collection[str], below: float, window: float) -> float | None:
    """The busiest port's load in percent, once that is `below`. None if the user interrupts.

    The rates that a switch prints are means over 300 s, so its byte counters are read twice.
    """
    contact.operator.status(f"{contact.switch.name}: waiting for its traffic to leave")
    start, old = _received(contact, unjudged)
    problem = "its byte counters stand still"
    for _ in contact.fleet.dialer.polls(_CONVERGENCE_S + window):
        if contact.operator.interrupt.wait(window):
            return None
        end, new = _received(contact, unjudged)
        if new == old and end - start < WINDOW_S:
            continue  # the switch may not have refreshed them yet
        if any(port not in old or new[port] < old[port] for port in new):
            problem = "its byte counters were cleared, or a link came up"
        else:
            loads = {port: (new[port] - old[port]) * 100 / (end - start) for port in new}
            busiest = max(loads, key=loads.__getitem__, default="")
            if (load := loads.get(busiest, 0)) < below:
                return load
            problem = f"{busiest} still receives {load:.3g}% of its speed, not under {below:g}%"
        start, old = end, new
    raise TrafficStaysError(
        f"the drain is not proved: {problem}",
        "look for static or policy routes towards the switch, and for destinations that have no other path",
    )


def _received(contact: Contact, unjudged: Collection[str]) -> tuple[float, dict[str, float]]:
    """Each port's bytes, in seconds at its full speed. Ports that the inventory lacks carry traffic too."""
    snapshot, switch = contact.read(show.PORT_DETAILS), contact.switch
    rows = {parse_port(row.port): row for row in snapshot.rows(show.PORT_DETAILS, port_details.details)}
    counts: dict[str, float] = {}
    for port in dict.fromkeys(filter(None, (*switch.ports, *rows))):
        row = rows.get(port)
        if port in unjudged or (row and row.in_bytes is None and row.state.upper().endswith("DOWN")):
            continue
        if not row or row.in_bytes is None:
            raise UnknownError(f"the drain is not proved: `{show.PORT_DETAILS}` counts no bytes for {port}")
        counts[port] = row.in_bytes * 8e-9 / (row.gbps or switch.speed(port) or port.gbps / 4)
    return snapshot.taken[show.PORT_DETAILS], counts
