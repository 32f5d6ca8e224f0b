"""`config.yaml`: hosts from any Nornir inventory plugin. Nornir is imported only if one is named."""

import inspect
import re
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fabric.errors import InputError, UnknownError
from fabric.files import MIB
from fabric.findings import Finding, Severity, Source
from fabric.site.catalogue import MODELS
from fabric.site.hostlist import fold
from fabric.site.hosts import Facts
from fabric.site.inventory import MAX_INVENTORY_BYTES, Host, Layer, read_hosts, read_layer, yaml_path
from fabric.site.problems import Problems, shown, suggestion
from fabric.site.redaction import names_secret
from fabric.site.spellings import MayBeBlank
from fabric.site.validation import validate
from fabric.site.yamlfile import Document, typed
from fabric.words import in_backticks

_FILE_OPTIONS = {"host_file": "hosts", "group_file": "groups", "defaults_file": "defaults"}
_ROLES = ("leaf", "spine", "core", "server")
TIMEOUT_S = 30
NOT_INSTALLED = ("planned", "inventory")
OUT_OF_SERVICE = (*NOT_INSTALLED, "offline", "failed", "decommissioning")
_TRY_AGAIN = (408, 429)  # and every status from 500


class InventorySettings(BaseModel, extra="forbid"):
    plugin: str = "SimpleInventory"
    options: MayBeBlank[dict[str, Any]] = {}
    transform_function: str | None = None
    transform_function_options: MayBeBlank[dict[str, Any]] = {}


class NornirConfig(BaseModel, extra="forbid"):
    """fabricc reads `inventory` alone."""

    inventory: MayBeBlank[InventorySettings] = InventorySettings()
    core: Any = None
    logging: Any = None
    runner: Any = None
    ssh: Any = None
    user_defined: Any = None


def read_inventory(folder: Path, problems: Problems, workbook: Path | None = None) -> list[Host]:
    files = {kind: yaml_path(folder, kind) for kind in _FILE_OPTIONS.values()}
    if not (path := yaml_path(folder, "config")).exists():
        return read_hosts(files, problems, workbook)
    document = Document.read(path, MIB, problems)
    if not (config := validate(NornirConfig, document.root or {}, document.source, problems)):
        return []
    settings = config.inventory
    options = typed(settings.options)
    for option in _FILE_OPTIONS.keys() & options.keys():
        files[_FILE_OPTIONS[option]] = _existing(folder, options.pop(option), document, option)
    if settings.plugin == "SimpleInventory" and not settings.transform_function:
        return read_hosts(files, problems)
    source = document.source(("inventory", "plugin"))
    every_status = field(options.get("filter_parameters"), "status") is not None
    return _hosts(_run_plugin(settings, options, files, source), every_status, source, problems)


def _existing(folder: Path, name: object, document: Document, option: str) -> Path:
    """Beside `config.yaml`, or else from the working directory, as in Nornir."""
    for path in (folder / Path(str(name)).expanduser(), Path(str(name))):
        if path.exists():
            return path
    source = document.source(("inventory", "options", option))
    raise InputError(f"there is no file {shown(name)}", f"give its path from `{folder}`", source)


def _run_plugin(
    settings: InventorySettings, options: dict[str, Any], files: Mapping[str, Path], source: Source
) -> Any:
    from nornir.core.plugins.inventory import InventoryPluginRegister, TransformFunctionRegister

    try:
        plugin = _registered(InventoryPluginRegister, settings.plugin, source)
        for option in _FILE_OPTIONS.keys() & inspect.signature(plugin).parameters.keys():
            options[option] = str(path := files[_FILE_OPTIONS[option]])
            if path.exists():  # our errors keep to the limits and quote no password; the plugin's may not
                Document.read(path, MAX_INVENTORY_BYTES, found := Problems())
                found.raise_errors()
        inventory = _load(plugin(**options), options, source)
        if settings.transform_function:
            transform = _registered(TransformFunctionRegister, settings.transform_function, source)
            for host in inventory.hosts.values():
                transform(host, **typed(settings.transform_function_options))
    except InputError:
        raise
    except Exception as error:  # a plugin may raise anything
        cause = f"the plugin {shown(settings.plugin)} failed: {_without_secrets(error, options)}"
        if isinstance(error, OSError):
            raise UnknownError(cause, "check that its source can be reached", source) from None
        raise InputError(cause, "check its `options`, credentials included", source) from None
    return inventory


def _load(plugin: Any, options: Mapping[str, Any], source: Source) -> Any:
    if not hasattr(plugin, "nb_url") or not hasattr(plugin, "session"):
        return plugin.load()
    records = watch_session(plugin.session, float(options.get("timeout", TIMEOUT_S)))
    inventory = plugin.load()
    if twice := [name for name, found in records.items() if _hides_a_host(found, inventory.hosts[name])]:
        fix = "rename one, or narrow `filter_parameters` to one site"
        raise InputError(f"NetBox has several devices named {shown(fold(twice))}", fix, source)
    return inventory


