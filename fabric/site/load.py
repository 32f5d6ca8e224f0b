"""An inventory folder becomes a Site, or one error that holds every problem."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from pathlib import Path

from fabric.errors import InputError
from fabric.findings import Source
from fabric.site.cablecheck import cabling_faults
from fabric.site.cabling import WORKBOOKS, cabling_path, read_cabling
from fabric.site.catalogue import MODELS
from fabric.site.devices import build_devices
from fabric.site.inventory import Host, yaml_path
from fabric.site.model import Link, Site, Switch
from fabric.site.overridecheck import check_overrides
from fabric.site.plan import Cabling, Plan
from fabric.site.planfile import MAX_PLAN_BYTES, models_of, plan_lines, read_plan
from fabric.site.plugin import read_inventory
from fabric.site.ports import Port, sort_ports
from fabric.site.problems import Problems
from fabric.site.yamlfile import Document, KeyPath


def load_site(folder: Path) -> Site:
    """Raises InputError for what cannot be understood, and FabriccError for a model without PFC."""
    if not folder.is_dir():
        raise InputError(
            f"there is no inventory folder `{folder}`", "name yours with `-i DIR`, or run `fabricc init`"
        )
    with _collector_paused():
        return _load(folder, Problems())


def _load(folder: Path, problems: Problems) -> Site:
    """Each step goes on with what the ones before it could read."""
    plan: Plan | None = None
    layout: Cabling | None = Cabling()
    lines: dict[KeyPath, Source] = {}
    hosts: list[Host] = []
    path: Path | None = None
    links: tuple[Link, ...] = ()
    with problems.collecting():
        document = Document.read(yaml_path(folder, "plan"), MAX_PLAN_BYTES, problems)
        plan, lines = read_plan(document, problems), plan_lines(document)
        layout = plan.cabling if plan else None if ("cabling",) in lines else layout
    hosts_listed = any(yaml_path(folder, stem).exists() for stem in ("hosts", "config"))
    with problems.collecting():
        path = cabling_path(folder, layout, any_workbook=not hosts_listed) if layout else None
    with problems.collecting():
        from_workbook = path and not hosts_listed and path.suffix.lower() in WORKBOOKS
        hosts = read_inventory(folder, problems, path if from_workbook else None)
    models = models_of(plan, lines, problems) if plan else None if ("models",) in lines else MODELS
    switches, servers = build_devices(hosts, models, problems)
    hosts_known = not problems.errors
    with problems.collecting():
        if layout and path:
            links = read_cabling(path, layout, hosts, problems)
    if plan and models:
        site = Site(folder, plan, _with_cabled_ports(switches, links), servers, links, lines, (), models)
        check_overrides(site, problems)
        if hosts_known and problems.errors:  # `check` will not run, and one pass should mend every row
            for fault in cabling_faults(site):
                problems.note(fault)
    problems.raise_errors()
    return replace(site, notes=problems.notes)


def _with_cabled_ports(switches: Mapping[str, Switch], links: tuple[Link, ...]) -> dict[str, Switch]:
    """A port with a management cable is not managed, even if it is listed."""
    ports = {name: set(switch.ports) for name, switch in switches.items()}
    for a, b, _, kind, _, _ in links:
        for host, port in (a, b):
            if host in ports and isinstance(port, Port):
                if kind in ("data", "peer"):
                    ports[host].add(port)
                elif kind == "management":
                    ports[host].discard(port)
    in_order = cache(sort_ports)  # equal switches get one tuple
    return {
        name: replace(switch, ports=in_order(frozenset(ports[name]))) for name, switch in switches.items()
    }


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Loading makes many objects and no cycles, so the collector would only scan them again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():
            gc.freeze()
            gc.unfreeze()  # all is in the oldest generation now, without a scan
        if enabled:
            gc.enable()
