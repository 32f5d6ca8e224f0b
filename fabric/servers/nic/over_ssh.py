"""Reading and setting the servers' NICs over SSH."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fabric.checks.waivers import apply_waivers
from fabric.errors import FabriccError, UnknownError
from fabric.findings import Finding, Place, Verdict
from fabric.report.wording import names
from fabric.servers.nic import scripts
from fabric.servers.nic.judge import Boot, Evidence, is_down, judge_nics, unread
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
Task = Callable[[Root, str], Evidence]  # on the server of that name

_AGAIN = "see on the server why that fails, and run it again"
_INSTALL = (
    f"install the script of `fabricc nic compile` as {scripts.SCRIPT_PATH}, and enable {scripts.UNIT_NAME}"
)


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


def as_found(site: Site, changes: Sequence[NicChange]) -> Verdict:
    ports = {change.server.name: change.ports for change in changes}
    return apply_waivers(site, judge_nics(ports, {change.server.name: change.found for change in changes}))


def preview_of(changes: Sequence[NicChange], boot: str = _INSTALL) -> str:
    """Servers with the same change are shown once."""
    hosts: dict[tuple[str, ...], list[str]] = {}
    for change in (change for change in changes if change.pending):
        lines = [
            command + ("   # bounces the link" if step.bounces else "")
            for _, step in change.steps
            for command in step.commands
        ]
        hosts.setdefault((*lines, *[f"# {boot}"] * change.install), []).append(change.server.name)
    blocks = ["\n  ".join([f"{names(alike)}:", *lines]) for lines, alike in hosts.items()]
    return "\n\n".join(blocks) or "The NICs need no change."


def require_allowance(changes: Sequence[NicChange], allow_shutdown: bool) -> None:
    if not allow_shutdown and (bounced := tuple(place for change in changes for place in change.bounced)):
        message = "setting PFC, the priority map or the MTU takes the link down and up, so nothing was sent"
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
    by_host = {change.server.name: change for change in changes}
    evidence = one_first(
        fleet,
        changes,
        lambda root, host: _push(root, by_host[host], sleep),
        lambda host, found: _lands_right(by_host[host].ports, found),
        on_done,
    )
    return apply_waivers(site, judge_nics({host: change.ports for host, change in by_host.items()}, evidence))


def one_first(
    fleet: Fleet,
    changes: Sequence[NicChange],
    push: Task,
    took: Callable[[str, Evidence], bool],
    on_done: OnDone,
) -> dict[str, Evidence]:
    """What every server is afterwards. The rest are changed only if the change `took` on the first."""
    evidence = {change.server.name: change.found for change in changes}
    servers = [change.server for change in changes if change.pending]
    evidence |= on_servers(fleet, servers[:1], push, on_done)
    if not servers or took(first := servers[0].name, evidence[first]):
        return evidence | on_servers(fleet, servers[1:], push, on_done)
    message = f"nothing was sent here, because the change did not take on `{first}`, which went first"
    held = FabriccError(message, "mend that server, or leave it out with `--limit`")
    return evidence | {server.name: Evidence({}, [finding_at(server.name, held)]) for server in servers[1:]}


def on_servers(fleet: Fleet, servers: Sequence[Server], task: Task, on_done: OnDone) -> dict[str, Evidence]:
    def as_root(server: Server) -> Evidence:
        with shell(fleet, server) as connection:
            return task(Root(connection), server.name)

    return {
        host: Evidence({}, [finding_at(host, result)]) if isinstance(result, FabriccError) else result
        for host, result in fleet.run(servers, as_root, on_done).items()
    }


def _survey(
    fleet: Fleet, servers: Sequence[Server], ports: Mapping[str, tuple[NicPort, ...]], on_done: OnDone
) -> dict[str, Evidence]:
    settable = [server for server in servers if scripts.is_settable(ports[server.name])]
    found = on_servers(fleet, settable, lambda root, host: _read(root, host, ports[host]), on_done)
    return {server.name: found.get(server.name) or Evidence({}) for server in servers}


def _read(root: Root, host: str, ports: tuple[NicPort, ...]) -> Evidence:
    evidence = read_server(root, host, {port: recipe_of(port).steps for port in ports})
    evidence.remarks.extend(_persistence(evidence.boot, host, ports))
    return evidence


def read_server(root: Root, host: str, steps: Mapping[NicPort, Iterable[NicStep]]) -> Evidence:
    """What these steps set, the ports' links, and the boot script."""
    evidence = Evidence({port.name: {} for port in steps}, boot=_boot(root))
    for port, own in steps.items():
        for command in recipe_of(port).reads_for(own):
            result = root.run(command)
            if result.status:  # a value that is overwritten unread cannot be put back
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
    return evidence


