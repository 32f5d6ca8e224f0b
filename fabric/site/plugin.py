"""`config.yaml`: hosts from any Nornir inventory plugin. Nornir is imported only if one is named."""

import inspect
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from fabric.errors import InputError, UnknownError
from fabric.files import MIB
from fabric.findings import Finding, Source
from fabric.site.discretion import names_secret
from fabric.site.hosts import Facts
from fabric.site.inventory import MAX_INVENTORY_BYTES, Host, read_hosts, read_layer, yaml_path
from fabric.site.problems import Problems, listed, shown, suggestion
from fabric.site.spellings import MayBeBlank
from fabric.site.validation import validate
from fabric.site.yamlfile import Document, typed

_FILE_OPTIONS = {"host_file": "hosts", "group_file": "groups", "defaults_file": "defaults"}
_ROLES = ("leaf", "spine", "core", "server")


class InventorySettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    plugin: str = "SimpleInventory"
    options: MayBeBlank[dict[str, Any]] = {}
    transform_function: str | None = None
    transform_function_options: MayBeBlank[dict[str, Any]] = {}


class Config(BaseModel):
    """fabricc reads `inventory` alone."""

    model_config = ConfigDict(extra="forbid")

    inventory: MayBeBlank[InventorySettings] = InventorySettings()
    core: Any = None
    logging: Any = None
    runner: Any = None
    ssh: Any = None
    user_defined: Any = None


def read_inventory(folder: Path, problems: Problems) -> list[Host]:
    files = {kind: yaml_path(folder, kind) for kind in _FILE_OPTIONS.values()}
    if not (path := yaml_path(folder, "config")).exists():
        return read_hosts(files, problems)
    document = Document.read(path, MIB, problems)
    if not (config := validate(Config, document.root or {}, document.source, problems)):
        return []
    settings = config.inventory
    options = typed(settings.options)
    for option in _FILE_OPTIONS.keys() & options.keys():
        files[_FILE_OPTIONS[option]] = _existing(folder, options.pop(option), document, option)
    if settings.plugin == "SimpleInventory" and not settings.transform_function:
        return read_hosts(files, problems)
    source = document.source(("inventory", "plugin"))
    return _hosts(_run_plugin(settings, options, files, source), source, problems)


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
        inventory = plugin(**options).load()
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


def _hosts(inventory: Any, source: Source, problems: Problems) -> list[Host]:
    hosts, others = [], []
    for name, host in inventory.hosts.items():
        data = _data(host)
        if str(data.get("role")).lower() not in _ROLES:
            others.append(str(name))
            continue
        login = host.get_connection_parameters("netmiko")
        entry = {key: getattr(login, key) for key in ("hostname", "port", "username", "password")}
        entry |= {"data": data, "connection_options": {"netmiko": {"extras": login.extras}}}
        at = source._replace(text=f"host {shown(name)} from the plugin")
        layer, _ = read_layer(entry, lambda _, at=at: at, problems)  # type: ignore[misc]
        hosts.append(Host(str(name), tuple(group.name for group in host.extended_groups()), layer, at))
    if not hosts:
        fix = "check the plugin's filter, or map its roles in groups.yaml"
        raise InputError(
            f"none of the plugin's {len(others)} hosts has the role {listed(_ROLES)}", fix, source
        )
    if others:
        names = ", ".join(map(shown, others[:5])) + ", ..." * (len(others) > 5)
        message = f"skipped {len(others)} of the plugin's hosts, whose role is not {listed(_ROLES)}: {names}"
        problems.note(Finding("input-ignored", "info", message, source=source))
    return hosts


def _data(host: Any) -> dict[str, Any]:
    """The host's data, with each of fabricc's keys from the first place that has it."""
    data = {str(key): value for key, value in host.extended_data().items()}
    places = [
        host.data,
        data.get("custom_fields") or {},
        data.get("config_context") or {},
        *(group.data for group in host.extended_groups()),
        host.defaults.data,
        {
            "role": _field(data.get("role") or data.get("device_role"), "slug"),
            "model": _field(data.get("device_type"), "model"),
        },
    ]
    for fact in Facts.model_fields:
        values = (place.get(fact) for place in places)
        data[fact] = next((v for v in values if v is not None and _field(v, "slug") is None), None)
    return {key: value for key, value in data.items() if value is not None}


def _field(record: object, key: str) -> Any:
    """NetBox gives a role or a device type as a record."""
    return record.get(key) if isinstance(record, dict) else None
