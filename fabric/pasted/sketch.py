"""A stand-in for the inventory, sketched from the displays themselves."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from fabric.adopt.adoption import _loaded as site_of
from fabric.adopt.draft import Draft
from fabric.adopt.survey import survey
from fabric.checks import static
from fabric.checks.codes import declared
from fabric.checks.rules.survey import Result
from fabric.errors import FabriccError, UnknownError
from fabric.findings import Finding, NotEvaluated, Place, Proof, Verdict
from fabric.pasted.samples import Samples
from fabric.site.catalogue import MODELS, Model
from fabric.site.dialects import V200
from fabric.site.model import Link, Server, Site, Switch
from fabric.site.plan import Plan
from fabric.site.ports import Port, parse_port, sort_ports
from fabric.vrp import commands as show
from fabric.vrp import displays
from fabric.vrp.snapshot import Snapshot, version_of

Role = Literal["leaf", "spine", "core"]

UNKNOWN_MODEL = Model("unknown", V200, (), None)
_UNSEEN_PORT = Port("1GE0/0/0")  # without an uncabled port, a trace takes a leaf to have no servers
_ROLES: tuple[Role, ...] = ("spine", "core", "leaf")
# The port of a row, a block or an event: `100GE1/0/1 ...`, `... interface 100GE1/0/1`, `ifName=100GE1/0/1`.
_PORT = re.compile(
    r"(?:^ *|: interface |Name=)([0-9]+GE[0-9]+/[0-9]+/[0-9]+(?::[1-9](?![0-9]))?)", re.MULTILINE
)
_ANY_PLAN = {"classes": {"roce": {"priority": 3, "dscp": 26, "lossless": True}}}  # for its thresholds


def sketch(pasted: Mapping[str, Samples], model: str | None) -> Site:
    """The switches with the ports that they show, and the neighbours and cables that LLDP names."""
    links = list(_links(pasted))
    switches = {name: _switch(samples, links, model) for name, samples in pasted.items()}
    servers = {}
    for near, far, *_ in links:
        if far.host in pasted:
            continue
        if isinstance(far.port, Port):
            role = _named_role(far.host) or ("spine" if switches[near.host].role == "leaf" else "leaf")
            ports = switches[far.host].ports if far.host in switches else (_UNSEEN_PORT,)
            switches[far.host] = Switch(far.host, role, UNKNOWN_MODEL, far.host, (*ports, far.port))
        else:
            servers[far.host] = Server(far.host)
    return Site(Path(), Plan.model_validate(_ANY_PLAN), switches, servers, tuple(links))


def _links(pasted: Mapping[str, Samples]) -> Iterator[Link]:
    taken: set[Place] = set()
    for name, samples in pasted.items():
        with suppress(UnknownError):  # the checks report it
            for row in samples.only(show.NEIGHBORS).rows(show.NEIGHBORS, displays.neighbors):
                ends = Place(name, row.port), Place(row.neighbor, row.neighbor_port)
                if isinstance(row.port, Port) and row.neighbor.strip("-") and taken.isdisjoint(ends):
                    taken.update(ends)
                    yield Link(*ends)


def _named_role(name: str) -> Role | None:
    return next((role for role in _ROLES if role in name.lower()), None)


def _switch(samples: Samples, links: Collection[Link], model: str | None) -> Switch:
    name = samples.host
    with suppress(UnknownError):
        version = version_of(samples.only(show.VERSION))
        model = (version and version.model) or model
    shown = (
        samples.only(command) for command in {show.split_scope(form)[0] for form in samples.later.outputs}
    )
    texts = [text for snapshot in shown for text in snapshot.outputs.values()]
    names = [port for text in texts for port in _PORT.findall(text)]
    names += (show.split_scope(form)[1] or "" for form in samples.later.outputs)
    far = [link.other(name).port for link in links if name in (link.a.host, link.b.host)]
    role = _named_role(name) or ("spine" if far and all(isinstance(port, Port) for port in far) else "leaf")
    ports = sort_ports(set(filter(None, map(parse_port, names))))
    return Switch(name, role, MODELS.get((model or "").upper(), UNKNOWN_MODEL), name, ports)


def audit(site: Site, configured: Mapping[str, Snapshot]) -> Verdict:
    """The rules of `check --from`, under the plan that `import` would draft from these configurations.

    Their notes are advice on a plan, and so are left out.
    """
    found = survey(configured, [f"{name}={site.switches[name].model.name}" for name in configured], None)
    left_out = Verdict.of(replace(each, help="check that this is meant") for each in found.findings)
    if not found.switches:
        return left_out
    try:
        plan = Draft(found.switches).plan()
        if plan.get("ecn") == {"mode": "none"}:  # nobody has said that PFC alone is meant
            del plan["ecn"]
        drafted = site_of(plan, found.switches)
    except FabriccError as error:
        return left_out + Verdict.of(
            [NotEvaluated("other-checks", str(error), tuple(map(Place, configured)))]
        )
    ends = {Place(name, port) for name, switch in drafted.switches.items() for port in switch.ports}
    drafted = replace(drafted, links=tuple(link for link in site.links if ends >= {link.a, link.b}))
    readings = {each.name: each.reading for each in found.switches}
    judged = static.judge(drafted, list(readings), readings)
    results = (each for each in judged if not (isinstance(each, Finding) and each.severity == "info"))
    return left_out + Verdict.of(without_codes(Verdict.of(results), _needs_whole_cabling))


def _needs_whole_cabling(code: str) -> bool:
    return declared(code).needs_cabling and declared(code).places != "both ends"


def without_codes(verdict: Verdict, unfounded: Callable[[str], bool]) -> Iterator[Result | Proof]:
    """What only an inventory can judge is set aside. No result points into the sketch's files."""
    for each in verdict.results:
        if unfounded(code := each.check if isinstance(each, Proof) else each.code):
            yield NotEvaluated(code, "it takes an inventory: pass `-i`")
        else:
            yield replace(each, source=None) if isinstance(each, Finding) else each
