"""Whether a switch has booted since `low-latency fabric` was committed, which no display says outright."""

import re
from collections.abc import Sequence

from fabric.vrp.displays import Commit, Version

_UPTIME_STEP_S = 60  # uptime is printed in whole minutes
_UPDATED = re.compile(r"^!Last configuration was updated at ([0-9-]{10} [0-9:]{8})", re.MULTILINE)


def booted_after(committed_at: float, version: Version, asked_at: float) -> bool | None:
    """From a commit's time on this machine's clock; None if the boot was in the same minute."""
    if version.uptime_s is None:
        return None
    age = asked_at - committed_at
    return False if version.uptime_s > age else True if version.uptime_s + _UPTIME_STEP_S <= age else None


def unchanged_since_boot(configuration: str, version: Version | None, commits: Sequence[Commit]) -> bool:
    """If so, the switch booted with all that it runs. The commit list does not say what a commit changed."""
    started = version.started if version else None
    if commits and "configuration checkpoint auto-save disable" not in configuration:
        newest = commits[0]
        return newest.kind == "RESTORE" or bool(started and newest.time and newest.time < started)
    updated = _UPDATED.search(configuration[:1000])
    return bool(started and updated and updated[1] < started)


def is_unsaved(changes: str) -> bool:
    """Whether `display configuration changes` shows that the next boot would lack it, as the last one did."""
    return bool(re.search(r"^\+\s*low-latency fabric\s*$", changes, re.MULTILINE))
