"""Logging in: what switches and servers have in common."""

from fabric.lab.faults import Fault, Faults
from fabric.lab.timeline import Timeline

LOCKOUT_S = 300.0
_ACCOUNT_TRIES = 3
_ADDRESS_TRIES = 6


class Device:
    """Something with an SSH port."""

    def __init__(self, name: str, timeline: Timeline) -> None:
        self.name = name
        self.timeline = timeline
        self.faults = Faults(timeline.now, self._report)
        self.up = True
        self._failures: list[tuple[float, str]] = []
        self._locked_until: dict[str | None, float] = {}  # by account; None is the client's address

    @property
    def reachable(self) -> bool:
        return self.up and not self.faults.holds("unreachable")

    def record(self, event: str, **details: object) -> None:
        self.timeline.record(self.name, event, **details)

    def authenticate(self, user: str, method: str, valid: bool) -> bool:
        """Judge one attempt. Wrong passwords lock the account, and then the address."""
        now = self.timeline.now()
        locked = any(now < self._locked_until.get(who, now) for who in (user, None))
        accepted = valid and not locked and not self.faults.holds("wrong-password")
        self.record("login", user=user, method=method, accepted=accepted, locked=locked)
        if accepted:
            self._failures.clear()
        elif method == "password":
            self._failures = [*(one for one in self._failures if now - one[0] < LOCKOUT_S), (now, user)]
            if sum(name == user for _, name in self._failures) == _ACCOUNT_TRIES:
                self._locked_until[user] = now + LOCKOUT_S
            if len(self._failures) == _ADDRESS_TRIES:
                self._locked_until[None] = now + LOCKOUT_S
        return accepted

    def _report(self, fault: Fault) -> None:
        self.record("fault", kind=fault.kind)
