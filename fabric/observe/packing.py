"""A snapshot as its difference from an earlier one. It knows no display, and gives back every character.

From round to round a switch prints the same words around other numbers. So a reply is split into a layout,
which is a `%` format, and the width and value of each number; only what changed is kept.
"""

import json
import lzma
import re
import struct
from collections.abc import Mapping
from itertools import accumulate, compress, count, repeat
from operator import sub
from typing import NamedTuple

from fabric.findings import Finding, Place
from fabric.vrp.redaction import redact
from fabric.vrp.snapshot import Snapshot

_NUMBER = re.compile(r"((?<! ) ++(?:0|[1-9][0-9]{0,17})|[0-9]{1,18})")
_LZMA = [{"id": lzma.FILTER_LZMA2, "dict_size": 1 << 18, "lc": 0, "pb": 0}]
_CONTENTS = ""  # the commands, their times and the failure are packed as one more reply
_MICROSECONDS = 1e6


class PackedReply(NamedTuple):
    layout: str
    numbers: list[int]

    @classmethod
    def of(cls, text: str) -> "PackedReply":
        parts = _NUMBER.split(text.replace("%", "%%"))
        printed = parts[1::2]
        parts[1::2] = ["%*d" if number[0] == " " else "%0*d" for number in printed]
        numbers = [0] * (2 * len(printed))
        numbers[::2], numbers[1::2] = map(len, printed), map(int, printed)
        return cls("".join(parts), numbers)

    def __str__(self) -> str:
        return self.layout % tuple(self.numbers)


Replies = Mapping[str, PackedReply]  # by command
_NOTHING = PackedReply("", [])


def pack(snapshot: Snapshot, base: Replies) -> bytes:
    """Without secrets."""
    cause = snapshot.failure
    contents = {
        "commands": list(snapshot.outputs),
        "taken": {command: round(time * _MICROSECONDS) for command, time in snapshot.taken.items()},
        "failure": cause and (cause.code, redact(cause.message), cause.help),
    }
    texts = {command: redact(text) for command, text in snapshot.outputs.items()}
    changes: dict[str, tuple[list[str | int] | None, list[int] | None, list[int]]] = {}
    before: list[int] = []
    rises: list[int] = []
    for command, text in {_CONTENTS: json.dumps(contents), **texts}.items():
        old = base.get(command, _NOTHING)
        if command in base and str(old) == text:
            continue
        new = PackedReply.of(text)
        layout = None if new.layout == old.layout else _lines(new.layout, old.layout)
        if len(new.numbers) != len(old.numbers):
            changes[command] = layout, new.numbers, []
            continue
        own = list(map(sub, new.numbers, old.numbers))
        changes[command] = layout, None, _steps(list(compress(count(), own)))
        before += compress(old.numbers, own)
        rises += filter(None, own)
    planes = _planes(_steps([rises[index] for index in _by_size(before)]))
    document = json.dumps(changes, separators=(",", ":")).encode()
    return lzma.compress(document + b"\n" + planes, lzma.FORMAT_RAW, filters=_LZMA)


def unpack(packed: bytes, base: Replies) -> Replies:
    """A changed reply has its layout if that is new, and all its numbers or the places of those that rose."""
    document, _, planes = lzma.decompress(packed, lzma.FORMAT_RAW, filters=_LZMA).partition(b"\n")
    replies = dict(base)
    places: list[tuple[list[int], int]] = []
    for command, (layout, whole, steps) in json.loads(document).items():
        old = base.get(command, _NOTHING)
        numbers = old.numbers.copy() if whole is None else whole
        replies[command] = PackedReply(old.layout if layout is None else _layout(layout, old.layout), numbers)
        places += zip(repeat(numbers), accumulate(steps))
    before = [numbers[index] for numbers, index in places]
    for place, rise in zip(_by_size(before), accumulate(_numbers(planes)), strict=True):
        numbers, index = places[place]
        numbers[index] += rise
    return replies


def _lines(layout: str, old: str) -> list[str | int]:
    """A line that the old layout has is given by its number there."""
    known = {line: number for number, line in enumerate(old.split("\n"))}
    return [known.get(line, line) for line in layout.split("\n")]


def _layout(lines: list[str | int], old: str) -> str:
    known = old.split("\n")
    return "\n".join(line if isinstance(line, str) else known[line] for line in lines)


def _planes(numbers: list[int]) -> bytes:
    """Every lowest byte, then every next one, and so on: the high ones are mostly zero. The sign is bit 0."""
    words = struct.pack(f"<{len(numbers)}Q", *(~(2 * n) if n < 0 else 2 * n for n in numbers))
    return b"".join(words[plane::8] for plane in range(8))


def _numbers(planes: bytes) -> list[int]:
    words, size = bytearray(len(planes)), len(planes) // 8
    for plane in range(8):
        words[plane::8] = planes[plane * size : (plane + 1) * size]
    return [~(n >> 1) if n & 1 else n >> 1 for n in struct.unpack(f"<{size}Q", words)]


def _by_size(numbers: list[int]) -> list[int]:
    """One count stands in several displays. Sorted, its copies are neighbours, and their rises cancel out."""
    return sorted(range(len(numbers)), key=numbers.__getitem__)


def _steps(numbers: list[int]) -> list[int]:
    return list(map(sub, numbers, [0, *numbers]))


def snapshot_of(host: str, replies: Replies) -> Snapshot:
    contents = json.loads(str(replies[_CONTENTS]))
    if contents["failure"]:
        code, message, help = contents["failure"]
        return Snapshot(host, failure=Finding(code, "unknown", message, help, (Place(host),)))
    taken = {command: time / _MICROSECONDS for command, time in contents["taken"].items()}
    return Snapshot(host, {command: str(replies[command]) for command in contents["commands"]}, taken)
