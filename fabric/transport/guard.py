"""Keeps a wrong password from locking an account on every switch."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from fabric.transport.failures import LoginRefusedError

MAX_REFUSALS = 3
_HELP = (
    "correct it in the inventory or FABRICC_PASSWORD; it is never retried, "
    "since three failures lock an account for five minutes"
)


class PasswordGuard:
    """For one user name and password.

    Until a host accepts it, only as many attempts run as may still fail. From then on any number do, so a
    healthy run waits for one round trip. Connecting is not guarded: a dead host holds nobody up.
    """

    def __init__(self, username: str) -> None:
        self._username = username
        self._changed = threading.Condition()
        self._proven = False
        self._failures = 0  # since the last success
        self._running = 0

    def refusal(self) -> LoginRefusedError:
        return LoginRefusedError(f"the password of `{self._username}` was refused", _HELP)

    def check(self) -> None:
        """Raise if the password must not be tried again."""
        with self._changed:
            if self._failures >= MAX_REFUSALS and not self._running:
                raise LoginRefusedError(
                    f"not tried: the password of `{self._username}` failed on {MAX_REFUSALS} hosts in a row",
                    _HELP,
                )

    @contextmanager
    def attempt(self) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(self._has_room)
            self.check()
            self._running += 1
        accepted = failed = False
        try:
            yield
            accepted = True
        except (LoginRefusedError, EOFError, OSError) as error:
            # Some servers hang up on a wrong password, so without a success that counts too.
            failed = isinstance(error, LoginRefusedError) or not self._proven
            raise
        finally:
            with self._changed:
                self._running -= 1
                self._proven |= accepted
                self._failures = 0 if accepted else self._failures + failed
                self._changed.notify_all()

    def _has_room(self) -> bool:
        trusted = self._proven and not self._failures
        return trusted or not self._running or self._failures + self._running < MAX_REFUSALS
