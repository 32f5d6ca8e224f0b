"""Applying one configuration line to a configuration."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from fabric.lab.config import DEFAULT, Config, Interface
from fabric.lab.errors import Refused, WrongParameter
from fabric.lab.grammar import ParsedLine
from fabric.lab.models import Model
from fabric.lab.ports import physical
from fabric.lab.registry import Command
from fabric.lab.spec import ManualReading

_SUFFIXES = {
    "domain": "dsdomain-{}",
    "profile": "dcb-pfc-{}",
    "drop": "drop-{}",
    "uplinks": "dcb-pfc-uplink-group-{}",
    "low-latency": "low-latency-fabric",
    "ai-service": "ai-service",
    "ai-ecn": "ai-service-ai-ecn",
    "bgp": "bgp",
    "route-policy": "route-policy",
}
_HEADERS = {
    "domain": "diffserv domain {}",
    "profile": "dcb pfc {}",
    "drop": "drop-profile {}",
    "group": "port-group {}",
    "uplinks": "dcb pfc uplink group {}",
    "low-latency": "low-latency fabric",
    "ai-service": "ai-service",
    "ai-ecn": "ai-ecn",
    **dict.fromkeys(("vlan", "bgp", "family", "ospf", "route-policy", "maintenance"), "{}"),
}


class View(NamedTuple):
    kind: str
    name: str = ""
    members: tuple[str, ...] = ()  # of a temporary port group, which has no name; or a BGP family's line

    @property
    def suffix(self) -> str:
        if self.kind in ("user", "system"):
            return ""
        if self.kind == "group":
            return f"-port-group-{self.name}" if self.name else "-port-group"
        if self.kind == "family":
            return f"-bgp-af-{self.members[0].partition('-')[0]}"
        if self.kind in ("vlan", "ospf"):
            return "-" + ("-" if self.kind == "ospf" else "").join(self.name.split()[:2])
        return "-" + _SUFFIXES.get(self.kind, "{}").format(self.name)

    @property
    def header(self) -> str:
        """The line that opens the view's block in a configuration."""
        if self.kind == "profile" and self.name == DEFAULT:
            return "dcb pfc"
        return _HEADERS.get(self.kind, "interface {}").format(self.name).rstrip()

    @property
    def parent(self) -> "View":
        if self.kind == "family":
            return View("bgp", self.name)
        return View("ai-service") if self.kind == "ai-ecn" else USER if self.kind == "system" else SYSTEM

    def exists(self, config: Config) -> bool:
        """False once a rollback or another user has removed what the view edits."""
        match self.kind:
            case "domain":
                return self.name in config.domains
            case "profile":
                return self.name in config.profiles
            case "drop":
                return self.name in config.drop_profiles
            case "uplinks":
                return self.name in config.uplink_groups
            case "group":
                return not self.name or self.name in config.groups
            case "port" | "trunk" | "logical":
                return self.name in config.interfaces
            case "low-latency":
                return config.low_latency is not None
            case "ai-service":
                return config.ai_service is not None
            case "ai-ecn":
                return config.ai_ecn is not None
        return True


USER = View("user")
SYSTEM = View("system")


@dataclass
class Editor:
    """What a configuration command reads and changes."""

    model: Model
    readings: frozenset[ManualReading]
    config: Config
    view: View
    loading: bool = False  # a backup is taken as it is: no order, references or limits
    line: str = ""  # written in full
    port: str = ""  # the interface that the line is being applied to
    outcomes: dict[str, Refused | None] = field(default_factory=dict)  # by member of a group
    pfc_released: set[str] = field(default_factory=set)

    def apply(self, match: ParsedLine[Command]) -> None:
        self.line = match.text
        if match.meaning.kind == "setting":
            match.meaning.run(self, **match.arguments)
        elif self.view.kind != "group":
            self._apply_to(self.view.name, match)
        else:
            view = self.view
            for member in self.config.groups[view.name].members if view.name else view.members:
                try:
                    self._apply_to(member, match)
                    self.outcomes[member] = None
                except Refused as refusal:
                    self.outcomes[member] = refusal

    def _apply_to(self, name: str, match: ParsedLine[Command]) -> None:
        self.port = name
        before = self.config.interfaces[name]
        after = match.meaning.run(self, before, **match.arguments)
        if after != before:
            self.set_interface(name, after)

    def set(self, **changes: Any) -> None:
        self.config = self.config._replace(**changes)

    def set_interface(self, name: str, interface: Interface) -> None:
        self.set(interfaces={**self.config.interfaces, name: interface})

    def require(self, condition: object, message: str) -> None:
        if not condition and not self.loading:
            raise Refused(message)

    def check(self, condition: object, argument: str) -> None:
        if not condition:
            raise WrongParameter(argument)

    def check_slot(self, slot: int) -> None:
        self.check(self.loading or slot in slots(self.config.interfaces), "slot")

    def check_name(self, name: str, longest: int, *reserved: str) -> None:
        """A new object's name may not be too long, nor the start of a reserved word."""
        clashes = any(word.startswith(name.lower()) for word in reserved)
        self.check(self.loading or (len(name) <= longest and not clashes), "name")

    @property
    def interfaces(self) -> Iterable[Interface]:
        return self.config.interfaces.values()


def slots(interfaces: Iterable[str]) -> set[int]:
    return {port.member for port in map(physical, interfaces) if port} or {1}
