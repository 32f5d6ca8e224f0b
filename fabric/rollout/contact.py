"""Staying in touch with one switch, and finding out where it stands after a break."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from fabric.compiler.change import Stage
from fabric.compiler.readback import unmet, untouched
from fabric.errors import FabriccError, UnknownError
from fabric.journal.history import PLAIN_REBOOT, History, Standing
from fabric.journal.store import Event
from fabric.observe import collect
from fabric.observe.reboots import has_booted, reading_with_proof
from fabric.qos.state import State
from fabric.rollout import probes
from fabric.rollout.operator import Operator
from fabric.site.model import Switch
from fabric.transport import dialogues
from fabric.transport.failures import ConnectionLostError, RefusedError, UnreachableError
from fabric.transport.fleet import Fleet
from fabric.transport.session import Session
from fabric.vrp import commands as show
from fabric.vrp import displays
from fabric.vrp.reading import Reading
from fabric.vrp.snapshot import Snapshot, commands_for, version_of

Value = TypeVar("Value")

_TRIAL_GRACE_S = 15  # for the switch to finish reverting


@dataclass
class Contact:
    switch: Switch
    fleet: Fleet
    history: History
    operator: Operator
    reboot_timeout: float

    @property
    def standing(self) -> Standing:
        return self.history.standings[self.switch.name]

    def note(self, kind: str, **facts: Any) -> None:
        """Add what was found out to the journal of the run that left the question open."""
        self.history.record(self.standing.run, kind, host=self.switch.name, **facts)

    def session(self) -> Session:
        try:
            return self.fleet.session(self.switch)
        except (UnreachableError, ConnectionLostError):
            return self.fleet.reconnect(self.switch, self.fleet.options.timeout)

    def twice(self, action: Callable[[Session], Value]) -> Value:
        """For what can safely be repeated if the connection is lost."""
        session = self.session()
        try:
            return action(session)
        except ConnectionLostError:
            return action(self.session())

    def read(self, *commands: str, known: Snapshot | None = None) -> Snapshot:
        lines = commands_for(self.switch, commands)
        return self.twice(lambda _: collect.read_ahead(self.session, lines, known))

    def reading(self, session: Session | None = None) -> Reading:
        commands = (show.VERSION, show.CONFIGURATION, show.PFC_BUFFER)
        snapshot = collect.read(session, commands) if session else self.read(*commands)
        return reading_with_proof(snapshot, self.standing)

    def settle(self) -> bool | None:
        """End the trial of the stage in doubt, and journal whether it is in effect. None is: in part."""
        begin = self.standing.in_doubt
        assert begin
        stage = self.history.runs[self.standing.run].stage_of(begin)
        self.twice(dialogues.discard)
        if begin["trial"]:
            self._end_trial(begin, stage)
        reading = self.reading()
        if untouched(self.switch, stage, reading):
            self.note("reverted")
            return False
        whole = not unmet(self.switch, stage, reading)
        self.note_open_ports(reading.state)
        self.note("committed", partly=not whole)
        self.note_open_ports(reading.state)  # those that this stage failed to shut
        return whole or None

    def _end_trial(self, begin: Event, stage: Stage) -> None:
        if self._trial_is_over(begin, stage):
            return
        with suppress(RefusedError, ConnectionLostError):
            session = self.session()
            own_view = session.prompt.view is not None  # only the login that began it can end a plain trial
            try:
                if self.history.writable:
                    dialogues.configure(session)
                    dialogues.abort_trial(session, begin["trial"])
            except RefusedError:
                if own_view:
                    dialogues.abort_trial(session)
        self.session().disconnect()  # without `abort trial`, a trial ends with its login or its time
        self.operator.status(f"{self.switch.name}: waiting for a trial to run out")
        for _ in self.fleet.dialer.polls(begin["trial_s"] + _TRIAL_GRACE_S + self.fleet.options.patience):
            if self._trial_is_over(begin, stage):
                return
        raise UnknownError("a trial is still running", f"look at `{probes.TRIAL}`")

    def _trial_is_over(self, begin: Event, stage: Stage) -> bool:
        running = probes.trial_running(self.read(probes.TRIAL).outputs[probes.TRIAL])
        if running is not None:
            return not running
        # The commit may have taken until the time-out, and only then does the trial's clock start.
        ends = begin["time"] + self.fleet.options.patience + begin["trial_s"] + _TRIAL_GRACE_S
        return time.time() >= ends or untouched(self.switch, stage, self.reading())

    def note_open_ports(self, state: State) -> None:
        shut = {name for name, interface in state.interfaces.items() if interface.shutdown}
        if opened := [port for port in self.standing.shut if port not in shut]:
            self.note("opened", ports=opened)

    def await_boot(self) -> bool:
        """Wait until the uptime shows the reboot that was ordered. False if the user interrupts."""
        begin, problem = self.standing.reboot_owed, "its uptime shows no reboot"
        assert begin
        self.operator.status(f"{self.switch.name}: rebooting")
        for _ in self.fleet.dialer.polls(self.reboot_timeout):
            if self.operator.interrupt.is_set():
                return False
            try:
                snapshot = collect.read(self.fleet.session(self.switch), [show.VERSION])
            except (UnreachableError, ConnectionLostError) as error:
                problem = str(error)
                continue
            if version_of(snapshot) and has_booted(begin, snapshot) is not False:
                self.note("rebooted")
                return True
            problem = "its uptime shows no reboot"
        raise FabriccError(
            f"the switch was not back {self.reboot_timeout:g} s after `reboot`: {problem}",
            "look at its console, or raise `--reboot-timeout`",
        )

    def catch_up(self) -> None:
        """Before a new run reads the switch: wait for what an earlier one set in motion."""
        since = self.standing.rebooting_since
        if since and (left := since + self.reboot_timeout - time.time()) > 0:
            self.operator.status(f"{self.switch.name}: waiting for the reboot of run {self.standing.run}")
            self.fleet.reconnect(self.switch, left)
        if self.standing.in_doubt:
            self.settle()

    def strike_off(self, snapshot: Snapshot, state: State) -> None:
        """Journal whatever an earlier run left undone and the switch now shows as done."""
        self.note_open_ports(state)
        if begin := self.standing.reboot_owed:
            if state.low_latency != begin["low_latency"]:
                self.note("reboot-needless")
            elif has_booted(begin, snapshot):
                self.note("rebooted")
            elif begin["purpose"] == PLAIN_REBOOT:
                self.note("reboot-needless")
        if self.standing.unsaved and displays.differs_from_startup(snapshot.outputs[show.UNSAVED]) is False:
            self.note("matches-startup")
