"""`compile --base`: the user's own Jinja2 template, as a stage between the breakout and the QoS."""

import re
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from fabric.compiler.change import Change, Stage
from fabric.errors import InputError
from fabric.files import MIB, read_text
from fabric.findings import Source
from fabric.site.breakout import gone
from fabric.site.model import Server, Site, Switch
from fabric.site.ports import Port, parse_port, sort_ports
from fabric.site.redaction import names_secret
from fabric.vrp.commands import Line

MAX_CHARACTERS = MIB  # of the template, and of what it writes for one switch
_KEY = re.compile(r"keys?(?![a-z])|cipher|md5|psk", re.IGNORECASE)
_URL_LOGIN = re.compile(r"://[^/\s]*@")
_TEMPLATE = "<template>"  # Jinja2's file name for it in a traceback
_FIX = "correct the template, or the host's `data`"


class Base:
    def __init__(self, site: Site, switches: Sequence[Switch], path: Path) -> None:
        template = _Template(site, path)
        self._lines = {switch.name: template.lines(switch) for switch in switches}
        # The QoS must suit the ports as the base leaves them: a routed one refuses `trust dscp`.
        self.switches = [_laid_out(switch, self._lines[switch.name]) for switch in switches]
        self.site = replace(site, switches={**site.switches, **{one.name: one for one in self.switches}})

    def added_to(self, change: Change) -> Change:
        """After the breakout, whose lanes it names. A switch that was refused gets nothing."""
        stages, lines = change.stages, self._lines[change.switch.name]
        if not stages:
            return change
        splits = [any(line.text.startswith("port split") for line in stage.lines) for stage in stages]
        at = max((number + 1 for number, splitting in enumerate(splits) if splitting), default=0)
        state = stages[at - 1].after if at else stages[0].before
        own = Stage("your base configuration", lines, state, state, frozenset({"loss"}))  # it may do anything
        return replace(change, stages=(*stages[:at], own, *stages[at:]))


def _laid_out(switch: Switch, lines: Sequence[Line]) -> Switch:
    """With the routed ports and the trunks that the lines make."""
    routed: set[str] = set()
    trunk_of = {port: trunk for trunk, members in switch.trunks.items() for port in members}
    view = ""
    for line in lines:
        words = line.text.lower().split()
        if words[0] in ("interface", "int", "quit"):
            view = "".join(words[1:])
        elif words == ["undo", "portswitch"]:
            routed.add(parse_port(view) or view)
        elif words[0] == "eth-trunk" and (port := parse_port(view)):
            trunk_of[port] = f"Eth-Trunk{''.join(words[1:2])}"
    trunks = {
        trunk: sort_ports(port for port in trunk_of if trunk_of[port] == trunk)
        for trunk in dict.fromkeys(trunk_of.values())
    }
    made = (port for port in switch.ports if trunk_of.get(port, "").lower() in routed or port in routed)
    return replace(switch, routed=switch.routed.union(made), trunks=trunks)


@pass_context  # or Jinja2 would call it on constants while compiling, and pass over the error
def _printable(_: Context, value: Any) -> Any:
    """Jinja2 would print `None`, `65001.0` or `['leaf']` into a command."""
    if isinstance(value, str | int | Undefined):
        return value
    if isinstance(value, float):
        raise TypeError(f"it prints the decimal {value}: divide with `//`, or put it in quotes")
    kind = "no value" if value is None else "a function" if callable(value) else "a list or a table"
    raise TypeError(f"it prints {kind} in place of a word or a number")


