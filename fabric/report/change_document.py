"""The one document for a change board: what changes, what it costs, in what order, and the way back."""

import hashlib
import json
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from fabric import words
from fabric.compiler.change import IMPACTS, Change, Impact
from fabric.compiler.hitless import route_steps
from fabric.findings import Finding, Verdict
from fabric.report import before_after, markdown, wording
from fabric.report.before_after import host_ranges
from fabric.report.change_text import paste_text
from fabric.site.model import Site

MEANINGS = {
    "hitless": "no packet is expected to be lost",
    "loss": "lossless traffic can be dropped while the change goes in",
    "shutdown": "ports are shut down and opened again",
    "reboot": "switches reboot",
    "outage": "servers are cut off, or the plan's redundancy is not kept",
}
ROLLBACK = (
    "If a stage fails, `fabricc apply` stops and undoes the run, back to each switch's last reboot. "
    "Afterwards, `fabricc rollback` undoes it. These commands do the same by hand."
)
ROUTE = (
    "This change moves lossless traffic. `fabricc apply --migrate` takes these steps instead. "
    "Plain `fabricc apply` remaps in place, with the impact above and the waves and commands below."
)
DRAIN = (
    "A switch goes out only once its byte counters show that its traffic has left, and is undrained only "
    "once its links, peers and prefixes are back. If traffic stays, it is undrained and the run fails."
)
ROUTE_HEADINGS = ("Step", "What", "On", "Impact")
FACTORY = "the factory's settings; no switch was read"
WAVE_HEADINGS = ("Wave", "Switches", "Impact", "Reboots", "Servers cut off", "Redundancy lost")


def fingerprint(changes: Iterable[Change]) -> str:
    """Of which switch is sent which commands, so that a run can be matched with what was approved."""
    sent = {c.switch.name: [stage.commands for stage in c.stages] for c in changes if c.stages}
    return hashlib.sha256(json.dumps(sent, sort_keys=True).encode()).hexdigest()[:16]


class WaveSummary(NamedTuple):
    hosts: Sequence[str]
    impact: Impact = "hitless"
    servers: Collection[str] = ()  # cut off during the wave
    breaches: Collection[str] = ()  # the rules of redundancy that it breaks
    drained: Collection[str] = ()  # first


@dataclass(frozen=True)
class ChangeDocument:
    site: Site
    changes: Sequence[Change]
    waves: Sequence[WaveSummary]
    verdict: Verdict
    ticket: str = ""
    factory: bool = False
    routing: str = ""  # the commands that drain and undrain

    @cached_property
    def groups(self) -> list[before_after.AlikeChanges]:
        return before_after.groups(self.changes)

    @cached_property
    def changed(self) -> list[str]:
        return [change.switch.name for change in self.changes if change.stages]

    @cached_property
    def allowances(self) -> list[str]:
        needs = {need for change in self.changes for need in change.needs}
        outage = any(wave.servers or wave.breaches for wave in self.waves)
        return [*(impact for impact in IMPACTS[1:] if impact in needs), *["outage"] * outage]

    @property
    def headline(self) -> str:
        if self.verdict.status != "pass":
            return "Incomplete: see the findings before approving"
        if not self.changed:
            return "Nothing to change"
        cost = ", ".join(self.allowances) or "hitless"
        return f"{words.counted(len(self.changed), 'switch')} to change: {cost}"

    @property
    def facts(self) -> list[tuple[str, str]]:
        grave = (each for each in self.verdict.findings if each.severity in ("error", "unknown"))
        blocked = {place.host for each in grave for place in each.where}
        same = [c.switch.name for c in self.changes if not c.stages and c.switch.name not in blocked]
        facts = {
            "Ticket": wording.one_line(self.ticket),
            "Fingerprint": f"`{fingerprint(self.changes)}`" if self.changed else "",
            "Starts from": FACTORY if self.factory else "",
            "Switches that change": host_ranges(self.changed) or "none",
            "Already as planned": host_ranges(same),
            "Unread or refused": host_ranges(host for host in self.site.switches if host in blocked),
        }
        return [(name, value) for name, value in (facts | self._costs()).items() if value]

    def _costs(self) -> dict[str, str]:
        if not self.changed:
            return {}
        cabled = {link.other(host).host for host in self.changed for link in self.site.cables[host].values()}
        cut_off = {server for wave in self.waves for server in wave.servers}
        none = "none" if self.site.fabric_links else "unknown: the inventory has no cabling"
        allow = f" --allow {','.join(self.allowances)}" if self.allowances else ""
        drained = host_ranges(host for wave in self.waves for host in wave.hosts if host in wave.drained)
        return {
            "Drain": drained and f"{drained}, by `{self.site.plan.rollout.drain}`, each before its wave",
            "Impact": "; ".join(f"{each}: {MEANINGS[each]}" for each in self.allowances or ["hitless"]),
            "Servers on these switches": self._servers(cabled) or none,
            "Servers cut off": self._servers(cut_off) or none,
            "Needs": f"`fabricc apply{allow}`",
        }

    def _servers(self, names: Collection[str]) -> str:
        return host_ranges(name for name in self.site.servers if name in names)

    @cached_property
    def route_rows(self) -> list[tuple[str, ...]]:
        return [(str(number), *step) for number, step in enumerate(route_steps(self.site, self.changes), 1)]

    @property
    def wave_rows(self) -> list[tuple[str, ...]]:
        rebooting = {change.switch.name for change in self.changes if "reboot" in change.needs}
        return [
            (
                str(number),
                host_ranges(wave.hosts),
                wave.impact,
                host_ranges(host for host in wave.hosts if host in rebooting) or "none",
                host_ranges(sorted(wave.servers)) or "none",
                "; ".join(sorted(wave.breaches)) or "none",
            )
            for number, wave in enumerate(self.waves, 1)
        ]


