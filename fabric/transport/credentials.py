"""Logging in with a password, a key or an agent."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from paramiko.pkey import UnknownKeyType

from fabric.transport.endpoints import Endpoint
from fabric.transport.failures import LoginRefusedError

_UNREADABLE = (
    OSError,
    ValueError,
    TypeError,
    UnsupportedAlgorithm,
    paramiko.SSHException,
    UnknownKeyType,
)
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


class NoCredentialsError(LoginRefusedError):
    """No key was accepted, and there is no password to try."""


class Credentials:
    """Those of one run, shared by its threads."""

    def __init__(self, ask: Callable[[str], str] | None) -> None:
        self._ask = ask
        self._asking = threading.Lock()
        self._loading = threading.Lock()
        self._typed: dict[str, str] = {}
        self._guards: dict[tuple[str, str], PasswordGuard] = {}
        self._keys: dict[str, paramiko.PKey | None] = {}

    def ask(self, account: str) -> str | None:
        with self._asking:
            if self._ask and account not in self._typed:
                self._typed[account] = ""  # stays if the question is interrupted
                self._typed[account] = self._ask(f"Password for {account}")
            return self.typed(account)

    def typed(self, account: str) -> str | None:
        return self._typed.get(account) or None

    def guard(self, username: str, password: str) -> PasswordGuard:
        return self._guards.setdefault((username, password), PasswordGuard(username))

    def log_in(self, transport: paramiko.Transport, endpoint: Endpoint) -> None:
        """A switch allows three tries, so stray keys do not go before a password that was given for it."""
        keys_first = endpoint.keys_first or not endpoint.password
        if keys_first and self._try_keys(transport, endpoint):
            return
        if endpoint.password and self._try_password(transport, endpoint.username, endpoint.password):
            return
        if not keys_first and self._try_keys(transport, endpoint):
            return
        if endpoint.password:
            raise LoginRefusedError(
                f"the host takes no password, and accepted no key of `{endpoint.username}`",
                "load the key into your agent, or name it with `IdentityFile` in ~/.ssh/config",
            )
        raise NoCredentialsError(
            f"there is no password for `{endpoint.username}`, and no key was accepted",
            "set FABRICC_PASSWORD, load a key into your agent, or run on a terminal to be asked",
        )

    def _try_password(self, transport: paramiko.Transport, username: str, password: str) -> bool:
        """False if the host takes no passwords."""
        guard = self.guard(username, password)
        with suppress(paramiko.BadAuthenticationType), guard.attempt():
            try:
                transport.auth_password(username, password)
            except paramiko.BadAuthenticationType as error:
                # paramiko has then given the password to keyboard-interactive, and hides its refusal.
                raise guard.refusal() if "keyboard-interactive" in error.allowed_types else error from None
            except paramiko.AuthenticationException as error:
                raise _breakdown(error) or guard.refusal() from None
        return transport.is_authenticated()

    def _try_keys(self, transport: paramiko.Transport, endpoint: Endpoint) -> bool:
        with closing(self._candidates(endpoint)) as keys:
            for tried, key in enumerate(keys):
                try:
                    transport.auth_publickey(endpoint.username, key)
                except paramiko.BadAuthenticationType:
                    break
                except paramiko.SSHException as error:
                    # After several keys, hanging up is a refusal.
                    if not tried and (cause := _breakdown(error)):
                        raise cause from None
                else:
                    return transport.is_authenticated()  # not yet, if a password must follow
        return False

    def _candidates(self, endpoint: Endpoint) -> Generator[paramiko.PKey, None, None]:
        """Key files, then the agent's other keys."""
        loaded = [key for file in endpoint.key_files if (key := self._load(file, endpoint.passphrase))]
        yield from loaded
        if not endpoint.use_agent:
            return
        listed = " ".join(_public_half(file) for file in endpoint.key_files)
        with suppress(paramiko.SSHException), closing(paramiko.Agent()) as agent:
            for key in agent.get_keys():
                is_new = all(key.asbytes() != tried.asbytes() for tried in loaded)
                if is_new and (not endpoint.listed_keys_only or key.get_base64() in listed):
                    yield key

    def _load(self, file: str, passphrase: str | None) -> paramiko.PKey | None:
        """None for a key that is missing or locked; the agent may hold it."""
        with self._loading:  # unlocking one takes a second or so
            if file not in self._keys:
                self._keys[file] = None
                with suppress(*_UNREADABLE):
                    secret: Any = passphrase.encode() if passphrase else None  # bytes, whatever the stubs say
                    self._keys[file] = paramiko.PKey.from_path(Path(file).expanduser(), secret)
            return self._keys[file]


def _breakdown(error: paramiko.SSHException) -> Exception | None:
    """paramiko reports silence and a lost connection as failed authentication, too."""
    if "timeout" in str(error):
        return TimeoutError()
    return EOFError() if "shut down" in str(error) or "No existing session" in str(error) else None


def _public_half(file: str) -> str:
    try:
        return Path(file.removesuffix(".pub") + ".pub").expanduser().read_text(errors="replace")
    except OSError:
        return ""
