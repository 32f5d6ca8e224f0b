"""How a command is declared: its patterns, its views, and who may run it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Literal, NamedTuple, TypeVar

from fabric.lab.grammar import Grammar
from fabric.lab.models import Dialect

Function = TypeVar("Function", bound=Callable[..., Any])
Kind = Literal["setting", "interface", "action"]

PORT = ("port", "group")
PORT_OR_TRUNK = (*PORT, "trunk")
ANY_INTERFACE = (*PORT_OR_TRUNK, "logical")
CONFIGURATION_VIEWS = (
    *("system", *ANY_INTERFACE, "domain", "profile", "uplinks", "drop"),
    *("low-latency", "ai-service", "ai-ecn", "vlan"),
    *("bgp", "family", "ospf", "route-policy", "maintenance"),
)
ALL_VIEWS = ("user", *CONFIGURATION_VIEWS)


class Command(NamedTuple):
    # setting: (edit, **arguments); interface: (edit, interface, **arguments) -> interface;
    # action: (terminal, **arguments) -> output
    kind: Kind
    run: Callable[..., Any]
    patterns: tuple[str, ...]
    views: tuple[str, ...]
    only: frozenset[str]  # exists where the switch has one of these tags; everywhere if empty
    level: int
    question: str | None = None


class Commands(list[Command]):
    """A module's commands. Patterns may name fields of the dialect: `queue=0-{top_lossless}`."""

    def setting(
        self, view: str, *patterns: str, only: str = "", level: int = 2, question: str | None = None
    ) -> Callable[[Function], Function]:
        """A line that edits the candidate, or enters a view."""
        return self._declare("setting", patterns, (view,), only, level, question)

    def interface(
        self, *patterns: str, views: tuple[str, ...] = PORT, only: str = ""
    ) -> Callable[[Function], Function]:
        """A line that edits one interface, or each member of a group."""
        return self._declare("interface", patterns, views, only, level=2)

    def action(
        self, *patterns: str, views: tuple[str, ...] = ALL_VIEWS, only: str = "", level: int = 1
    ) -> Callable[[Function], Function]:
        """A line that acts at once."""
        return self._declare("action", patterns, views, only, level)

    def _declare(
        self,
        kind: Kind,
        patterns: tuple[str, ...],
        views: tuple[str, ...],
        only: str,
        level: int,
        question: str | None = None,
    ) -> Callable[[Function], Function]:
        def declare(function: Function) -> Function:
            self.append(Command(kind, function, patterns, views, frozenset(only.split()), level, question))
            return function

        return declare


class CommandTable:
    """Several modules' commands. It hashes by identity, which keeps `grammars` quick."""

    def __init__(self, *modules: Commands) -> None:
        self.commands = [command for module in modules for command in module]


@lru_cache(maxsize=128)
def grammars(table: CommandTable, dialect: Dialect, tags: frozenset[str]) -> dict[str, Grammar[Command]]:
    """Each view's grammar on a switch that has these tags."""
    present = [command for command in table.commands if not command.only or command.only & tags]
    limits = dialect._asdict()
    return {
        view: Grammar(
            (pattern.format(**limits), command)
            for command in present
            if view in command.views
            for pattern in command.patterns
        )
        for view in ALL_VIEWS
    }
