"""Running commands on Linux servers, with the host keys, credentials and jump hosts of the switches."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from fabric.files import MIB
from fabric.site.model import Server
from fabric.transport.dialer import BROKEN, Connection
from fabric.transport.failures import ConnectionLostError
from fabric.transport.fleet import Fleet

_MAX_OUTPUT = 64 * MIB


class Completed(NamedTuple):
    status: int
    stdout: str
    stderr: str


class Shell:
    """One connection to a server."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection = connection
        self._timeout = timeout

    def run(self, command: str, stdin: str = "", timeout: float | None = None) -> Completed:
        """Run a command line in the user's shell, for at most `timeout` seconds. Quote what goes into it."""
        timeout = timeout or self._timeout
        try:
            with self._connection.deadline(timeout):
                return self._execute(command, stdin)
        except BROKEN as error:
            self._connection.close()
            late = isinstance(error, TimeoutError)
            cause = f"no result within {timeout:g} s from" if late else "the connection was lost during"
            raise ConnectionLostError(f"{cause} `{command.splitlines()[0][:80]}`") from None

    def _execute(self, command: str, stdin: str) -> Completed:
        # With a window this large, unread stderr cannot stall stdout, nor the reverse.
        with self._connection.transport.open_session(window_size=_MAX_OUTPUT) as channel:
            channel.exec_command(command)
            if stdin:
                channel.sendall(stdin.encode())
            channel.shutdown_write()
            stdout = channel.makefile("rb").read(_MAX_OUTPUT)
            stderr = channel.makefile_stderr("rb").read(_MAX_OUTPUT)
            status = channel.recv_exit_status()
        if status < 0:
            raise EOFError
        return Completed(status, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


@contextmanager
def shell(fleet: Fleet, server: Server) -> Iterator[Shell]:
    """For use in a task of `fleet.run`. Keys go first: a password that is set may be the switches'."""
    with closing(fleet.dialer.connect(server.name, server.access, keys_first=True)) as connection:
        yield Shell(connection, fleet.options.timeout)
