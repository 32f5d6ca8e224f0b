"""The routing lines that steer traffic away from a switch, their exact undo, and what would defeat them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple, Self

from fabric.errors import FabriccError
from fabric.journal.store import Event
from fabric.site.model import Switch
from fabric.vrp.commands import Line
from fabric.vrp.routing import DRAIN_NODE, DRAIN_POLICY, Path, Routing

_PREPENDS = 3  # more than any detour through a second leaf adds
_OTHER_MEANS = "choose another `rollout.drain`; with `hooks`, your own program drains the switch"


class CannotDrainError(FabriccError):
    code = "cannot-drain"

    def __init__(self, reason: str, help: str = _OTHER_MEANS) -> None:
        super().__init__(f"{reason}, so nothing was sent", help)


class RoutingLine(NamedTuple):
    path: Path
    replaces: str | None = None  # the line that it displaces, to be put back

    @property
    def undo(self) -> str:
        return f"undo {self.path[-1].removesuffix(' include-stub')}"


class Drain(NamedTuple):
    method: str  # as `rollout.drain`
    edits: tuple[RoutingLine, ...] = ()

    @classmethod
    def journalled(cls, event: Event) -> Self:
        return cls(event["method"], tuple(RoutingLine(tuple(path), old) for path, old in event["edits"]))

    def missing(self, configuration: str) -> list[RoutingLine]:
        paths = Routing(configuration).paths
        return [edit for edit in self.edits if edit.path not in paths]

    def present(self, configuration: str) -> list[RoutingLine]:
        missing = self.missing(configuration)
        return [edit for edit in self.edits if edit not in missing]

    def to_undo(self, configuration: str) -> list[RoutingLine]:
        """Also those that someone has undone without putting the displaced line back."""
        routing = Routing(configuration)
        return [
            edit
            for edit in self.edits
            if edit.path in routing.paths
            or (edit.replaces and not routing.under(edit.path[0], pattern="stub-router.*"))
        ]


NO_DRAIN = Drain("none")


def plan_drain(method: str, switch: Switch, routing: Routing) -> Drain:
    """Raises if this switch cannot be drained that way."""
    if method == "maintenance" and not switch.dialect.maintenance_mode:
        raise CannotDrainError(
            f"no maintenance mode is known on {switch.dialect.name}", "use `bgp`, `ospf` or `hooks`"
        )
    if method not in _METHODS:
        return Drain(method)
    if signs := routing.drain_signs:
        raise unknown_drain(signs)
    if not (edits := tuple(_METHODS[method](switch, routing))):
        needed = {"bgp": "eBGP peer", "ospf": "OSPF process", "maintenance": "BGP or OSPF"}[method]
        raise CannotDrainError(f"`rollout.drain` is `{method}`, but the switch has no {needed}")
    return Drain(method, edits)


def unknown_drain(signs: Sequence[str]) -> CannotDrainError:
    return CannotDrainError(
        f"the switch has `{signs[0]}`, a drain that this journal does not know",
        "undo it from where it was made, or by hand; check `-i` and FABRICC_STATE",
    )


def _prepend(_: Switch, routing: Routing) -> Iterator[RoutingLine]:
    """A longer AS path works between any two AS numbers, where a MED does not."""
    numbers, groups, peers = routing.of_peers("as-number"), routing.of_peers("group"), []
    for family in routing.families:
        for line in routing.under(routing.bgp, family, pattern=r"peer ([\d.]+|\S*:\S*) enable"):
            peer = line.split()[1]
            group = groups.get(peer, peer)
            if (numbers.get(peer) or numbers.get(group, routing.own_as)) == routing.own_as:
                continue
            names = "|".join(map(re.escape, (peer, group)))
            for own in routing.in_bgp(rf"peer ({names}) route-(policy|filter) .* export"):
                raise CannotDrainError(f"the drain would displace the export policy `{own}`")
            peers.append(
                RoutingLine((routing.bgp, family, f"peer {peer} route-policy {DRAIN_POLICY} export"))
            )
    if peers:
        yield RoutingLine((DRAIN_NODE, f"apply as-path {' '.join([routing.own_as] * _PREPENDS)} additive"))
        yield from peers


def _stub_router(switch: Switch, routing: Routing) -> Iterator[RoutingLine]:
    """A leaf's traffic is for its own subnets, which a plain `stub-router` leaves as they are."""
    line = "stub-router include-stub" if switch.role == "leaf" else "stub-router"
    for ospf in routing.ospf:
        yield RoutingLine((ospf, line), *routing.under(ospf, pattern="stub-router on-startup.*"))


