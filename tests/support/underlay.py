"""A routed underlay for a lab: /31 links between the switches, under eBGP or OSPF."""

from fabric.lab.network import Lab
from fabric.lab.spec import Cable, LabOptions, SwitchSpec


def routing_lines(roles, cables, protocol="bgp", spine_as="same", ipv6=False):
    """Each switch's interface lines, by port, and its routing block. `spine_as` is "same" or "different"."""
    order = {name: index for index, name in enumerate(roles, 1)}
    shared = {"spine": 65100, "core": 65200} if spine_as == "same" else {}
    numbers = {name: shared.get(role, 65000 + order[name]) for name, role in roles.items()}
    ports, peers = {name: {} for name in roles}, {name: {} for name in roles}
    between = [cable for cable in cables if cable[0] in roles and cable[2] in roles]
    for link, (a, port_a, b, port_b) in enumerate(between):
        for side, (name, port, other) in enumerate([(a, port_a, b), (b, port_b, a)]):
            own, far = 2 * link + side, 2 * link + 1 - side
            lines = ports[name][port] = [f"ip address 198.51.100.{own} 255.255.255.254"]
            peers[name][f"198.51.100.{far}"] = numbers[other]
            if ipv6:
                lines += ["ipv6 enable", f"ipv6 address 2001:DB8::1:{own:X}/127"]
                peers[name][f"2001:DB8::1:{far:X}"] = numbers[other]
            if protocol == "ospf":
                lines += ["ospf network-type p2p", "ospf enable 1 area 0.0.0.0"]
    blocks = {
        name: _bgp(numbers[name], f"192.0.2.{index}", peers[name])
        if protocol == "bgp"
        else [f"ospf 1 router-id 192.0.2.{index}", " area 0.0.0.0"]
        for name, index in order.items()
    }
    return {name: (ports[name], blocks[name]) for name in roles}


def _bgp(number, router_id, peers):
    lines = [f"bgp {number}", f" router-id {router_id}"]
    lines += [f" peer {peer} as-number {theirs}" for peer, theirs in peers.items()]
    for family, mark in (("ipv4", "."), ("ipv6", ":")):
        if enabled := [f"  peer {peer} enable" for peer in peers if mark in peer]:
            balancing = ["  maximum load-balancing 64", "  load-balancing as-path-relax"]
            lines += [" #", f" {family}-family unicast", *balancing, *enabled]
    return lines


def with_underlay(site, configurations, protocol="bgp", **choices):
    """The configurations with an underlay added. A port that was not routed loses its `trust dscp`."""
    roles = {name: switch.role for name, switch in site.switches.items()}
    cables = [(a.host, str(a.port), b.host, str(b.port)) for a, b, *_ in site.fabric_links]
    routed = {}
    for name, (ports, block) in routing_lines(roles, cables, protocol, **choices).items():
        stanzas = [stanza.splitlines() for stanza in configurations[name].split("\n#\n")]
        for stanza in stanzas:
            if lines := ports.get(stanza[0].removeprefix("interface ")):
                rest = [line for line in stanza[1:] if line not in (" undo portswitch", " trust dscp")]
                stanza[1:] = [" undo portswitch", *(f" {line}" for line in lines), *rest]
        stanzas.insert(-1, block)
        routed[name] = "\n#\n".join(map("\n".join, stanzas)) + "\n"
    return routed


def routed_lab(protocol="bgp", model="CE8855-32CQ4BQ", leaves=2, spines=2, faults=(), **choices):
    """Leaves under spines with no QoS, on a clock that only `advance` moves. Leaf port 1 has a server."""
    roles = {f"Leaf{n + 1}": "leaf" for n in range(leaves)} | {
        f"Spine{n + 1}": "spine" for n in range(spines)
    }
    cables = [Cable(f"Leaf{n + 1}", "100GE1/0/1", f"gpu{n + 1}", "eth0") for n in range(leaves)]
    cables += [
        Cable(f"Leaf{leaf + 1}", f"100GE1/0/{spine + 2}", f"Spine{spine + 1}", f"100GE1/0/{leaf + 1}")
        for leaf in range(leaves)
        for spine in range(spines)
    ]
    specs = []
    for name, (ports, block) in routing_lines(roles, cables, protocol, **choices).items():
        stanzas = [
            "\n ".join([f"interface {port}", "undo portswitch", *lines]) for port, lines in ports.items()
        ]
        text = "\n#\n".join([f"sysname {name}", *stanzas, "\n".join(block), ""])
        specs.append(SwitchSpec(name, model, configuration=text, role=roles[name]))
    return Lab(specs, cables, options=LabOptions(faults=faults), clock=lambda: 1.8e9)
