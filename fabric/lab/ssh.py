"""The lab behind real SSH: one loopback port for each device, all in one background thread."""

import asyncio
import errno
import secrets
import socket
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from fabric.errors import FabriccError, InputError
from fabric.lab.access import Device
from fabric.lab.network import Lab
from fabric.lab.sessions import Account, Login
from fabric.lab.sshlib import asyncssh

ADDRESS = "127.0.0.1"
USERNAME = "lab"
_TICK_S = 0.01
_BACKLOG = 128
_IGNORE = 2  # SSH_MSG_IGNORE


class _QuietTransport(asyncio.Transport):
    """Drops what is written after the client has gone, which asyncio would complain of."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport

    def get_extra_info(self, name: str, default: object = None) -> object:
        return self._transport.get_extra_info(name, default)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def close(self) -> None:
        self._transport.close()

    abort = close


class _PlainConnection(asyncssh.SSHServerConnection):
    """asyncssh sends an empty packet ahead of each real one, to protect CBC ciphers. The lab offers none."""

    def send_packet(self, pkttype: int, *args: bytes, handler: Any = None) -> None:
        if pkttype != _IGNORE:
            super().send_packet(pkttype, *args, handler=handler)


class DelayedConnection(asyncio.Protocol):
    """One TCP connection. All that arrives waits for the lab's latency, so pipelined lines overlap."""

    def __init__(self, inner: asyncio.Protocol, delay: float, open_links: set["DelayedConnection"]) -> None:
        self._inner = inner
        self._delay = delay
        self._open_links = open_links
        self._in_flight: deque[Callable[[], object]] = deque()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport
        self._open_links.add(self)
        self._inner.connection_made(_QuietTransport(transport))

    def data_received(self, data: bytes) -> None:
        self._deliver(partial(self._inner.data_received, data))

    def connection_lost(self, exc: Exception | None) -> None:
        self._open_links.discard(self)
        self._deliver(partial(self._inner.connection_lost, exc))

    def _deliver(self, action: Callable[[], object]) -> None:
        if self._delay:
            self._in_flight.append(action)
            asyncio.get_running_loop().call_later(self._delay, lambda: self._in_flight.popleft()())
        else:
            action()


def _bound(port: int = 0) -> socket.socket:
    """A loopback port that is ours, and refuses connections until it listens."""
    bound = socket.socket()
    try:
        bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.setblocking(False)
        bound.bind((ADDRESS, port))
    except OSError:
        bound.close()
        raise
    return bound


class Service:
    def __init__(self, lab: Lab, authorized_keys: Iterable[str] = ()) -> None:
        self.lab = lab
        self.username = USERNAME
        self.password = secrets.token_hex(12)
        self.ports: dict[str, int] = {}
        self._host_key = asyncssh.generate_private_key("ssh-ed25519")
        self._sockets: dict[str, socket.socket] = {}
        self._listening: set[str] = set()
        self._links: set[DelayedConnection] = set()
        self._device_at: dict[int, Device] = {}
        self._watched: set[Device] = set()
        self._stopping = False
        account = Account(self.username, self.password, frozenset(map(_public_key, authorized_keys)))
        self._options = asyncssh.SSHServerConnectionOptions(
            server_factory=lambda: Login(lab, account, self._device_at.__getitem__),
            server_host_keys=[self._host_key],
            kex_algs=["curve25519-sha256", "curve25519-sha256@libssh.org", "ecdh-sha2-nistp256"],
            compression_algs=["none"],
            encoding=None,
            line_editor=False,
            gss_host=None,
            login_timeout=60,
            agent_forwarding=False,
        )
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(
            target=lambda: self._loop.run_until_complete(self._run()), name="lab", daemon=True
        )

    @property
    def connections(self) -> int:
        return len(self._links)

    def known_hosts(self) -> str:
        key = " ".join(self._host_key.export_public_key().decode().split()[:2])
        return "".join(f"[{ADDRESS}]:{port} {key}\n" for port in self.ports.values())

    def start(self) -> None:
        _raise_file_limit()
        self._sockets[""] = _bound()
        self.closed_port: int = self._sockets[""].getsockname()[1]  # for hosts that the lab does not play
        for name, device in self.lab.devices.items():
            self._sockets[name] = _bound()
            self.ports[name] = self._sockets[name].getsockname()[1]
            self._device_at[self.ports[name]] = device
            self._follow(device)
        self.lab.on_change = self._changed
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        if self._thread.is_alive():
            self._thread.join()
        self.lab.on_change = lambda device: None
        self._loop.close()
        for one in self._sockets.values():
            one.close()

    async def _run(self) -> None:
        while not self._stopping:
            with self.lab.turn():
                for device in list(self._watched):
                    self._follow(device)
            await asyncio.sleep(_TICK_S)
        for name in list(self._listening):
            self._loop.remove_reader(self._sockets[name])
        for link in list(self._links):
            link.transport.abort()
        await asyncio.sleep(self.lab.options.latency_ms / 1000 + 0.001)
        for task in (tasks := asyncio.all_tasks() - {asyncio.current_task()}):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def _changed(self, device: Device) -> None:
        """Called in the lab's turn, from any thread. A port opens at once, so that the caller can connect."""
        self._watched.add(device)
        if device.reachable:
            self._listen(device.name)

    def _listen(self, name: str) -> None:
        if name not in self._listening:
            self._listening.add(name)
            self._sockets[name].listen(_BACKLOG)

    def _follow(self, device: Device) -> None:
        """Open or close the device's port, as its state demands."""
        name = device.name
        if device.faults.may_cut_off:
            self._watched.add(device)
        else:
            self._watched.discard(device)
        if device.reachable:
            self._listen(name)
            self._loop.add_reader(self._sockets[name], self._accept, device)
        elif name in self._listening:
            self._listening.remove(name)
            self._loop.remove_reader(self._sockets[name])
            self._sockets[name].close()
            self._sockets[name] = _bound(self.ports[name])
            for link in list(self._links):
                if link.transport.get_extra_info("sockname")[1] == self.ports[name]:
                    self._loop.call_later(_TICK_S, link.transport.close)

    def _accept(self, device: Device) -> None:
        with suppress(OSError), self.lab.turn():
            connection, _ = self._sockets[device.name].accept()
            if not device.reachable:
                connection.close()
                return
            silent = device.faults.holds("silent")
            inner = asyncio.Protocol() if silent else _PlainConnection(self._loop, self._options)
            link = DelayedConnection(inner, self.lab.options.latency_ms / 1000, self._links)
            self._loop.create_task(self._loop.connect_accepted_socket(lambda: link, connection))


def _public_key(text: str) -> bytes:
    try:
        return asyncssh.import_public_key(text).public_data
    except asyncssh.KeyImportError:
        raise InputError("an authorized key is not an SSH public key", "give the `.pub` file") from None


def _raise_file_limit() -> None:
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 10240) if hard < 0 else hard, hard))


@contextmanager
def serve(lab: Lab, authorized_keys: Iterable[str] = ()) -> Iterator[Service]:
    """Serve the lab until the block ends."""
    service = Service(lab, authorized_keys)
    try:
        try:
            service.start()
        except OSError as error:
            fix = "raise `ulimit -n`, or use `--limit`" if error.errno == errno.EMFILE else "use `--limit`"
            raise FabriccError(
                f"cannot open {len(lab.devices)} loopback ports: {error.strerror}", fix
            ) from None
        yield service
    finally:
        service.stop()