def _hides_a_host(namesakes: list[Any], kept: Any) -> bool:
    """Two power strips may share a name. Of different roles, the one that was lost may be ours."""
    if len(namesakes) == 1:
        return False
    roles = {field(each.get("role") or each.get("device_role"), "slug") for each in namesakes}
    return len(roles) > 1 or str(_data(kept).get("role")).lower() in _ROLES


def _registered(register: Any, name: str, source: Source) -> Any:
    register.auto_register()
    if name not in register.available:
        install = "install it beside fabricc, as in `pipx inject fabricc nornir-netbox`"
        fix = suggestion(name, register.available, install)
        raise InputError(f"no Nornir plugin {shown(name)} is installed", fix, source)
    return register.available[name]


def _without_secrets(error: Exception, options: Mapping[str, Any]) -> str:
    text = re.sub(r"(?<=://)\S*@", "", str(error).partition("\n")[0] or type(error).__name__)
    for key, value in options.items():
        if value and names_secret(key):
            text = text.replace(str(value), "***")
    return "(the cause quotes a credential)" if re.search("header value", text) else text[:400]


def _hosts(inventory: Any, every_status: bool, source: Source, problems: Problems) -> list[Host]:
    hosts = []
    skipped: dict[tuple[Severity, str], list[str]] = {}
    for name, host in inventory.hosts.items():
        data = _data(host)
        role, status = str(data.get("role", "")).lower(), str(data.get("status")).lower()
        at = source._replace(text=f"host {shown(name)} from the plugin")
        if role not in _ROLES:
            doubtful = role != "other" and str(data.get("model")).upper() in MODELS
            cause = f"whose role is {shown(role)}"
        elif status in OUT_OF_SERVICE and not every_status:
            doubtful = role != "server" and status not in NOT_INSTALLED
            cause = f"whose status is {shown(status)}"
            facts = {"role": "other", "sysname": str(data.get("sysname", ""))}
            hosts.append(Host(str(name), (), Layer(facts=facts), at, status))  # its cables are skipped too
        else:
            hosts.append(_host(str(name), host, data, at, problems))
            continue
        skipped.setdefault(("warning" if doubtful else "info", cause), []).append(str(name))
    fix = "map the role in groups.yaml, or choose by `status` in the plugin's filter"
    causes = {key: f"{key[1]}: `{fold(names)}`" for key, names in skipped.items()}
    if all(host.out_of_service for host in hosts):
        message = f"the plugin gave no host in service with the role {in_backticks(_ROLES)}"
        raise InputError("; skipped those ".join([message, *causes.values()]), fix, source)
    for (severity, _), cause in causes.items():
        advice = fix if severity == "warning" else ""
        problems.note(Finding("input-ignored", severity, f"skipped the hosts {cause}", advice, source=source))
    return hosts


def _host(name: str, host: Any, data: dict[str, Any], source: Source, problems: Problems) -> Host:
    login = host.get_connection_parameters("netmiko")
    entry = {key: getattr(login, key) for key in ("hostname", "port", "username", "password")}
    entry |= {"data": data, "connection_options": {"netmiko": {"extras": login.extras}}}
    layer, _ = read_layer(entry, lambda _: source, problems)
    return Host(name, tuple(group.name for group in host.extended_groups()), layer, source)


def _data(host: Any) -> dict[str, Any]:
    """The host's data, with each of fabricc's keys from the first place that has it."""
    data = {str(key): plain(value) for key, value in host.extended_data().items()}
    places = [
        host.data,
        data.get("custom_fields") or {},
        data.get("config_context") or {},
        *(group.data for group in host.extended_groups()),
        host.defaults.data,
        {
            "role": field(data.get("role") or data.get("device_role"), "slug"),
            "model": field(data.get("device_type"), "model"),
        },
    ]
    for fact in Facts.model_fields:
        values = (plain(place.get(fact)) for place in places)
        data[fact] = next((v for v in values if v not in (None, "") and field(v, "slug") is None), None)
    return {key: value for key, value in data.items() if value is not None}


def watch_session(session: Any, timeout_s: float) -> dict[str, list[Any]]:
    """The plugin waits for ever, hides the HTTP status, and keeps the last of two devices of one name.

    The result fills with the records of each name as their pages arrive.
    """
    records: dict[str, list[Any]] = {}

    def check(response: Any, **_: Any) -> None:
        if (status := response.status_code) >= 400:
            failure = ConnectionError if status >= 500 or status in _TRY_AGAIN else ValueError
            raise failure(f"Failed to get data: HTTP {status} {response.reason}")
        if status == 200 and "/platforms/" not in response.url:
            for record in response.json()["results"]:
                records.setdefault(record.get("name") or str(record.get("id")), []).append(record)

    session.request = partial(session.request, timeout=timeout_s)
    session.hooks["response"].append(check)
    return records


def plain(value: Any) -> Any:
    """A selection comes as `{value, label}`, alone or in a list."""
    if isinstance(value, list):
        return [plain(each) for each in value]
    return value["value"] if isinstance(value, dict) and {"value", "label"} <= value.keys() else value


def field(record: object, key: str) -> Any:
    """A role or a device type comes as a record."""
    return record.get(key) if isinstance(record, dict) else None