def render(
    site: Site,
    changes: Iterable[Change],
    waves: Iterable[WaveSummary],
    format: str,
    findings: Iterable[Finding] = (),
    *,
    ticket: str = "",
    factory: bool = False,
    routing: str = "",
) -> str:
    """As "markdown" or "html". `findings` are those that no change carries, such as an unread switch."""
    changes = list(changes)
    verdict = Verdict.of([*findings, *(finding for change in changes for finding in change.findings)])
    proposal = ChangeDocument(site, changes, list(waves), verdict, ticket, factory, routing)
    if format != "html":
        return "\n\n".join(_markdown(proposal)) + "\n"

    from fabric.report.html.page import fill

    return fill(
        "change",
        time.time(),
        proposal=proposal,
        paste_text=paste_text,
        rollback=ROLLBACK,
        wave_headings=WAVE_HEADINGS,
        route=ROUTE,
        drain=DRAIN,
        route_headings=ROUTE_HEADINGS,
    )


def _markdown(proposal: ChangeDocument) -> Iterable[str]:
    yield f"# Fabric change. {proposal.headline}"
    yield f"Planned {wording.moment(time.time())}."
    yield "\n".join(f"- **{name}:** {markdown.text(value)}" for name, value in proposal.facts)
    if proposal.verdict.findings:
        yield "## Findings"
        yield from map(markdown.finding, proposal.verdict.findings)
    if not proposal.changed:
        return
    if proposal.route_rows:
        yield from ("## Route without loss", ROUTE, markdown.table(ROUTE_HEADINGS, proposal.route_rows))
    yield "## Waves"
    yield markdown.table(WAVE_HEADINGS, proposal.wave_rows)
    if proposal.routing:
        yield from ("## Drain", DRAIN, markdown.fenced(proposal.routing.splitlines()))
    yield "## Settings and commands"
    for group in proposal.groups:
        yield f"### {markdown.text(f'{group.hosts}, {group.model}')}"
        if group.rows:
            yield markdown.table(("Setting", "Ports", "Before", "After"), group.rows)
        yield markdown.fenced(paste_text(group.changes).splitlines())
    yield "## Rollback"
    yield ROLLBACK
    yield markdown.fenced(paste_text(proposal.changes, rollback=True).splitlines() or ["# nothing to undo"])
