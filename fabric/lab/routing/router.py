"""What one switch's configuration says about routing."""

import re
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import ip_address, ip_interface, ip_network
from typing import NamedTuple

from fabric.lab.config import Config
from fabric.lab.stanzas import Lines, body, headers, settings

FAMILIES = (4, 6)
MAX_MED = 4294967295
_ANY = str(ip_address(0))


class Offer(NamedTuple):
    """What a switch does to the routes that it advertises to a peer."""

    denied: bool = False
    prepended: tuple[str, ...] = ()
    med: int | None = None
    preference: int | None = None  # reaches iBGP peers only


def value(lines: Iterable[str], pattern: str) -> str | None:
    """The group of the first line that matches, or an empty text if the line leaves it out."""
    return next((found[1] or "" for line in lines if (found := re.fullmatch(pattern, line))), None)


def address_of(word: str) -> str | None:
    """An address as a switch prints it; None for a group's name."""
    try:
        return str(ip_interface(word).ip).upper()
    except ValueError:
        return None


def subnet_of(address: str, mask: str = "") -> str | None:
    try:
        return str(ip_network(f"{address}/{mask}", strict=False))
    except ValueError:
        return None


class Router:
    def __init__(self, config: Config) -> None:
        self.config = config
        bgp = next((line for line in headers(config, "bgp") if len(line.split()) == 2), "")
        self.number = bgp.removeprefix("bgp ")
        self.bgp = settings(config, bgp)
        self.families = {family: settings(config, bgp, f"ipv{family}-family unicast") for family in FAMILIES}
        self.ospf = next((line for line in headers(config, "ospf") if "vpn-instance" not in line), "")
        self.maintenance = settings(config, "maintenance")
        self.addresses = {
            address: name
            for name, interface in config.interfaces.items()
            for line in interface.lines
            if line.startswith(("ip address ", "ipv6 address ")) and (address := address_of(line.split()[2]))
        }
        self.subnets = {
            subnet_of(*line.split()[2:4])
            for name, interface in config.interfaces.items()
            for line in interface.lines
            if name.startswith("Vlanif") and line.startswith("ip address ")
        } - {None}
        self.peers: dict[str, str] = {}  # each address, as it was typed
        self._about: dict[tuple[int, str], Lines] = {}
        for family, lines in ((0, self.bgp), *self.families.items()):
            for _, peer, rest in (line.split(maxsplit=2) for line in lines if re.match(r"peer \S+ \S", line)):
                self._about[family, peer] = (*self._about.get((family, peer), ()), rest)
                if address := address_of(peer):
                    self.peers[address] = peer
        named = value((*self.bgp, self.ospf), r"(?:ospf \d+ )?router-id (\S+)")
        self.id = named or next((one for one in self.addresses if "." in one), _ANY)

    def about(self, address: str, family: int = 0) -> Lines:
        """What follows `peer X` in the BGP view or a family: the peer's own lines, then its group's."""
        peer = self.peers.get(address, "")
        group = value(self._about.get((0, peer), ()), r"group (\S+)") or ""
        return self._about.get((family, peer), ()) + self._about.get((family, group), ())

    def peer_number(self, address: str) -> str:
        return value(self.about(address), r"as-number (\S+)") or self.number

    def exchanges(self, address: str, family: int) -> bool:
        """IPv4 peers are enabled by themselves."""
        if address not in self.peers or f"undo peer {self.peers[address]} enable" in self.families[family]:
            return False
        return "enable" in self.about(address, family) or (family == 4 and "." in address)

    def ignores(self, address: str) -> bool:
        return "shutdown" in self.bgp or "ignore" in self.about(address)

    def update_interval(self, address: str, family: int) -> int:
        default = 15 if self.peer_number(address) == self.number else 30
        return int(value(self.about(address, family), r"route-update-interval (\d+)") or default)

    def offer(self, address: str, family: int, starting: bool) -> Offer:
        policy = value(self.about(address, family), r"route-policy (\S+) export")
        offer = self._policy(policy) if policy else Offer()
        lines = self.about(address)
        everyone = {"graceful-shutdown all-peer", "graceful-shutdown manual-activate"} <= set(self.bgp)
        armed = value(lines, r"graceful-shutdown( \S+ \d+)?")
        if everyone or (armed is not None and "graceful-shutdown manual-activate" in lines):
            how, amount = (armed or "local-preference 0").split()
            if how == "as-prepend":
                offer = offer._replace(prepended=offer.prepended + (self.number,) * int(amount))
            else:
                offer = offer._replace(preference=int(amount))
        if starting or f"advertise bgp ipv{family}-family unicast lowest-priority enable" in self.maintenance:
            offer = offer._replace(med=MAX_MED, preference=0)
        return offer

    def _policy(self, name: str) -> Offer:
        """The fabric's prefixes are taken to match each `if-match` that permits, and none that denies."""
        for node in sorted(
            headers(self.config, f"route-policy {name}"), key=lambda line: int(line.split()[-1])
        ):
            lines = settings(self.config, node)
            if node.split()[2] == "permit":
                med, preference = (
                    value(lines, rf"apply {what} (\d+)") for what in ("cost", "local-preference")
                )
                path = tuple((value(lines, "apply as-path (.*) additive") or "").split())
                return Offer(False, path, int(med) if med else None, int(preference) if preference else None)
            if not any(line.startswith("if-match") for line in lines):
                break
        return Offer(denied=True)

    def area(self, interface: str) -> str | None:
        """The OSPF area of an interface, by its own line or by a `network` statement."""
        if not self.ospf:
            return None
        if area := value(self.config.interfaces[interface].lines, r"ospf enable (?:\d+ )?area (\S+)"):
            return area
        own = [ip_address(address) for address, name in self.addresses.items() if name == interface]
        for word, *rest in map(str.split, body(self.config, self.ospf)):
            if word == "area":
                area = rest[0]
            elif word == "network":
                with suppress(ValueError):
                    network = ip_network(f"{rest[0]}/{32 if rest[1] == _ANY else rest[1]}", strict=False)
                    if any(address in network for address in own):
                        return area
        return None

    def startup_seconds(self, family: int | None) -> float:
        """How long after a boot a BGP family, or else OSPF, keeps traffic away by itself."""
        if family:
            found = value(
                self.families[family], r"advertise lowest-priority on-startup(?: delay-time (\d+))?"
            )
        else:
            found = value(settings(self.config, self.ospf), r"stub-router on-startup(?: (\d+))?.*")
        return 0 if found is None else float(found or ("inf" if family else 500))

    @property
    def static_next_hops(self) -> list[str]:
        """Any static route but a default one is taken to cover the other leaves."""
        routes = (line.split()[2:] for line in headers(self.config, "ip route-static"))
        return [word for first, *rest in routes if first not in (_ANY, "vpn-instance") for word in rest]

    @property
    def stub(self) -> bool:
        plain = value(settings(self.config, self.ospf), r"(stub-router)(?! on-startup).*")
        return bool(plain) or "ospf advertise max-cost" in self.maintenance

    @property
    def stub_subnets(self) -> bool:
        return bool(value(settings(self.config, self.ospf), r"stub-router (include-stub).*"))
