"""Turns what LLDP says into places of the inventory."""

from collections.abc import Mapping
from functools import cached_property

from fabric.findings import Place
from fabric.site.dialects import FACTORY_NAME
from fabric.site.model import Link, Site
from fabric.switch.displays import Neighbor


class Neighbors:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._hosts = {name.lower(): name for name in (*site.servers, *site.switches)}
        self._hosts |= {switch.sysname.lower(): switch.name for switch in site.switches.values()}
        self._hosts.pop(FACTORY_NAME.lower(), None)

    @cached_property
    def planned(self) -> Mapping[Place, Link]:
        """Of every kind: a management cable is no surprise either."""
        return {end: link for link in self._site.links for end in (link.a, link.b)}

    def planned_end(self, near: Place) -> Place | None:
        link = self.planned.get(near)
        return link and (link.b if link.a == near else link.a)

    def is_known(self, place: Place) -> bool:
        return place.host in self._site.switches or place.host in self._site.servers

    def far_end(self, near: Place, row: Neighbor) -> Place:
        """Where LLDP is vague, the cabling gets the benefit of the doubt."""
        planned = self.planned_end(near)
        host = self._host(row.neighbor, planned)
        seen = Place(host, row.neighbor_port)
        if host not in self._site.servers or seen in self.planned:
            return seen
        # A server often gives a MAC address for its port.
        if planned and planned.host == host:
            return planned
        ports = list(self._site.cables[host])
        return Place(host, ports[0]) if planned and len(ports) == 1 else seen

    def _host(self, name: str, planned: Place | None) -> str:
        lowered = name.lower()
        if found := self._hosts.get(lowered) or self._hosts.get(lowered.partition(".")[0]):
            return found
        if planned:
            switch = self._site.switches.get(planned.host)
            expected = (switch.sysname if switch else planned.host).lower()
            shortened = lowered.endswith("...") and expected.startswith(lowered[:-3])
            nameless = name == FACTORY_NAME if switch else lowered.partition(".")[0] in ("", "-", "localhost")
            if shortened or nameless or expected.partition(".")[0] == lowered:
                return planned.host
        return name or "an unnamed device"
