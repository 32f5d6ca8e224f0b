"""Host keys, as OpenSSH's known_hosts files hold them."""

import base64
import hmac
import threading
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from paramiko import PKey

from fabric.files import read_text
from fabric.findings import Source
from fabric.transport.failures import AccessError

_Entry = tuple[str, str, Source]  # key type, key in base64, where it stands


class KnownHosts:
    """One file. paramiko's reader is quadratic, and knows neither wildcards nor revocation."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.revoked: set[str] = set()
        self._plain: dict[str, list[_Entry]] = {}
        self._patterns: list[tuple[str, _Entry]] = []
        self._lock = threading.Lock()
        text = read_text(path) if path.is_file() else ""
        self._ends_open = bool(text) and not text.endswith("\n")
        for number, line in enumerate(text.split("\n"), 1):
            self._read(line.split(), Source(str(path), number))

    def _read(self, fields: list[str], source: Source) -> None:
        if len(fields) > 3 and fields[0] == "@revoked":
            self.revoked.add(fields[3])
        if len(fields) < 3 or fields[0][0] in "#@":
            return
        names, entry = fields[0], (fields[1], fields[2], source)
        if any(sign in names for sign in "|*?!"):
            self._patterns.append((names, entry))
        else:
            for name in names.lower().split(","):
                self._plain.setdefault(name, []).append(entry)

    def entries(self, name: str) -> list[_Entry]:
        matched = [entry for names, entry in self._patterns if _covers(names, name)]
        return self._plain.get(name, []) + matched

    def record(self, name: str, key: PKey) -> None:
        """Append, as OpenSSH does, so that two runs at once lose none of each other's lines."""
        fields = [name, key.get_name(), key.get_base64()]
        with self._lock:
            try:
                with self.path.open("a", encoding="utf-8") as file:
                    file.write("\n" * self._ends_open + " ".join(fields) + "\n")
            except OSError as error:
                raise AccessError(
                    f"cannot record a host key in `{self.path}`: {error.strerror}", "make the file writable"
                ) from None
            self._ends_open = False
            self._read(fields, Source(str(self.path)))


def _covers(names: str, name: str) -> bool:
    if not names.startswith("|1|"):
        patterns = names.lower().replace("[", "[[]").split(",")  # brackets enclose a host with a port
        hits = [pattern for pattern in patterns if fnmatchcase(name, pattern.removeprefix("!"))]
        return bool(hits) and not any(hit.startswith("!") for hit in hits)
    salt, _, digest = names[3:].partition("|")
    try:
        return hmac.digest(base64.b64decode(salt), name.encode(), "sha1") == base64.b64decode(digest)
    except ValueError:
        return False


def preferred(algorithms: Iterable[str], name: str, files: list[KnownHosts]) -> list[str]:
    """Those for which a key is known come first, so that a host with several shows that one."""
    known = {kind for file in files for kind, _, _ in file.entries(name)}
    return sorted(algorithms, key=lambda each: ("ssh-rsa" if each.startswith("rsa-") else each) not in known)


def check(name: str, key: PKey, files: list[KnownHosts], accept_new: bool) -> None:
    """Return only if the key is trusted. A new one is recorded in the first file."""
    offered = key.get_base64()
    entries = [entry for file in files for entry in file.entries(name)]
    if any(offered in file.revoked for file in files):
        raise AccessError("the host key is revoked, so no password was sent", "give the host a new key")
    if any(known == offered for _, known, _ in entries):
        return
    if entries:
        source = entries[0][2]
        raise AccessError(
            f"the host key has changed to {key.fingerprint}, so no password was sent",
            "someone may be intercepting the connection; if the device was replaced, "
            f"run `ssh-keygen -R '{name}' -f {source.file}`, then pass `--accept-new-host-keys`",
            source,
        )
    if not accept_new:
        raise AccessError(
            "the host key is not known, so no password was sent",
            f"add it to `{files[0].path}`, or pass `--accept-new-host-keys` once on a network that you trust",
        )
    files[0].record(name, key)
