"""From a host's name to an authenticated SSH connection, directly or through a jump host."""

import logging
import re
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from weakref import WeakSet

import paramiko

from fabric.errors import FabriccError, UnknownError
from fabric.site.model import Access
from fabric.transport import host_keys
from fabric.transport.credentials import Credentials, NoCredentialsError
from fabric.transport.endpoints import Endpoint, Endpoints
from fabric.transport.failures import AccessError, StoppedError, UnreachableError
from fabric.transport.options import Options

# Without a handler, Python prints these libraries' tracebacks on stderr.
for _library in ("paramiko", "netmiko", "nornir"):
    logging.getLogger(_library).addHandler(logging.NullHandler())

BROKEN = (OSError, EOFError, paramiko.SSHException)
_IDLE_POLL_S = 5.0  # paramiko's 0.1 s would keep a core busy with a thousand idle connections
_PLACEHOLDER = re.compile(r"192\.0\.2\.\d+|.+\.fabric\.example")

_Wire = socket.socket | paramiko.Channel


class Connection:
    """An SSH connection that is logged in."""

    def __init__(self, wire: _Wire, endpoint: Endpoint, proxy: "subprocess.Popen[bytes] | None") -> None:
        self.transport = paramiko.Transport(wire)
        self.endpoint = endpoint
        self._wire = wire
        self._proxy = proxy

    @contextmanager
    def deadline(self, seconds: float) -> Iterator[None]:
        """Close the connection if the block takes longer: some of paramiko's waits have no time-out."""
        late = threading.Event()

        def expire() -> None:
            late.set()
            self.close()

        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        except BROKEN:
            if late.is_set():
                raise TimeoutError from None
            raise
        finally:
            timer.cancel()

    def close(self) -> None:
        with suppress(*BROKEN):
            self._wire.shutdown(socket.SHUT_RDWR)  # wakes paramiko's thread; closing alone does not
        with suppress(*BROKEN):
            self.transport.close()
            self._wire.close()
        if self._proxy:
            self._proxy.kill()
            self._proxy.wait()


