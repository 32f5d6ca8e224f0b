import pytest

from fabric.lab.errors import Refused
from fabric.lab.network import lone_switch
from fabric.site import starter
from fabric.site.clos import rail_pod
from fabric.site.load import load_site
from fabric.twins.lab import build_lab

V300 = "CE8851-32CQ8DQ-P"
SPLIT = "port split dimension interface 400GE1/0/1 to 400GE1/0/2 400GE 1/0/5 split-type 4*100GE"


def commit(switch, *lines):
    switch.type(["system-view", *lines, "commit"])


def test_a_split_deletes_the_port_with_its_settings_and_its_undo_the_lanes():
    switch = lone_switch(V300)
    commit(switch, "port-group up", "group-member 400GE1/0/2 to 400GE1/0/3", "description old", "quit", SPLIT)
    text = switch.configuration()
    assert "interface 400GE1/0/1 to 400GE1/0/2 split-type 4*100GE\n" in text
    assert "interface 400GE1/0/2:4\n#" in text and "400GE1/0/2\n" not in text
    assert switch.running.groups["up"].members == ("400GE1/0/3",) and switch.speed("400GE1/0/2:1") == 100
    commit(switch, f"undo {SPLIT}")
    text = switch.configuration()
    assert "interface 400GE1/0/2\n#" in text and "split" not in text and ":1" not in text


def test_a_split_asks_first():
    terminal = lone_switch(V300).terminal()
    terminal.send("system-view")
    assert "Continue? [Y/N]" in terminal.send(SPLIT).prompt
    terminal.send("n")
    assert "400GE1/0/1" in terminal.config.interfaces


def test_v200_makes_the_lanes_at_the_refresh():
    switch = lone_switch("CE8850-64CQ-EI")
    commit(switch, "port split dimension interface 100GE1/0/1 split-type 4*25GE")
    assert "100GE1/0/1:1" not in switch.running.interfaces
    commit(switch, "port split refresh")
    assert "100GE1/0/1:4" in switch.running.interfaces and "100GE1/0/1" not in switch.running.interfaces


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        (["interface Eth-Trunk1", "interface 400GE1/0/2", "eth-trunk 1", "quit", SPLIT], "trunk"),
        (["interface 400GE1/0/5.1", "quit", SPLIT], "sub-interfaces"),
        ([SPLIT.replace("4*100", "4*25")], "Wrong parameter"),
        ([SPLIT.replace("0/5", "0/9")], "Wrong parameter"),
        ([f"undo {SPLIT}"], "Wrong parameter"),
        (["port split refresh"], "Error"),
    ],
)
def test_refusals(lines, said):
    with pytest.raises(Refused, match=said):
        commit(lone_switch(V300), *lines)


def test_a_factory_twin_starts_whole_and_its_links_come_up_with_the_split(tmp_path):
    starter.init(tmp_path, clos=rail_pod(1, 32, leaf_model=V300))
    site = load_site(tmp_path)
    lab = build_lab(site)
    leaf, (spine, port) = lab.switches["Leaf1"], site.cables["Leaf1"]["400GE1/0/1:1"].b
    assert "400GE1/0/1" in leaf.running.interfaces and not lab.switches[spine].is_up(port)
    commit(leaf, SPLIT)
    assert leaf.is_up("400GE1/0/1:1") and lab.switches[spine].is_up(port)
    commit(leaf, f"undo {SPLIT}")
    assert not lab.switches[spine].is_up(port)
