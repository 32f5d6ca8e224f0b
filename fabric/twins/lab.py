"""From a site and its backups to a running lab."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fabric.errors import FabriccError, UnknownError
from fabric.findings import Finding
from fabric.lab.network import Lab
from fabric.lab.scenarios import Origin, play
from fabric.lab.servers.rack import Rack
from fabric.lab.spec import Cable, LabOptions, ServerSpec, SwitchSpec
from fabric.lab.ssh import Service, serve
from fabric.site.load import load_site
from fabric.site.model import Server, Site, Switch, select
from fabric.twins.inventory import RECORD, check_folder, write_inventory
from fabric.vrp.backups import outputs_in
from fabric.vrp.commands import CONFIGURATION
from fabric.vrp.snapshot import Snapshot, read_snapshots, reading_of

_REHEARSAL_SPEED = 4  # reboots take about a second, and a trial is still long enough for a big lab


class RunningLab(NamedTuple):
    lab: Lab
    service: Service
    inventory: Path
    origins: list[Origin]  # of the scenario


@contextmanager
def running_lab(
    site: Site,
    backups: Mapping[str, str] | None,
    options: LabOptions,
    folder: Path,
    limit: str | None = None,
    authorized_keys: Iterable[str] = (),
) -> Iterator[RunningLab]:
    """Serve the site's twin on loopback. `folder` gets an inventory that points at it, and the record."""
    check_folder(folder, site)
    lab = build_lab(site, backups, options, limit)
    origins = play(lab, options.scenario, options.seed) if options.scenario else []
    with lab.recording(folder / RECORD), serve(lab, authorized_keys) as service:
        write_inventory(folder, site, service)
        yield RunningLab(lab, service, folder, origins)


@contextmanager
def on_twins(site: Site, snapshots: Mapping[str, Snapshot]) -> Iterator[Site]:
    """The same site, with every switch's address and credentials replaced by those of its twin."""
    backups = _configurations(snapshots)
    options = LabOptions(time_scale=_REHEARSAL_SPEED)
    if site.plan.rollout.drain == "hooks":  # a rehearsal runs none, so nothing could make traffic leave
        options = replace(options, routed_load=1e-6)
    with (
        TemporaryDirectory(prefix="fabricc-rehearsal-") as folder,
        running_lab(site, backups, options, Path(folder)) as running,
    ):
        twins = load_site(running.inventory).switches
        switches = {
            name: replace(switch, access=twins[name].access) for name, switch in site.switches.items()
        }
        yield replace(site, folder=running.inventory, switches=switches)


def _selected(site: Site, limit: str | None) -> tuple[list[Switch], list[Server]]:
    if limit is None:
        return list(site.switches.values()), list(site.servers.values())
    hosts: dict[str, Switch | Server] = {**site.switches, **site.servers}
    chosen = {host.name for host in select(hosts, limit, "host")}
    return (
        [switch for switch in site.switches.values() if switch.name in chosen],
        [server for server in site.servers.values() if server.name in chosen],
    )


def _configured(site: Site, limit: str | None, factory: str | None) -> list[Switch]:
    new = () if factory is None else site.select_switches(factory)
    return [switch for switch in _selected(site, limit)[0] if switch not in new]


def read_backups(
    site: Site, folder: Path, limit: str | None = None, factory: str | None = None
) -> dict[str, str]:
    """Of all switches but those that `factory` picks."""
    names = [switch.name for switch in _configured(site, limit, factory)]
    return _configurations(read_snapshots(folder, names)) if names else {}


def _configurations(snapshots: Mapping[str, Snapshot]) -> dict[str, str]:
    """A configuration that is missing or cut short has no twin."""
    texts = {}
    failures: list[Finding] = []
    for host, snapshot in snapshots.items():
        try:
            reading_of(snapshot)
            texts[host] = outputs_in(snapshot.outputs[CONFIGURATION])[CONFIGURATION]
        except UnknownError as error:
            failures += error.findings
    if failures:
        raise UnknownError.of(failures)
    return texts


def planned_configurations(
    site: Site, options: LabOptions, limit: str | None, factory: str | None = None
) -> dict[str, str]:
    """What factory switches run once the compiled commands have been typed into them."""
    from fabric.observe.comparison import from_factory

    compiled = from_factory(site, _configured(site, limit, factory))
    if compiled.verdict.exit_code:
        raise FabriccError.of(compiled.verdict.findings)
    texts = {}
    for entry in compiled.document()["switches"]:
        planned = site.switches[entry["name"]]
        spec = replace(_switch(planned, None), unsplit=planned.breakout)  # other lanes are the user's to make
        switch = Lab([spec], options=LabOptions(readings=options.readings)).switches[spec.name]
        switch.type(line for stage in entry["stages"] for line in stage["commands"])
        texts[spec.name] = switch.configuration()
    return texts


def build_lab(
    site: Site,
    backups: Mapping[str, str] | None = None,
    options: LabOptions | None = None,
    limit: str | None = None,
) -> Lab:
    """The site's twin, without sockets. A switch that has no backup starts from the factory."""
    backups, options = backups or {}, options or LabOptions()
    switches, servers = _selected(site, limit)
    cables = [Cable(a.host, str(a.port), b.host, str(b.port)) for a, b, *_ in site.fabric_links]
    cnp = next((one for name, one in site.plan.classes.items() if site.plan.purpose_of(name) == "cnp"), None)
    rack = Rack()
    lab = Lab(
        (_switch(switch, backups.get(switch.name)) for switch in switches),
        cables,
        _servers(site, servers, rack),
        replace(options, cnp_queue=cnp.priority) if cnp else options,
    )
    rack.clock = lab.timeline.now
    return lab


def _switch(switch: Switch, backup: str | None) -> SwitchSpec:
    return SwitchSpec(
        switch.name,
        switch.model.name,
        [str(port) for port in switch.ports],
        backup,
        switch.role,
        switch.dialect.name,
        sorted(map(str, switch.routed)),
        switch.trunks,
        {str(port): speed for port, speed in switch.speeds.items()},
        unsplit={*switch.breakout, *(port.parent for port in switch.ports)} if backup is None else (),
    )


def _servers(site: Site, servers: Iterable[Server], rack: Rack) -> Iterator[ServerSpec]:
    cabled: dict[str, list[str]] = {}
    for link in site.links:
        for host, port in (link.a, link.b) if link.kind != "management" else ():
            cabled.setdefault(host, []).append(str(port))
        numbers = [str(end.port).removeprefix("npu") for end in (link.a, link.b)]
        if link.kind == "ub" and all(map(str.isdigit, numbers)):
            rack.connect((link.a.host, int(numbers[0])), (link.b.host, int(numbers[1])))
    for server in servers:
        npus = server.data.get("npus")
        ports = [
            *cabled.get(server.name, ()),
            *(member for members in server.bonds.values() for member in members),
            *(f"npu{number}" for number in range(min(npus, 64) if isinstance(npus, int) else 0)),
        ]
        yield ServerSpec(server.name, rack.add(server.name, server.nic, server.rdma, ports, server.name))
