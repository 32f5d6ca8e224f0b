"""Reading and setting the servers' NICs over SSH."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from shlex import quote

from fabric.checks.waivers import apply_waivers
from fabric.errors import FabriccError, UnknownError
from fabric.findings import Finding, Place, Verdict
from fabric.servers.nic import scripts
from fabric.servers.nic.judge import Evidence, is_down, judge_nics, unread
from fabric.servers.nic.ports import NicPort
from fabric.servers.nic.readback import read_port, unread_lines
from fabric.servers.nic.recipes import recipe_of
from fabric.servers.nic.settings import NicStep
from fabric.servers.nic.sudo import Root, Sleep, complaint
from fabric.servers.stray import quoted
from fabric.site.model import Server, Site
from fabric.transport.failures import finding_at
from fabric.transport.fleet import Fleet
from fabric.transport.shell import shell
from fabric.vrp.terminal_text import clean

OnDone = Callable[[str], None] | None


@dataclass(frozen=True)
class NicChange:
    """What one server lacks."""

    server: Server
    ports: tuple[NicPort, ...]
    found: Evidence
    steps: tuple[tuple[NicPort, NicStep], ...]
    install: bool  # the boot script and its unit

    @property
    def pending(self) -> bool:
        return bool(self.steps) or self.install

    @property
    def bounced(self) -> list[Place]:
        return list(
            dict.fromkeys(Place(self.server.name, port.name) for port, step in self.steps if step.bounces)
        )


def verify_nics(fleet: Fleet, site: Site, servers: Sequence[Server], on_done: OnDone = None) -> Verdict:
    ports = scripts.settable_ports(site, servers)
    return apply_waivers(site, judge_nics(ports, _survey(fleet, servers, ports, on_done)))


def plan_nics(
    fleet: Fleet, site: Site, servers: Sequence[Server], *, persist: bool = True, on_done: OnDone = None
) -> list[NicChange]:
    """Changes nothing. Raises UnknownError unless it can tell, for every port, where RoCE lands."""
    ports = scripts.settable_ports(site, servers)
    evidence = _survey(fleet, servers, ports, on_done)
    if blind := {host: found for host, found in evidence.items() if _is_blind(ports[host], found)}:
        findings = judge_nics({host: ports[host] for host in blind}, blind).findings
        raise UnknownError.of(finding for finding in findings if finding.severity == "unknown")
    changes = []
    for server in servers:
        own, found = ports[server.name], evidence[server.name]
        install = persist and any(remark.code == "nic-not-persistent" for remark in found.remarks)
        changes.append(NicChange(server, own, found, tuple(_lacking(own, found)), install))
    return changes


def require_allowance(changes: Sequence[NicChange], allow_shutdown: bool) -> None:
    if not allow_shutdown and (bounced := tuple(place for change in changes for place in change.bounced)):
        message = "setting PFC or the priority map takes the link down and up, so nothing was sent"
        help = "stop the jobs on these servers, then pass `--allow shutdown`"
        raise FabriccError.of([Finding("not-allowed", "error", message, help, bounced)])


def apply_nics(
    fleet: Fleet,
    site: Site,
    changes: Sequence[NicChange],
    *,
    allow_shutdown: bool = False,
    on_done: OnDone = None,
    sleep: Sleep = time.sleep,
) -> Verdict:
    """Send, and judge the read-back. One server goes first; the rest only if RoCE lands right on it."""
    require_allowance(changes, allow_shutdown)
    pending = {change.server.name: change for change in changes if change.pending}
    evidence = {change.server.name: change.found for change in changes}

    def push(server: Server) -> Evidence:
        with shell(fleet, server) as connection:
            return _push(Root(connection), pending[server.name], sleep)

    servers = [change.server for change in pending.values()]
    evidence |= _evidence(fleet.run(servers[:1], push, on_done))
    if not servers or _lands_right(pending[first := servers[0].name].ports, evidence[first]):
        evidence |= _evidence(fleet.run(servers[1:], push, on_done))
    else:
        message = f"nothing was sent here, because the change did not take on `{first}`, which went first"
        held = FabriccError(message, "mend that server, or leave it out with `--limit`")
        evidence |= _evidence({server.name: held for server in servers[1:]})
    return apply_waivers(site, judge_nics({change.server.name: change.ports for change in changes}, evidence))


def _survey(
    fleet: Fleet, servers: Sequence[Server], ports: Mapping[str, tuple[NicPort, ...]], on_done: OnDone
) -> dict[str, Evidence]:
    def read(server: Server) -> Evidence:
        if not scripts.is_settable(ports[server.name]):
            return Evidence({})
        with shell(fleet, server) as connection:
            return _read(Root(connection), server.name, ports[server.name])

    return _evidence(fleet.run(servers, read, on_done))


def _evidence(results: Mapping[str, Evidence | FabriccError]) -> dict[str, Evidence]:
    return {
        host: Evidence({}, [finding_at(host, result)]) if isinstance(result, FabriccError) else result
        for host, result in results.items()
    }


def _read(root: Root, host: str, ports: tuple[NicPort, ...]) -> Evidence:
    evidence = Evidence({port.name: {} for port in ports})
    for port in ports:
        for command in recipe_of(port).reads:
            result = root.run(command)
            if result.status:
                evidence.errors[command] = complaint(result)
            output = "" if result.status else clean(result.stdout)
            evidence.readings[port.name].update(read_port(command, output, finished=not result.status))
            if lines := unread_lines(command, output):
                message = (
                    f"`{command}` printed what looks like a setting, and cannot be read: {quoted(lines)}"
                )
                help = "see on the server whether it overrides the plan"
                where = (Place(host, port.name),)
                evidence.remarks.append(Finding("sample-incomplete", "unknown", message, help, where))
    evidence.remarks.extend(_persistence(root, host, ports))
    return evidence


def _persistence(root: Root, host: str, ports: tuple[NicPort, ...]) -> Iterator[Finding]:
    help = "run `fabricc nic apply`, or install the files of `fabricc nic compile` yourself"
    installed = root.run(f"cat {scripts.SCRIPT_PATH}")
    if installed.status or root.run(f"systemctl is-enabled {scripts.UNIT_NAME}").status:
        message = f"`{scripts.UNIT_NAME}` is not enabled, so the settings last only until the next boot"
        yield Finding("nic-not-persistent", "info", message, help, (Place(host),))
    # A login script may print before the command does.
    elif not installed.stdout.endswith(scripts.script(ports)):
        message = f"`{scripts.SCRIPT_PATH}` is not this plan's, and will set its own values at the next boot"
        yield Finding("nic-not-persistent", "warning", message, help, (Place(host),))


def _push(root: Root, change: NicChange, sleep: Sleep) -> Evidence:
    host, failures = change.server.name, list(_set(root, change, sleep))
    evidence = _read(root, host, change.ports)
    evidence.remarks.extend(failures)
    # What did not work now must not be tried again at every boot.
    if change.install and _lands_right(change.ports, evidence):
        evidence.remarks[:] = (each for each in evidence.remarks if each.code != "nic-not-persistent")
        evidence.remarks.extend(_send(root, _installation(change.ports), Place(host)))
        evidence.remarks.extend(_persistence(root, host, change.ports))
    return evidence


def _set(root: Root, change: NicChange, sleep: Sleep) -> Iterator[Finding]:
    for port, step in change.steps:
        place, recipe = Place(change.server.name, port.name), recipe_of(port)
        yield from _send(root, step.commands, place)
        if step.bounces and not is_down(change.found.reading(port)):
            sleep(recipe.settle_s)
            if not root.await_link(recipe.link_read, sleep):
                message = f"the link did not come back within {scripts.LINK_WAIT_S} s of its bounce"
                help = "check the cable and the switch port"
                yield Finding("link-degraded", "error", message, help, (place,))
                return  # the server keeps the links that it has left


def _send(root: Root, commands: Sequence[str], place: Place) -> Iterator[Finding]:
    for command in commands:
        if (result := root.run(command)).status:
            shown = "writing the boot files" if "\n" in command else f"`{command}`"
            help = "run it on the server to see why; `fabricc nic apply` then sends only what is left"
            yield Finding("command-refused", "error", f"{shown} failed: {complaint(result)}", help, (place,))
            return


def _installation(ports: tuple[NicPort, ...]) -> list[str]:
    files = ((scripts.SCRIPT_PATH, scripts.script(ports), 755), (scripts.UNIT_PATH, scripts.unit(), 644))
    writes = (
        f"printf %s {quote(text)} > {path}.new && chmod {mode} {path}.new && mv {path}.new {path}"
        for path, text, mode in files
    )
    return [*writes, "systemctl daemon-reload", f"systemctl enable {scripts.UNIT_NAME}"]


def _lacking(ports: Sequence[NicPort], evidence: Evidence) -> Iterator[tuple[NicPort, NicStep]]:
    """A setting that cannot be read is set all the same, unless that would bounce a link."""
    for port in ports:
        reading = evidence.reading(port)
        for step in recipe_of(port).steps:
            if step.differing(reading) if step.bounces else not step.holds(reading):
                yield port, step


def _is_blind(ports: Sequence[NicPort], evidence: Evidence) -> bool:
    return any(
        unread(recipe_of(port), evidence.reading(port)).keys() & recipe_of(port).essential for port in ports
    )


def _lands_right(ports: Sequence[NicPort], evidence: Evidence) -> bool:
    lost_a_link = any(remark.code == "link-degraded" for remark in evidence.remarks)
    wrong = any(step.wanted.keys() & recipe_of(port).essential for port, step in _lacking(ports, evidence))
    return not (lost_a_link or wrong or _is_blind(ports, evidence))
