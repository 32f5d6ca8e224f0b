"""Proves the plan on running switches: their configuration, what is in force, and what the counters say."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from statistics import median

from fabric.checks.audit import Audit
from fabric.checks.codes import codes_where
from fabric.checks.live import counters, effective, pauses
from fabric.checks.live.cabling import CableCheck
from fabric.checks.live.diagnosis import Diagnosis, PortRates
from fabric.checks.live.link_health import LinkHealth
from fabric.checks.live.sample import Key, Sample
from fabric.checks.live.traffic import Traffic, measure, standing_rates
from fabric.checks.proofs import Tally, require_proof
from fabric.checks.rules.survey import Result
from fabric.errors import UnknownError
from fabric.findings import Finding, NotEvaluated, Place, Verdict
from fabric.site.model import Site, Switch
from fabric.vrp.commands import PFC
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import Snapshot, reading_of

Snapshots = Mapping[str, Snapshot]
Reader = Callable[[Snapshot], Reading]

_ONLY_A_BACKUP = "a backup shows only the configuration; verify the live switch, or a snapshot from `collect`"


def verify(
    site: Site,
    snapshots: Snapshots,
    earlier: Snapshots | None = None,
    interval_s: float | None = None,
    read: Reader = reading_of,
) -> Verdict:
    return examine(site, snapshots, earlier, interval_s, read).verdict


def examine(
    site: Site,
    snapshots: Snapshots,
    earlier: Snapshots | None = None,
    interval_s: float | None = None,
    read: Reader = reading_of,
) -> Diagnosis:
    """Judge the switches in `snapshots` against a plan without impossibilities.

    With `earlier`, rates are judged too. `interval_s` stands in for times that the snapshots lack.
    A caller who knows more than a snapshot tells, such as the time of a reboot, passes its own `read`.
    """
    examination = Examination(site, interval_s, read)
    for name, snapshot in snapshots.items():
        before = None if earlier is None else earlier.get(name, Snapshot(name))
        examination.add(site.switches[name], snapshot, before)
    return examination.conclude(tuple(snapshots))


def planned_queues(site: Site, switch: Switch) -> dict[Key, None]:
    policies = site.policies.of_ports(switch).items()
    return {(port, queue): None for own, ports in policies for port in ports for queue in own.policy.lossless}


def _drained(switch: Switch, reading: Reading) -> list[Finding]:
    """On a leaf, a plain `stub-router` only keeps transit traffic off, and is often there for good."""
    signs = [line for line in reading.drain_signs if (switch.role, line) != ("leaf", "stub-router")]
    help = "once the work on it is over, run `fabricc undrain`, or undo a drain that was typed by hand"
    return [
        Finding("drained", "warning", f"the switch is drained by `{line}`", help, (Place(switch.name),))
        for line in signs[:1]
    ]


class Examination:
    """Takes one switch at a time, and keeps only what the checks on the whole fabric need."""

    one_sample = "it takes two samples: pass `--interval 30`, or `--since` with an older snapshot"

    def __init__(self, site: Site, interval_s: float | None, read: Reader) -> None:
        self.results: list[Result] = []
        self._tally = Tally()
        self._site, self._interval_s, self._read = site, interval_s, read
        self._audit = Audit(site)
        self._survey = CableCheck(site)
        self._health = LinkHealth(site, self._tally)
        self._ports: list[PortRates] = []
        self._traffic: dict[str, Traffic] = {}
        self._down: set[Place] = set()
        self._releases: dict[str, str] = {}

    def add(self, switch: Switch, snapshot: Snapshot, earlier: Snapshot | None) -> None:
        self.results += snapshot.passed_over
        try:
            self._add_read(switch, self._read(snapshot), snapshot, earlier)
        except UnknownError as error:
            where = (Place(switch.name),)
            self.results += (replace(finding, where=finding.where or where) for finding in error.findings)
            if not (snapshot.is_backup or snapshot.failure):  # a storm needs no configuration to be traced
                self._add_displays(
                    Sample(switch, snapshot, self._tally), earlier, planned_queues(self._site, switch)
                )

    def _add_read(
        self, switch: Switch, reading: Reading, snapshot: Snapshot, earlier: Snapshot | None
    ) -> None:
        if reading.release:
            self._releases[switch.name] = reading.release
        wanted = self._audit.add(switch, reading)
        if wanted is None:
            return  # the wrong box: its counters say nothing about this place in the fabric
        self.results += _drained(switch, reading)
        self._survey.add_configuration(switch.name, reading.state)
        if snapshot.is_backup and earlier is None:
            self.results.append(NotEvaluated("effective-state", _ONLY_A_BACKUP, (Place(switch.name),)))
            return
        sample = Sample(switch, snapshot, self._tally)
        lossless = effective.lossless_queues(switch, reading.state, wanted)
        effective.check(sample, reading, lossless)
        self._add_displays(sample, earlier, lossless)

    def _add_displays(self, sample: Sample, earlier: Snapshot | None, lossless: counters.Lossless) -> None:
        self._survey.add(sample)
        self._down.update(Place(sample.switch.name, port) for port in sample.down)
        if lossless or sample.snapshot.pasted:
            self._add_counters(sample, earlier, lossless)
        else:
            self._health.add(None, sample, None)
        self.results += sample.results

    def _add_counters(self, sample: Sample, earlier: Snapshot | None, lossless: counters.Lossless) -> None:
        old = traffic = None
        if earlier is None:
            for code in codes_where(lambda check: check.samples == "two"):
                sample.skip(code, self.one_sample)
        elif earlier.failure:
            cause = earlier.failure
            sample.report(cause.code, "unknown", f"in the earlier sample, {cause.message}", cause.help)
        else:
            old = Sample(sample.switch, earlier, self._tally, "in the earlier sample, ")
            if traffic := measure(old, sample, lossless, self._site.plan.thresholds, self._interval_s):
                counters.check(self._site, old, sample, traffic, lossless)
                self._traffic[sample.switch.name] = traffic
        if traffic and earlier and earlier.asked(PFC) and sample.pfc is not None:
            self._ports += traffic.rates.values()
        else:
            counters.check_standing(self._site, sample, lossless)
            self._ports += standing_rates(sample)
        self._health.add(old, sample, traffic)
        self.results += old.results if old else ()

    def conclude(self, hosts: tuple[str, ...]) -> Diagnosis:
        tally = self._tally
        findings, storms = pauses.check(self._site, self._traffic, self._down, tally)
        health = list(self._health.results())
        tally.note([*findings, *self.results])
        cabling = self._survey.results(tally, self._health.explained)
        displayed = [*findings, *health, *self.results, *tally.proofs(self._down), *cabling]
        verdict = self._audit.conclude(hosts, displayed, tally)
        intervals = [traffic.seconds for traffic in self._traffic.values()]
        return Diagnosis(
            require_proof(verdict),
            tuple(self._ports),
            storms,
            median(intervals) if intervals else None,
            cables=self._survey.proved,
            releases=self._releases,
            links=tuple(self._health.ports.values()),
        )
