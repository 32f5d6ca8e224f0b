"""Reading files as people save them, and writing files whole or not at all."""

import os
from pathlib import Path

from fabric.errors import InputError
from fabric.findings import Source

MIB = 1024 * 1024

_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
_PLAIN = bytes(range(32, 127)) + b"\t\r\n"
# ASCII is there for speed: the library then skips its search for a language.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]


def read_bytes(path: Path, limit: int = 64 * MIB) -> bytes:
    try:
        with path.open("rb") as file:
            # In pieces, since read(limit) would reserve `limit` bytes for every small file.
            data = bytearray()
            while len(data) <= limit and (piece := file.read(MIB // 4)):
                data += piece
    except OSError as error:
        raise InputError(
            f"cannot read `{path}`: {error.strerror}", "check the path and its permissions"
        ) from None
    if len(data) > limit:
        raise InputError(
            f"the file is larger than the limit of {limit / MIB:g} MiB",
            "check that this is the right file",
            Source(str(path)),
        )
    return bytes(data)


def read_text(path: Path, limit: int = 64 * MIB) -> str:
    return decode(read_bytes(path, limit), str(path))


def decode(data: bytes, name: str) -> str:
    """A file's text with plain newlines, from UTF-8, UTF-16, GBK or Windows-1252."""
    if not data.translate(None, _PLAIN):
        return plain_newlines(data.decode())

    from charset_normalizer import from_bytes  # slow to import

    readings = from_bytes(
        data,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,  # `encoding=` in a log says nothing of the log
        steps=2,  # more samples would drown the few accents of a header
        threshold=3.5,  # terminal logs are messy; UTF-16 taken for UTF-8 scores 4
        language_threshold=1.1,  # out of reach: English keywords would vote against Chinese comments
    )
    if not readings:
        raise InputError("the file is not text in a known encoding", "save it as UTF-8", Source(name))
    best = min(readings, key=lambda reading: "utf_8" not in reading.could_be_from_charset)
    return plain_newlines(str(best))


def plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def write_text(path: Path, text: str, mode: int = 0o666) -> None:
    write_bytes(path, text.encode("utf-8", "backslashreplace"), mode)


def write_bytes(path: Path, data: bytes, mode: int = 0o666) -> None:
    """Replace the file in one step, creating its folder. `mode` is narrowed by the umask and the old mode."""
    try:
        if path.exists() and (not path.is_file() or path.parent in _DESCRIPTOR_FOLDERS):
            with path.open("ab") as stream:  # a pipe, a device or /dev/stdout is written to, never replaced
                stream.write(data)
        else:
            _replace(Path(os.path.realpath(path)), data, mode)  # a symbolic link stays one
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"cannot write `{path}`: {error.strerror}", "check the path and its permissions"
        ) from None


def _replace(path: Path, data: bytes, mode: int) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        mode &= path.stat().st_mode | 0o700
    draft = path.parent / f".{os.urandom(8).hex()}.draft"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
