"""Where a host is and who logs in: the inventory first, then the environment, then the SSH configuration."""

import getpass
import glob
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import urlsplit

import paramiko

from fabric.errors import InputError
from fabric.files import read_text
from fabric.findings import Source
from fabric.site.model import Access

_INCLUDE = re.compile(r"^[ \t]*include[ \t=]+(.+)$", re.IGNORECASE)
_ADDRESS = re.compile(r"[\w:][\w.:%-]*")
_DEFAULT_KEYS = ("~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa")
_MAX_DEPTH = 8


@dataclass(frozen=True)
class Endpoint:
    address: str
    port: int
    username: str
    key_name: str  # its name in known_hosts
    known_hosts: tuple[str, ...]
    key_files: tuple[str, ...]
    use_agent: bool
    listed_keys_only: bool
    keys_first: bool = True
    password: str | None = field(default=None, repr=False)
    passphrase: str | None = field(default=None, repr=False)
    jump: "Endpoint | None" = None
    proxy_command: str | None = None


class Endpoints:
    def __init__(self) -> None:
        self._configs: dict[str, paramiko.SSHConfig] = {}

    def find(self, name: str, access: Access, keys_first: bool) -> Endpoint:
        extras, alias = access.extras, access.hostname or name
        if not _ADDRESS.fullmatch(alias):  # it may become part of a `ProxyCommand`
            raise InputError(f"`{alias}` is no host name or address", "correct `hostname` in the inventory")
        found = self._configured(
            str(extras.get("ssh_config_file") or "~/.ssh/config"),
            alias,
            access.port,
            access.username or os.environ.get("FABRICC_USERNAME"),
        )
        key_file, known_hosts = extras.get("key_file"), extras.get("alt_key_file")
        return replace(
            found,
            password=access.password or os.environ.get("FABRICC_PASSWORD") or None,
            passphrase=extras.get("passphrase"),
            key_files=(str(key_file),) if key_file else found.key_files,
            known_hosts=found.known_hosts + ((str(known_hosts),) if known_hosts else ()),
            use_agent=bool(extras.get("allow_agent", found.use_agent)),
            keys_first=keys_first or any(extras.get(key) for key in ("key_file", "use_keys", "allow_agent")),
        )

    def _configured(
        self, file: str, alias: str, port: int | None, user: str | None, via: str = "", depth: int = 0
    ) -> Endpoint:
        try:
            entry = self._config(file).lookup(alias)
            port = port or int(entry.get("port", 22))
            if depth > _MAX_DEPTH:
                raise ValueError("its jump hosts form a loop")
            jump = self._jump(file, via or entry.get("proxyjump", "none"), depth)
        except (paramiko.SSHException, ValueError, ImportError) as error:
            raise InputError(
                f"cannot use the SSH configuration: {error}",
                "correct it, or name another in the netmiko extra `ssh_config_file`",
                Source(file),
            ) from None
        address = entry["hostname"]
        return Endpoint(
            address,
            port,
            user or entry.get("user") or getpass.getuser(),
            key_name=(
                entry.get("hostkeyalias") or (address if port == 22 else f"[{address}]:{port}")
            ).lower(),
            known_hosts=(
                *entry.get("userknownhostsfile", "~/.ssh/known_hosts").split(),
                *entry.get("globalknownhostsfile", "/etc/ssh/ssh_known_hosts").split(),
            ),
            key_files=tuple(entry.get("identityfile", _DEFAULT_KEYS)),
            use_agent=entry.get("identityagent", "").lower() != "none",
            listed_keys_only=entry.get("identitiesonly", "").lower() == "yes",
            jump=jump,
            proxy_command=(entry.get("proxycommand") or "").replace("{port}", str(port)) or None,
        )

    def _jump(self, file: str, hops: str, depth: int) -> Endpoint | None:
        """The last of `[user@]host[:port],...`, reached through those before it."""
        if hops.lower() == "none":
            return None
        earlier, _, last = hops.rpartition(",")
        hop = urlsplit("//" + last.strip().removeprefix("ssh://"))
        alias = hop.netloc.rpartition("@")[2].removesuffix(f":{hop.port}").strip("[]")
        return self._configured(file, alias, hop.port, hop.username, earlier, depth + 1)

    def _config(self, file: str) -> paramiko.SSHConfig:
        if file not in self._configs:
            # paramiko would fill in the configuration's port, where the inventory may give another.
            text = _with_includes(Path(file).expanduser()).replace("%p", "{port}")
            self._configs[file] = paramiko.SSHConfig.from_text(text)
        return self._configs[file]


def _with_includes(path: Path, depth: int = 0) -> str:
    """The file's text with `Include` carried out, which paramiko ignores."""
    if not path.is_file() or depth > _MAX_DEPTH:
        return ""
    lines: list[str] = []
    block = "Host *"
    for line in read_text(path).split("\n"):
        if include := _INCLUDE.match(line):
            for pattern in include[1].split():
                full = Path("~/.ssh").expanduser() / Path(pattern.strip('"')).expanduser()
                names = sorted(glob.glob(str(full)))  # noqa: PTH207 (Path.glob takes no absolute pattern)
                lines += (f"{_with_includes(Path(name), depth + 1)}\n{block}" for name in names)
        else:
            block = line if re.match(r"\s*(host|match)[\s=]", line, re.IGNORECASE) else block
            lines.append(line)
    return "\n".join(lines)
