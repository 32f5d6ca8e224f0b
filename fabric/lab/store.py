"""The running and saved configurations of a switch, with rollback points, the trial and the lock."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from fabric.lab.config import Config
from fabric.lab.errors import Refused
from fabric.lab.spec import ManualReading

if TYPE_CHECKING:
    from fabric.lab.switch import Switch
    from fabric.lab.terminal import Terminal

FIRST_POINT = 1_000_000_001
KEPT_POINTS = 100
MAX_LABELS = 20
LOCK_IDLE_S = 30
CONTROLLER = "controller"  # the only account that may commit under the `user-lock` fault
OTHER_SESSION = 407  # holds the lock under the `lock` fault


class Point(NamedTuple):
    id: int
    config: Config
    time: float
    type: str
    user: str = ""
    vty: int | None = None
    label: str = ""
    description: str = ""


@dataclass
class Trial:
    before: Config
    owner: Terminal
    ends: float
    persist: str


@dataclass
class Lock:
    owner: Terminal
    taken: float
    used: float


class Store:
    def __init__(self, switch: Switch, config: Config) -> None:
        self._switch = switch
        self._now = switch.timeline.now
        self.running = self.saved = config
        self.saved_at = self.changed_at = switch.booted_at
        self.points = [Point(FIRST_POINT, config, switch.booted_at, "RESTORE")]
        self.has_file = switch.spec.configuration is not None  # a factory switch has never saved
        self.trial: Trial | None = None
        self._lock: Lock | None = None

    @property
    def lock(self) -> Lock | None:
        if self._lock and self._now() - self._lock.used >= LOCK_IDLE_S:
            self._lock = None
        return self._lock

    def take_lock(self, terminal: Terminal) -> None:
        self.check_unlocked(terminal)
        self._lock = Lock(terminal, self._now(), self._now())

    def release_lock(self, terminal: Terminal) -> None:
        if self._lock and self._lock.owner is terminal:
            self._lock = None

    def note_activity(self, terminal: Terminal) -> None:
        if (lock := self.lock) and lock.owner is terminal:
            lock.used = self._now()

    def check_unlocked(self, terminal: Terminal) -> None:
        lock = self.lock
        reserved = self._switch.faults.holds("user-lock") and terminal.user != CONTROLLER
        if reserved or self._switch.faults.holds("lock") or (lock and lock.owner is not terminal):
            session = lock.owner.session if lock else OTHER_SESSION
            raise Refused(f"The configuration is locked by other user. [Session ID = {session}]")

    def check_writable(self, terminal: Terminal, persist: str = "") -> None:
        self._switch.check_ready()
        self.check_unlocked(terminal)
        trial = self.trial
        if trial and trial.persist and persist != trial.persist:
            raise Refused("The system is in the trial configuration mode, and the persist ID does not match.")
        if trial and not trial.persist and trial.owner is not terminal:
            raise Refused("The system is in the trial configuration mode of another user.")

    def check_label(self, label: str) -> None:
        labels = [point.label for point in self.points if point.label]
        if label in labels:
            raise Refused("The label already exists.")
        if label and len(labels) >= MAX_LABELS:
            raise Refused(f"The number of labels has reached the upper limit of {MAX_LABELS}.")

    def change(
        self,
        config: Config,
        kind: str,
        terminal: Terminal | None = None,
        label: str = "",
        description: str = "",
    ) -> None:
        """Make this the running configuration, and a rollback point."""
        before, self.running, self.changed_at = self.running, config, self._now()
        if not config.has_line("configuration checkpoint auto-save disable"):
            user, vty = (terminal.user, terminal.vty) if terminal else ("", None)
            self.points.append(
                Point(self.points[-1].id + 1, config, self._now(), kind, user, vty, label, description)
            )
            if len(self.points) > KEPT_POINTS:
                self.points.remove(next(point for point in self.points if not point.label))
        self._switch.configuration_changed(before)

    def start_trial(self, before: Config, terminal: Terminal, seconds: int, persist: str) -> None:
        """Begin a trial, or restart the timer of the one that runs."""
        length = seconds / self._switch.options.time_scale
        trial = Trial(self.trial.before if self.trial else before, terminal, self._now() + length, persist)
        self.trial = trial
        self._switch.record("trial", seconds=seconds, persist=persist)
        self._switch.timeline.after(length, lambda: self.revert("expired") if self.trial is trial else None)

    def confirm_trial(self) -> None:
        self.trial = None
        self._switch.record("trial-confirmed")

    def revert(self, reason: str) -> None:
        assert self.trial
        trial, self.trial = self.trial, None
        self._switch.record("trial-reverted", reason=reason)
        self.change(trial.before, "ROLLBACK", trial.owner)

    def logged_out(self, terminal: Terminal) -> None:
        self.release_lock(terminal)
        ends_with_login = ManualReading.TRIAL_OUTLIVES_DROP not in self._switch.options.readings
        if self.trial and self.trial.owner is terminal and not self.trial.persist and ends_with_login:
            self.revert("logout")

    def save(self) -> None:
        self.saved, self.saved_at, self.has_file = self.running, self._now(), True
        self._switch.record("save")
