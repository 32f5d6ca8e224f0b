"""Reading every selected switch before anything is planned. One that is not fit stops the run here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fabric.errors import FabriccError, UnknownError
from fabric.findings import Finding, Place
from fabric.observe import collect
from fabric.observe.reboots import reading_with_proof
from fabric.rollout import probes
from fabric.rollout.crew import Crew
from fabric.site.model import Switch
from fabric.transport import dialogues
from fabric.vrp import commands as show
from fabric.vrp.displays import differs_from_startup
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import VERIFY_COMMANDS, Snapshot, commands_for


@dataclass(frozen=True)
class Preflight:
    snapshots: Mapping[str, Snapshot]
    readings: Mapping[str, Reading]
    accounts: Mapping[str, str]  # the user name of each login

    def obstacles(self, host: str) -> Iterator[Finding]:
        """What would make a commit fail."""
        outputs, where = self.snapshots[host].outputs, (Place(host),)
        if probes.trial_running(outputs[probes.TRIAL]):
            message = "another login's trial commit is running, so nothing was sent"
            yield Finding("locked", "error", message, "wait until it is confirmed or has run out", where)
        elif holder := probes.lock_holder(outputs[probes.LOCK]):
            message = f"the configuration is locked by `{holder}`, so nothing was sent"
            yield Finding("locked", "error", message, "wait until the lock is released", where)
        elif (owner := probes.locked_for(outputs[probes.USER_LOCK])) and owner != self.accounts[host]:
            message = f"the configuration is locked for the account `{owner}`, so nothing was sent"
            help = f"it outlives a logout: ask for `undo configuration exclusive by-user-name {owner}`"
            yield Finding("locked", "error", message, help, where)

    def unsaved_work(self, host: str, will_save: bool) -> Iterator[Finding]:
        output, where = self.snapshots[host].outputs[show.UNSAVED], (Place(host),)
        differs = differs_from_startup(output)
        if differs and will_save:
            message = (
                "the switch has unsaved changes, and this run's `save` stores them too, whoever made them"
            )
        elif differs:
            message = "the switch has unsaved changes that fabricc did not make, and a reboot would lose them"
        elif differs is None and will_save:
            message = (
                "the switch does not tell if it has unsaved changes; this run's `save` would store them too"
            )
        else:
            return
        lines = tuple(f"{host}: {line}" for line in probes.unsaved_lines(output))
        help = f"look at `{show.UNSAVED}` on the switch"
        yield Finding("unsaved-or-pending", "warning", message, help, where, evidence=lines)


def take_survey(crew: Crew, switches: Sequence[Switch]) -> Preflight:
    accounts: dict[str, str] = {}

    def task(switch: Switch) -> tuple[Snapshot, Reading]:
        contact = crew.contact(switch)
        contact.catch_up()
        session = crew.fleet.session(switch)
        dialogues.require_privilege(session)
        accounts[switch.name] = session.account
        asked = probes.worth_asking(
            crew.site, (*VERIFY_COMMANDS, probes.TRIAL, probes.LOCK, probes.USER_LOCK)
        )
        snapshot = collect.read(session, commands_for(switch, asked))
        reading = reading_with_proof(snapshot, contact.standing)
        contact.strike_off(snapshot, reading.state)
        return snapshot, reading

    found, failures = crew.each("Reading", switches, task)
    if failures:
        raise UnknownError.of(replace(failure, severity="unknown") for failure in failures)
    if crew.operator.interrupt.is_set():
        raise FabriccError("interrupted, and nothing was sent")
    return Preflight(
        {host: pair[0] for host, pair in found.items()},
        {host: pair[1] for host, pair in found.items()},
        accounts,
    )
