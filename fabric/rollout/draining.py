"""Taking a wave out of service and bringing it back: the hooks, the drain, and the proof of each."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from fabric.errors import FabriccError
from fabric.findings import Finding, Place
from fabric.rollout import hooks, probes, steering, vitals
from fabric.rollout.crew import Crew
from fabric.rollout.drain_planning import unjudged_ports
from fabric.rollout.proposal import Proposal
from fabric.rollout.steering import Drain
from fabric.rollout.transaction import NotInEffectError, Transaction
from fabric.rollout.waves import Wave
from fabric.vrp.commands import Line
from fabric.vrp.routing import Routing


class Drainer:
    """Each step returns its failures."""

    def __init__(
        self, crew: Crew, run: int, proposal: Proposal, transactions: Mapping[str, Transaction]
    ) -> None:
        self._crew, self._run, self._proposal, self._transactions = crew, run, proposal, transactions
        self._standings = crew.history.standings
        self._before: dict[str, vitals.Vitals] = {}  # of those that go out without a drain
        self._hooked: dict[str, Wave] = {}  # the switches whose `--after-wave` is due
        self._never_out: set[str] = set()  # drained by this run, with nothing else done to them
        self.stuck: set[str] = set()  # they did not come back, so they get no traffic
        self.proofs: list[Finding] = []

    def take_out(self, wave: Wave, going: Collection[str], undo: bool) -> list[Finding]:
        """`going` are the switches that lose their links, or are to stay drained."""
        drains = {host: drain for host, drain in self._proposal.drains.items() if host in going}
        # A hook that drains must never get a hitless wave, which may hold every spine.
        selective = undo or self._crew.site.plan.rollout.drain == "hooks"
        hosts = [host for host in wave.hosts if host in going or not selective]
        if failures := self._each("Reading peers", drains, self._note_vitals):
            return failures
        self._hooked |= dict.fromkeys(hosts, wave)
        if self._proposal.command != "undrain" and (failures := self._hook(hooks.BEFORE, hosts)):
            return failures
        drained = [host for host, drain in drains.items() if drain.method != "none"]
        failures = self._each("Draining", drained, self._drain)
        failures = failures or self._each("Proving the drain", drained, self._prove)
        if not failures and not self._crew.operator.interrupt.is_set():
            self._never_out.difference_update(drained)
            for host in drained if self._proposal.command == "drain" else ():
                self._transactions[host].record("held")
                del self._hooked[host]
        return failures

    def bring_back(self, hosts: Iterable[str]) -> list[Finding]:
        """Undo the routing lines of each switch that is back."""
        due = [
            host for host in hosts if self._is_in_place(host) and self._method(host) not in (None, "hooks")
        ]
        return self._each("Undraining", due, self._undrain)

    def close(self, hosts: Iterable[str], outcome: str = "done") -> list[Finding]:
        """Run `--after-wave`, which is all the undrain that a switch drained by a hook gets."""
        hosts = [host for host in hosts if self._is_in_place(host)]
        drained = [host for host in hosts if self._method(host) == "hooks"]
        due = [
            host
            for host in hosts
            if host in drained or (host in self._hooked and not self._is_held_by_hook(host))
        ]
        failures = self._hook(hooks.AFTER, due, FABRICC_OUTCOME=outcome)
        for host in due:
            self._hooked.pop(host, None)
        self.stuck.update(due if failures else ())
        return failures or self._each("Undraining", drained, self._undrain)

    def release(self, hosts: Collection[str]) -> list[Finding]:
        """After a failure or Ctrl-C."""
        with self._crew.history.regardless():
            return self.bring_back(hosts) + self.close(hosts, "failed")

    def _is_in_place(self, host: str) -> bool:
        standing = self._standings[host]
        return not (standing.in_doubt or standing.shut or standing.rebooting_since or host in self.stuck)

    def _method(self, host: str) -> str | None:
        """That of the drain which this run has to end."""
        standing = self._standings[host]
        if standing.drain and (not standing.held or host in self._proposal.undrains):
            return str(standing.drain["method"])
        return "none" if host in self._before else None

    def _is_held_by_hook(self, host: str) -> bool:
        drain = self._standings[host].drain
        return bool(drain and drain["method"] == "hooks")

    def _each(self, title: str, hosts: Collection[str], step: Callable[[str], object]) -> list[Finding]:
        return self._crew.each(title, hosts, step)[1]

    def _hook(self, flag: str, hosts: Sequence[str], **facts: str) -> list[Finding]:
        if not hosts or not (hook := self._crew.settings.hooks.get(flag)):
            return []
        waves = [self._hooked[host] for host in hosts if host in self._hooked]
        servers = sorted({server for wave in waves for server in wave.harm.servers})
        self._crew.operator.status(f"running {flag}")
        failures = []
        try:
            hook.run(hosts, {"FABRICC_RUN": str(self._run), "FABRICC_SERVERS": ",".join(servers), **facts})
        except FabriccError as error:
            where = tuple(map(Place, hosts))
            failures = [
                Finding(each.code, "error", each.message, each.help, where) for each in error.findings
            ]
        return failures + self._each("Reading", hosts, lambda host: self._transactions[host].accept_routing())

    def _note_vitals(self, host: str) -> None:
        if self._standings[host].drain:
            return
        transaction, drain = self._transactions[host], self._proposal.drains[host]
        transaction.look()
        routing = Routing(transaction.configuration)
        if steering.plan_drain(drain.method, transaction.contact.switch, routing) != drain:
            raise steering.CannotDrainError("its routing has changed since the preview", "run it again")
        before = vitals.vitals(transaction.contact, routing)
        if drain.method == "none":
            self._before[host] = before
        else:
            transaction.record(
                "drain", ahead=True, **drain._asdict(), before=before, signs=routing.drain_signs
            )
            self._never_out.add(host)

    def _drain(self, host: str) -> None:
        transaction, drain = self._transactions[host], self._proposal.drains[host]
        transaction.reroute(lambda configuration: steering.drain_lines(drain.missing(configuration)))
        if missing := drain.missing(transaction.configuration):
            raise NotInEffectError(f"`{missing[0].path[-1]}` was accepted, but does not read back")
        transaction.drain = drain

    def _prove(self, host: str) -> None:
        site, transaction = self._crew.site, self._transactions[host]
        unjudged = unjudged_ports(site, host, self._proposal.drains[host].method)
        below = site.plan.rollout.drained_below_percent
        window = self._crew.settings.interval or vitals.WINDOW_S
        if (load := vitals.await_quiet(transaction.contact, unjudged, below, window)) is not None:
            transaction.record("drained", percent=round(load, 3))
            message = f"traffic left: the busiest port received {load:.2f}% of its speed"
            self.proofs.append(Finding("drained", "info", message, where=(Place(host),)))

    def _undrain(self, host: str) -> None:
        transaction, event = self._transactions[host], self._standings[host].drain
        before = event["before"] if event else self._before.pop(host)
        if host not in self._never_out and not self._crew.settings.force:
            self.stuck.add(host)
            routing = Routing(transaction.configuration)
            vitals.await_back(transaction.contact, routing, before, self._crew.settings.reboot_timeout)
            self.stuck.remove(host)
        if not event:
            return
        drain, transaction.drain = Drain.journalled(event), None
        present: list[steering.RoutingLine] = []

        def undo(configuration: str) -> list[Line]:
            present.extend(now := drain.to_undo(configuration))
            return steering.undrain_lines(now)

        transaction.reroute(undo)
        if wrong := steering.unrestored(present, transaction.configuration):
            raise NotInEffectError(f"the undrain was accepted, but `{wrong[0]}` is not as it was")
        if left := [
            line for line in Routing(transaction.configuration).drain_signs if line not in event["signs"]
        ]:
            raise NotInEffectError(
                f"the switch still has `{left[0]}`, which fabricc did not send",
                "take that line away, and run `fabricc undrain`",
            )
        if self._standings[host].saved_drained or drain.present(self._startup(host)):
            transaction.save()  # or its next boot would drain it again
        transaction.look()
        if drain.present(transaction.configuration):
            raise NotInEffectError("the switch restarted during the undrain, and booted drained")
        transaction.record("undrained")

    def _startup(self, host: str) -> str:
        return self._transactions[host].contact.read(probes.STARTUP).outputs[probes.STARTUP]
