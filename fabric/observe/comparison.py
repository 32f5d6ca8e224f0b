"""`compile` and `diff`: the change for each switch, from the factory or from what it runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

from fabric.checks.static import passed_over, require_sound
from fabric.checks.waivers import apply_waivers
from fabric.compiler.change import Change
from fabric.compiler.planner import plan_change
from fabric.errors import UnknownError
from fabric.findings import ExitCode, FailOn, Verdict
from fabric.observe.progress import Progress
from fabric.qos.state import State
from fabric.report import change_text, json_report
from fabric.site.model import Site, Switch
from fabric.transport.options import Options

if TYPE_CHECKING:
    from fabric.observe.evidence import Evidence


@dataclass(frozen=True)
class Comparison:
    site: Site
    changes: Sequence[Change]  # one for each selected switch; one that could not be read has no stages
    verdict: Verdict  # warnings, refusals, and the switches that could not be read
    factory: bool = False  # no switch was read
    configurations: Mapping[str, str] = field(default_factory=dict, repr=False)  # only if the plan drains

    @property
    def exit_code(self) -> ExitCode:
        return self.exit_code_on(())

    def exit_code_on(self, fail_on: FailOn) -> ExitCode:
        differs = any(change.stages for change in self.changes)
        return ExitCode.FAILED if differs else self.verdict.exit_code_on(fail_on)

    def document(self) -> dict[str, Any]:
        switches = change_text.document(self.changes)["switches"]
        for entry, change in zip(switches, self.changes, strict=True):
            entry["status"] = status_of(change)
        verdict = json_report.document(self.verdict)
        return {"version": 1, "switches": switches} | {
            key: verdict[key] for key in ("findings", "not_evaluated")
        }


def status_of(change: Change) -> Literal["same", "differs", "refused", "unknown"]:
    severities = {finding.severity for finding in change.findings}
    if "error" in severities or "unknown" in severities:
        return "refused" if "error" in severities else "unknown"
    return "differs" if change.stages else "same"


def from_factory(site: Site, switches: Sequence[Switch]) -> Comparison:
    sound = require_sound(site, switches)
    changes = [plan_change(site, switch, None) for switch in switches]
    return replace(_comparison(site, changes, sound), factory=True)


def from_running(
    site: Site,
    switches: Sequence[Switch],
    source: "Evidence | None",
    ssh: Options,
    progress: Progress,
    *,
    prune: bool = False,
    remove: bool = False,
) -> Comparison:
    """The switches are dialled only once the plan is known to be sound."""
    from fabric.observe.readings import SwitchReading, readings_of

    def change(switch: Switch, own: SwitchReading) -> Change:
        try:
            return plan_change(site, switch, own.reading(), prune=prune, remove=remove)
        except UnknownError as error:
            return Change(switch, State(), State(), findings=error.findings)

    sound = require_sound(site, switches)
    read = readings_of(site, switches, source, ssh, progress)
    comparison = _comparison(site, [change(switch, read[switch.name]) for switch in switches], sound)
    snapshots = {host: own.rest for host, own in read.items()}
    texts = {host: text for host, each in snapshots.items() for text in each.outputs.values()}
    return replace(comparison, verdict=comparison.verdict + passed_over(snapshots), configurations=texts)


def _comparison(site: Site, changes: Sequence[Change], sound: Verdict) -> Comparison:
    """The plan's notes are left to `check`; its warnings are not."""
    warnings = [finding for finding in sound.findings if finding.severity != "info"]
    own = Verdict.of((finding for change in changes for finding in change.findings), sound.hosts)
    return Comparison(site, changes, Verdict.of(warnings) + apply_waivers(site, own))
