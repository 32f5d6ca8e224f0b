"""The TCP connection under SSH, with its delay."""

import asyncio
from collections import deque
from collections.abc import Callable
from functools import partial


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
