"""Priority mapping, trust and scheduling."""

from fabric.lab.config import DEFAULT, PHBS, Domain, Interface, default_mapping, put, without
from fabric.lab.edit import Editor, View
from fabric.lab.registry import PORT_OR_TRUNK, Commands
from fabric.lab.spec import ManualReading

COMMANDS = Commands()
_PHB = f"phb phb={'|'.join(PHBS)} [colour=green|yellow|red]"


@COMMANDS.setting("system", "diffserv domain name:word")
def enter_domain(edit: Editor, name: str) -> None:
    domains = edit.config.domains
    if name not in domains:
        edit.check_name(name, 31, "none", "brief")
        full = edit.model.dialect.v300 and len(domains) >= 8
        edit.require(not full, "The number of DiffServ domains has reached the maximum.")
        edit.set(domains={**domains, name: Domain()})
    edit.view = View("domain", name)


@COMMANDS.setting("system", "undo diffserv domain name:word")
def delete_domain(edit: Editor, name: str) -> None:
    edit.require(name != DEFAULT, "The default DiffServ domain cannot be deleted.")
    edit.require(name in edit.config.domains, "The DiffServ domain does not exist.")
    edit.require(all(port.domain != name for port in edit.interfaces), "The DiffServ domain is in use.")
    edit.set(domains=without(edit.config.domains, name))


@COMMANDS.setting("domain", f"table=ip-dscp-inbound code=0-63 {_PHB}", f"table=8021p-inbound code=0-7 {_PHB}")
def map_inbound(edit: Editor, table: str, code: int, phb: str, colour: str = "green") -> None:
    domain, mapping = edit.config.domains[edit.view.name], f"{phb} {colour}"
    entries = put(domain.entries, (code, table), None if mapping == default_mapping(table, code) else mapping)
    edit.set(domains={**edit.config.domains, edit.view.name: domain._replace(entries=entries)})


@COMMANDS.setting("domain", "undo table=ip-dscp-inbound [code=0-63]", "undo table=8021p-inbound [code=0-7]")
def unmap_inbound(edit: Editor, table: str, code: int | None = None) -> None:
    domain = edit.config.domains[edit.view.name]
    entries = tuple(
        (key, mapping) for key, mapping in domain.entries if key[1] != table or code not in (None, key[0])
    )
    edit.set(domains={**edit.config.domains, edit.view.name: domain._replace(entries=entries)})


@COMMANDS.interface("trust dscp", "trust 8021p tag=outer|inner", "undo trust", views=PORT_OR_TRUNK)
def trust(edit: Editor, interface: Interface, tag: str = "") -> Interface:
    if edit.model.dialect.v300 or ManualReading.V200_LAYER_2_TRUST in edit.readings:
        edit.require(not interface.routed, "The command is not supported on a Layer 3 interface.")
        edit.require(not interface.trunk, "The command is not supported on an Eth-Trunk member.")
    is_default = edit.line in ("undo trust", "trust 8021p outer")
    return interface._replace(trust=None if is_default else edit.line.removeprefix("trust "))


@COMMANDS.interface("trust upstream name:word", "undo trust upstream", views=PORT_OR_TRUNK)
def trust_upstream(edit: Editor, interface: Interface, name: str = DEFAULT) -> Interface:
    if name == "none":
        edit.require(not interface.line("qos phb marking dscp"), "This conflicts with DSCP marking.")
    else:
        edit.require(name in edit.config.domains, "The DiffServ domain does not exist.")
    return interface._replace(domain=None if name == DEFAULT else name)


def _schedule(interface: Interface, drr: frozenset[int], lpq: frozenset[int]) -> Interface:
    weights = tuple(pair for pair in interface.weights if pair[0] in drr)
    return interface._replace(drr=drr, lpq=lpq, weights=weights)


@COMMANDS.interface("qos mode=drr|pq|lpq queues:queues")
def schedule(edit: Editor, interface: Interface, mode: str, queues: frozenset[int]) -> Interface:
    edit.require(not interface.line("dcb ets enable"), "Queue scheduling conflicts with the ETS profile.")
    strict_only = {6, 7} if edit.config.has_line("qos hpc enhanced") else set()
    edit.require(mode == "pq" or queues.isdisjoint(strict_only), "Queues 6 and 7 must use PQ scheduling.")
    drr = interface.drr | queues if mode == "drr" else interface.drr - queues
    lpq = interface.lpq | queues if mode == "lpq" else interface.lpq - queues
    return _schedule(interface, drr, lpq)


@COMMANDS.interface("undo qos mode=drr|lpq queues:queues")
def unschedule(edit: Editor, interface: Interface, mode: str, queues: frozenset[int]) -> Interface:
    if mode == "drr":
        return _schedule(interface, interface.drr - queues, interface.lpq)
    return _schedule(interface, interface.drr, interface.lpq - queues)


@COMMANDS.interface("qos queue queue=0-7 drr weight weight=1-100", "undo qos queue queue=0-7 drr weight")
def drr_weight(edit: Editor, interface: Interface, queue: int, weight: int | None = None) -> Interface:
    edit.require(weight is None or queue in interface.drr, f"Queue {queue} is not in DRR mode.")
    return interface._replace(weights=put(interface.weights, queue, None if weight == 1 else weight))
