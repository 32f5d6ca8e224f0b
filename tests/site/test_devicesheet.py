import pytest

from fabric.errors import InputError
from fabric.site import starter
from fabric.site.load import load_site
from tests.site.test_cabling import workbook

HEADER = ["Device Name", "Role", "Model", "Management IP", "BGP AS", "Breakout", "Password"]
ROWS = [
    ["Leaf1", "ToR", "CE8851-32CQ8DQ-P", "192.0.2.11/24", 65001, "400GE1/0/1-2: 4x100", "hunter2"],
    ["Spine1", "Spine switch", None, "192.0.2.1", 65100],
    ["gpu01", "GPU服务器", "G5500", "192.0.2.101"],
    ["pdu1", "PDU"],
    ["4 devices"],
]
CABLES = [
    ["Device", "Port", "Role", "Peer Device", "Peer Port"],
    ["Leaf1", "100GE1/0/1", "leaf", "gpu01", "eth2"],
    ["Leaf1", "400GE1/0/2:4", "leaf", "Spine1", "100GE1/0/1"],
]


@pytest.fixture
def folder(tmp_path):
    starter.init(tmp_path)
    (tmp_path / "cabling.csv").unlink()
    (tmp_path / "hosts.yaml").unlink()
    return tmp_path


def load(folder, header=HEADER, rows=ROWS):
    (folder / "LLD v3.xlsx").write_bytes(workbook({"Devices": [["Hall 1"], header, *rows], "Links": CABLES}))
    (folder / "~$LLD v3.xlsx").write_bytes(b"Excel's lock")
    return load_site(folder)


@pytest.mark.parametrize(
    "names", [HEADER[:4], ["设备名称", "角色", "型号", "管理IP"], ["Name", "Role", "Device Type", "Hostname"]]
)
def test_one_workbook_gives_hosts_and_cables(folder, names):
    site = load(folder, [*names, *HEADER[4:]])
    leaf, spine = site.switches.values()
    assert (leaf.role, leaf.access.hostname, leaf.access.username) == ("leaf", "192.0.2.11", "netops")
    assert leaf.breakout == {"400GE1/0/1": 100, "400GE1/0/2": 100} and leaf.data["bgp_as"] == 65001
    assert spine.model.name == "CE8850-64CQ-EI" and site.servers["gpu01"].nic == "connectx"  # of their groups
    assert len(site.links) == 2 and "hunter2" not in repr((leaf.data, leaf.source, site.notes))
    assert [note.source.line for note in site.notes if note.source.sheet == "Devices"] == [2, 6, 7]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        (["Leaf1", "leaf"], "listed twice"),
        (["Leaf2", "leaf", "CE9999"], "unknown model"),
        (["Leaf2", None, "CE8850-64CQ-EI"], "has no `role`"),
        (["Leaf2", "leaf", "=A1"], "formula"),
    ],
)
def test_a_bad_row_is_named(folder, row, said):
    with pytest.raises(InputError, match=said) as caught:
        load(folder, rows=[*ROWS, row])
    source = caught.value.findings[0].source
    assert (source.sheet, source.line) == ("Devices", 8)


def test_a_workbook_without_a_device_sheet_says_what_it_needs(folder):
    with pytest.raises(InputError, match="no sheet of the workbook lists devices"):
        load(folder, ["Device", "Rack"])


def test_the_plan_chooses_among_workbooks(folder):
    (folder / "budget.xlsx").write_bytes(workbook({"Costs": [["none"]]}))
    with pytest.raises(InputError, match="holds both"):
        load(folder)
    with (folder / "plan.yaml").open("a") as plan:
        plan.write("cabling: {file: LLD v3.xlsx}\n")
    assert list(load_site(folder).switches) == ["Leaf1", "Spine1"]
