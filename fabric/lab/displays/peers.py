"""BGP peers and OSPF neighbours. A protocol that is not configured prints nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fabric.lab.registry import Commands

if TYPE_CHECKING:
    from fabric.lab.terminal import Terminal

COMMANDS = Commands()
_KEEPALIVE_S = 60


@COMMANDS.action("display bgp [ipv6=ipv6] peer")
def bgp_peers(terminal: Terminal, ipv6: str = "") -> str:
    switch, underlay = terminal.switch, terminal.switch.lab.underlay
    router = underlay.routers.get(switch.name)
    if not router or not (sessions := underlay.sessions(switch.name, 6 if ipv6 else 4)):
        return ""
    seconds = int(switch.timeline.now() - switch.booted_at)
    hours, minutes = divmod(seconds // 60, 60)
    age = f"{hours:04}h{minutes:02}m" if hours >= 24 else f"{hours:02}:{minutes:02}:{seconds % 60:02}"
    row = "  {:<15} {} {:>11} {:>8} {:>8} {:>5} {:>8} {:>11} {:>8}".format
    states = {session: underlay.state(session) for session in sessions}
    lines = [
        *["Status codes: * - Dynamic"] * switch.model.dialect.v300,
        f" BGP local router ID        : {router.id}",
        f" Local AS number            : {router.number}",
        f" Total number of peers      : {len(states)}",
        f" Peers in established state : {list(states.values()).count('Established')}",
        "",
        row("Peer", "V", "AS", "MsgRcvd", "MsgSent", "OutQ", "Up/Down", "State", "PrefRcv"),
    ]
    for session, state in states.items():
        messages = seconds // _KEEPALIVE_S + 2 if state == "Established" else 0
        number, prefixes = router.peer_number(session.peer), underlay.prefixes[session]
        lines.append(row(session.peer, 4, number, messages, messages, 0, age, state, prefixes))
    return "\n".join(lines)


@COMMANDS.action("reset bgp advertise lowest-priority on-startup", views=("user",), level=2)
def reset_startup(terminal: Terminal) -> None:
    terminal.switch.lab.underlay.end_bgp_startup(terminal.switch.name)


@COMMANDS.action("display ospf peer brief")
def ospf_neighbours(terminal: Terminal) -> str:
    switch, underlay = terminal.switch, terminal.switch.lab.underlay
    router = underlay.routers.get(switch.name)
    if not router or not router.ospf:
        return ""
    row = " {:<15} {:<26} {:<20} {}".format
    rows = [
        row(router.area(end.port), end.port, underlay.routers[far.device].id, "Full")
        for end, far in underlay.neighbours.items()
        if end.device == switch.name
    ]
    return "\n".join(
        (
            *["(M) Indicates MADJ interface"] * switch.model.dialect.v300,
            f"OSPF Process {router.ospf.split()[1]} with Router ID {router.id}",
            "                   Peer Statistic Information",
            f"Total number of peer(s): {len(rows)}",
            f" Peer(s) in full state: {len(rows)}",
            "-" * 77,
            row("Area Id", "Interface", "Neighbor id", "State"),
            *rows,
            "-" * 77,
        )
    )
