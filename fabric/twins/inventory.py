"""The inventory that points at a running lab."""

import re
from pathlib import Path
from typing import Any

from fabric.errors import InputError
from fabric.files import read_text, write_text
from fabric.lab.ssh import ADDRESS, Service
from fabric.site.breakout import lanes_of, written
from fabric.site.inventory import yaml_path
from fabric.site.model import Server, Site, Switch
from fabric.site.ports import port_ranges
from fabric.site.save import cabling_text, yaml_text

RECORD = "record.jsonl"
_INVENTORY_FILES = ("plan", "hosts", "groups", "defaults", "config", "cabling", "known_hosts")
_PRIVATE = re.compile(r"pass|secret|token|\b\d{1,3}(\.\d{1,3}){3}\b", re.IGNORECASE)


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
        "speeds": dict(sorted(switch.speeds.items() - lanes_of(switch.breakout).items())),
        "breakout": written(switch.breakout),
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
