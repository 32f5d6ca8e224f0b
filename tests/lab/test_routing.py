"""A drain moves the lab's counters, and each trap keeps them where they were."""

import pytest

from fabric.errors import UnknownError
from fabric.lab.errors import Refused
from fabric.lab.spec import End
from fabric.vrp.peers import bgp_peers, ospf_neighbors
from tests.support.lab import split
from tests.support.underlay import routed_lab

V200 = "CE8850-64CQ-EI"
LEAVES = ("198.51.100.0", "198.51.100.4")  # as Spine1 knows them
EVEN, DRAINED, EVERYTHING = (60, 60), (0, 120), (120, 0)


def to_leaves(*lines):
    return "bgp 65100;" + ";".join(line.format(f"peer {peer}") for peer in LEAVES for line in lines)


def export(action, name="OUT"):
    return f"route-policy {name} permit node 10; {action}; quit;" + to_leaves(
        f"{{}} route-policy {name} export"
    )


PREPEND, MED = export("apply as-path 65100 65100 additive"), export("apply cost 500")
MAINTENANCE = "maintenance; advertise bgp ipv4-family unicast lowest-priority enable"
GSHUT = to_leaves("{} graceful-shutdown as-prepend 2", "{} graceful-shutdown manual-activate")


def configure(lab, name, script, *then):
    lab.switches[name].type(["system-view", *split(script), "commit", "return", *then])


def spines(lab, after=31):
    """Gb/s into each spine."""
    lab.advance(after)
    return tuple(
        round(lab.gbps(End("Leaf1", port), End("Leaf2", port))) for port in ("100GE1/0/2", "100GE1/0/3")
    )


@pytest.mark.parametrize(
    ("drain", "on_leaves", "spine_as", "expected"),
    [
        ("", "", "same", EVEN),
        (PREPEND, "", "same", DRAINED),
        (PREPEND, "", "different", DRAINED),
        (PREPEND, "load-balancing as-path-ignore", "same", EVEN),
        (PREPEND, "bestroute as-path-ignore", "different", EVEN),
        (PREPEND, "quit; ip route-static 203.0.113.0 24 {spine}", "same", EVERYTHING),
        (PREPEND + ";" + export("apply local-preference 9", "OTHER"), "", "same", EVEN),
        (MED, "", "same", DRAINED),
        (MED, "", "different", EVERYTHING),
        (MED, "compare-different-as-med", "different", DRAINED),
        (MED, "load-balancing med-ignore", "same", EVEN),
        (MAINTENANCE, "", "same", DRAINED),
        (MAINTENANCE, "", "different", EVERYTHING),
        (GSHUT, "", "same", DRAINED),
        (to_leaves("{} graceful-shutdown as-prepend 2"), "", "same", EVEN),
        (to_leaves("{} ignore"), "", "same", DRAINED),
        ("", "undo maximum load-balancing", "same", EVERYTHING),
        ("", "undo load-balancing as-path-relax", "different", EVERYTHING),
    ],
)
def test_bgp_drains_and_traps(drain, on_leaves, spine_as, expected):
    lab = routed_lab(spine_as=spine_as)
    for number, spine in ((1, "198.51.100.1"), (2, "198.51.100.5")):
        configure(lab, f"Leaf{number}", f"bgp 6500{number};" + on_leaves.format(spine=spine))
    configure(lab, "Spine1", drain if spine_as == "same" else drain.replace("65100", "65003"))
    assert spines(lab) == expected


def test_an_update_waits_for_its_interval_and_the_undo_restores_the_text():
    lab = routed_lab(model=V200)
    before = lab.switches["Spine1"].configuration()
    configure(lab, "Spine1", PREPEND)
    printed = (
        f" ipv4-family unicast\n{{}}  peer {LEAVES[0]} enable\n  peer {LEAVES[0]} route-policy OUT export\n"
    )
    balancing = "  maximum load-balancing 64\n  load-balancing as-path-relax\n"
    assert printed.format(balancing) in lab.switches["Spine1"].configuration()
    assert [spines(lab, 29), spines(lab, 2)] == [EVEN, DRAINED]
    with pytest.raises(Refused, match="in use"):
        configure(lab, "Spine1", "undo route-policy OUT")
    configure(lab, "Spine1", to_leaves("undo {} route-policy OUT export") + "; quit; undo route-policy OUT")
    assert (spines(lab), lab.switches["Spine1"].configuration()) == (EVEN, before)


