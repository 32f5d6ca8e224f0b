"""Cables that run through patch panels, joined end to end. Front and rear ports pair by number."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from fabric.findings import Source
from fabric.grouping import by_key
from fabric.site.model import LinkKind

_PANEL = re.compile(r"panel|配线架|(?<![a-z])(?:patch|odf|pp(?![a-z]))", re.IGNORECASE)
_FACE = re.compile(r"(?:front|rear|back)(?!end|up|bone)|[前后正背]面?(?:端?口)?")
_FILLER = re.compile(r"port|端?口|^[fr]p?(?![a-z])|(?<=[0-9])[fr]$")
_NUMBER = re.compile(r"(?!eth|en[ops]|npu|ib)[a-z]{0,3}[0-9]{1,4}(?:\.[a-z]{0,3}[0-9]{1,4})*")

Passage = tuple[str, str]  # a panel, and the number that a front and a rear port share


class PatchEnd(NamedTuple):
    device: str
    port: str
    passage: Passage | None = None


class Segment(NamedTuple):
    """One row's cable."""

    a: PatchEnd
    b: PatchEnd
    length_m: float | None
    kind: LinkKind | None
    medium: str
    idle: str  # why it carries nothing, if so
    source: Source


class PatchedPath(NamedTuple):
    """Segments in a row. An end that is still on a panel leads nowhere."""

    a: PatchEnd
    b: PatchEnd
    segments: list[Segment]


def passage(device: str, port: str) -> Passage | None:
    """For a port that names its face, or any numbered port of a device that is named like a panel."""
    bare, faces = _FACE.subn(" ", port.lower())
    if not faces and not _PANEL.search(device):
        return None
    number = ".".join(re.findall(r"[^\W_]+", _FILLER.sub(" ", bare)))
    number = re.sub(r"(?<![0-9])0+(?=[0-9])|(?<=[a-z])\.", "", number)
    return (device.lower(), number) if _NUMBER.fullmatch(number) else None


def runs(segments: Iterable[Segment]) -> Iterator[PatchedPath]:
    """Each segment is in one run. A passage with more than two cables joins none of them."""
    distinct: dict[frozenset[tuple[str, str]], Segment] = {}  # a cable may be listed from both ends
    for segment in segments:
        key = frozenset((end.device.lower(), end.port.lower()) for end in (segment.a, segment.b))
        first = distinct.setdefault(key, segment)
        distinct[key] = max(first, segment, key=lambda each: (not each.idle, each.length_m or 0))
    ends = ((end, segment) for segment in distinct.values() for end in (segment.a, segment.b))
    meeting = by_key((end.passage, segment) for end, segment in ends if end.passage)
    joined: set[Segment] = set()

    def follow(end: PatchEnd, path: list[Segment]) -> PatchEnd:
        while end.passage and len(pair := meeting[end.passage]) == 2 and not joined.issuperset(pair):
            onward = pair[pair[0] in joined]
            joined.add(onward)
            path.append(onward)
            end = onward.b if onward.a.passage == end.passage else onward.a
        return end

    for segment in distinct.values():
        if segment not in joined:
            joined.add(segment)
            path = [segment]
            yield PatchedPath(follow(segment.a, path), follow(segment.b, path), path)
