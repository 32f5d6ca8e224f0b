"""What runs inside an SSH connection: logging in, a switch's shell, a server's commands."""

import asyncio
import hmac
import itertools
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from fabric.lab.access import Device
from fabric.lab.console import Console
from fabric.lab.errors import Refused
from fabric.lab.network import Lab, Server
from fabric.lab.sshlib import asyncssh
from fabric.lab.switch import Switch
from fabric.lab.terminal import Terminal

IDLE_TIMEOUT_S = 600.0
_TRIES_PER_CONNECTION = 3
_STDIN_WAIT_S = 2.0
_GOODBYE_S = 2.0
_FRAGMENT_GAP_S = 0.0005


@dataclass(frozen=True)
class Account:
    username: str
    password: str = field(repr=False)
    keys: frozenset[bytes] = frozenset()  # public keys, in SSH's wire form


class Login(asyncssh.SSHServer):
    def __init__(self, lab: Lab, account: Account, device_at: Callable[[int], Device]) -> None:
        self._lab = lab
        self._account = account
        self._device_at = device_at
        self._tries = 0
        self._key: bytes | None = None

    def connection_made(self, conn: asyncssh.SSHServerConnection) -> None:
        self._connection = conn
        self._device = self._device_at(conn.get_extra_info("sockname")[1])

    def password_auth_supported(self) -> bool:
        return True

    def public_key_auth_supported(self) -> bool:
        return True

    def kbdint_auth_supported(self) -> bool:
        return False

    def validate_password(self, username: str, password: str) -> bool:
        accepted = self._judge(
            username, "password", hmac.compare_digest(password.encode(), self._account.password.encode())
        )
        self._tries += 1
        if not accepted and self._tries >= _TRIES_PER_CONNECTION:
            asyncio.get_running_loop().call_later(0.01, self._connection.close)
        return accepted

    def validate_public_key(self, username: str, key: asyncssh.SSHKey) -> bool:
        # A client may ask about a key before it signs with it; that is one attempt.
        if key.public_data != self._key and self._judge(
            username, "key", key.public_data in self._account.keys
        ):
            self._key = key.public_data
        return key.public_data == self._key and username == self._account.username

    def session_requested(self) -> asyncssh.SSHServerSession[bytes]:
        if isinstance(self._device, Switch):
            return ConsoleChannel(self._device, self._connection)
        assert isinstance(self._device, Server)
        return ServerCommand(self._lab, self._device)

    def _judge(self, username: str, method: str, valid: bool) -> bool:
        with self._lab.turn():
            return self._device.authenticate(username, method, valid and username == self._account.username)


def _fragments(data: bytes) -> Iterator[bytes]:
    """Crumbs at both ends, where echo, pager and prompt are, and long pieces between."""
    sizes, start = itertools.cycle((1, 5, 2, 13, 3, 8)), 0
    while start < len(data):
        size = max(next(sizes), min(997, len(data) - 32 - start) if start >= 32 else 0)
        yield data[start : start + size]
        start += size


class ConsoleChannel(asyncssh.SSHServerSession[bytes]):
    """Joins a console to an SSH channel."""

    def __init__(self, switch: Switch, connection: asyncssh.SSHServerConnection) -> None:
        self._switch = switch
        self._connection = connection
        self._loop = asyncio.get_running_loop()
        self._terminal: Terminal | None = None
        self._console: Console | None = None
        self._unsent: deque[bytes] = deque()
        self._heard = self._loop.time()
        self._idle_timer: asyncio.TimerHandle | None = None

    def connection_made(self, chan: asyncssh.SSHServerChannel[bytes]) -> None:
        self._channel = chan

    def shell_requested(self) -> bool:
        return True

    def session_started(self) -> None:
        try:
            self._terminal = self._switch.terminal(self._connection.get_extra_info("username"))
        except Refused:
            self._loop.call_soon(self._connection.close)
            return
        self._terminal.on_close = self._closed_by_switch
        self._console = Console(self._terminal, self, self._channel.get_terminal_size()[0] or 80)
        with self._switch.lab.turn():
            self._console.greet()
        self._check_idle()

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        self._heard = self._loop.time()
        if self._console:
            with self._switch.lab.turn():
                self._console.receive(data)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._terminal:
            self._terminal.on_close = lambda: None
            self._terminal.close()

    def eof_received(self) -> bool:
        self.hang_up()
        return False

    def write(self, text: str) -> None:
        data = text.encode()
        if self._unsent or self._switch.faults.holds("fragments"):
            idle = not self._unsent
            self._unsent.extend(_fragments(data))
            if idle:
                self._trickle()
        elif not self._channel.is_closing():
            self._channel.write(data)

    def _trickle(self) -> None:
        """A pause after each piece makes the client read it alone."""
        if self._channel.is_closing():
            self._unsent.clear()
            return
        self._channel.write(self._unsent.popleft())
        if self._unsent:
            self._loop.call_later(_FRAGMENT_GAP_S, self._trickle)

    def hang_up(self) -> None:
        if self._unsent:
            self._loop.call_later(_FRAGMENT_GAP_S, self.hang_up)
            return
        if not self._channel.is_closing():
            self._channel.exit(0)
        # After `quit` the client gets time to leave by itself; OpenSSH reports anything else as a failure.
        self._loop.call_later(
            _GOODBYE_S if self._terminal and self._terminal.quit else 0, self._connection.close
        )

    def later(self, seconds: float, action: Callable[[], None]) -> None:
        def in_turn() -> None:
            with self._switch.lab.turn():
                action()

        self._loop.call_later(seconds, in_turn)

    def _closed_by_switch(self) -> None:
        self._loop.call_soon_threadsafe(self.hang_up)

    def _check_idle(self) -> None:
        left = self._heard + IDLE_TIMEOUT_S - self._loop.time()
        if left > 0:
            self._idle_timer = self._loop.call_later(left, self._check_idle)
        else:
            self.hang_up()


class ServerCommand(asyncssh.SSHServerSession[bytes]):
    """One command on a server. It runs once its input has ended, or if none comes."""

    def __init__(self, lab: Lab, server: Server) -> None:
        self._lab = lab
        self._server = server
        self._command = ""
        self._stdin = bytearray()
        self._result: asyncio.Future[tuple[str, str, int]] | None = None

    def connection_made(self, chan: asyncssh.SSHServerChannel[bytes]) -> None:
        self._channel = chan

    def exec_requested(self, command: str) -> bool:
        self._command = command
        return True

    def session_started(self) -> None:
        asyncio.get_running_loop().call_later(_STDIN_WAIT_S, lambda: self._stdin or self.eof_received())

    def data_received(self, data: bytes, datatype: asyncssh.DataType) -> None:
        self._stdin += data

    def eof_received(self) -> bool:
        if self._result is None and not self._channel.is_closing():
            with self._lab.turn():
                self._server.record("exec", command=self._command)
            self._result = asyncio.get_running_loop().run_in_executor(
                None, self._server.handler, self._command, self._stdin.decode(errors="replace")
            )
            self._result.add_done_callback(self._finish)
        return True

    def _finish(self, result: "asyncio.Future[Any]") -> None:
        if result.cancelled() or self._channel.is_closing():
            return
        error = result.exception()
        stdout, stderr, status = (
            ("", f"the emulated server failed: {error!r}\n", 255) if error else result.result()
        )
        self._channel.write(stdout.encode())
        self._channel.write_stderr(stderr.encode())
        self._channel.exit(status)
