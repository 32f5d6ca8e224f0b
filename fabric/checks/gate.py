"""Whether a rollout may go on. Only what it broke stops it, so a sick fabric can still be repaired."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from fabric.checks.proofs import NOTHING_PROVED
from fabric.findings import Finding, Place, Verdict

# Until a switch has the new plan, it differs from the plan and from its neighbours.
_MISMATCHES = frozenset({"drift", "wrong-queue", "ecn-state-wrong", "link-qos-mismatch", "host-qos-mismatch"})
_STOPPING = ("error", "unknown")


def new_errors(before: Verdict, after: Verdict, reached: Collection[str]) -> list[Finding]:
    """The errors, and the gaps in evidence, that `before` lacks; each with only its new places.

    On switches that are not `reached`, mismatches and gaps are ignored.
    """
    known = {mark for finding in before.findings if finding.severity in _STOPPING for mark in _marks(finding)}
    found = []
    for finding in after.findings:
        if finding.severity not in _STOPPING or finding.code == NOTHING_PROVED:
            continue
        anywhere = finding.severity == "error" and finding.code not in _MISMATCHES
        new = [
            mark[1]
            for mark in _marks(finding)
            if mark not in known and (anywhere or mark[1] is None or mark[1].host in reached)
        ]
        if new:
            whole = finding.code == "pause-storm"
            found.append(finding if whole else replace(finding, where=tuple(filter(None, new))))
    return found


def _marks(finding: Finding) -> Iterator[tuple[str, Place | None]]:
    """What makes a finding the same one later, when its numbers and its victims have changed."""
    if finding.code == "drift" or finding.severity == "unknown":
        cause = finding.message
    else:
        cause = finding.code.replace("deadlock-unrecovered", "deadlock-detected")
    places = finding.where[:1] if finding.code == "pause-storm" else finding.where
    return ((cause, place) for place in places or (None,))
