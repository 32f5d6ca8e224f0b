"""A saved change: what was approved, bound to the plan and the running state that it was made from."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from fabric.compiler.change import Change
from fabric.errors import FabriccError, InputError
from fabric.files import MIB, read_text, write_text
from fabric.findings import Finding, Place, Source
from fabric.journal.history import Standing
from fabric.qos import shaping
from fabric.qos.codec import dump_state
from fabric.qos.state import Interface, State
from fabric.site.model import Site, Switch

MOVED = "the running configuration has moved since the change was saved, or an older fabricc read less of it"
_AGAIN = "save the change again with `fabricc diff -o FILE`, and have that approved"


class SavedStage(BaseModel):
    impact: str
    commands: list[str]
    when: str | None = None


class SavedSwitch(BaseModel):
    name: str
    model: str
    dialect: str
    fingerprint: str  # of the running state
    stages: list[SavedStage]
    rollback: list[SavedStage]


class SavedChange(BaseModel):
    version: Literal[1]
    fingerprint: str  # of the plan, the switches and the cabling
    prune: bool
    remove: bool
    switches: list[SavedSwitch]


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def plan_fingerprint(site: Site) -> str:
    """Of what the inventory means; comments, addresses and credentials are no part of it."""
    switches = {
        name: (switch.role, switch.model.name, switch.sysname, switch.ports, sorted(switch.groups))
        for name, switch in site.switches.items()
    }
    bonds = {name: dict(server.bonds) for name, server in site.servers.items()}
    cables = sorted(f"{link.a} {link.b} {link.kind} {link.length_m}" for link in site.links)
    return _digest([site.plan.model_dump(mode="json", exclude_defaults=True), switches, bonds, cables])


def _saved(change: Change) -> SavedSwitch:
    stages, rollback = (
        [SavedStage(impact=stage.impact, commands=stage.commands, when=stage.when) for stage in part]
        for part in (change.stages, change.rollback)
    )
    return SavedSwitch(
        name=change.switch.name,
        model=change.switch.model.name,
        dialect=change.switch.dialect.name,
        fingerprint=_digest(dump_state(change.running)),
        stages=stages,
        rollback=rollback,
    )


def save_change(
    path: Path, site: Site, changes: Iterable[Change], *, prune: bool = False, remove: bool = False
) -> None:
    saved = SavedChange(
        version=1,
        fingerprint=plan_fingerprint(site),
        prune=prune,
        remove=remove,
        switches=[_saved(change) for change in changes],
    )
    write_text(path, saved.model_dump_json(indent=2, exclude_none=True) + "\n")


def load_change(path: Path) -> SavedChange:
    try:
        return SavedChange.model_validate_json(read_text(path, limit=256 * MIB))
    except ValidationError as error:
        problem = error.errors()[0]
        cause = ": ".join(filter(None, (".".join(map(str, problem["loc"])), problem["msg"])))
        raise InputError(
            f"this is not a whole saved change of version 1 ({cause})",
            "write one with `fabricc diff -o FILE`, without `--format`",
            Source(str(path)),
        ) from None


def approved_switches(saved: SavedChange, site: Site) -> list[Switch]:
    """Raises unless the inventory is the one that the change was made from."""
    names = [switch.name for switch in saved.switches]
    if saved.fingerprint != plan_fingerprint(site) or not site.switches.keys() >= set(names):
        raise FabriccError.of(
            [stale("the plan, the switches or the cabling changed since the change was saved")]
        )
    return [site.switches[name] for name in dict.fromkeys(names)]


def require_unmoved(path: Path, changes: Iterable[Change], standings: Mapping[str, Standing]) -> None:
    """The change is planned afresh and compared, so an edited file can never put a line on a switch."""
    approved = {switch.name: switch for switch in load_change(path).switches}
    found = (
        _departure(each, approved.get(each.switch.name), standings[each.switch.name]) for each in changes
    )
    if departures := list(filter(None, found)):
        raise FabriccError.of(departures)


def _fingerprints(running: State) -> Iterator[str]:
    """Today's, and those of the first release, which kept a shaper among a port's foreign lines."""

    def as_foreign(own: Interface, first: bool) -> Interface:
        shapers = tuple(shaping.lines(own))
        plain = own.with_each_queue(lambda _, queue: queue._replace(shaper=None))
        return plain._replace(foreign=shapers + own.foreign if first else own.foreign + shapers)

    yield _digest(dump_state(running))
    for first in (True, False):
        interfaces = {name: as_foreign(own, first) for name, own in running.interfaces.items()}
        yield _digest(dump_state(replace(running, interfaces=interfaces)))


def _departure(change: Change, then: SavedSwitch | None, standing: Standing) -> Finding | None:
    now = _saved(change)
    if not then or then.fingerprint not in _fingerprints(change.running):
        return stale(MOVED, now.name)
    if now.stages == then.stages:
        return None
    if standing.settled:
        return stale("the saved commands are not those that the plan gives now", now.name)
    finding = stale(f"run {standing.run} left the switch unfinished", now.name)
    return replace(finding, help="finish it with `fabricc apply --resume`, or use `fabricc rollback`")


def stale(message: str, host: str | None = None) -> Finding:
    where = (Place(host),) if host else ()
    return Finding("change-stale", "error", f"{message}, so nothing was sent", _AGAIN, where)
