"""Small questions to a switch before and during a change. None means that it did not say."""

import re
from collections.abc import Iterable

from fabric.qos.reading import OWN_LINE
from fabric.site.model import Site
from fabric.transport.session import Session
from fabric.vrp import commands as show
from fabric.vrp import displays
from fabric.vrp.redaction import redact
from fabric.vrp.snapshot import Snapshot

TRIAL = "display configuration trial status"
LOCK = "display configuration exclusive user"
USER_LOCK = "display configuration exclusive by-user-name"
STARTUP = "display saved-configuration"
_BARE_PORT = re.compile(r"^interface \d+GE[\d/:]+[ \r]*\n(?! )", re.MULTILINE)  # a split makes these
_DATE = re.compile(r"\n!Last configuration was .*")
_OWN_KIND = re.compile(rf"^[-+ \t]*+(?:[#!].*|{OWN_LINE})[ \t\r]*$\n?", re.MULTILINE)


def worth_asking(site: Site, commands: Iterable[str]) -> list[str]:
    """Without cabling, LLDP has nothing to be compared with."""
    return [command for command in commands if site.links or command != show.NEIGHBORS]


def ports_up(snapshot: Snapshot) -> set[str]:
    return {row.port for row in snapshot.rows(show.INTERFACES, displays.interfaces) if row.up}


def trial_running(output: str) -> bool | None:
    status = re.search(r"Trial status *: *(\w+)", output)
    return status[1] != "INACTIVE" if status else None


def lock_holder(output: str) -> str | None:
    if not re.search(r"User Index *:", output):
        return None
    name = re.search(r"User Name *: *(\S+)", output)
    return name[1] if name else "another user"


def locked_for(output: str) -> str | None:
    """The only account that may commit. Once that lock is released, the line begins with `Unlock`."""
    name = re.search(r"^ *Lock User Name *: *(\S+)", output, re.MULTILINE)
    return name[1] if name else None


def unsaved_lines(output: str) -> tuple[str, ...]:
    """Those that fabricc cannot have written come first."""
    lines = (line for line in redact(output).splitlines() if line.startswith(("+", "-")))
    return tuple(sorted(lines, key=lambda line: bool(_OWN_KIND.match(line))))


def foreign_settings(configuration: str) -> str:
    """The lines that no stage can change."""
    return _BARE_PORT.sub("", _OWN_KIND.sub("", configuration[configuration.find("\n#") + 1 :]))


def foreign_settings_differ(was: str, now: str) -> bool:
    """Telling a line's kind is slow, so the few lines that came or went are tried first."""
    old, new = was.split("\n"), now.split("\n")
    own = set(filter(_OWN_KIND.match, set(old) ^ set(new)))
    if [line for line in old if line not in own] == [line for line in new if line not in own]:
        return False
    return foreign_settings(was) != foreign_settings(now)


def undated(configuration: str) -> str:
    """Without the times of the last commit and the last save."""
    head, rule, body = configuration.partition("\n#")
    return _DATE.sub("", head) + rule + body


def settings_in(configuration: str) -> list[str]:
    """A configuration without its comments, which hold times, and without a `timestamp` line."""
    lines = configuration.splitlines()
    start = lines.index("#") if "#" in lines else 0
    return [line for line in lines[start:] if not line.startswith("!")]


def point_before(session: Session, description: str) -> str | None:
    """The rollback point just before the commits with this description, if those are the newest."""
    points = re.findall(r"CommitId: *(\d+).*?Description:(.*?)$", session.display(show.COMMITS), re.S | re.M)
    ours = [text.strip() == description for _, text in points]
    count = sum(ours)
    return points[count][0] if 0 < count < len(points) and all(ours[:count]) else None
