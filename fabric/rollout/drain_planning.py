"""How each switch that goes out of service is drained, or why it cannot be."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from fabric.findings import Finding, Place
from fabric.journal.history import Standing
from fabric.observe import collect
from fabric.rollout import steering
from fabric.rollout.crew import Crew
from fabric.rollout.live_cables import neighbours
from fabric.rollout.preflight import Preflights
from fabric.rollout.redundancy import Redundancy
from fabric.rollout.steering import NO_DRAIN, CannotDrainError, Drain
from fabric.site.model import Site
from fabric.vrp.commands import CONFIGURATION
from fabric.vrp.routing import Routing


def unjudged_ports(site: Site, host: str, method: str) -> set[str]:
    """Routing does not steer what a server sends, so only a hook is held to those ports as well."""
    cables = site.cables[host].items() if method != "hooks" else ()
    return {str(port) for port, link in cables if link.other(host).host in site.servers}


def plan_drains(
    site: Site,
    standings: Mapping[str, Standing],
    hosts: Collection[str],
    read: Callable[[Collection[str]], Mapping[str, str]],
    command: str = "apply",
) -> tuple[dict[str, Drain], list[Finding]]:
    """`read` gives configurations. `NO_DRAIN` sends nothing, but still waits for the switch's peers."""
    method = site.plan.rollout.drain
    drains = {host: Drain.journalled(old) for host in hosts if (old := standings[host].drain)}
    fresh = [host for host in hosts if host not in drains]
    if not fresh or method == "none":
        return drains | dict.fromkeys(fresh if command == "reboot" else (), NO_DRAIN), []
    findings = []
    fabric = Redundancy(site)
    near = neighbours(site, fresh) & site.switches.keys() if method in ("bgp", "maintenance") else ()
    routings = {host: Routing(text) for host, text in read({*fresh, *near}).items()}
    for host in fresh:
        where = (Place(host),)
        nics = fabric.nics_on[host] if method != "hooks" else ()
        try:
            if alone := sorted(nic for nic in nics if len(fabric.nics[nic]) == 1):
                if command == "drain":
                    raise CannotDrainError(f"no routing can drain the switch, since {alone[0]} has no other")
                drains[host] = NO_DRAIN
                findings.append(Finding("partly-drained", "warning", _UNDRAINED, where=where))
                continue
            findings += [Finding("partly-drained", "warning", _BONDED, where=where)] * bool(nics)
            if not (routing := routings.get(host)):  # it is not racked yet
                drains[host] = Drain(method)
                continue
            drains[host] = steering.plan_drain(method, site.switches[host], routing)
            steering.require_return(routing)
            cables = Counter(link.other(host).host for link in site.cables[host].values())
            around = {name: (routings[name], count) for name, count in cables.items() if name in routings}
            steering.require_heeded(method, routing, around)
        except CannotDrainError as error:
            findings += (replace(each, where=where) for each in error.findings)
    return drains, findings


_UNDRAINED = "the switch goes out without a drain, since some of its servers have no other"
_BONDED = (
    "a drain moves only the traffic towards the switch's servers; they send to it until its links go down"
)


def configurations(crew: Crew, found: Preflights, hosts: Collection[str]) -> dict[str, str]:
    """One that cannot be read is left to the proof by counters, and counts as dead for the waves."""

    def task(host: str) -> str:
        session = crew.fleet.session(crew.site.switches[host])
        return collect.read(session, [CONFIGURATION]).outputs[CONFIGURATION]

    unread = [host for host in crew.site.switches if host in hosts and host not in found]
    texts, _ = crew.each("Reading the neighbours", unread, task)
    return texts | {host: found[host].configuration for host in hosts if host in found}


def still_drained(crew: Crew, released: Collection[str]) -> Iterator[Finding]:
    for host, standing in crew.history.standings.items():
        if standing.drain and host not in released:
            message, help = "the switch is drained, and stays so", "`fabricc undrain` gives it traffic again"
            yield Finding("drained", "warning", message, help, (Place(host),))
