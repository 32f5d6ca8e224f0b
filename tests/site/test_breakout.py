import pytest

from fabric.errors import InputError
from fabric.site import starter
from fabric.site.cablecheck import cabling_faults
from fabric.site.load import load_site


def site_with(folder, data, model="CE8851-32CQ8DQ-P"):
    starter.init(folder)
    (folder / "cabling.csv").unlink()
    (folder / "hosts.yaml").write_text(f"Leaf1:\n  data: {{role: leaf, model: {model}, {data}}}\n")
    return load_site(folder)


@pytest.mark.parametrize("typed", ["4x100", "4*100GE", "4 X 100G"])
def test_a_breakout_gives_the_lanes_their_speed(tmp_path, typed):
    leaf = site_with(tmp_path, f"breakout: {{400GE1/0/1-2: {typed}, 100ge1/0/7: 2x50}}").switches["Leaf1"]
    assert leaf.breakout == {"400GE1/0/1": 100, "400GE1/0/2": 100, "100GE1/0/7": 50}
    assert len(leaf.speeds) == 10 and (leaf.speeds["400GE1/0/2:4"], leaf.speeds["100GE1/0/7:2"]) == (100, 50)


@pytest.mark.parametrize(
    ("data", "said"),
    [
        ("breakout: {400GE1/0/1: 4}", "is not a breakout"),
        ("breakout: {400GE1/0/1: 0x100}", "breakout"),
        ("breakout: {400GE1/0/1: 4x25}", "no `4x25` breakout"),
        ("breakout: {400GE1/0/9: 4x100}", "has no port 400GE1/0/9"),
        ("breakout: {400GE1/0/1:1: 4x100}", "is a lane"),
        ("breakout: {400GE1/0/1-2: 4x100, 400GE1/0/2: 2x200}", "two ways"),
        ("breakout: {400GE1/0/1: 4x100}, routed: 400GE1/0/1", "does not exist after"),
    ],
)
def test_a_breakout_that_cannot_be(tmp_path, data, said):
    with pytest.raises(InputError, match=said) as caught:
        site_with(tmp_path, data)
    assert caught.value.findings[0].source.line == 2


def test_v200_splits_four_ways_only(tmp_path):
    with pytest.raises(InputError, match="no `2x50` breakout"):
        site_with(tmp_path, "breakout: {100GE1/0/1: 2x50}", "CE8850-64CQ-EI")


@pytest.mark.parametrize("port", ["400GE1/0/1", "400GE1/0/1:3"])
def test_only_the_lanes_of_a_split_port_exist(tmp_path, port):
    [fault] = cabling_faults(
        site_with(tmp_path, f"breakout: {{400GE1/0/1: 2x200}}, ports: [{port}, 400GE1/0/1:2]")
    )
    assert fault.message.startswith(f"{port} does not exist")