def _maintenance(_: Switch, routing: Routing) -> Iterator[RoutingLine]:
    for family in routing.families:
        yield RoutingLine(("maintenance", f"advertise bgp {family} lowest-priority enable"))
    if routing.ospf:
        yield RoutingLine(("maintenance", "ospf advertise max-cost"))


_METHODS = {"bgp": _prepend, "ospf": _stub_router, "maintenance": _maintenance}


def require_return(routing: Routing) -> None:
    """Without a delay, these lines keep traffic away from a switch that is back, until a reset."""
    for line in routing.in_bgp("advertise lowest-priority (on-startup|all-address-family peer-up)"):
        raise CannotDrainError(
            f"`{line}` has no delay and would keep the switch drained afterwards",
            "give the line a delay, or remove it: the drain covers the boot",
        )


def require_heeded(method: str, routing: Routing, neighbours: Mapping[str, tuple[Routing, int]]) -> None:
    """Raises if a neighbour, given with its number of cables to the switch, would go on sending."""
    for name, (other, cables) in neighbours.items():
        numbers = [number for peer, number in other.of_peers("as-number").items() if re.search("[.:]", peer)]
        if routing.own_as == other.own_as or routing.own_as not in numbers:
            continue
        deaf = "(load-balancing|bestroute) as-path-ignore" if method == "bgp" else "load-balancing med-ignore"
        for line in other.in_bgp(deaf):
            raise CannotDrainError(f"{name} has `{line}` and would ignore the drain")
        alone = numbers.count(routing.own_as) <= cables * len(other.families)  # no other switch has that AS
        if method == "maintenance" and alone and not other.in_bgp("compare-different-as-med"):
            raise CannotDrainError(
                f"maintenance mode raises the MED, which {name} does not compare between AS numbers: "
                "the switch could attract all the traffic",
                "use `rollout.drain: bgp`, or give the neighbours `compare-different-as-med`",
            )


def drain_lines(edits: Iterable[RoutingLine]) -> list[Line]:
    return _typed((edit.path[:-1], [*[edit.undo] * bool(edit.replaces), edit.path[-1]]) for edit in edits)


def undrain_lines(edits: Collection[RoutingLine]) -> list[Line]:
    """The policy goes last, once no peer uses it."""
    own = [edit for edit in edits if edit.path[0] != DRAIN_NODE]
    lines = _typed((edit.path[:-1], [edit.undo, *filter(None, [edit.replaces])]) for edit in own)
    return lines + [Line(f"undo route-policy {DRAIN_POLICY}", "")] * (len(own) < len(edits))


def drain_text(drains: Mapping[str, Drain], undrains: Mapping[str, Drain]) -> Iterator[str]:
    """Each switch has its own peers, so its own lines."""
    for host, drain in {**undrains, **drains}.items():
        steps = {"drain, before its wave": drain_lines(drain.edits) if host in drains else []}
        steps["undrain, once it is back"] = undrain_lines(drain.edits)
        for purpose, lines in steps.items():
            if lines:
                typed = ["system-view", *(line.text for line in lines), "commit", "return"]
                yield "\n".join([f"# {host}: {purpose}", *typed, ""])


def unrestored(edits: Iterable[RoutingLine], configuration: str) -> list[str]:
    """The lines that are not as they were before these edits."""
    paths = Routing(configuration).paths
    lost = (edit.replaces for edit in edits if (*edit.path[:-1], edit.replaces) not in paths)
    return [*(edit.path[-1] for edit in edits if edit.path in paths), *filter(None, lost)]


def _typed(commands: Iterable[tuple[Path, list[str]]]) -> list[Line]:
    lines = []
    for heads, group in groupby(commands, key=lambda each: each[0]):
        entries = [_entry(head) for head in heads]
        views = ["", *(entry.view for entry in entries)]
        lines += entries
        lines += (Line(text, views[-1]) for _, texts in group for text in texts)
        lines += (Line("quit", view) for view in reversed(views[:-1]))
    return lines


def _entry(head: str) -> Line:
    match head.split():
        case ["ospf", process, *_]:
            return Line(f"ospf {process}", f"ospf-{process}")
        case [family, "unicast"]:
            return Line(head, f"bgp-af-{family.removesuffix('-family')}")
    return Line(head, head.split()[0])