class _Sandbox(ImmutableSandboxedEnvironment):
    """Also stops the slips that would run for hours or fill the memory."""

    intercepted_binops = frozenset(("*", "**"))

    def __init__(self) -> None:
        super().__init__(
            undefined=StrictUndefined,
            finalize=_printable,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        self.counted = 0
        self.globals["range"] = self._range
        self.filters["plus"] = lambda address, offset: str(ip_address(str(address)) + offset)

    def _range(self, *bounds: int) -> range:
        self.counted += len(numbers := range(*bounds))
        if self.counted > MAX_CHARACTERS:
            raise OverflowError(f"its ranges pass the limit of {MAX_CHARACTERS:,} numbers")
        return numbers

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            size = right * left.bit_length() if isinstance(left, int) and isinstance(right, int) else 0
        else:
            pairs = ((left, right), (right, left))
            size = sum(len(one) * n for one, n in pairs if isinstance(one, Sequence) and isinstance(n, int))
        if size > MAX_CHARACTERS:
            raise OverflowError(f"the result of `{operator}` is too large")
        return super().call_binop(context, operator, left, right)

    def get_template(self, *_: Any, **__: Any) -> Any:
        raise TypeError("it cannot include, import or extend another file")

    select_template = get_template


class _Template:
    def __init__(self, site: Site, path: Path) -> None:
        self._site, self._file, self._sandbox = site, str(path), _Sandbox()
        self._numbers = {link.a: number for number, link in enumerate(site.fabric_links)}
        self._host = cache(self._describe)
        try:
            self._template = self._sandbox.from_string(read_text(path, MAX_CHARACTERS))
        except (TemplateSyntaxError, SyntaxError, RecursionError, ValueError) as error:
            cause, line = (
                (error.message, error.lineno) if isinstance(error, TemplateSyntaxError) else (error, None)
            )
            raise InputError(
                f"the template is not valid Jinja2: {cause}", "correct it", Source(self._file, line)
            ) from None

    def lines(self, switch: Switch) -> tuple[Line, ...]:
        """Without the lines that every stage starts and ends with."""
        lines = [line.expandtabs(1).rstrip() for line in self._render(switch).split("\n") if line.strip()]
        for number, line in enumerate(lines, 1):  # the line itself may hold a password
            if fault := _fault(switch, line):
                what, fix = fault
                raise InputError(
                    f"line {number} of the base of `{switch.name}` {what}", fix, Source(self._file)
                )
        while lines and lines[-1].strip() in ("#", "commit", "return"):
            lines.pop()
        typed = [line for line in lines if not line.lstrip().startswith(("#", "!"))]
        if typed and typed[0].strip() == "system-view":  # a later one follows a `return`, and stays
            lines.remove(typed.pop(0))
        if not typed:
            fix = "correct its conditions, or leave that switch out with `--limit`"
            raise InputError(f"the template writes no command for `{switch.name}`", fix, Source(self._file))
        return tuple(Line(line, "") for line in lines)

    def _render(self, switch: Switch) -> str:
        pieces, size, self._sandbox.counted = [], 0, 0
        host = self._host(switch.name)
        writing: Any = self._template.generate(host=host, data=host["data"], cables=self._cables(switch))
        try:
            for piece in writing:
                pieces.append(piece)
                if (size := size + len(piece)) > MAX_CHARACTERS:  # thrown in, so that it has a line
                    writing.throw(OverflowError(f"it writes more than {MAX_CHARACTERS:,} characters"))
        except Exception as error:  # a template may raise anything
            frames = traceback.extract_tb(error.__traceback__)
            line = next((frame.lineno for frame in reversed(frames) if frame.filename == _TEMPLATE), None)
            cause = str(error).replace("'dict object' has no attribute", "there is no key")[:200]
            message = f"the template fails for `{switch.name}`: {cause or type(error).__name__}"
            raise InputError(message, _FIX, Source(self._file, line)) from None
        return "".join(pieces)

    def _describe(self, name: str) -> dict[str, Any]:
        host: Switch | Server | None = self._site.switches.get(name) or self._site.servers.get(name)
        facts: dict[str, Any] = {"name": name, "role": "server", "groups": (), "data": {}}
        if isinstance(host, Switch):
            facts |= {"role": host.role, "model": host.model.name, "dialect": host.dialect.name}
            facts |= {"sysname": host.sysname}
        if host:
            own = {"groups": host.groups, "hostname": host.access.hostname, "data": host.data}
            facts |= _offered(own, "", host.access.password)
        return facts

    def _cables(self, switch: Switch) -> list[dict[str, Any]]:
        links = self._site.cables[switch.name]
        return [
            {
                "port": str(port),
                "gbps": _offered(switch.speed(Port(port)), "gbps"),
                "peer": self._host(link.other(switch.name).host),
                "peer_port": str(link.other(switch.name).port),
                "number": self._numbers[link.a],
            }
            for port in switch.ports
            if (link := links.get(port))
        ]


def _fault(switch: Switch, line: str) -> tuple[str, str] | None:
    if "?" in line or not line.isprintable():
        return "holds `?` or a control character", "remove it: a switch acts on it at once, even in a comment"
    first, *rest = line.split()
    port = parse_port("".join(rest)) if first.lower() == "interface" else None
    if port and gone(switch.breakout, [port]):  # a paste would set its lines on the port before it
        return f"names {port}, which does not exist after the breakout", "name its lanes"
    return None


def _offered(value: Any, key: str, password: str | None = None) -> Any:
    """The value, with an error that explains itself in place of each part that must not reach a switch."""
    if names_secret(key) or _KEY.search(key):
        return StrictUndefined(f"`{key}` may be a secret, and the inventory's secrets are withheld")
    if isinstance(value, Mapping):
        return {name: _offered(part, str(name), password) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_offered(part, key, password) for part in value]
    if value is None:
        return StrictUndefined(f"`{key}` has no value")
    if isinstance(value, float):  # the AS 65000.10 would become 65000.1
        return StrictUndefined(f"`{key}` was read as a decimal, which loses its last zeros: put it in quotes")
    if str(value) == password or _URL_LOGIN.search(str(value)):
        return StrictUndefined(f"`{key}` holds a password, and the inventory's secrets are withheld")
    if not str(value).isprintable():
        return StrictUndefined(f"`{key}` holds a line break or a control character")
    return value
