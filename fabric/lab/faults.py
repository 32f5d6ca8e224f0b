"""Things that go wrong on purpose, by switch and by step."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from fabric.errors import InputError

# These hit the line that arms them.
LINE_FAULTS = ("refuse", "drop-before", "drop-after", "hang", "log", "question")
# These hit the next commit, save or reboot.
STEP_FAULTS = ("commit-fails", "save-fails", "slow-reboot", "failed-reboot")
# Each takes the commands of one feature out of the release.
MISSING_FEATURES = (
    *("no-abort-trial", "no-persist", "no-trial-status"),
    *("no-rollback", "no-exclusive", "no-maintenance"),
)
CONDITIONS = (
    *("lock", "user-lock", "busy", "fragments", "pager", "banner", "login-question", "password-change"),
    *(
        "wrong-password",
        "vty-full",
        "low-privilege",
        "unreachable",
        "silent",
        "no-type-ahead",
        *MISSING_FEATURES,
    ),
)
KINDS = (*LINE_FAULTS, *STEP_FAULTS, *CONDITIONS)
BUSY_S = 2.0

SYNTAX = "KIND[:SWITCH][,line=N][,times=N][,seconds=S][,match=TEXT]"
_OPTION = re.compile(r",(line|times|seconds|match)=")


@dataclass(frozen=True)
class Fault:
    """Armed by the `line`th line that holds `match`; with neither, from the start."""

    kind: str
    switch: str = "*"  # a name or a glob
    line: int | None = None
    match: str | None = None
    times: int = 1  # 0 is every time
    seconds: float | None = None

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise InputError(f"`{self.kind}` is not a fault", f"choose from {', '.join(KINDS)}")
        if (self.line is not None and self.line < 1) or self.times < 0 or not (self.seconds or 0) >= 0:
            raise InputError(
                f"a number of fault `{self.kind}` is out of range",
                "`line` counts from 1; `times` and `seconds` are 0 or more",
            )

    @classmethod
    def parse(cls, text: str) -> Self:
        head, *rest = _OPTION.split(text)
        kind, _, switch = head.partition(":")
        given = dict(zip(rest[::2], rest[1::2], strict=True))
        try:
            if "," in head:
                raise ValueError
            line = int(given["line"]) if "line" in given else None
            seconds = float(given["seconds"]) if "seconds" in given else None
            return cls(kind, switch or "*", line, given.get("match"), int(given.get("times", 1)), seconds)
        except ValueError:
            raise InputError(f"cannot understand fault `{text}`", f"write {SYNTAX}") from None


@dataclass
class _Progress:
    fault: Fault
    armed_at: float | None
    lines: int = 0
    strikes: int = 0

    @property
    def spent(self) -> bool:
        return 0 < self.fault.times <= self.strikes


class Faults:
    """The faults of one device, and how far each has got."""

    def __init__(self, now: Callable[[], float], report: Callable[[Fault], None]) -> None:
        self._now = now
        self._report = report
        self._all: list[_Progress] = []

    def add(self, fault: Fault) -> None:
        waits = fault.line is not None or fault.match is not None
        self._all.append(_Progress(fault, None if waits else self._now()))

    def clear(self) -> None:
        self._all.clear()

    def count_line(self, line: str) -> dict[str, Fault]:
        """Note a received line, and return the faults that hit it, by kind."""
        hits = {}
        for progress in self._all:
            fault = progress.fault
            if fault.match and fault.match.lower() not in line.lower():
                continue
            progress.lines += 1
            if progress.armed_at is None and progress.lines >= (fault.line or 1):
                progress.armed_at = self._now()
                if fault.kind in CONDITIONS:
                    self._report(fault)
            if fault.kind in LINE_FAULTS and self._strike(progress):
                hits[fault.kind] = fault
        return hits

    def take(self, kind: str) -> Fault | None:
        """Use up one strike of a fault that waits for a commit, a save or a reboot."""
        return next((one.fault for one in self._all if one.fault.kind == kind and self._strike(one)), None)

    def holds(self, kind: str) -> bool:
        for progress in self._all:
            if progress.fault.kind == kind and progress.armed_at is not None:
                seconds = progress.fault.seconds
                if seconds is None:
                    seconds = BUSY_S if kind == "busy" else math.inf
                if self._now() < progress.armed_at + seconds:
                    return True
        return False

    @property
    def may_cut_off(self) -> bool:
        """Whether the device may become unreachable, or reachable again, without being told."""
        return any(progress.fault.kind == "unreachable" for progress in self._all)

    def missing_features(self) -> frozenset[str]:
        return frozenset(filter(self.holds, MISSING_FEATURES) if self._all else ())

    def _strike(self, progress: _Progress) -> bool:
        if progress.armed_at is None or progress.spent:
            return False
        progress.strikes += 1
        self._report(progress.fault)
        return True
