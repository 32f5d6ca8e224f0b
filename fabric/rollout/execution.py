"""Carrying out a proposal: wave by wave, then either saving everywhere or undoing everywhere."""

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from fabric.compiler.change import Change
from fabric.errors import FabriccError, InputError
from fabric.findings import Finding, Place
from fabric.journal.history import Run
from fabric.report import wording
from fabric.rollout import leftovers
from fabric.rollout.crew import Crew
from fabric.rollout.draining import Drainer
from fabric.rollout.gate import Gate
from fabric.rollout.live_cables import await_links, down_around, drained_ports
from fabric.rollout.management_path import lifeline_risks
from fabric.rollout.preflight import Preflights
from fabric.rollout.proposal import Proposal
from fabric.rollout.redundancy import Harm
from fabric.rollout.transaction import Transaction
from fabric.rollout.waves import Wave, harm_of, plan_waves, takes_links_down
from fabric.vrp.commands import CONFIGURATION
from fabric.vrp.redaction import redact
from fabric.vrp.snapshot import Snapshot, write_snapshots

Value = TypeVar("Value")


class Execution:
    def __init__(
        self, crew: Crew, run: Run, proposal: Proposal, found: Preflights, gate: Gate | None
    ) -> None:
        self.crew, self.run, self.proposal, self.gate = crew, run, proposal, gate
        self.changes = {change.switch.name: change for change in proposal.changes if change.stages}
        self.transactions = {
            host: Transaction(crew.contact(host), run, each.configuration, each.reading, each.reading.state)
            for host, each in found.items()
        }
        self.standings = crew.history.standings
        self.traffic = Drainer(crew, run.id, proposal, self.transactions)
        self.passed: list[str] = []  # changed and verified
        self.failures: list[Finding] = []

    def carry_out(self) -> str:
        """Returns the outcome: done, failed or stopped."""
        self._back_up([host for host in self.changes if host not in self.run.switches])
        if not self._store(self.changes.values(), undo=False):
            return "failed"
        for host in self.changes:
            if self.transactions[host].running.low_latency_active:  # its own proof ends with our commit
                self.transactions[host].record("low-latency-active")
        try:
            self._fail(self._go_forward())
        except FabriccError as error:  # the gate could not read a switch
            self._fail(error.findings)
        keep = self.crew.settings.keep_on_failure
        if self.failures:
            blamed = {place.host for failure in self.failures for place in failure.where} - set(self.passed)
            self._undo([host for host in self.transactions if not keep or host in blamed])
        self._release(self.changes)
        if keep or not self.failures:
            self._each("Saving", self.passed, self._save)
        self._look_last()
        settled = [host for host in self.passed if self.standings[host].settled]
        return "failed" if self.failures else "done" if len(settled) == len(self.changes) else "stopped"

    def remarks(self) -> Iterator[Finding]:
        for host, transaction in self.transactions.items():
            where = (Place(host),)
            if transaction.without_trial:
                message = "the release has no `commit trial`, so plain commits were used"
                yield Finding("no-trial", "warning", message, where=where)
            for notice in transaction.notices:
                yield Finding("switch-notice", "info", f"the switch said: {redact(notice)}", where=where)
        yield from self.traffic.proofs

    def _release(self, hosts: Iterable[str]) -> None:
        self._fail(self.traffic.release(list(hosts)), "not undrained: ")

    def _interrupted(self) -> bool:
        return self.crew.operator.interrupt.is_set()

    def _back_up(self, hosts: Iterable[str]) -> None:
        backups = (Snapshot(host, {CONFIGURATION: self.transactions[host].configuration}) for host in hosts)
        try:
            write_snapshots(self.run.folder / "backups", backups)
        except InputError as error:
            self.crew.history.write_failure = FabriccError(str(error), "make room there, and run it again")

    def _store(self, changes: Iterable[Change], undo: bool) -> bool:
        """False if the journal cannot be written, which the run's report then says."""
        with suppress(FabriccError):
            self.crew.history.store(self.run, {change.switch.name: change.stages for change in changes}, undo)
            return True
        return False

    def _look_last(self) -> None:
        """Any switch may have restarted or been changed since its turn, so each is read once more."""
        if self._interrupted():
            return
        hosts = [
            host
            for host in self.transactions
            if not (self.standings[host].in_doubt or self.standings[host].rebooting_since)
            and (self.run.begun_on(host) or not self.failures)
        ]
        _, failures = self.crew.each("Confirming", hosts, lambda host: self.transactions[host].last_look())
        self._fail([failure for failure in failures if failure not in self.failures])

    def _each(
        self, title: str, hosts: Sequence[str], step: Callable[[Transaction], Value], prefix: str = ""
    ) -> dict[str, Value]:
        values, failures = self.crew.each(title, hosts, lambda host: step(self.transactions[host]))
        self._fail(failures, prefix)
        return values

    def _fail(self, failures: Sequence[Finding], prefix: str = "") -> None:
        for failure in failures:
            self.failures.append(replace(failure, severity="error", message=prefix + failure.message))
            hosts = wording.names(dict.fromkeys(place.host for place in failure.where))
            message = ": ".join(filter(None, (hosts, prefix + failure.message)))
            self.crew.history.record(self.run.id, "failure", message=message)

    def _go_forward(self) -> list[Finding]:
        if self.gate:
            self.gate.open()
        waves = self.proposal.waves
        for number, wave in enumerate(waves, start=1):
            if self._interrupted():
                break
            title = f"Wave {number} of {len(waves)}"
            finished, failures = self._push(title, wave, self.changes, wave.harm, undo=False)
            for host in finished:
                self.transactions[host].record("finished")
            if failures or len(finished) < len(wave.hosts) or self._interrupted():
                return failures
            read_back = {host: self.transactions[host].configuration for host in wave.hosts}
            if self.gate and (failures := self.gate.judge(wave, read_back)):
                return failures
            if failures := self.traffic.close(wave.hosts):
                return failures
            self.passed += finished
        return []

    def _push(
        self, title: str, wave: Wave, changes: Mapping[str, Change], approved: Harm, undo: bool
    ) -> tuple[list[str], list[Finding]]:
        """Drain one wave, change it, and bring it back. Returns the switches that got all their stages."""
        failed = threading.Event()
        out = [host for host in wave.hosts if takes_links_down(changes[host]) or self.standings[host].shut]
        try:
            down = down_around(self.crew, out)
        except FabriccError as error:
            return [], list(error.findings)
        idle = drained_ports(self.crew, [host for host in wave.hosts if not self.standings[host].held])
        if harm := harm_of(self.crew.site, (changes[host] for host in out), down | idle) - approved:
            return [], [_not_approved(harm, out)]  # links have failed since the preview
        going = [
            host for host in wave.hosts if takes_links_down(changes[host]) or self.proposal.command == "drain"
        ]
        if failures := self.traffic.take_out(wave, going, undo):
            return [], failures

        def task(host: str) -> bool:
            try:
                return self.transactions[host].push(
                    changes[host].stages, lambda: self._interrupted() or (not undo and failed.is_set())
                )
            except FabriccError:
                failed.set()
                raise

        whole, failures = self.crew.each(title, wave.hosts, task)
        # A switch that failed may have its ports shut, and they open only after this wait.
        stuck = {
            Place(host, port) for host in out if host not in whole for port in self.crew.site.cables[host]
        }
        lost = await_links(self.crew, [host for host in out if host in whole], down | stuck)
        self.traffic.stuck.update(place.host for failure in lost for place in failure.where)
        finished = [host for host in whole if whole[host]]
        missing = self.traffic.bring_back(finished)
        blamed = {place.host for failure in missing for place in failure.where}
        return [host for host in finished if undo or host not in blamed], [*failures, *lost, *missing]

    def _save(self, transaction: Transaction) -> None:
        if transaction.contact.standing.unsaved and not self._interrupted():
            transaction.save()

    def _undo(self, hosts: Sequence[str]) -> None:
        """Back to each switch's last reboot. A switch that cannot be undone holds no other up."""
        begun = [host for host in hosts if host in self.run.switches and self.run.switches[host].above_floor]
        known = [host for host in begun if not self.standings[host].in_doubt]
        self._reopen(known)
        if self._interrupted() or self.crew.history.write_failure:
            return
        ready = [host for host in known if not self.standings[host].shut]
        changes = self._each("Planning the undo", ready, self._plan_undo, "not undone: ")
        undone = [host for host, change in changes.items() if not change.stages] + self._push_back(changes)
        self._reopen(ready)
        self._each("Finishing the undo", undone, Transaction.finish_undo, "after the undo: ")

    def _reopen(self, hosts: Sequence[str]) -> None:
        """First, and whatever becomes of the rest: these ports carry nothing until then."""
        shut = [host for host in hosts if self.standings[host].shut and not self.standings[host].in_doubt]
        changes = self._each("Planning the undo", shut, self._plan_reopening, "not undone: ")
        with self.crew.history.regardless():
            self._push_back(changes)

    def _plan_reopening(self, transaction: Transaction) -> Change:
        switch, reading = transaction.contact.switch, transaction.reread()
        stages = leftovers.reopening(self.crew.site, switch, reading, transaction.contact.standing)
        return Change(switch, reading.state, reading.state, stages)

    def _plan_undo(self, transaction: Transaction) -> Change:
        site, switch = self.crew.site, transaction.contact.switch
        progress = self.run.switches[switch.name]
        if not progress.floor and not any(begin["shuts"] or begin["reboot"] for begin in progress.begun):
            transaction.roll_back_to_point()
        stages = [self.run.stage_of(begin) for begin in progress.above_floor]
        change = leftovers.taking_back(site, switch, transaction.reread(), stages, keep_low_latency=True)
        if transaction.has_lost_its_start():
            raise FabriccError(
                "the run began on unsaved changes, and the switch now runs its startup file",
                "run it again: the preview shows what differs now",
            )
        if risks := [*change.findings, *lifeline_risks(site, change, transaction.configuration)]:
            raise FabriccError.of(risks)
        if "shutdown" in change.needs and "shutdown" not in self.crew.settings.allow:
            raise FabriccError("the undo would shut ports", "run `fabricc rollback --allow shutdown`")
        return change

    def _push_back(self, changes: Mapping[str, Change]) -> list[str]:
        """An undo may shut ports too, so it goes in waves and within the outage that was approved."""
        changes = {host: _as_undo(change) for host, change in changes.items() if change.stages}
        if not changes or not self._store(changes.values(), undo=True):
            return []
        calm = tuple(host for host, change in changes.items() if not takes_links_down(change))
        rough = [change for host, change in changes.items() if host not in calm]
        if rough:  # those that stand in for them must carry traffic
            self._release(host for host in self.changes if host in calm or host not in changes)
        waves = plan_waves(
            self.crew.site, rough, first=[host for host in changes if self.standings[host].drain]
        )
        undone: list[str] = []
        for wave in (Wave(calm), *waves):
            finished, failures = self._push("Undoing", wave, changes, self.proposal.harm, undo=True)
            self._fail(failures, "not undone: ")
            if wave in waves:
                self._release(wave.hosts)
            undone += finished
        return undone


def _not_approved(harm: Harm, hosts: Iterable[str]) -> Finding:
    costs = [f"{wording.names(sorted(harm.servers))} would be cut off"] * bool(harm.servers)
    costs += wording.capped(sorted(harm.breaches), 4)
    message = f"not taken out of service, since that now costs more than was approved: {'; '.join(costs)}"
    help = "repair what is down; or run it again, to see the outage and allow it"
    return Finding("no-redundancy", "error", message, help, tuple(map(Place, hosts)))


def _as_undo(change: Change) -> Change:
    return replace(
        change, stages=tuple(replace(stage, purpose=f"undo: {stage.purpose}") for stage in change.stages)
    )
