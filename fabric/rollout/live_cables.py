"""Which cables are down right now."""

from collections.abc import Collection, Iterable

from fabric.errors import UnknownError
from fabric.findings import Finding, Place
from fabric.observe import collect
from fabric.rollout.crew import Crew
from fabric.rollout.probes import ports_up
from fabric.site.model import Site
from fabric.vrp import commands as show


def neighbours(site: Site, hosts: Iterable[str]) -> set[str]:
    return {link.other(host).host for host in hosts for link in site.cables[host].values()}


def down_around(crew: Crew, hosts: Collection[str]) -> set[Place]:
    """The ports that are not known to be up, on these switches and on all that could stand in for them.

    Those include switches outside `--limit`. One that cannot be read counts as dead.
    Ports that fabricc left shut, and is about to reopen, count as they were before.
    """
    own = set(hosts)
    near = neighbours(crew.site, own)
    around = own | near | neighbours(crew.site, near)
    switches = {name: switch for name, switch in crew.site.switches.items() if name in around}

    def task(host: str) -> set[str]:
        if host in own:
            return ports_up(crew.contact(host).read(show.INTERFACES))
        return ports_up(collect.read(crew.fleet.session(switches[host]), [show.INTERFACES]))

    up, failures = crew.each("Reading link state", switches, task)
    if blind := [failure for failure in failures if failure.where[0].host in own]:
        raise UnknownError.of(blind)
    ports = (Place(host, port) for host, switch in switches.items() for port in switch.ports)
    return {place for place in ports if place.port not in up.get(place.host, ())} - _left_shut(crew, own)


def drained_ports(crew: Crew, but: Collection[str]) -> set[Place]:
    """A drained switch stands in for no other, though its links are up."""
    drained = (
        host for host, standing in crew.history.standings.items() if standing.drain and host not in but
    )
    return {Place(host, port) for host in drained for port in crew.site.cables.get(host, ())}


def _left_shut(crew: Crew, hosts: Iterable[str]) -> set[Place]:
    ends = set()
    for host in hosts:
        for port, was_up in crew.history.standings[host].shut.items():
            if was_up:
                link = crew.site.cables[host].get(port)
                ends |= {link.a, link.b} if link else {Place(host, port)}
    return ends


def await_links(crew: Crew, hosts: Collection[str], down_before: Collection[Place]) -> list[Finding]:
    """Wait until the cables that were up before these switches went out are up again."""

    def task(host: str) -> list[Place]:
        missing = [
            Place(host, port)
            for port, link in crew.site.cables[host].items()
            if link.a not in down_before and link.b not in down_before
        ]
        for _ in crew.fleet.dialer.polls(crew.settings.reboot_timeout):
            up = ports_up(crew.contact(host).read(show.INTERFACES))
            missing = [place for place in missing if place.port not in up]
            if not missing or crew.operator.interrupt.is_set():
                return []
        return missing

    missing, failures = crew.each("Waiting for links", hosts, task)
    if places := tuple(place for own in missing.values() for place in own):
        message = f"links that were up did not come back within {crew.settings.reboot_timeout:g} s"
        failures.append(Finding("link-not-back", "error", message, "look at the ports and optics", places))
    return failures
