"""Reading every selected switch before anything is planned. One that is not fit stops the run here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fabric.errors import FabriccError, UnknownError
from fabric.findings import Finding, Place
from fabric.observe import collect
from fabric.observe.reboots import reading_with_proof
from fabric.rollout import probes
from fabric.rollout.crew import Crew
from fabric.transport import dialogues
from fabric.vrp import commands as show
from fabric.vrp.displays import differs_from_startup
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import VERIFY_COMMANDS, Snapshot, commands_for

# By whether the running configuration differs from the startup file, and whether this run saves.
_UNSAVED = {
    (True, True): "the switch has unsaved changes, and this run's `save` stores them too, whoever made them",
    (True, False): "the switch has unsaved changes that fabricc did not make, and a reboot would lose them",
    (
        None,
        True,
    ): "the switch does not tell if it has unsaved changes; this run's `save` would store them too",
}


@dataclass(frozen=True)
class Preflight:
    """One switch, as it was found."""

    snapshot: Snapshot
    reading: Reading
    account: str  # the user name of the login

    @property
    def configuration(self) -> str:
        return self.snapshot.outputs[show.CONFIGURATION]

    def obstacles(self) -> Iterator[Finding]:
        """What would make a commit fail."""
        outputs, where = self.snapshot.outputs, (Place(self.snapshot.host),)
        if probes.trial_running(outputs[probes.TRIAL]):
            message = "another login's trial commit is running, so nothing was sent"
            yield Finding("locked", "error", message, "wait until it is confirmed or has run out", where)
        elif holder := probes.lock_holder(outputs[probes.LOCK]):
            message = f"the configuration is locked by `{holder}`, so nothing was sent"
            yield Finding("locked", "error", message, "wait until the lock is released", where)
        elif (owner := probes.locked_for(outputs[probes.USER_LOCK])) and owner != self.account:
            message = f"the configuration is locked for the account `{owner}`, so nothing was sent"
            help = f"it outlives a logout: ask for `undo configuration exclusive by-user-name {owner}`"
            yield Finding("locked", "error", message, help, where)

    def unsaved_work(self, will_save: bool) -> Iterator[Finding]:
        output, where = self.snapshot.outputs[show.UNSAVED], (Place(self.snapshot.host),)
        if not (message := _UNSAVED.get((differs_from_startup(output), will_save))):
            return
        lines = tuple(f"{self.snapshot.host}: {line}" for line in probes.unsaved_lines(output))
        help = f"look at `{show.UNSAVED}` on the switch"
        yield Finding("unsaved-or-pending", "warning", message, help, where, evidence=lines)


Preflights = Mapping[str, Preflight]


def preflight(crew: Crew, hosts: Sequence[str]) -> Preflights:
    asked = probes.worth_asking(crew.site, (*VERIFY_COMMANDS, probes.TRIAL, probes.LOCK, probes.USER_LOCK))

    def task(host: str) -> Preflight:
        contact = crew.contact(host)
        contact.catch_up()
        session = crew.fleet.session(contact.switch)
        dialogues.require_privilege(session)
        snapshot = collect.read_ahead(
            lambda: crew.fleet.session(contact.switch), commands_for(contact.switch, asked)
        )
        reading = reading_with_proof(snapshot, contact.standing)
        contact.strike_off(snapshot, reading.state)
        return Preflight(snapshot, reading, session.account)

    found, failures = crew.each("Reading", hosts, task)
    if failures:
        raise UnknownError.of(replace(failure, severity="unknown") for failure in failures)
    if crew.operator.interrupt.is_set():
        raise FabriccError("interrupted, and nothing was sent")
    return found
