"""One switch within one run: each stage is committed, read back and journalled."""

import secrets
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from fabric.compiler.change import Stage
from fabric.compiler.readback import applies, unmet, unplanned
from fabric.errors import FabriccError
from fabric.rollout import probes
from fabric.rollout.contact import Contact
from fabric.rollout.history import Run
from fabric.rollout.ssh import dialogues
from fabric.rollout.ssh.failures import ConnectionLostError, QuestionError, RefusedError
from fabric.rollout.ssh.session import Session
from fabric.switch import commands as show
from fabric.switch.config import read_config
from fabric.switch.reading import Reading
from fabric.switch.snapshot import version_of

TRIAL_S = 120


class NotInEffectError(FabriccError):
    code = "not-in-effect"


class MovedError(FabriccError):
    code = "change-stale"


class NotSavedError(FabriccError):
    code = "unsaved-or-pending"


@dataclass
class Transaction:
    contact: Contact
    run: Run
    configuration: str  # as it was read last
    others_changed: bool = False  # someone else changed the configuration after the preview
    without_trial: bool = False  # the release refused every form of trial
    notices: list[str] = field(default_factory=list)  # what the switch said of lines that it accepted

    def record(self, kind: str, **facts: Any) -> None:
        self.contact.history.record(self.run.id, kind, host=self.contact.switch.name, **facts)

    @property
    def description(self) -> str:
        return f"fabricc run {self.run.id} of {self.run.start['time']:.0f}"

    def push(self, stages: Sequence[Stage], should_stop: Callable[[], bool]) -> bool:
        """Send the run's newest batch. False if it stopped short, at a safe point."""
        if should_stop() and not self.contact.standing.shut:
            return False
        planned_from = self.configuration
        if self.look() and read_config(self.configuration).state != read_config(planned_from).state:
            raise MovedError("someone else changed the QoS configuration after the preview", "run it again")
        for position, stage in enumerate(stages):
            if should_stop() and not self.contact.standing.shut:
                return False
            if stage.when and not applies(stage, read_config(self.configuration).state):
                continue
            if stage.lines or stage.reboot:
                self.contact.operator.status(f"{self.contact.switch.name}: {stage.purpose}")
                self._stage(position, stage)
            if stage.reboot and not self._reboot(stage):
                return False
        return True

    def look(self) -> bool:
        """Read the configuration when fabricc has not changed it. True if someone else has."""
        was = self.configuration
        self._read()
        moved = was != self.configuration and probes.settings_in(was) != probes.settings_in(
            self.configuration
        )
        if moved and self._differs_from_startup() is not False:
            self.others_changed = True
        return moved

    def reread(self) -> Reading:
        """What an undo is planned from."""
        self.look()
        return self.contact.reading()

    def _read(self) -> None:
        self.configuration = self.contact.read(show.CONFIGURATION).outputs[show.CONFIGURATION]

    def _differs_from_startup(self) -> bool | None:
        return probes.differs_from_startup(self.contact.read(show.UNSAVED).outputs[show.UNSAVED])

    def _stage(self, position: int, stage: Stage) -> None:
        """After any failure the switch is read to find out where it stands. Only then is a stage resent."""
        for last_try in (False, True):
            try:
                return self._commit(position, stage)
            except FabriccError as error:
                in_effect = self._find_out(error)
                if not isinstance(error, ConnectionLostError) or (last_try and not in_effect):
                    raise
                if in_effect is None:
                    raise NotInEffectError(f"stage `{stage.purpose}` took effect only in part") from None
                if in_effect:
                    return None
        return None

    def _find_out(self, error: FabriccError) -> bool | None:
        if not self.contact.standing.in_doubt:
            return False
        try:
            in_effect = self.contact.settle()
            self._read()
        except FabriccError as further:
            raise FabriccError.of([*error.findings, *further.findings]) from None
        return in_effect

    def _commit(self, position: int, stage: Stage) -> None:
        boot = version_of(self.contact.read(show.VERSION)) if stage.reboot else None
        shuts = self.contact.up_ports(stage.shuts)
        session = self.contact.session()
        dialogues.discard(session)  # what an earlier failure left pending must not join this commit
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
            shuts=shuts,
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
        self.record("committed")
        if self.contact.standing.shut:
            self.contact.note_open_ports(read_config(self.configuration).state)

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

    def _prove(self, stage: Stage, session: Session) -> None:
        """Stays on one session, since a trial may end with it."""
        was, self.configuration = self.configuration, session.display(show.CONFIGURATION)
        reading = read_config(self.configuration)
        if was != self.configuration and (
            probes.foreign_settings(was) != probes.foreign_settings(self.configuration)
            or unplanned(self.contact.switch, stage, read_config(was).state, reading)
        ):
            self.others_changed |= probes.differs_from_startup(session.display(show.UNSAVED)) is not False
        if not unmet(self.contact.switch, stage, reading):
            return
        # A configuration omits a threshold that equals the default.
        if missing := unmet(self.contact.switch, stage, self.contact.reading(session)):
            first = missing[0]
            place = f" on {first.port}" if first.port else ""
            raise NotInEffectError(
                f"stage `{stage.purpose}` was accepted, but {first.setting}{place} reads back as "
                f"{first.actual}, not {first.wanted}",
                "compare the transcript with the switch's command reference",
            )

    def _reboot(self, stage: Stage) -> bool:
        self.save()
        # The connection counts as lost only if the last question went unanswered, so no reboot is under way.
        self._order("reboot", dialogues.reboot)
        if not self.contact.await_boot():
            return False
        self.contact.twice(partial(self._prove, stage))
        return True

    def save(self) -> None:
        self.look()
        if self.others_changed:
            raise NotSavedError(
                "not saved, because someone else changed the configuration during the run",
                "`fabricc apply --resume` lists what is unsaved, and saves once you agree",
            )
        self._order("save", dialogues.save)
        self.record("saved")

    def _order(self, command: str, dialogue: Callable[[Session], object]) -> None:
        self.record(command, ahead=True)
        try:
            self.contact.twice(dialogue)
        except RefusedError:
            self.record(f"{command}-refused")
            raise

    def roll_back_to_point(self) -> None:
        """Use the switch's own rollback point, if it has one that takes back this run and nothing else."""
        self.look()
        if self.others_changed or "configuration checkpoint auto-save disable" in self.configuration:
            return
        with suppress(RefusedError, ConnectionLostError):  # the computed undo takes back what is left
            session = self.contact.session()
            if point := probes.point_before(session, self.description):
                self.record("roll-back", ahead=True, point=point)
                dialogues.roll_back(session, point)
        self._read()

    def finish_undo(self) -> None:
        """Make the startup file agree with the undone switch, saving only if this run has written it."""
        progress = self.run.switches[self.contact.switch.name]
        self.record("undone")
        above_floor = progress.above_floor
        if progress.saved_above_floor:
            if self._differs_from_startup() is not False:
                return self.save()
        elif above_floor[0]["unsaved"] or any(begin["reboot"] for begin in above_floor):
            return None
        return self.record("matches-startup")
