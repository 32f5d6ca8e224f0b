"""The assumptions of docs/unconfirmed.md that `display` commands can settle, tried on real switches."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from fabric.errors import InputError, UnknownError
from fabric.files import write_bytes
from fabric.findings import Finding, NotEvaluated, Place, Verdict
from fabric.qos.state import State
from fabric.site.model import Site, Switch
from fabric.site.ports import Port, port_ranges
from fabric.vrp import commands as show
from fabric.vrp import displays
from fabric.vrp.parse import parse
from fabric.vrp.snapshot import ALL_COMMANDS, Snapshot, reading_of, write_snapshots
from fabric.vrp.terminal_text import error_in

_TRUST = "display qos configuration interface"
# Each with what its reply must hold.
_SESSION = {
    "display configuration trial status": r"Trial status *: *\w+",
    "display configuration exclusive user": "",
    show.UNSAVED: r"the same as|^[-+]",
}


class _OpenError(Exception):
    """This switch cannot settle the assumption."""


def commands(switch: Switch) -> list[str]:
    """A routed port and a trunk's member are those that may not trust DSCP."""
    members = [ports[0] for ports in switch.trunks.values() if ports]
    odd_ports = (*sorted(switch.routed)[:1], *members[:1])
    return list(dict.fromkeys((*ALL_COMMANDS, *_SESSION, *(f"{_TRUST} {port}" for port in odd_ports))))


def judge(site: Site, snapshots: Mapping[str, Snapshot]) -> Verdict:
    """An assumption that held is a note, one that failed an error, and an open one is not evaluated."""
    results: list[Finding | NotEvaluated] = []
    for name, snapshot in snapshots.items():
        where = (Place(name),)
        try:
            state = reading_of(snapshot).state
        except UnknownError as error:
            results += error.findings
            continue
        for assumption, contrary in _assumptions(site.switches[name], snapshot, state):
            try:
                seen = contrary()
            except (_OpenError, UnknownError) as reason:
                results.append(NotEvaluated("assumption-open", f"{assumption}: {reason}", where))
                continue
            if seen:
                help = "attach the bundle to a bug report; docs/unconfirmed.md says what follows from it"
                results.append(
                    Finding("assumption-failed", "error", f"wrong: {assumption}", help, where, None, (seen,))
                )
            else:
                results.append(Finding("assumption-held", "info", assumption, where=where))
    return Verdict.of(results, snapshots)


def write_bundle(folder: Path, snapshots: Mapping[str, Snapshot], verdict_json: str) -> Path:
    """Beside the folder. It is made from the replies, so nothing else that the folder holds gets in."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bundle, TemporaryDirectory() as scratch:
        write_snapshots(Path(scratch), snapshots)
        for file in sorted(Path(scratch).glob("*/*")):
            bundle.write(file, file.relative_to(scratch))
        bundle.writestr("probe.json", verdict_json)
    path = Path(f"{folder.resolve()}.zip")
    write_bytes(path, archive.getvalue())
    return path


def _assumptions(switch: Switch, snapshot: Snapshot, state: State) -> Iterator[tuple[str, Callable[[], str]]]:
    """Each with a function that gives the evidence against it, if there is any."""
    for command, reply in snapshot.outputs.items():
        if command in _SESSION:
            yield f"the switch answers `{command}`", partial(_unexpected, _SESSION[command], reply)
        elif command.startswith(_TRUST):
            yield (
                "a routed port, or a member of a trunk that trusts DSCP, trusts it",
                partial(_distrusts, state, command, reply),
            )
        elif command != show.CONFIGURATION:
            yield (
                f"`{show.split_scope(command)[0]}` has the layout that fabricc reads",
                partial(_unreadable, command, reply),
            )
    yield "PFC prints in the configuration as fabricc reads it", partial(_unprinted_pfc, snapshot, state)
    yield "the PFC displays list every PFC port that is up", partial(_unlisted_pfc, snapshot, state)
    yield (
        "a queue without a buffer line has the assumed defaults",
        partial(_other_defaults, switch, snapshot, state),
    )
    yield f"the catalogue knows the ports of a {switch.model.name}", partial(_unknown_ports, switch, state)


def _unexpected(pattern: str, reply: str) -> str:
    return error_in(reply) or (
        "" if re.search(pattern, reply, re.MULTILINE) else reply.strip()[:120] or "no reply"
    )


def _unreadable(command: str, reply: str) -> str:
    if error := error_in(reply):
        raise _OpenError(f"the switch refused it: {error}")
    try:
        rows = parse(command, reply)
    except InputError:
        raise _OpenError("`fabricc verify` tries it") from None
    except UnknownError as error:
        if reply.strip():
            return str(error)
        rows = []
    if not rows:
        raise _OpenError("it has no rows")
    return ""


def _distrusts(state: State, command: str, reply: str) -> str:
    port = state.interfaces.get(command.removeprefix(_TRUST).strip())
    if not (flag := re.search(r"trust flag *: *(.*\S)", reply)):
        raise _OpenError("the switch does not show what the port trusts")
    if not port or state.lanes(port) is None:
        raise _OpenError("the port is not configured to")
    return "" if flag[1].lower() == "dscp" else f"`{command}` shows `{flag[0]}`"


def _protected(state: State) -> set[tuple[str, int]]:
    return {(name, queue) for name, port in state.interfaces.items() for queue in state.lossless(port)}


def _unprinted_pfc(snapshot: Snapshot, state: State) -> str:
    if not (shown := {(row.port, row.queue) for row in snapshot.rows(show.PFC, displays.pfc)}):
        raise _OpenError("no port has PFC")
    return _some("in force but not read from the configuration", shown - _protected(state))


def _unlisted_pfc(snapshot: Snapshot, state: State) -> str:
    up = {row.port for row in snapshot.rows(show.INTERFACES, displays.interfaces) if row.up}
    if not (expected := {key for key in _protected(state) if key[0] in up}):
        raise _OpenError("no PFC port is up")
    counted = {(row.port, row.queue) for row in snapshot.rows(show.PFC, displays.pfc)}
    buffered = {(row.port, row.queue) for row in snapshot.rows(show.PFC_BUFFER, displays.pfc_buffer)}
    return _some("not listed", expected - (counted & buffered))


def _other_defaults(switch: Switch, snapshot: Snapshot, state: State) -> str:
    rows = snapshot.rows(show.PFC_BUFFER, displays.pfc_buffer)
    unset = [
        row for row in rows if (port := state.interfaces.get(row.port)) and not port.queues[row.queue].xoff
    ]
    shown = {row.xoff.size for row in unset if row.xoff}
    if not (default := switch.dialect.queue_defaults.get("xoff")) or not shown:
        raise _OpenError(
            f"none is assumed; xoff is {', '.join(map(str, shown))}" if shown else "every queue has one"
        )
    return "" if shown == {default} else f"xoff is {', '.join(map(str, shown))}, not {default}"


def _unknown_ports(switch: Switch, state: State) -> str:
    if not (ports := [name for name in state.interfaces if isinstance(name, Port)]):
        raise _OpenError("the configuration lists no port")
    unknown = [port for port in ports if not switch.model.has_port(port)]
    return f"it lacks {', '.join(port_ranges(unknown))}" if unknown else ""


def _some(what: str, queues: set[tuple[str, int]]) -> str:
    return f"{what}: " + ", ".join(f"{port} queue {n}" for port, n in sorted(queues)[:5]) if queues else ""
