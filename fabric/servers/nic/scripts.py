"""The script that sets up a server's NICs, and the systemd unit that runs it at boot."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from fabric.errors import InputError
from fabric.files import write_text
from fabric.findings import NotEvaluated, Place
from fabric.grouping import by_key
from fabric.resources import templates
from fabric.servers.nic.ports import NicPort, nic_ports
from fabric.servers.nic.recipes import ASCEND_TOOLS, recipe_of
from fabric.site.model import Server, Site

SCRIPT_PATH = "/usr/local/sbin/fabricc-nic"
UNIT_NAME = "fabricc-nic.service"
UNIT_PATH = f"/etc/systemd/system/{UNIT_NAME}"
LINK_WAIT_S = 60


class Compiled(NamedTuple):
    scripts: Mapping[str, str]  # by server; none for a server with nothing to set
    unit: str
    gaps: tuple[NotEvaluated, ...]


def compile_nics(site: Site, servers: Iterable[Server]) -> Compiled:
    ports = settable_ports(site, servers)
    script_once = cache(script)  # most servers are alike
    scripts = {host: script_once(each) for host, each in ports.items() if is_settable(each)}
    return Compiled(scripts, unit(), tuple(gaps(ports)))


def settable_ports(site: Site, servers: Iterable[Server]) -> dict[str, tuple[NicPort, ...]]:
    """As `nic_ports`, but having nothing at all to set is a mistake, never an empty success."""
    ports = nic_ports(site, servers)
    if not any(map(is_settable, ports.values())):
        raise InputError(
            "none of the selected servers has a NIC port to set",
            "give them `nic` (connectx, ascend or linux) under `data`, and cables, `rdma` or `npus`",
        )
    return ports


def is_settable(ports: Sequence[NicPort]) -> bool:
    return any(port.kind for port in ports)


def gaps(ports: Mapping[str, Sequence[NicPort]]) -> Iterator[NotEvaluated]:
    for host, each in ports.items():
        if not each:
            reason = "the inventory gives this server no port: add cables, `rdma` or `npus`"
            yield NotEvaluated("host-qos-mismatch", reason, (Place(host),))
        for port in each:
            for gap in recipe_of(port).gaps:
                yield NotEvaluated("host-qos-mismatch", gap, (Place(host, port.name),))


def script(ports: tuple[NicPort, ...]) -> str:
    """It does not name the host, so equal servers get equal files."""
    template = templates().get_template("nic/script.sh.j2")
    return template.render(
        recipes=[(port, recipe_of(port)) for port in ports],
        ascend_tools=ASCEND_TOOLS if any(port.kind == "ascend" for port in ports) else None,
        link_wait_s=LINK_WAIT_S,
    )


def unit() -> str:
    return templates().get_template("nic/unit.service.j2").render(script=SCRIPT_PATH)


def installation(text: str | None, enabled: bool = True) -> list[str]:
    """The commands that make this the boot script, or that leave none."""
    files = ((SCRIPT_PATH, text or "", 755), (UNIT_PATH, unit(), 644))
    commands = [
        f"printf %s {quote(content)} > {path}.new && chmod {mode} {path}.new && mv {path}.new {path}"
        for path, content, mode in files
    ]
    commands += ["systemctl daemon-reload", f"systemctl {'enable' if enabled else 'disable'} {UNIT_NAME}"]
    return commands if text is not None else [*commands, f"rm -f {SCRIPT_PATH} {UNIT_PATH}"]


def write_scripts(compiled: Compiled, folder: Path) -> None:
    """`<host>.sh` and `<host>.service` for each server."""
    for host, text in compiled.scripts.items():
        write_text(folder / f"{host}.sh", text, 0o777)
        write_text(folder / f"{host}.service", compiled.unit)


def as_text(compiled: Compiled) -> str:
    """Each distinct script once, with its servers and the unit as comments, so one server's can be run."""
    hosts = by_key((text, host) for host, text in compiled.scripts.items())
    parts = [text.replace("\n", f"\n# For {', '.join(names)}\n", 1) for text, names in hosts.items()]
    commented = "".join(f"#   {line}".rstrip() + "\n" for line in compiled.unit.splitlines()[1:])
    return "\n".join(
        [*parts, f"# To run it at boot, save it as {SCRIPT_PATH}, and this as {UNIT_PATH}:\n{commented}"]
    )
