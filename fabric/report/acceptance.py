"""The page for a fabric's sign-off: switches and NICs, what was proved, releases, and every cable."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fabric import words
from fabric.findings import Place, Verdict
from fabric.report import headline
from fabric.report.before_after import host_ranges
from fabric.report.document import Report
from fabric.site.model import Link

CABLE_TONES = {"faulty": "error", "unproved": "unknown", "waived": "unjudged", "confirmed": "pass"}
_OUTCOMES = {
    "pass": "Fit for acceptance",
    "warning": "Fit for acceptance, with warnings",
    "fail": "Not fit for acceptance",
    "unknown": "Incomplete: some evidence is missing",
}


@dataclass(frozen=True)
class Acceptance(Report):
    parts: Mapping[str, Verdict] = field(default_factory=dict)  # of the switches, and of the NICs
    cables: Mapping[Link, str] = field(default_factory=dict)  # each with a key of CABLE_TONES


def render(report: Acceptance) -> str:
    from fabric.report.html.page import fill

    cables = Counter(report.cables.values())
    set_aside: dict[tuple[str, tuple[Place, ...]], list[str]] = {}
    for code, reason, where in report.verdict.not_evaluated:
        set_aside.setdefault((reason, where), []).append(code)
    return fill(
        "acceptance",
        report.created,
        report=report,
        headline=headline,
        outcome=_OUTCOMES[headline.tone(report.verdict)],
        scope=_scope(report),
        equipment=_equipment(report),
        cables={result: cables[result] for result in CABLE_TONES if cables[result]},
        set_aside=set_aside,
        tones=CABLE_TONES,
    )


def _scope(report: Acceptance) -> str:
    assert report.site
    judged = set(report.verdict.hosts)
    kinds = (("switch", report.site.switches), ("server", report.site.servers))
    return " and ".join(
        f"{len(judged & hosts.keys()):,} of {words.counted(len(hosts), noun)}" for noun, hosts in kinds
    )


def _equipment(report: Acceptance) -> list[Sequence[str]]:
    """Equal hosts share a row: their names, role, model or kind of NIC, release and result."""
    assert report.site and report.diagnosis
    alike: dict[tuple[str, ...], list[str]] = {}
    for host in report.verdict.hosts:
        if switch := report.site.switches.get(host):
            facts = (str(switch.role), switch.model.name, report.diagnosis.releases.get(host, "not read"))
        else:
            facts = ("server", report.site.servers[host].nic or "", "")
        alike.setdefault((*facts, report.health(host)), []).append(host)
    return [(host_ranges(hosts), *facts) for facts, hosts in alike.items()]
