"""Reading files as people save them, and writing files whole or not at all."""

import codecs
import os
import re
import secrets
from collections.abc import Iterator
from pathlib import Path

from fabric.errors import InputError
from fabric.findings import Source

MIB = 1024 * 1024

_DESCRIPTOR_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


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
    for encoding in _likely_encodings(data):
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        return text.replace("\r\n", "\n").replace("\r", "\n")
    raise InputError("the file is not text in a known encoding", "save it as UTF-8", Source(name))


def _likely_encodings(data: bytes) -> Iterator[str]:
    head = data[:4096]
    if marked := [encoding for mark, encoding in _BYTE_ORDER_MARKS if head.startswith(mark)]:
        yield marked[0]
    elif head.count(0) > len(head) // 4:
        yield "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    else:
        yield "utf-8"
        yield from ("cp1252", "gb18030") if _looks_western(data) else ("gb18030", "cp1252")


def _looks_western(data: bytes) -> bool:
    """`Länge` is valid GBK too. But its accents stand alone, and the bytes of Chinese text in runs."""
    runs = re.findall(rb"[\x80-\xff]+", data[:MIB])
    return 2 * sum(len(run) == 1 for run in runs) > sum(map(len, runs))


def write_text(path: Path, text: str, mode: int = 0o666) -> None:
    """Replace the file in one step, creating its folder. `mode` is narrowed by the umask and the old mode."""
    data = text.encode("utf-8", "backslashreplace")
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
    draft = path.parent / f".{secrets.token_hex(8)}.draft"
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
