"""The lines of BGP, OSPF, route policies and maintenance mode that a drain uses, or that defeat one."""

import re
from ipaddress import ip_address

from fabric.lab.edit import Editor, View
from fabric.lab.errors import WrongParameter
from fabric.lab.registry import Commands
from fabric.lab.stanzas import Lines, body, edited, headers, replaced, settings

COMMANDS = Commands()
IPV4, IPV6 = "ipv4-family unicast", "ipv6-family unicast"
_UNDO = "[undo=undo]"
_PEER = "peer peer:word"
_STUB_OPTIONS = "[include-stub] [external-lsa [external=1-16777215]] [summary-lsa [summary=1-16777215]]"


def _put(edit: Editor, like: str = "", inner: str = "", line: str = "") -> None:
    """Set the typed line in place of those that match `like`, or undo them. A peer's lines stay together."""
    line = line or edit.line
    pattern = re.compile(like or re.escape(line.removeprefix("undo ")))
    subject = line.split()[:2] if line.startswith("peer ") else None

    def change(lines: Lines) -> Lines:
        kept = [old for old in lines if not pattern.fullmatch(old)]
        if not line.startswith("undo "):
            same = (index for index, old in enumerate(lines) if pattern.fullmatch(old))
            after = [index + 1 for index, old in enumerate(kept) if old.split()[:2] == subject]
            peers = (index for index, old in enumerate(kept) if not subject and old.startswith("peer "))
            kept.insert(next(same, after[-1] if after else next(peers, len(kept))), line)
        return tuple(kept)

    edit.config = edited(edit.config, edit.view.name, change, inner)


def _enter(edit: Editor, kind: str, header: str) -> None:
    edit.config = edited(edit.config, header, tuple)
    edit.view = View(kind, header)


def _family(edit: Editor) -> str:
    """What the BGP view says of a family goes to IPv4's."""
    return edit.view.members[0] if edit.view.members else IPV4


def _known(edit: Editor, peer: str) -> str:
    """The start of a pattern for the lines of a peer or group, which must exist."""
    lines = settings(edit.config, edit.view.name)
    exists = any(line.split()[:2] in (["peer", peer], ["group", peer]) for line in lines)
    edit.require(exists, "The peer session does not exist.")
    return f"peer {re.escape(peer)}"


@COMMANDS.setting("system", f"{_UNDO} bgp number:word")
def bgp(edit: Editor, number: str, undo: str = "") -> None:
    edit.check(re.fullmatch(r"[0-9]{1,10}|[0-9]{1,5}\.[0-9]{1,5}", number), "number")
    header = f"bgp {number}"
    edit.require(headers(edit.config, "bgp") in ([], [header]), "BGP is already running in another AS.")
    if undo:
        edit.config = replaced(edit.config, header, ())
    else:
        _enter(edit, "bgp", header)


@COMMANDS.setting("bgp", "family=ipv4-family|ipv6-family unicast")
def enter_family(edit: Editor, family: str) -> None:
    edit.config = edited(edit.config, edit.view.name, tuple, edit.line)
    edit.view = View("family", edit.view.name, (edit.line,))


@COMMANDS.setting("bgp", f"{_PEER} as-number number:word")
def add_peer(edit: Editor, peer: str, number: str) -> None:
    try:
        version = ip_address(peer).version
    except ValueError:
        raise WrongParameter("peer") from None
    lines = settings(edit.config, edit.view.name)
    others = [line for line in lines if line.startswith(f"peer {peer} as-number ") and line != edit.line]
    edit.require(not others, "The peer already exists in another AS.")
    _put(edit)
    if version == 4:
        _put(edit, inner=IPV4, line=f"peer {peer} enable")


@COMMANDS.setting("bgp", f"undo {_PEER}")
def remove_peer(edit: Editor, peer: str) -> None:
    header, like = edit.view.name, _known(edit, peer)
    kept = (line for line in body(edit.config, header) if not re.match(f" +{like} ", line))
    edit.config = replaced(edit.config, header, (header, *kept))


@COMMANDS.setting("bgp", "router-id address:word", "undo router-id")
def router_id(edit: Editor, address: str = "") -> None:
    _put(edit, "router-id .*")


@COMMANDS.setting("bgp", f"{_UNDO} shutdown", f"{_UNDO} {_PEER} ignore")
@COMMANDS.setting(
    "bgp",
    f"{_UNDO} graceful-shutdown step=all-peer|manual-activate",
    f"{_UNDO} {_PEER} graceful-shutdown manual-activate",
    only="V300",
)
@COMMANDS.setting(
    "maintenance",
    f"{_UNDO} advertise bgp family=ipv4-family|ipv6-family unicast lowest-priority enable",
    f"{_UNDO} advertise bgp l2vpn-family evpn lowest-priority enable",
    f"{_UNDO} protocol=ospf|ospfv3 advertise max-cost",
    f"{_UNDO} lacp force-down",
)
def switch_on(edit: Editor, peer: str = "", **_: object) -> None:
    if peer:
        _known(edit, peer)
    _put(edit)
    if not body(edit.config, "maintenance"):  # the view alone is no setting
        edit.config = replaced(edit.config, "maintenance", ())


