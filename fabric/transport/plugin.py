"""The session as a Nornir connection plugin."""

from pathlib import Path
from typing import Any

from nornir.core.configuration import Config
from nornir.core.plugins.connections import ConnectionPluginRegister

from fabric.site.model import Access
from fabric.transport.dialer import Dialer
from fabric.transport.options import Options
from fabric.transport.session import Session

NAME = "fabricc"


class CloudEngine:
    """Extras: `name`, `sysname`, the `dialer` that a run's hosts share, and those for keys and files."""

    connection: Session

    def open(
        self,
        hostname: str | None,
        username: str | None,
        password: str | None,
        port: int | None,
        platform: str | None,
        extras: dict[str, Any] | None = None,
        configuration: Config | None = None,
    ) -> None:
        extras = extras or {}
        dialer = extras.get("dialer") or Dialer(Path(), Options())
        name = extras.get("name") or str(hostname)
        connection = dialer.connect(name, Access(hostname, port, username, password, extras))
        self.connection = Session(name, extras.get("sysname", name), connection, dialer)

    def close(self) -> None:
        self.connection.disconnect()


ConnectionPluginRegister.register(NAME, CloudEngine)
