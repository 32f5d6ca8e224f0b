"""Whatever a function of the API returns, as text."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from fabric.errors import InputError
from fabric.findings import Finding, Verdict
from fabric.report import formats
from fabric.report.document import Report

if TYPE_CHECKING:
    from fabric.adopt.adoption import Adoption
    from fabric.observe.comparison import Comparison
    from fabric.rollout.result import Result
    from fabric.rollout.steering import Drain


def render(
    report: Report | Comparison | Result | Verdict | Adoption, format: str = "text", *, ticket: str = ""
) -> str:
    """`ticket` is for the change document."""
    from fabric.observe.comparison import Comparison
    from fabric.report import acceptance, port_formats, port_table

    if isinstance(report, port_table.PortTable):
        return port_formats.render(report, format)
    known = ["text", *dict.fromkeys(formats.ENDINGS.values())]
    if isinstance(report, Comparison):
        known = ["text", "json", "markdown", "html"]
    if format not in known:
        raise InputError(f"`{format}` is no format for this result: give one of {', '.join(known)}")
    if isinstance(report, Comparison):
        return _comparison(report, format, ticket)
    if isinstance(report, acceptance.Acceptance) and format == "html":
        return acceptance.render(report)
    if isinstance(report, Verdict):
        return formats.render(Report("verdict", report), format)
    if isinstance(report, Report):
        return formats.render(report, format)
    if isinstance(report, tuple):  # an adoption, whose module is slow to import
        return formats.render(Report("import", report.verdict), format)
    return _json(_run_document(report)) if format == "json" else formats.render(report.report, format)


def _json(document: dict[str, Any]) -> str:
    return json.dumps(document, indent=2, ensure_ascii=False) + "\n"


def _comparison(comparison: Comparison, format: str, ticket: str) -> str:
    changes, findings = comparison.changes, comparison.verdict.findings
    if format == "json":
        return _json(comparison.document())
    if format == "text":  # with the findings, or an unread switch would look like one that needs nothing
        from fabric.report import change_text, terminal

        return change_text.paste_text(changes, explained=True) + "\n" + terminal.findings(findings).plain

    return _change_document(comparison, format, ticket)


def _change_document(comparison: Comparison, format: str, ticket: str) -> str:
    from fabric.report.change_document import WaveSummary, render
    from fabric.rollout.steering import NO_DRAIN, drain_text
    from fabric.rollout.waves import plan_waves

    site, changes = comparison.site, comparison.changes
    drains, remarks = _drains(comparison) if site.plan.rollout.drain != "none" else ({}, [])
    drained = {host for host, drain in drains.items() if drain != NO_DRAIN}
    waves = [
        WaveSummary(wave.hosts, wave.impact, wave.harm.servers, wave.harm.breaches, drained & {*wave.hosts})
        for wave in plan_waves(site, changes)
    ]
    findings, routing = [*comparison.verdict.findings, *remarks], "\n".join(drain_text(drains, {}))
    return render(
        site, changes, waves, format, findings, ticket=ticket, factory=comparison.factory, routing=routing
    )


def _drains(comparison: Comparison) -> tuple[dict[str, Drain], list[Finding]]:
    from fabric.journal.history import History
    from fabric.journal.store import state_folder
    from fabric.rollout.drain_planning import plan_drains
    from fabric.rollout.waves import takes_links_down

    site = comparison.site
    going = [change.switch.name for change in comparison.changes if takes_links_down(change)]
    standings = History(state_folder(site.folder)).standings
    return plan_drains(site, standings, going, lambda _: comparison.configurations)


def _run_document(result: Result) -> dict[str, Any]:
    from fabric.report import change_text, json_report
    from fabric.rollout.steering import drain_lines, undrain_lines

    planned = change_text.document(result.proposal.changes)["switches"]
    return {
        **json_report.document(result.verdict),
        "outcome": result.outcome,
        "run": result.run,
        "needs": result.proposal.needs,
        "route": [step._asdict() for step in result.proposal.route],
        "waves": [
            {
                "switches": wave.hosts,
                "impact": wave.impact,
                "reboots": wave.reboots,
                "servers_cut_off": sorted(wave.harm.servers),
                "breaches": sorted(wave.harm.breaches),
            }
            for wave in result.proposal.waves
        ],
        "drains": {
            host: {
                "method": drain.method,
                "drain": [line.text for line in drain_lines(drain.edits)],
                "undrain": [line.text for line in undrain_lines(drain.edits)],
            }
            for host, drain in {**result.proposal.undrains, **result.proposal.drains}.items()
        },
        "switches": [switch._asdict() | plan for switch, plan in zip(result.switches, planned, strict=True)],
    }
