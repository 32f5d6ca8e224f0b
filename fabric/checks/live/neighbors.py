"""Turns what LLDP says into places of the inventory."""

import re
from collections.abc import Mapping
from functools import cached_property

from fabric.findings import Place
from fabric.site.dialects import FACTORY_NAME
from fabric.site.model import Link, Site
from fabric.vrp.displays import Neighbor

_NO_NAMES = ("", "-", "localhost")
_MAC = re.compile(r"(?:[0-9a-f]{2}[-:.]?){6}", re.IGNORECASE)
# No host name looks like this: a NIC's firmware gives its product, its version or its MAC address.
_FIRMWARE = re.compile(
    rf"\s|fw_version|^{_MAC.pattern}$|^(?:broadcom|bcm\d|mellanox|connectx|bluefield)", re.IGNORECASE
)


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
        if planned and planned.host not in self._site.switches and self.is_anonymous(row.neighbor, planned):
            return planned
        host = self._host(row.neighbor, planned)
        seen = Place(host, row.neighbor_port)
        if host not in self._site.servers or seen in self.planned:
            return seen
        # A server often gives a MAC address for its port.
        if planned and planned.host == host:
            return planned
        ports = list(self._site.cables[host])
        return Place(host, ports[0]) if planned and len(ports) == 1 else seen

    def doubt(self, planned: Place, row: Neighbor) -> str | None:
        """Why a neighbour that fits the planned end still does not prove it."""
        if self.is_anonymous(row.neighbor, planned):
            return "the neighbour gives no host name, or only its NIC's firmware answers"
        only_port = _MAC.fullmatch(row.neighbor_port) and len(self._site.cables.get(planned.host, ())) <= 1
        if row.neighbor_port != planned.port and not only_port:
            return "LLDP names the server, but not the port that the cabling has"
        return None

    def _known(self, name: str) -> str | None:
        return self._hosts.get(name.lower()) or self._hosts.get(name.lower().partition(".")[0])

    def is_anonymous(self, name: str, planned: Place) -> bool:
        if planned.host in self._site.switches:
            return name == FACTORY_NAME
        nameless = name.lower().partition(".")[0] in _NO_NAMES or _FIRMWARE.search(name)
        return bool(nameless) and not self._known(name)

    def _host(self, name: str, planned: Place | None) -> str:
        lowered = name.lower()
        if found := self._known(name):
            return found
        if planned:
            switch = self._site.switches.get(planned.host)
            expected = (switch.sysname if switch else planned.host).lower()
            shortened = lowered.endswith("...") and expected.startswith(lowered[:-3])
            if shortened or self.is_anonymous(name, planned) or expected.partition(".")[0] == lowered:
                return planned.host
        return name or "an unnamed device"