def _boot(root: Root) -> Boot:
    """A rollback removes what is found absent here, so a failure counts as that only if the tool says it."""
    installed = root.run(f"cat {scripts.SCRIPT_PATH}")
    if installed.status:
        if scripts.SCRIPT_PATH not in installed.stderr or re.search("denied|error", installed.stderr):
            raise UnknownError(f"cannot read `{scripts.SCRIPT_PATH}`: {complaint(installed)}", _AGAIN)
        return Boot()
    unit = root.run(f"systemctl is-enabled {scripts.UNIT_NAME}")
    is_answer = re.search(
        f"disabled|not-found|masked|systemctl|{scripts.UNIT_NAME}", unit.stdout + unit.stderr
    )
    if unit.status and not is_answer:
        raise UnknownError(f"cannot tell whether `{scripts.UNIT_NAME}` is enabled: {complaint(unit)}", _AGAIN)
    start = max(0, installed.stdout.find("#!"))  # a login script may print before the command does
    return Boot(installed.stdout[start:], not unit.status)


def _persistence(boot: Boot, host: str, ports: tuple[NicPort, ...]) -> Iterator[Finding]:
    help = "run `fabricc nic apply`, or install the files of `fabricc nic compile` yourself"
    if not boot.enabled:
        message = f"`{scripts.UNIT_NAME}` is not enabled, so the settings last only until the next boot"
        yield Finding("nic-not-persistent", "info", message, help, (Place(host),))
    elif boot.script != scripts.script(ports):
        message = f"`{scripts.SCRIPT_PATH}` is not this plan's, and will set its own values at the next boot"
        yield Finding("nic-not-persistent", "warning", message, help, (Place(host),))


def _push(root: Root, change: NicChange, sleep: Sleep) -> Evidence:
    host, failures = change.server.name, list(send_steps(root, change, sleep))
    evidence = _read(root, host, change.ports)
    evidence.remarks.extend(failures)
    # What did not work now must not be tried again at every boot.
    if change.install and _lands_right(change.ports, evidence):
        evidence.remarks[:] = (each for each in evidence.remarks if each.code != "nic-not-persistent")
        evidence.remarks.extend(send(root, scripts.installation(scripts.script(change.ports)), Place(host)))
        evidence = replace(evidence, boot=_boot(root))
        evidence.remarks.extend(_persistence(evidence.boot, host, change.ports))
    return evidence


def send_steps(root: Root, change: NicChange, sleep: Sleep) -> Iterator[Finding]:
    for port, step in change.steps:
        place, recipe = Place(change.server.name, port.name), recipe_of(port)
        refusals = list(send(root, step.commands, place))
        yield from refusals
        if refusals and step.wanted.keys() & recipe.essential:
            return  # the steps that follow would mark traffic for a path that is not lossless
        if step.bounces and not is_down(change.found.reading(port)):
            sleep(recipe.settle_s)
            if not root.await_link(recipe.link_read, sleep):
                message = f"the link did not come back within {scripts.LINK_WAIT_S} s of its bounce"
                help = "check the cable and the switch port"
                yield Finding("link-degraded", "error", message, help, (place,))
                return  # the server keeps the links that it has left


def send(root: Root, commands: Sequence[str], place: Place) -> Iterator[Finding]:
    for command in commands:
        if (result := root.run(command)).status:
            shown = "writing the boot files" if "\n" in command else f"`{command}`"
            help = "run it on the server to see why; `fabricc nic apply` then sends only what is left"
            yield Finding("command-refused", "error", f"{shown} failed: {complaint(result)}", help, (place,))
            return


def _lacking(ports: Sequence[NicPort], evidence: Evidence) -> Iterator[tuple[NicPort, NicStep]]:
    for port in ports:
        yield from ((port, step) for step in recipe_of(port).steps if step.is_due(evidence.reading(port)))


def _is_blind(ports: Sequence[NicPort], evidence: Evidence) -> bool:
    return any(
        unread(recipe_of(port), evidence.reading(port)).keys() & recipe_of(port).essential for port in ports
    )


def _lands_right(ports: Sequence[NicPort], evidence: Evidence) -> bool:
    lost_a_link = any(remark.code == "link-degraded" for remark in evidence.remarks)
    wrong = any(step.wanted.keys() & recipe_of(port).essential for port, step in _lacking(ports, evidence))
    return not (lost_a_link or wrong or _is_blind(ports, evidence))