class Dialer:
    """What the connections of one run share: host keys, credentials and jump hosts."""

    def __init__(self, folder: Path, options: Options) -> None:
        self.options = options
        self.closed = threading.Event()
        self.barred: dict[str, AccessError] = {}  # hosts that are not dialled again, and why
        self.line_by_line = options.line_by_line  # also once any switch has mishandled lines typed ahead
        self._own_keys = folder / "known_hosts"
        self._endpoints = Endpoints()
        self._credentials = Credentials(options.ask_password)
        self._known: dict[Path, host_keys.KnownHosts] = {}
        self._jumps: dict[Endpoint, Connection | tuple[UnknownError, float]] = {}
        self._jumping = threading.RLock()
        self._lock = threading.Lock()
        self._sockets: WeakSet[socket.socket] = WeakSet()

    def connect(self, name: str, access: Access, keys_first: bool = False) -> Connection:
        if earlier := self.barred.get(name):
            raise type(earlier).of(earlier.findings)
        endpoint = self._endpoints.find(name, access, keys_first)
        if access.port is None and _PLACEHOLDER.fullmatch(endpoint.address):
            raise AccessError(
                "the address is a placeholder from `fabricc init`, so it was not dialled",
                "put the real `hostname` in hosts.yaml, or practise with `fabricc lab up`; "
                "if the address is real, say so with `port: 22`",
            )
        try:
            return self._log_in(endpoint, endpoint.username)
        except AccessError as error:
            self.barred[name] = type(error).of(error.findings)
            raise

    def close(self) -> None:
        """End every connection, and wake each thread that waits on one."""
        with self._lock:
            self.closed.set()
            sockets = list(self._sockets)
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        for jump in list(self._jumps.values()):
            if isinstance(jump, Connection):
                jump.close()

    def polls(self, seconds: float, growth: float = 1.3, longest: float = 2) -> Iterator[None]:
        """Yields at once, then ever more slowly, until the time is up or the dialer is closed."""
        deadline, pause = time.monotonic() + seconds, 0.05
        yield
        while (left := deadline - time.monotonic()) > 0 and not self.closed.wait(min(pause, left)):
            pause = min(growth * pause, longest)
            yield

    def _log_in(self, endpoint: Endpoint, account: str) -> Connection:
        password = endpoint.password or self._credentials.typed(account)
        try:
            return self._dial(replace(endpoint, password=password))
        except NoCredentialsError:
            # Asked with the connection closed, since a switch waits only a minute for a login.
            if not (password := self._credentials.ask(account)):
                raise
        return self._dial(replace(endpoint, password=password))

    def _dial(self, endpoint: Endpoint) -> Connection:
        if endpoint.password and not endpoint.keys_first:
            self._credentials.guard(endpoint.username, endpoint.password).check()
        try:
            connection = self._open(endpoint)
        except BROKEN as error:
            raise self.explain(error) from None
        try:
            self._shake_hands(connection)
            self._credentials.log_in(connection.transport, endpoint)
        except BaseException as error:
            connection.close()
            if isinstance(error, BROKEN):
                raise self.explain(error) from None
            raise
        connection.transport.sock.settimeout(_IDLE_POLL_S)
        return connection

    def _shake_hands(self, connection: Connection) -> None:
        transport, endpoint = connection.transport, connection.endpoint
        files = self._known_hosts(endpoint)
        security = transport.get_security_options()
        security.key_types = host_keys.preferred(security.key_types, endpoint.key_name, files)
        transport.auth_timeout = self.options.timeout
        transport.banner_timeout = transport.handshake_timeout = 2 * self.options.timeout
        with connection.deadline(self.options.timeout):
            transport.start_client()
            key = transport.get_remote_server_key()
        host_keys.check(endpoint.key_name, key, files, self.options.accept_new_host_keys)

    def _known_hosts(self, endpoint: Endpoint) -> list[host_keys.KnownHosts]:
        paths = [self._own_keys, *(Path(file).expanduser() for file in endpoint.known_hosts)]
        with self._lock:
            for path in paths:
                if path not in self._known:
                    self._known[path] = host_keys.KnownHosts(path)
        return [self._known[path] for path in paths]

    def _open(self, endpoint: Endpoint) -> Connection:
        if endpoint.jump:
            target = (endpoint.address, endpoint.port)
            channel = self._jump(endpoint.jump).transport.open_channel(
                "direct-tcpip", target, ("127.0.0.1", 0), timeout=self.options.timeout
            )
            return Connection(channel, endpoint, None)
        if endpoint.proxy_command:
            ours, theirs = socket.socketpair()
            with theirs:
                self._watch(ours)
                proxy = subprocess.Popen(
                    f"exec {endpoint.proxy_command}",
                    shell=True,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.DEVNULL,
                    start_new_session=True,  # or Ctrl-C would cut the connection in mid-change
                )
            return Connection(ours, endpoint, proxy)
        return Connection(self._tcp(endpoint), endpoint, None)

    def _tcp(self, endpoint: Endpoint) -> socket.socket:
        try:
            addresses = socket.getaddrinfo(endpoint.address, endpoint.port, type=socket.SOCK_STREAM)
        except UnicodeError:
            raise socket.gaierror from None
        failure = OSError()
        for family, kind, protocol, _, address in addresses:
            wire = self._watch(socket.socket(family, kind, protocol))
            try:
                wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                wire.settimeout(self.options.timeout / len(addresses))
                wire.connect(address)
            except OSError as error:
                wire.close()
                failure = error
            else:
                return wire
        raise failure

    def _watch(self, wire: socket.socket) -> socket.socket:
        with self._lock:
            if self.closed.is_set():
                wire.close()
                raise StoppedError
            self._sockets.add(wire)
        return wire

    def _jump(self, endpoint: Endpoint) -> Connection:
        """One connection serves every host behind it, and so does one failure: a refusal for good."""
        with self._jumping:
            jump = self._jumps.get(endpoint)
            if isinstance(jump, Connection):
                if jump.transport.is_active():
                    return jump
                jump.close()
            elif jump and (isinstance(jump[0], AccessError) or time.monotonic() < jump[1]):
                raise type(jump[0]).of(jump[0].findings)
            try:
                jump = self._log_in(endpoint, f"{endpoint.username}@{endpoint.address}")
            except UnknownError as error:
                cause = error.findings[0]
                kind = UnreachableError if isinstance(error, UnreachableError) else AccessError
                failure = kind(f"jump host `{endpoint.address}`: {cause.message}", cause.help, cause.source)
                self._jumps[endpoint] = failure, time.monotonic() + self.options.timeout
                raise failure from None
            self._jumps[endpoint] = jump
            return jump

    def explain(self, error: BaseException) -> FabriccError:
        """A failure of the network or of paramiko before the first prompt, in the operator's words."""
        if isinstance(error, paramiko.ssh_exception.IncompatiblePeer):
            return AccessError(
                f"there is no SSH algorithm in common: {error}",
                "enable a modern one on the switch (`ssh server key-exchange`, `ssh server publickey`), "
                "or install paramiko 4, which still has SHA-1: `pipx runpip fabricc install 'paramiko<5'`",
            )
        check = "check `hostname` and `port` in the inventory, and that SSH is on (`stelnet server enable`)"
        if isinstance(error, TimeoutError) or "Timeout" in str(error):
            return UnreachableError(f"unreachable: no answer within {self.options.timeout:g} s", check)
        if isinstance(error, paramiko.ChannelException):
            return UnreachableError(f"unreachable: the connection was not opened: {error.text}", check)
        if isinstance(error, socket.gaierror):
            return UnreachableError("unreachable: the name does not resolve", check)
        if isinstance(error, OSError) and error.strerror and not isinstance(error, ConnectionResetError):
            return UnreachableError(f"unreachable: {error.strerror.lower()}", check)
        return UnreachableError(
            "the connection was closed before the first prompt",
            "all VTY lines may be in use (`display users`), the device may be starting, "
            "or failed logins may have blocked this address for five minutes",
        )