def test_ipv6_traffic_stays_when_only_ipv4_is_drained():
    lab = routed_lab(ipv6=True)
    configure(lab, "Spine1", MAINTENANCE)
    assert spines(lab) == (30, 90)
    peers = bgp_peers(lab.switches["Leaf1"].type(["display bgp ipv6 peer"]))
    assert peers[0] == ("2001:DB8::1:1", 65100, "Established", 1)


@pytest.mark.parametrize(("saved", "expected"), [(["save"], DRAINED), ([], EVEN)])
@pytest.mark.parametrize("drain", ["ospf 1; stub-router", "maintenance; ospf advertise max-cost"])
def test_a_switch_boots_drained_only_if_that_was_saved(drain, saved, expected):
    lab = routed_lab("ospf")
    configure(lab, "Spine1", drain, *saved)
    assert spines(lab, 0) == DRAINED
    lab.switches["Spine1"].reboot()
    assert spines(lab) == expected


@pytest.mark.parametrize(
    ("protocol", "line"),
    [
        ("ospf", "ospf; stub-router on-startup 99"),
        ("bgp", "bgp 65100; advertise lowest-priority on-startup delay-time 99"),
    ],
)
def test_an_on_startup_form_acts_only_after_a_boot(protocol, line):
    lab = routed_lab(protocol)
    configure(lab, "Spine1", line, "save")
    assert spines(lab) == EVEN
    lab.switches["Spine1"].reboot()
    assert [spines(lab, 90), spines(lab, 60)] == [DRAINED, EVEN]


def test_a_stub_router_is_still_used_where_there_is_no_other_path():
    lab = routed_lab("ospf", spines=1)
    configure(lab, "Spine1", "ospf 1; stub-router")
    assert lab.gbps(End("Spine1", "100GE1/0/1")) == 30


@pytest.mark.parametrize("line", ["maintenance", GSHUT, "ospf; stub-router on-startup; stub-router"])
def test_what_v200_refuses(line):
    with pytest.raises(Refused):
        configure(routed_lab(model=V200), "Spine1", line)


def test_the_record_says_what_a_reboot_or_a_shutdown_cut():
    lab = routed_lab("ospf")
    configure(lab, "Spine1", "ospf 1; stub-router")
    lab.switches["Spine1"].reboot()
    configure(lab, "Spine2", "interface 100GE1/0/1; shutdown")
    cut = [(one["switch"], one["event"], one["gbps"]) for one in lab.events if "gbps" in one]
    assert (cut[0], cut[-1]) == (("Spine1", "reboot", 0), ("Spine2", "link-down", 120))


@pytest.mark.parametrize(
    ("protocol", "command", "read", "down"),
    [
        ("bgp", "display bgp peer", bgp_peers, ["Connect", "Established"]),
        ("ospf", "display ospf peer brief", ospf_neighbors, ["Full"]),
    ],
)
def test_peers_come_back_after_their_links(protocol, command, read, down):
    lab = routed_lab(protocol, leaves=3)
    before = read(text := lab.switches["Leaf1"].type([command]))
    assert before[0] in [("198.51.100.1", 65100, "Established", 2), ("100GE1/0/2", "192.0.2.4", "Full")]
    lab.switches["Spine1"].reboot()
    lab.advance(5)
    assert [row.state for row in read(lab.switches["Leaf1"].type([command]))] == down
    lab.advance(5)
    assert read(lab.switches["Leaf1"].type([command])) == before
    with pytest.raises(UnknownError, match="1 of 2 peers"):
        read(text.rstrip("-\n").rpartition("\n")[0])


def test_rare_forms_of_a_peer_row():
    heading = "Peer V AS MsgRcvd MsgSent OutQ Up/Down State PrefRcv\n"
    rows = "*192.0.2.9 4 635.66 1 1 0 626h43m No neg 0\nFD01::A 4 7 0 0 0 00:00:07 Idle(Admin) 0"
    assert bgp_peers(heading + rows) == (
        ("192.0.2.9", 41615426, "No neg", 0),
        ("FD01::A", 7, "Idle(Admin)", 0),
    )