@COMMANDS.setting(
    "bgp",
    f"{_UNDO} {_PEER} graceful-shutdown [local-preference preference=0-4294967295]",
    f"{_UNDO} {_PEER} graceful-shutdown as-prepend times=1-6",
    only="V300",
)
def peer_graceful_shutdown(edit: Editor, peer: str, **_: object) -> None:
    _put(edit, _known(edit, peer) + r" graceful-shutdown( \S+ \d+)?")


def _of_family(like: str, *patterns: str, only: str = "") -> None:
    """A line that the BGP view and a family's both take. `like` matches the lines that it displaces."""

    def store(edit: Editor, peer: str = "", policy: str = "", undo: str = "", **values: object) -> None:
        start = _known(edit, peer) + " " if peer else ""
        family = _family(edit)
        edit.require(":" not in peer or family == IPV6, "The peer is not enabled in this address family.")
        if policy and undo:
            applied = edit.line.removeprefix("undo ") in settings(edit.config, edit.view.name, family)
            edit.require(applied, "The route-policy is not applied to the peer.")
        elif policy:
            edit.require(headers(edit.config, f"route-policy {policy}"), "The route-policy does not exist.")
        _put(edit, like and start + like.format(**values), family)

    for view in ("bgp", "family"):
        COMMANDS.setting(view, *patterns, only=only)(store)


_of_family(r"route-policy \S+ {way}", f"{_UNDO} {_PEER} route-policy policy:word way=export|import")
_of_family(
    "route-update-interval .*",
    f"{_PEER} route-update-interval seconds=0-600",
    f"undo {_PEER} route-update-interval",
)
_of_family(
    "maximum load-balancing .*",
    "maximum load-balancing [ebgp] paths=1-128",
    "undo maximum load-balancing [ebgp]",
)
_of_family("load-balancing as-path-.*", f"{_UNDO} load-balancing rule=as-path-ignore|as-path-relax")
_of_family(
    "advertise lowest-priority on-startup.*",
    "advertise lowest-priority on-startup [delay-time seconds=1-864000]",
    "undo advertise lowest-priority on-startup",
)
_of_family("", f"{_UNDO} advertise-community-gshut [towards=ibgp|ebgp]", only="V300")
_of_family(
    "",
    f"{_UNDO} {_PEER} enable",
    f"{_UNDO} network text:text",
    f"{_UNDO} load-balancing med-ignore",
    f"{_UNDO} bestroute as-path-ignore",
    f"{_UNDO} compare-different-as-med",
)


@COMMANDS.setting("system", "route-policy name:word mode=permit|deny node node=0-65535")
def enter_policy(edit: Editor, name: str, mode: str, node: int) -> None:
    for old in _nodes(edit, name, node):
        edit.config = replaced(edit.config, old, (edit.line, *body(edit.config, old)))
    _enter(edit, "route-policy", edit.line)


@COMMANDS.setting("system", "undo route-policy name:word [node node=0-65535]")
def delete_policy(edit: Editor, name: str, node: int | None = None) -> None:
    nodes = _nodes(edit, name, node)
    edit.require(nodes, "The route-policy does not exist.")
    for header in nodes:
        edit.config = replaced(edit.config, header, ())
    used = any(f" route-policy {name} " in f"{line} " for one in edit.config.sections for line in one.lines)
    edit.require(not used or _nodes(edit, name, None), "The route-policy is in use.")


def _nodes(edit: Editor, name: str, node: int | None) -> list[str]:
    found = headers(edit.config, f"route-policy {name}")
    return [header for header in found if node is None or header.endswith(f" node {node}")]


@COMMANDS.setting(
    "route-policy",
    "apply what=as-path path:text",
    "apply what=cost|local-preference value=0-4294967295",
    "undo apply what=as-path|cost|local-preference",
)
def apply_attribute(edit: Editor, what: str, path: str = "", value: int = 0) -> None:
    edit.check(not path or re.fullmatch(r"([0-9.]+ )+(additive|overwrite)", path), "path")
    _put(edit, f"apply {what} .*")


@COMMANDS.setting("system", "ospf [process=1-4294967295]")
def enter_ospf(edit: Editor, process: int = 1) -> None:
    _enter(edit, "ospf", next(iter(headers(edit.config, f"ospf {process}")), f"ospf {process}"))


@COMMANDS.setting("ospf", f"stub-router [on-startup [seconds=5-65535]] {_STUB_OPTIONS}", "undo stub-router")
def stub_router(edit: Editor, **_: object) -> None:
    if not edit.model.dialect.v300 and edit.line != "undo stub-router":
        old = [line for line in settings(edit.config, edit.view.name) if line.startswith("stub-router")]
        edit.require(old in ([], [edit.line]), "The stub router is already configured. Undo it first.")
    _put(edit, "stub-router.*")


@COMMANDS.setting("system", "maintenance", only="maintenance")
def enter_maintenance(edit: Editor) -> None:
    edit.view = View("maintenance", edit.line)
