"""What the NICs were before a change, and putting that back."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fabric.errors import InputError, UnknownError
from fabric.findings import Finding, Place, Proof, Verdict
from fabric.servers.nic import over_ssh, scripts
from fabric.servers.nic.judge import CODE, Boot, Evidence
from fabric.servers.nic.over_ssh import NicChange, OnDone
from fabric.servers.nic.ports import NicPort, nic_ports
from fabric.servers.nic.settings import DSCP_MAP, Nic, NicReading, NicSetting, NicStep, TableEntry
from fabric.servers.nic.sudo import Root, Sleep
from fabric.servers.nic.tool_lines import step_for
from fabric.site.model import Site
from fabric.transport.fleet import Fleet

MARKING = (Nic.CM_TOS, Nic.FORCED_TOS)


@dataclass(frozen=True)
class Before:
    """What a change overwrote on one server, in the order in which it goes back."""

    ports: Mapping[str, NicReading] = field(default_factory=dict)
    boot: Boot | None = None  # None: the boot script was left alone

    @classmethod
    def of(cls, change: NicChange) -> "Before":
        ports: dict[str, NicReading] = {}
        for port, step in reversed(change.steps):
            found = change.found.reading(port)
            ports.setdefault(port.name, {}).update(
                {each: found.get(each) for each in reversed([*step.wanted])}
            )
        return cls(ports, change.found.boot if change.install else None)

    def then(self, earlier: "Before") -> "Before":
        """Further back: where both hold a setting, the earlier value counts."""
        ports = dict(self.ports)
        for port, values in earlier.ports.items():
            ports[port] = {key: old for key, old in ports.get(port, {}).items() if key not in values} | values
        return Before(ports, earlier.boot or self.boot)

    def only(self, settings: Collection[NicSetting]) -> "Before":
        kept = {port: {key: own[key] for key in own if key in settings} for port, own in self.ports.items()}
        return replace(self, ports=kept)

    def dump(self) -> dict[str, Any]:
        def key(setting: NicSetting) -> str:
            return (
                f"{setting.table.name} {setting.number}" if isinstance(setting, TableEntry) else setting.name
            )

        ports = {port: {key(each): own[each] for each in own} for port, own in self.ports.items()}
        return {"ports": ports, "boot": self.boot}

    @classmethod
    def load(cls, stored: Mapping[str, Any]) -> "Before":
        def setting(name: str, number: str = "") -> NicSetting:
            return Nic[name].of(int(number)) if number else Nic[name]

        ports: dict[str, NicReading] = {
            port: {
                setting(*key.split()): tuple(old) if type(old) is list else old for key, old in own.items()
            }
            for port, own in stored["ports"].items()
        }
        return cls(ports, Boot(*stored["boot"]) if stored["boot"] else None)


def plan_undo(
    fleet: Fleet, site: Site, before: Mapping[str, Before], on_done: OnDone = None
) -> list[NicChange]:
    """Changes nothing. Raises UnknownError if a server cannot be read."""
    ports = nic_ports(site, (site.servers[host] for host in before if host in site.servers))
    for host, own in before.items():
        if host not in ports or own.ports.keys() - {port.name for port in ports[host] if port.kind}:
            raise InputError(
                f"the run changed NICs of `{host}` that the inventory no longer has", "put them back"
            )

    def read(root: Root, host: str) -> Evidence:
        return _read(root, host, ports[host], before[host])

    found = over_ssh.on_servers(fleet, [site.servers[host] for host in before], read, on_done)
    if unread := [each for own in found.values() if not own.readings for each in own.remarks]:
        raise UnknownError.of(replace(each, severity="unknown") for each in Verdict.of(unread).findings)
    return [
        NicChange(
            site.servers[host],
            ports[host],
            found[host],
            tuple(_lacking(ports[host], own, found[host])),
            own.boot not in (None, found[host].boot),
        )
        for host, own in before.items()
    ]


def undo_nics(
    fleet: Fleet,
    changes: Sequence[NicChange],
    before: Mapping[str, Before],
    on_done: OnDone = None,
    *,
    sleep: Sleep = time.sleep,
) -> Verdict:
    """Send, and judge the read-back. One server goes first."""
    by_host = {change.server.name: change for change in changes}

    def push(root: Root, host: str) -> Evidence:
        change, boot = by_host[host], before[host].boot
        failures = list(over_ssh.send_steps(root, change, sleep))
        if boot and change.install:
            failures += over_ssh.send(root, scripts.installation(*boot), Place(host))
        found = _read(root, host, change.ports, before[host])
        return replace(found, remarks=[*found.remarks, *failures])

    def judge(host: str, found: Evidence) -> Verdict:
        return Verdict.of([*found.remarks, *_judged(by_host[host], before[host], found)], [host])

    evidence = over_ssh.one_first(fleet, changes, push, lambda *seen: judge(*seen).status == "pass", on_done)
    return Verdict.of((each for seen in evidence.items() for each in judge(*seen).results), evidence)


def _values(port: NicPort, before: Before) -> NicReading:
    """A port that trusted 802.1p had no DSCP map."""
    values = before.ports.get(port.name, {})
    unused = DSCP_MAP if values.get(Nic.TRUST) == "pcp" else ()
    return {setting: value for setting, value in values.items() if setting not in unused}


def _steps(port: NicPort, before: Before, now: NicReading) -> Iterator[NicStep]:
    for setting, value in _values(port, before).items():
        if (setting, value, port.kind) == (Nic.TRUST, "dscp", "linux"):
            continue  # it follows from the map
        if value is not None and (step := step_for(port, setting, value, now.get(setting))):
            yield step


def _read(root: Root, host: str, ports: Sequence[NicPort], before: Before) -> Evidence:
    return over_ssh.read_server(root, host, {port: list(_steps(port, before, {})) for port in ports})


def _lacking(ports: Iterable[NicPort], before: Before, found: Evidence) -> Iterator[tuple[NicPort, NicStep]]:
    for port in ports:
        reading = found.reading(port)
        yield from ((port, step) for step in _steps(port, before, reading) if step.is_due(reading))


def _judged(change: NicChange, before: Before, found: Evidence) -> Iterator[Finding | Proof]:
    if not found.readings:
        return
    host, again = change.server.name, "run the rollback again"
    for port in change.ports:
        where, reading = (Place(host, port.name),), found.reading(port)
        steps = list(_steps(port, before, reading))
        yield Proof(CODE, sum(step.holds(reading) for step in steps), len(steps), "NIC settings")
        for step in (step for step in steps if not step.holds(reading)):
            (setting,) = step.wanted
            if step.differing(reading):
                yield Finding("not-in-effect", "error", f"{setting} is not as it was before", again, where)
            else:
                yield Finding("sample-incomplete", "unknown", f"{setting} cannot be read", again, where)
        for setting in _values(port, before):
            if setting is not Nic.TRUST and not any(setting in step.wanted for step in steps):
                message = f"{setting} stays as it is: its old value was not read, or no command sets it"
                yield Finding("not-in-effect", "warning", message, "it ends with the next boot", where)
    if before.boot not in (None, found.boot):
        yield Finding(
            "not-in-effect", "error", "the boot script is not as it was before", again, (Place(host),)
        )
