"""A job's servers, from a Slurm host list or from the host file of its launcher."""

import re
from collections.abc import Iterator
from pathlib import Path

from fabric.errors import InputError
from fabric.files import MIB, read_text
from fabric.findings import Source
from fabric.site.hostlist import expand, fold
from fabric.site.model import Site
from fabric.site.problems import shown, suggestion

# A comment, Open MPI's `slots=8`, and MPICH's `:8:ifhn=ib0`. None may swallow a further name.
_NOT_A_HOST = re.compile(r"#.*|(?<=[\s,])[\w-]++\s*=\s*[\w.:-]+|:\s*[0-9]+(?::[\w-]+=[\w.:-]*)?(?![^\s,#])")
_DOMAIN = re.compile(r"\.[\w.-]*$")


def job_servers(site: Site, hostlist: str | None, hostfile: Path | None = None) -> list[str]:
    """In the inventory's order. A name that it lacks is refused: an answer for the rest would mislead."""
    if hostlist is not None and hostfile:
        raise InputError("`--servers` and `--hostfile` both name the job", "give one of them")
    known = {name.lower(): name for name in site.servers}
    aliases = _aliases(site)
    chosen: set[str | None] = set()
    for names, source in _lines(hostfile) if hostfile else [(expand(hostlist or ""), None)]:
        found = {
            name: known.get(low := name.lower()) or aliases.get(low) or known.get(_DOMAIN.sub("", low))
            for name in names
        }
        if missing := [name for name, server in found.items() if not server]:
            fix = suggestion(missing[0], site.servers, "name servers of the inventory, as in `gpu[01-16]`")
            raise InputError(f"the job names {shown(fold(missing))}, which is no server", fix, source)
        chosen.update(found.values())
    if not chosen:
        source = Source(str(hostfile)) if hostfile else None
        raise InputError("the job names no server", "give a host list, such as `gpu[01-16]`", source)
    return [name for name in site.servers if name in chosen]


def _lines(path: Path) -> Iterator[tuple[list[str], Source]]:
    for number, line in enumerate(read_text(path, 4 * MIB).split("\n"), 1):
        source = Source(str(path), number, line)
        try:
            yield expand(_NOT_A_HOST.sub("", line.strip())), source
        except InputError as error:
            raise InputError(str(error), error.findings[0].help, source) from None


def _aliases(site: Site) -> dict[str, str | None]:
    """Addresses, and names without their domain. One that two servers share names neither."""
    aliases: dict[str, str | None] = {}
    for name, server in site.servers.items():
        for alias in {name.partition(".")[0].lower(), (server.access.hostname or name).lower()}:
            aliases[alias] = None if alias in aliases else name
    return aliases
