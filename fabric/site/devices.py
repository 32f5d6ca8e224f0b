"""Hosts of any inventory become switches and servers."""

from collections.abc import Iterable, Mapping
from functools import lru_cache

from pydantic import TypeAdapter, ValidationError

from fabric.findings import Finding, Place
from fabric.site.breakout import gone, lane_speeds, lanes_of
from fabric.site.catalogue import Model, refusal
from fabric.site.equipment import NOTHING
from fabric.site.hosts import HOST_NAME, HOST_NAME_RULE
from fabric.site.inventory import Host, misspelt_fact
from fabric.site.model import Server, Switch
from fabric.site.ports import Port
from fabric.site.problems import Problems, UnreadableError, shown, suggestion
from fabric.site.spellings import Sysname

_SYSNAME = TypeAdapter(Sysname)
_MAX_NAME_BYTES = 200  # of the 255 that a file name may have


def build_devices(
    hosts: Iterable[Host], models: Mapping[str, Model] | None, problems: Problems
) -> tuple[dict[str, Switch], dict[str, Server]]:
    """A switch has its listed ports only. Without `models`, as after a mistake in the plan, none is built."""
    switches: dict[str, Switch] = {}
    servers: dict[str, Server] = {}
    seen: dict[str, str] = {}
    for host in hosts:
        name, role = host.name, host.layer.facts.get("role")
        if role == "other":
            continue
        if not HOST_NAME.fullmatch(name) or len(name.encode()) > _MAX_NAME_BYTES:
            problems.add(f"{shown(name)} cannot name a host", HOST_NAME_RULE, host.source)
        elif (first := seen.setdefault(name.lower(), name)) != name:
            problems.add(
                f"hosts `{first}` and `{name}` differ only in letter case", "rename one", host.source
            )
        elif not host.layer.sound:
            continue
        elif role is None:
            _report_missing(
                host, "role", "`leaf`, `spine`, `core`, `server`, or `other` to ignore it", problems
            )
        elif role == "server":
            servers[name] = _server(host)
        elif model := _model(host, models, problems):
            switches[name] = _switch(host, model, problems)
    return switches, servers


def _report_missing(host: Host, fact: str, values: str, problems: Problems) -> None:
    fix = f"give it, or one of its groups, a `{fact}` under `data`: {values}"
    if typo := next((key for key in host.layer.data if misspelt_fact(key) == fact), None):
        fix = f"it has {shown(typo)}: did you mean `{fact}`?"
    problems.add(f"host `{host.name}` has no `{fact}`", fix, host.source)


def _server(host: Host) -> Server:
    layer, facts = host.layer, host.layer.facts
    rdma, bonds = facts.get("rdma", NOTHING), facts.get("bonds", NOTHING)
    return Server(
        host.name, facts.get("nic"), rdma, bonds, host.groups, layer.data, layer.access, host.source
    )


def _model(host: Host, models: Mapping[str, Model] | None, problems: Problems) -> Model | None:
    name = (host.layer.facts.get("model") or "").strip()
    source = host.layer.lines.get("model")
    if not name:
        _report_missing(host, "model", "the name that `display version` prints", problems)
    elif reason := refusal(name):
        fix = "take the switch out of the inventory, or give it `role: other`"
        problems.note(Finding("value-unsupported", "error", reason, fix, (Place(host.name),), source))
    elif models is not None:
        if name.upper() in models:
            return models[name.upper()]
        problems.add(f"unknown model {shown(name)}", _model_fix(name, tuple(models)), source)
    return None


@lru_cache(maxsize=64)  # a group's mistake is that of all its hosts, and a suggestion is slow
def _model_fix(name: str, models: tuple[str, ...]) -> str:
    describe = "describe it under `models` in the plan"
    if family := [model for model in models if model.startswith(name.upper())]:
        return f"give the full name ({', '.join(f'`{model}`' for model in family)}), or {describe}"
    return suggestion(name, models, describe)


def _switch(host: Host, model: Model, problems: Problems) -> Switch:
    facts = host.layer.facts
    sysname = facts.get("sysname") or host.name
    try:
        _SYSNAME.validate_python(sysname)
    except ValidationError:
        fix = "give it a `sysname` in ASCII under `data`"
        problems.add(f"a switch cannot be named `{host.name}`", fix, host.source)
    trunks = facts.get("trunks", {})
    members = [port for ports in trunks.values() for port in ports]
    if len(members) > len(set(members)):
        twice = next(port for port in members if members.count(port) > 1)
        problems.add(f"port `{twice}` is in two trunks", "keep it in one", host.layer.lines["trunks"])
    breakout = _breakout(host, model, members, problems)
    return Switch(
        host.name,
        facts["role"],
        model,
        sysname,
        facts.get("ports", ()),
        host.groups,
        frozenset(facts.get("routed", ())),
        trunks,
        lanes_of(breakout) | facts.get("speeds", {}),
        host.layer.access,
        host.source,
        breakout=breakout,
        data=host.layer.data,
    )


def _breakout(host: Host, model: Model, trunked: list[Port], problems: Problems) -> dict[Port, int]:
    facts = host.layer.facts
    try:
        breakout = lane_speeds(model, facts.get("breakout", {}))
        for port in gone(breakout, [*trunked, *facts.get("routed", ())]):
            message = f"`{port}` is routed or in a trunk, but does not exist after the breakout"
            raise UnreadableError(message, f"name its lanes, from `{port.parent}:1`")
    except UnreadableError as error:
        problems.add(error.message, error.fix, host.layer.lines["breakout"])
        return {}
    return breakout
