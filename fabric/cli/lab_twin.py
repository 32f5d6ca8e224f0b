"""From a site to the lab's plain values, and from a running lab back to an inventory."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fabric.errors import FabriccError, InputError, UnknownError
from fabric.files import read_text, write_text
from fabric.findings import Finding
from fabric.lab.network import Lab
from fabric.lab.servers.rack import Rack
from fabric.lab.spec import Cable, LabOptions, ServerSpec, SwitchSpec
from fabric.lab.ssh import ADDRESS, Service
from fabric.site.inventory import yaml_path
from fabric.site.model import Server, Site, Switch, select
from fabric.site.ports import port_ranges
from fabric.site.save import cabling_text, yaml_text
from fabric.vrp import backups as backup_files
from fabric.vrp.commands import CONFIGURATION
from fabric.vrp.snapshot import read_snapshots, reading_of

RECORD = "record.jsonl"
_INVENTORY_FILES = ("plan", "hosts", "groups", "defaults", "config", "cabling", "known_hosts")
_PRIVATE = re.compile(r"pass|secret|token|\b\d{1,3}(\.\d{1,3}){3}\b", re.IGNORECASE)


def _selected(site: Site, limit: str | None) -> tuple[list[Switch], list[Server]]:
    if limit is None:
        return list(site.switches.values()), list(site.servers.values())
    hosts: dict[str, Switch | Server] = {**site.switches, **site.servers}
    chosen = {host.name for host in select(hosts, limit, "host")}
    return (
        [switch for switch in site.switches.values() if switch.name in chosen],
        [server for server in site.servers.values() if server.name in chosen],
    )


def read_backups(site: Site, folder: Path, limit: str | None = None) -> dict[str, str]:
    """Each selected switch's configuration. One that is missing or cut short has no twin."""
    texts = {}
    failures: list[Finding] = []
    for host, snapshot in read_snapshots(folder, [one.name for one in _selected(site, limit)[0]]).items():
        try:
            reading_of(snapshot)
            texts[host] = backup_files.outputs_in(snapshot.outputs[CONFIGURATION])[CONFIGURATION]
        except UnknownError as error:
            failures += error.findings
    if failures:
        raise UnknownError.of(failures)
    return texts


def planned_configurations(site: Site, options: LabOptions, limit: str | None) -> dict[str, str]:
    """What factory switches run once the compiled commands have been typed into them."""
    from fabric.observe.comparison import from_factory

    compiled = from_factory(site, _selected(site, limit)[0])
    if compiled.verdict.exit_code:
        raise FabriccError.of(compiled.verdict.findings)
    texts = {}
    for entry in compiled.document()["switches"]:
        spec = _switch(site.switches[entry["name"]], None)
        switch = Lab([spec], options=LabOptions(readings=options.readings)).switches[spec.name]
        switch.type(line for stage in entry["stages"] for line in stage["commands"])
        texts[spec.name] = switch.configuration()
    return texts


def twin_of(site: Site, backups: Mapping[str, str], options: LabOptions, limit: str | None) -> Lab:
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


def check_folder(folder: Path, site: Site) -> None:
    """The lab replaces its own earlier files, and nobody else's."""
    if not folder.is_dir():
        return
    taken = sorted(path.name for path in folder.iterdir() if path.stem.lower() in _INVENTORY_FILES)
    if folder.resolve() == site.folder.resolve() or (taken and not (folder / RECORD).exists()):
        raise InputError(
            f"`{folder}` already holds an inventory ({', '.join(taken)}), so nothing was written",
            "give the lab a folder of its own",
        )
    if foreign := [name for name in taken if name.lower().startswith("config.") or name.endswith(".xlsx")]:
        raise InputError(
            f"`{folder}` holds {foreign[0]}, which would replace the lab's own file", "remove it"
        )


def write_inventory(folder: Path, site: Site, service: Service) -> None:
    """Every host gets a loopback address. One that the lab does not play gets a port that refuses."""
    data = {name: _switch_data(switch) for name, switch in site.switches.items()}
    data |= {name: _server_data(server) for name, server in site.servers.items()}
    data |= {end.host: {"role": "other"} for link in site.links for end in link[:2] if end.host not in data}
    groups = {host.name: host.groups for hosts in (site.switches, site.servers) for host in hosts.values()}
    hosts = {
        name: {
            "hostname": ADDRESS,
            "port": service.ports.get(name, service.closed_port),
            "platform": "huawei_vrpv8" if name in site.switches else "linux",
            "groups": list(groups.get(name, ())),
            "data": facts,
        }
        for name, facts in data.items()
    }
    cables = [
        (*link.a, *link.b, f"{link.length_m:g}" if link.length_m else "", link.kind) for link in site.links
    ]
    write_text(folder / "plan.yaml", _plan_text(site))
    write_text(folder / "hosts.yaml", yaml_text(hosts), mode=0o600)
    write_text(folder / "groups.yaml", yaml_text({name: {} for names in groups.values() for name in names}))
    write_text(folder / "known_hosts", service.known_hosts())
    credentials = {"username": service.username, "password": service.password}
    write_text(folder / "defaults.yaml", yaml_text(credentials), mode=0o600)
    if cables:
        write_text(folder / "cabling.csv", cabling_text(cables))
    else:
        (folder / "cabling.csv").unlink(missing_ok=True)


def _plan_text(site: Site) -> str:
    """The user's own file, so that findings name the same lines, unless it maps cabling columns."""
    path = yaml_path(site.folder, "plan")
    if site.plan_lines and path.is_file() and "cabling" not in site.plan.model_fields_set:
        return read_text(path)
    return yaml_text(site.plan.model_dump(exclude_unset=True, exclude={"cabling"}))


def _switch_data(switch: Switch) -> dict[str, Any]:
    facts = {
        "role": switch.role,
        "model": switch.model.name,
        "sysname": switch.sysname if switch.sysname != switch.name else None,
        "ports": port_ranges(switch.ports),
        "routed": port_ranges(switch.routed),
        "trunks": {name: port_ranges(ports) for name, ports in switch.trunks.items()},
        "speeds": dict(switch.speeds),
    }
    return {key: value for key, value in facts.items() if value}


def _server_data(server: Server) -> dict[str, Any]:
    """Without the user's secrets and addresses. All share 127.0.0.1, so MPI knows each by its name."""
    facts = {"role": "server", "nic": server.nic, "rdma": dict(server.rdma), "bonds": dict(server.bonds)}
    others = {
        key: value
        for key, value in server.data.items()
        if key.lower() not in facts and not _PRIVATE.search(f"{key} {value}")
    }
    return {**others, **{key: value for key, value in facts.items() if value}, "mpi_address": server.name}
