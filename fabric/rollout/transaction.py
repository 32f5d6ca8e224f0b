"""One switch within one run: each stage is committed, read back and journalled."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from fabric.compiler.change import Stage
from fabric.compiler.diff import differences
from fabric.compiler.readback import applies, revert, strayed, unmet
from fabric.errors import FabriccError
from fabric.journal.history import Run
from fabric.journal.store import Event
from fabric.qos.state import State
from fabric.rollout import probes
from fabric.rollout.contact import Contact
from fabric.rollout.steering import Drain
from fabric.transport import dialogues
from fabric.transport.failures import ConnectionLostError, QuestionError, RefusedError
from fabric.transport.session import Session
from fabric.vrp import commands as show
from fabric.vrp.commands import Line
from fabric.vrp.config import read_config
from fabric.vrp.displays import differs_from_startup
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import version_of

TRIAL_S = 120


class NotInEffectError(FabriccError):
    code = "not-in-effect"


class MovedError(FabriccError):
    code = "change-stale"

    def __init__(self) -> None:
        super().__init__(
            "the switch restarted, or someone else changed its QoS configuration after the preview",
            "run it again: the preview shows what differs now",
        )


class NotSavedError(FabriccError):
    code = "unsaved-or-pending"


@dataclass
class Transaction:
    contact: Contact
    run: Run
    configuration: str  # as it was read last
    running: Reading  # of that configuration
    expected: State  # the whole state, as the last stage was proved to leave it
    others_changed: bool = False  # someone else changed the configuration after the preview
    without_trial: bool = False  # the release refused every form of trial
    notices: list[str] = field(default_factory=list)  # what the switch said of lines that it accepted

    drain: Drain | None = None  # what must still be in place when links go down, at a save and at the end

    _seen_by: Session | None = None  # the login that last found `expected`; a restart ends it

    def record(self, kind: str, **facts: Any) -> None:
        self.contact.history.record(self.run.id, kind, host=self.contact.switch.name, **facts)

    @property
    def description(self) -> str:
        return f"fabricc run {self.run.id} of {self.run.start['time']:.0f}"

    def push(self, stages: Sequence[Stage], should_stop: Callable[[], bool]) -> bool:
        """Send the run's newest batch. False if it stopped short, at a safe point."""
        if should_stop() and not self.contact.standing.shut:
            return False
        self.contact.twice(self._require_expected)
        for position, stage in enumerate(stages):
            if should_stop() and not self.contact.standing.shut:
                return False
            if stage.when and not applies(stage, self.running.state):
                continue
            if stage.lines or stage.reboot:
                self.contact.operator.status(f"{self.contact.switch.name}: {stage.purpose}")
                self._stage(position, stage)
            if stage.reboot and not self._reboot(stage):
                return False
        return True

    def _read(self, session: Session) -> str | None:
        """Returns the configuration as it was before, if it has changed. One that is unreadable raises."""
        text = session.display(show.CONFIGURATION)
        if probes.undated(text) == probes.undated(self.configuration):
            # Only the configuration was read again, so what other displays added is no longer known.
            self.configuration, self.running = (
                text,
                replace(self.running, thresholds={}, low_latency_active=None),
            )
            return None
        self.running = read_config(text)
        was, self.configuration = self.configuration, text
        return was

    def _look(self, session: Session) -> None:
        """Read the configuration when fabricc has not changed it."""
        was = self._read(session)
        if was and probes.settings_in(was) != probes.settings_in(self.configuration):
            self.others_changed |= _is_unsaved(session) is not False

    def _require_expected(self, session: Session) -> None:
        self._look(session)
        if self.running.state != self.expected:
            raise MovedError
        self._seen_by = session

    def _require_drain(self) -> None:
        if self.drain and self.drain.missing(self.configuration):
            self.record("astray", shuts={}, unsaved=False)
            raise NotInEffectError("the switch has lost its drain, by a restart or someone's commit")

    def look(self) -> None:
        self.contact.twice(self._look)

    def accept_routing(self) -> None:
        """What a hook has changed counts as this run's, so it does not stand in the way of `save`."""
        self.contact.twice(self._read)

    def reroute(self, lines_for: Callable[[str], Sequence[Line]]) -> None:
        """Commit the routing lines that the running configuration calls for. No trial may take them back."""
        sent = False

        def commit(session: Session) -> None:
            nonlocal sent
            dialogues.discard(session)
            (self._read if sent else self._look)(session)  # a second try must not blame others for the first
            if lines := lines_for(self.configuration):
                dialogues.edit(session, lines)
                sent = True
                try:
                    dialogues.commit(session)
                finally:
                    dialogues.discard(session)
                self._read(session)

        self.contact.twice(commit)

    def reread(self) -> Reading:
        """What an undo is planned from, whoever brought it about."""
        self.look()
        if self.running.state != self.expected:
            self._note_loss()
        self.expected = self.running.state
        reading = self.contact.reading()
        self.contact.note_open_ports(reading.state)
        return reading

    def has_lost_its_start(self) -> bool:
        """After a restart, taking the stages back would lead to a state that the switch never had."""
        progress = self.run.switches[self.contact.switch.name]
        on_unsaved = not progress.floor and self._begun[0]["unsaved"]
        return on_unsaved and progress.astray and self.contact.twice(_is_unsaved) is False

    def last_look(self) -> None:
        """Before the report: raises unless the switch is as the run left it. The journal learns of either."""
        try:
            self.look()
            if not self.contact.standing.settled:
                self.contact.strike_off(self.contact.read(show.VERSION, show.UNSAVED), self.running.state)
        except FabriccError:
            if self._begun:
                self.record("astray", shuts={}, unsaved=False)
            raise
        if self.running.state != self.expected:
            self._note_loss()
            if self._is_as_before():
                self.record("undone")
            raise MovedError
        self._require_drain()

    @property
    def _begun(self) -> list[Event]:
        return self.run.begun_on(self.contact.switch.name)

    def _note_loss(self) -> None:
        """A restart may bring back ports that were shut when someone saved."""
        if self._begun:
            shut = {name for name, interface in self.running.state.interfaces.items() if interface.shutdown}
            ours = {port: up for begin in self._begun for port, up in begin["shuts"].items() if port in shut}
            self.record("astray", shuts=ours, unsaved=self.contact.twice(_is_unsaved) is not False)

    def _is_as_before(self) -> bool:
        if not self._begun or any(begin["reboot"] for begin in self._begun):
            return False
        before = self.running.state
        for stage in map(self.run.stage_of, reversed(self._begun)):
            before = revert(before, stage.before, stage.after)
        return not differences(self.contact.switch.dialect, self.running.state, before)

    def _stage(self, position: int, stage: Stage, last_try: bool = False) -> None:
        """After any failure the switch is read to find out where it stands. Only then is a stage resent."""
        try:
            self._commit(position, stage)
        except FabriccError as error:
            in_effect = self._find_out(stage, error)
            if not isinstance(error, ConnectionLostError) or (last_try and not in_effect):
                raise
            if in_effect is None:
                raise NotInEffectError(f"stage `{stage.purpose}` took effect only in part") from None
            if not in_effect:
                self._stage(position, stage, last_try=True)

    def _find_out(self, stage: Stage, error: FabriccError) -> bool | None:
        if not self.contact.standing.in_doubt:
            return False
        try:
            in_effect = self.contact.settle()
            self.contact.twice(partial(self._compare, stage))
        except FabriccError as further:
            raise FabriccError.of(dict.fromkeys([*error.findings, *further.findings])) from None
        if in_effect is not False:
            self.expected = self.running.state
        return in_effect

    def _commit(self, position: int, stage: Stage) -> None:
        boot = version_of(self.contact.read(show.VERSION)) if stage.reboot else None
        up = probes.ports_up(self.contact.read(show.INTERFACES)) if stage.shuts else set()
        session = self.contact.session()
        dialogues.discard(session)  # what an earlier failure left pending must not join this commit
        if session is not self._seen_by:
            self._require_expected(session)
        if stage.shuts or stage.reboot:
            self._require_drain()
        if stage.lines:
            dialogues.edit(session, stage.lines)
            self.notices += session.notices
            session.notices.clear()
        # A trial cannot span a reboot, and one that ran out would shut ports again behind our back.
        plain = stage.reboot or stage.shuts or self.contact.standing.shut
        trial = f"fabricc{secrets.token_hex(4)}" if session.prompt.pending and not plain else None
        self.record(
            "begin",
            ahead=True,
            batch=self.run.switches[self.contact.switch.name].batch,
            stage=position,
            purpose=stage.purpose,
            trial=trial,
            trial_s=TRIAL_S,
            shuts={port: port in up for port in stage.shuts},
            unsaved=self.contact.standing.unsaved,
            reboot=stage.reboot,
            low_latency=stage.after.low_latency,
            uptime_s=boot and boot.uptime_s,
            started=boot and boot.started,
        )
        if trial and (confirm := self._start_trial(session, trial)):
            self._prove(stage, session)
            confirm()
        elif session.prompt.pending:
            dialogues.commit(session)
        self._prove(stage, session)  # also after a confirmation, which succeeds even if the trial has run out
        self.contact.note_open_ports(self.running.state)  # first, or a kill would leave them listed as shut
        self.record("committed")
        self.expected = self.running.state

    def _start_trial(self, session: Session, name: str) -> Callable[[], object] | None:
        """Commit on trial in the best form that the release knows. Returns how to confirm it."""
        for persist in (name, None):
            try:
                dialogues.commit(
                    session, trial=TRIAL_S, persist=persist, description=persist and self.description
                )
            except RefusedError as error:
                if isinstance(error, QuestionError) or "'^' position" not in str(error):
                    raise
            else:
                return partial(dialogues.confirm, session, persist)
        self.without_trial = True
        return None

    def _compare(self, stage: Stage, session: Session) -> None:
        """Read the configuration, and raise if QoS has moved by more than this stage."""
        was = self._read(session)
        moved = self.running.state != self.expected and strayed(
            self.contact.switch, stage, self.expected, self.running
        )
        if moved or (was and probes.foreign_settings_differ(was, self.configuration)):
            self.others_changed |= _is_unsaved(session) is not False
        if moved:
            raise MovedError

    def _prove(self, stage: Stage, session: Session) -> None:
        """Stays on one session, since a trial may end with it."""
        self._compare(stage, session)
        if not unmet(self.contact.switch, stage, self.running):
            return
        # A configuration omits a threshold that equals the default.
        if missing := unmet(self.contact.switch, stage, self.contact.reading(session)):
            first = missing[0]
            place = f" on {first.port}" if first.port else ""
            raise NotInEffectError(
                f"stage `{stage.purpose}` was accepted, but {first.label}{place} reads back as "
                f"{first.actual}, not {first.wanted}",
                "compare the transcript with the switch's command reference",
            )

    def _reboot(self, stage: Stage) -> bool:
        self.save()
        # The connection counts as lost only if the last question went unanswered, so no reboot is under way.
        self.record("reboot", ahead=True)
        self._order("reboot", dialogues.reboot)
        if not self.contact.await_boot():
            return False
        self.contact.twice(partial(self._prove, stage))
        self.expected = self.running.state
        return True

    def save(self) -> None:
        self._order("save", self._save)
        self.record("saved")

    def _save(self, session: Session) -> None:
        """On the login that has just compared the whole state, so no restart can come between."""
        self._require_expected(session)
        self._require_drain()
        if self.others_changed:
            raise NotSavedError(
                "not saved, because someone else changed the configuration during the run",
                "`fabricc apply --resume` lists what is unsaved, and saves once you agree",
            )
        self.record("save", ahead=True)
        dialogues.save(session)

    def _order(self, command: str, dialogue: Callable[[Session], object]) -> None:
        try:
            self.contact.twice(dialogue)
        except RefusedError:
            self.record(f"{command}-refused")
            raise

    def roll_back_to_point(self) -> None:
        """Use the switch's own rollback point, if it has one that takes back this run and nothing else."""
        self.look()
        if self.running.state != self.expected:
            return
        if self.others_changed or "configuration checkpoint auto-save disable" in self.configuration:
            return
        with suppress(RefusedError, ConnectionLostError):  # the computed undo takes back what is left
            session = self.contact.session()
            if point := probes.point_before(session, self.description):
                self.record("roll-back", ahead=True, point=point)
                dialogues.roll_back(session, point)
        self.contact.twice(self._read)
        self.expected = self.running.state

    def finish_undo(self) -> None:
        """Make the startup file agree with the undone switch, saving only if it holds some of this run."""
        progress = self.run.switches[self.contact.switch.name]
        self.record("undone")
        rebooting = any(begin["reboot"] for begin in progress.above_floor)
        unsaved = self.contact.twice(_is_unsaved)
        if unsaved is False:
            self.record("matches-startup")
        elif progress.saved_above_floor or (unsaved and not rebooting and self._was_saved_midway()):
            self.save()
        elif not (progress.above_floor[0]["unsaved"] or rebooting):
            self.record("matches-startup")  # what differs is not this run's

    def _was_saved_midway(self) -> bool:
        """Whether someone's `save` has put any setting that is now undone into the startup file."""
        startup = read_config(self.contact.read(probes.STARTUP).outputs[probes.STARTUP])

        def lacking(stage: Stage, reading: Reading) -> set[tuple[str, str | None]]:
            return {(each.label, each.port) for each in unmet(self.contact.switch, stage, reading)}

        stages = map(self.run.stage_of, self._begun)
        return any(lacking(stage, self.running) - lacking(stage, startup) for stage in stages)


def _is_unsaved(session: Session) -> bool | None:
    return differs_from_startup(session.display(show.UNSAVED))
