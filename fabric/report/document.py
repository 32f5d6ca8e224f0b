"""What a report is made from."""

import time
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from fabric.findings import SEVERITIES, Finding, Verdict

if TYPE_CHECKING:
    from fabric.checks.live.diagnosis import Diagnosis, Hop, JobNic, PortRates, Storm
    from fabric.compiler.change import Change
    from fabric.report.window import Window
    from fabric.site.model import Site

TONES = ("error", "unknown", "warning", "stalled", "unjudged", "pass")  # the worst first
_NETWORK = {"fail": "at-fault", "unknown": "cannot-tell", "pass": "clear"}

verbose = ContextVar("verbose", default=False)  # whether to show what is otherwise folded


@dataclass(frozen=True)
class Report:
    title: str  # the command, such as "verify"
    verdict: Verdict
    site: "Site | None" = None
    diagnosis: "Diagnosis | None" = None  # port rates and storm paths
    changes: Sequence["Change"] = ()  # shown as before and after
    created: float = field(default_factory=time.time)
    window: "Window | None" = None  # of `--at`

    @property
    def ports(self) -> Sequence["PortRates"]:
        return self.diagnosis.ports if self.diagnosis else ()

    @property
    def storms(self) -> Sequence["Storm"]:
        return self.diagnosis.storms if self.diagnosis else ()

    @property
    def nics(self) -> Sequence["JobNic"]:
        return (self.diagnosis and self.diagnosis.nics) or ()

    @property
    def network(self) -> str | None:
        """The answer for one job; None if the report is of no job."""
        of_job = self.diagnosis and self.diagnosis.nics is not None
        return _NETWORK[self.verdict.status] if of_job else None

    def path(self, storm: "Storm") -> list["Hop"]:
        """In the report of a job, it starts at one of the job's servers if any is held up."""
        return storm.path({nic.place.host for nic in self.nics})

    @property
    def is_of_switches(self) -> bool:
        return bool(self.site and self.site.switches.keys() >= set(self.verdict.hosts))

    @cached_property
    def folded(self) -> list[Finding]:
        """A fabric's notes, unless they were asked for. Elsewhere a note may be the result itself."""
        of_fabric = self.site and not self.site.switches.keys().isdisjoint(self.verdict.hosts)
        notes = [finding for finding in self.verdict.findings if finding.severity == "info"]
        return notes if of_fabric and not verbose.get() else []

    @property
    def unfolded(self) -> list[Finding]:
        return [each for each in self.verdict.findings if each.severity != "info" or not self.folded]

    @cached_property
    def by_host(self) -> dict[str, list[Finding]]:
        """Each host that was judged or is named, with its findings, the worst first."""
        found: dict[str, list[Finding]] = {host: [] for host in self.verdict.hosts}
        for finding in sorted(self.verdict.findings, key=lambda each: SEVERITIES.index(each.severity)):
            for host in dict.fromkeys(place.host for place in finding.where):
                found.setdefault(host, []).append(finding)
        return found

    @cached_property
    def general(self) -> list[Finding]:
        """The findings that name no host."""
        return [finding for finding in self.verdict.findings if not finding.where]

    def health(self, host: str) -> str:
        """The worst severity above `info`, else "pass"; "unjudged" if nothing can be said for the host."""
        findings = self.by_host.get(host)
        if findings and findings[0].severity != "info":
            return findings[0].severity
        return "pass" if host in self._cleared else "unjudged"

    def tone(self, host: str) -> str:
        """As `health`, but "stalled" for a host that is only held up by pauses that began elsewhere."""
        own = (each for each in self.by_host.get(host, ()) if each.severity != "info")
        return "stalled" if host in self._stalled and all(map(self.is_trace, own)) else self.health(host)

    def is_trace(self, finding: Finding) -> bool:
        return self.storm_of(finding) is not None

    def storm_of(self, finding: Finding) -> "Storm | None":
        """A traced storm's finding names its origin first, and then all that it holds up."""
        from fabric.checks.codes import declared  # slow to import, and `--help` loads this module

        storm = next((each for each in self.storms if finding.where[:1] == (each.origin,)), None)
        return storm if storm and declared(finding.code).places == "trace" else None

    @cached_property
    def _stalled(self) -> frozenset[str]:
        senders = frozenset(hop.sender.host for storm in self.storms for hop in storm.hops)
        return senders - {end.host for storm in self.storms for end in (storm.origin, storm.server) if end}

    @cached_property
    def _cleared(self) -> frozenset[str]:
        """An error in the plan itself leaves no host proved."""
        blocked = any(finding.severity in ("error", "unknown") for finding in self.general)
        return frozenset(() if blocked else self.verdict.hosts)
