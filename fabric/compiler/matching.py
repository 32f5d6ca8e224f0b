"""Whether a classifier picks out RoCE packets of one DSCP: yes, no, or None where that cannot be decided."""

import re
from collections.abc import Iterable
from typing import Literal

from fabric.site.spellings import DSCP_NAMES
from fabric.vrp.traffic_policies import Classifier, Clause

Outcome = Literal["match", "deny", "miss"]  # an ACL's `deny` drops, whatever the behaviour says

_ROCE_PORT = 4791
_RULE = re.compile(r"rule (?:\d+ )?(?:name \S+ )?(permit|deny)\b ?(.*)")
_OTHER_PROTOCOL = re.compile(r"(?!17\b)(?:tcp|icmp|icmpv6|igmp|gre|ospf|ipinip|\d+)\b")
_TERM = re.compile(r"\S+-port range \S+ \S+|\S+-port \S+ \S+|(?:dscp|source|destination) \S+|\S+")


def dscp_of(word: str) -> int | None:
    return int(word) if re.fullmatch(r"[0-5]?[0-9]|6[0-3]", word) else {"default": 0, **DSCP_NAMES}.get(word)


def outcomes(clause: Clause, dscp: int) -> set[Outcome]:
    """All that may happen to such a packet."""
    each = [_outcomes(match, dscp) for match in clause.matches]
    possible: set[Outcome] = {outcome for own in each for outcome in own}
    if not each or (clause.needs_all and {"miss"} in each):
        return {"miss"}
    if not clause.needs_all and any("miss" not in own for own in each):
        possible.discard("miss")
    return possible - {"match"} if {"deny"} in each and clause.needs_all else possible


def _outcomes(match: Classifier, dscp: int) -> set[Outcome]:
    words = match.condition.removeprefix("ipv6 ").split()
    found: set[Outcome]
    if words[0] == "acl":
        found = {"match", "deny", "miss"} if match.rules is None else _through_acl(match.rules, dscp)
    elif words[0] == "dscp" and None not in (values := set(map(dscp_of, words[1:]))):
        found = {"match" if dscp in values else "miss"}
    else:
        found = {"match"} if words == ["any"] else {"match", "miss"}
    return found | {"miss"} if match.condition.startswith("ipv6 ") else found


def _through_acl(rules: Iterable[str], dscp: int) -> set[Outcome]:
    found: set[Outcome] = set()
    for rule in filter(None, map(_RULE.fullmatch, rules)):
        terms = {_holds(term, dscp) for term in _TERM.findall(rule[2])}
        if False in terms or _OTHER_PROTOCOL.match(rule[2]):
            continue
        found.add("deny" if rule[1] == "deny" else "match")
        if None not in terms:
            return found
    return found | {"miss"}


def _holds(term: str, dscp: int) -> bool | None:
    match term.split():
        case ["ip" | "ipv6" | "udp" | "17" | "logging"] | ["source" | "destination", "any"]:
            return True
        case ["dscp", value] if dscp_of(value) is not None:
            return dscp_of(value) == dscp
        case ["destination-port", operator, *ports]:
            # Only well-known ports print by name, and they are all below RoCE's.
            low, high = (
                int(port) if re.fullmatch(r"[0-9]{1,5}", port) else 0 for port in (ports * 2 or "00")[:2]
            )
            holds = {"eq": low == _ROCE_PORT, "neq": low != _ROCE_PORT, "gt": low < _ROCE_PORT}
            return (holds | {"lt": low > _ROCE_PORT, "range": low <= _ROCE_PORT <= high}).get(operator)
    return None
