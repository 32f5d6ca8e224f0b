"""The traffic policies and filters that act on each port, with their classifiers, behaviours and ACLs."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

Lines = tuple[str, ...]

BINDINGS = ("traffic-policy ", "traffic-filter ", "traffic-redirect ")  # the last is never followed
_POLICY = re.compile(r"traffic-policy (\S+)(?: global(?: slot (\d{1,3}))?)? (inbound|outbound)\b.*")
_FILTER = re.compile(
    r"traffic-filter ((?:ipv6 )?acl \S+)(?: global(?: slot (\d{1,3}))?)? (inbound|outbound)\b.*"
)
_PAIR = re.compile(r"classifier (\S+) behavior (\S+)(?: precedence (\d{1,9}))?.*")
_ACL = re.compile(r"acl (ipv6 )?(?:name |number )?(\S+)(?: .*?(\d+)?)?")
_PORT = re.compile(r"interface (\d+GE([\d]+)[\d/:]+|Eth-Trunk\d+)")
_VLANS = re.compile(r"port (?:default vlan|trunk allow-pass vlan|hybrid (?:un)?tagged vlan) (.+)")
_NAMES = re.compile(r"(\d+GE[\d/:]+|Eth-Trunk\d+)")


class Classifier(NamedTuple):
    condition: str  # what follows `if-match`
    rules: Lines | None = None  # of the ACL that it names, if the configuration has that


class Clause(NamedTuple):
    """A classifier and its behaviour."""

    matches: tuple[Classifier, ...]
    needs_all: bool = False
    actions: Lines = ()


class Binding(NamedTuple):
    label: str  # such as "`traffic-policy p inbound` in VLAN 10"
    inbound: bool
    clauses: tuple[Clause, ...] | None  # in order; None if a part is not defined
    whole_port: bool = True  # otherwise it sees only some of the port's VLANs or sub-interfaces


def lines_of(body: str) -> Lines:
    lines = (" ".join(line.split()) for line in body.split("\n"))
    return tuple(line for line in lines if line and line[0] not in "#~")


class Blocks:
    """A configuration's blocks, by their first line."""

    def __init__(self, bodies: Mapping[str, str]) -> None:
        self.lines = {head: lines_of(body) for head, body in bodies.items()}
        self._acls = {
            f"{found[1] or ''}acl {name}": tuple(line for line in lines if line.startswith("rule "))
            for head, lines in self.lines.items()
            if (found := _ACL.fullmatch(head))
            for name in found.group(2, 3)
        }
        self._bound: dict[tuple[Lines, str], tuple[Binding, ...]] = {}

    def bindings(self, lines: Lines, place: str) -> tuple[Binding, ...]:
        lines = tuple(line for line in lines if line.startswith(BINDINGS))
        if (lines, place) not in self._bound:
            self._bound[lines, place] = tuple(
                Binding(f"`{line}`{place}", "outbound" not in line.split(), self._clauses(line))
                for line in lines
            )
        return self._bound[lines, place]

    def _clauses(self, line: str) -> tuple[Clause, ...] | None:
        if found := _FILTER.fullmatch(line):
            return (Clause((self._match(found[1]),)),)
        found = _POLICY.fullmatch(line)
        if not found or (pairs := self.lines.get(f"traffic policy {found[1]}")) is None:
            return None
        ordered = sorted(filter(None, map(_PAIR.fullmatch, pairs)), key=lambda pair: int(pair[3] or 0))
        clauses = [self._clause(pair[1], pair[2]) for pair in ordered]
        return None if None in clauses else tuple(filter(None, clauses))

    def _clause(self, classifier: str, behaviour: str) -> Clause | None:
        actions = self.lines.get(f"traffic behavior {behaviour}")
        for kind in (" type or", " type and", ""):
            lines = self.lines.get(f"traffic classifier {classifier}{kind}")
            if lines is not None and actions is not None:
                conditions = (line[9:] for line in lines if line.startswith("if-match "))
                return Clause(tuple(map(self._match, conditions)), kind == " type and", actions)
        return None

    def _match(self, condition: str) -> Classifier:
        return Classifier(condition, self._acls.get(condition))


def bindings_by_port(blocks: Blocks) -> Iterator[tuple[str, tuple[Binding, ...]]]:
    """For each port and trunk, in the order in which they win a conflict."""
    wider = {
        head: bound
        for head, lines in blocks.lines.items()
        if not _PORT.fullmatch(head) and (bound := blocks.bindings(lines, f" under `{head}`"))
    }
    system = [head for head in blocks.lines if head.startswith(BINDINGS)]
    for head, lines in blocks.lines.items():
        if not (port := _PORT.fullmatch(head)):
            continue
        in_slot = tuple(line for line in system if _reaches_slot(line, port[2]))
        scoped = [
            (scope, binding._replace(whole_port=whole))
            for scope, bound in wider.items()
            if (whole := _covers(blocks, scope, port[1], lines)) is not None
            for binding in bound
        ]
        yield (
            port[1],
            (
                *(binding for scope, binding in scoped if "." in scope),
                *blocks.bindings(lines, ""),
                *(binding for scope, binding in scoped if "." not in scope),
                *blocks.bindings(in_slot, ""),
            ),
        )


def _reaches_slot(line: str, slot: str | None) -> bool:
    """A trunk has no slot: its members get the system's policies."""
    only = re.search(r" global slot (\d+)", line)
    return slot is not None and (not only or slot == only[1])


def _covers(blocks: Blocks, scope: str, port: str, lines: Lines) -> bool | None:
    """Whether a block's policy sees all of a port's traffic or only some; None if it sees nothing."""
    if scope.startswith(f"interface {port}."):
        return False
    if vlan := re.fullmatch(r"(?:vlan |interface Vlanif)(\d{1,4})", scope):
        return _carries(lines, frozenset({int(vlan[1])}))
    if scope.startswith("ip vpn-instance "):
        binding = f"ip binding {scope[3:]}"
        users = [head for head, own in blocks.lines.items() if binding in own]
        through = {_covers(blocks, user, port, lines) for user in users} - {None}
        return True if binding in lines else max(map(bool, through), default=None)
    if scope.startswith("qos group "):
        return _in_group(blocks.lines[scope], port, lines)
    return False if scope.startswith(("bridge-domain ", "interface Vbdif")) else None


def _in_group(group: Lines, port: str, lines: Lines) -> bool | None:
    partly = None
    for member in (line for line in group if line.startswith("group-member ")):
        if member.startswith("group-member vlan "):
            covered = _carries(lines, _numbers(member))
        elif member.startswith("group-member interface ") and " to " not in member:
            covered = port in _NAMES.findall(member) or None
        else:
            covered = False  # by address, or by a range
        if covered:
            return True
        partly = partly if covered is None else False
    return partly


def _carries(lines: Lines, vlans: frozenset[int]) -> bool | None:
    if "undo portswitch" in lines or any(line.startswith("eth-trunk ") for line in lines):
        return None
    own = _numbers(", ".join(found[1] for found in map(_VLANS.fullmatch, lines) if found)) or {1}
    if not own.isdisjoint(vlans):
        return own <= vlans
    native = "port link-type trunk" in lines and "undo port trunk allow-pass vlan 1" not in lines
    return False if native and 1 in vlans else None


@lru_cache(maxsize=256)  # `all` is 4,094 numbers, for each port and each VLAN with a policy
def _numbers(text: str) -> frozenset[int]:
    spans = re.findall(r"\b(\d{1,4})(?: to (\d{1,4}))?", text.replace("all", "1 to 4094"))
    return frozenset(number for first, last in spans for number in range(int(first), int(last or first) + 1))
