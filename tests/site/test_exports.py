"""Cabling lists as NetBox and other tools export them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabric.site.load import load_site
from fabric.site.save import yaml_text
from tests.site.test_cabling import HEADER, ROWS, cables, table
from tests.support.sites import EXAMPLE, example, make_site, refusals, write_site

PLAIN = cables(load_site(EXAMPLE))
NETBOX = ["Device A", "Termination A", "Device B", "Termination B", "Length", "Status", "Type"]
seeded = settings(max_examples=20, derandomize=True, deadline=None)


def export(*extra, rows=ROWS):
    rows = [[*row, "Connected", "Multimode Fiber (OM4)"] for row in rows] + list(extra)
    return table(NETBOX, [[f'"{cell}"' for cell in row] for row in rows])


def said(site):
    return [note.message for note in site.notes]


@pytest.mark.parametrize(
    "header",
    [
        "本端主机名,本端接口,对端主机名,对端接口",
        "源交换机,源端口,目的节点名称,目的网口",
        "本端网元,本端端口,远端网元,远端端口",
        "System,Port,Peer Node,Peer Port",
        "System Name,Local Intf,Neighbor Device,Neighbor Intf",
        "Switch,Port,Server,Port",
    ],
)
def test_other_words_for_a_device(tmp_path, header):
    assert cables(make_site(tmp_path, cabling=table([*header.split(","), "Length"]))) == PLAIN


@pytest.mark.parametrize(
    "header",
    ["System,Device,Port,Peer Device,Peer Port", "Source System,From Device,From Port,To Device,To Port"],
)
def test_a_system_beside_a_device_is_something_else(tmp_path, header):
    cabling = table([*header.split(","), "Length"], [["AI", *row] for row in ROWS])
    assert cables(make_site(tmp_path, cabling=cabling)) == PLAIN


@seeded
@given(
    st.lists(
        st.from_regex(r"( \([A-Z0-9上联][a-z0-9 ,/#-]{0,8}(\(x\))?\))?", fullmatch=True),
        min_size=4,
        max_size=4,
    )
)
def test_asset_tags_and_labels(tmp_path_factory, labels):
    rows = [[*map(str.__add__, row, labels), row[4]] for row in ROWS]
    site = make_site(tmp_path_factory.mktemp("site"), cabling=export(rows=rows))
    assert (cables(site), said(site)) == (PLAIN, [])


def test_a_name_with_brackets_is_no_asset_tag(tmp_path):
    hosts = yaml_text(example("hosts") | {"Leaf1 (b)": {"groups": ["leaf"]}})
    rows = [
        [name, "100GE1/0/9", "gpu01", nic, "3"]
        for name, nic in (("Leaf1 (b) (T7)", "eth5"), ("Leaf1 (T8)", "eth6"))
    ]
    site = make_site(tmp_path, hosts=hosts, cabling=export(rows=rows))
    assert [link.a.host for link in site.links] == ["Leaf1 (b)", "Leaf1"]


def test_two_labelled_ports_in_a_cell_are_not_read_as_one(tmp_path):
    row = ["Leaf1", "100GE1/0/8 (a),100GE1/0/9 (b)", "gpu01", "eth3", "3"]
    assert "not a physical port" in refusals(tmp_path, cabling=export(row))[0].message


@pytest.mark.parametrize(
    ("row", "why"),
    [
        ("Leaf1,P1,pdu7,12,2 m,Connected,Power", "with a power or console cable"),
        ("Leaf2,PWR2,pdu7,A3,,Connected,", "with a power or console cable"),
        ("pdu7,Power Outlet 9,gpu02,left,,Connected,", "with a power or console cable"),
        ("Spine1,Power Supply A (red),,Feed 4,,Connected,", "with a power or console cable"),
        ("Leaf1,100GE1/0/9,Spine1,100GE1/0/40,30,planned,", "whose status is `planned`"),
        ("Leaf1,100GE1/0/1,gone,eth2,3,Decommissioning,", "whose status is `Decommissioning`"),
        ("Leaf1,100GE1/0/9,,,,已规划,", "whose status is `已规划`"),
        ("odf1,Rear 9,odf2,Rear 9,50,Connected,", "between patch panels, with no device"),
    ],
)
def test_a_row_that_is_passed_over_is_named(tmp_path, row, why):
    site = make_site(tmp_path, cabling=export(row.split(",")))
    assert (cables(site), said(site)) == (PLAIN, [f"skipped 1 row {why}: 20"])


def test_a_switch_port_is_never_dropped_for_an_odd_type_or_status(tmp_path):
    site = make_site(
        tmp_path, cabling=export(["Leaf1", "100GE1/0/9", "gpu01", "eth3", "3", "Tested", "Power"])
    )
    assert "100GE1/0/9" in site.switches["Leaf1"].ports
    assert said(site) == ["cables of these statuses count as connected: `Tested`"]


PANELS = [
    ("r7-u{}", "Front {}", "Rear {}"),
    ("x{}", "FrontPort{:02}", "rear-port-{}"),
    ("x{}", "Port {} Front", "Port {} Rear (trunk)"),
    ("Panel {}", "Port {}", "Port {}"),
    ("ODF-{}", "F{}", "R{}"),
    ("配线架{}", "前{}", "后{}"),
]


@seeded
@given(st.lists(st.sampled_from(PANELS), min_size=1, max_size=4), st.randoms(use_true_random=True))
def test_cables_through_patch_panels_are_joined(tmp_path_factory, panels, random):
    rows = []
    for number, (*ends, length) in enumerate(ROWS, 1):
        stops = [ends[:2]]
        for index, (name, *faces) in enumerate(panels):
            stops += ([name.format(index), face.format(number)] for face in faces[:: (-1) ** index])
        stops.append(ends[2:])
        lengths = [*[0.5] * len(panels), float(length) - 0.5 * len(panels)]
        for near, far, metres in zip(stops[::2], stops[1::2], lengths, strict=True):
            listings = [[*near, *far, f"{metres} m"], [*far, *near, f"{metres} m"]]
            rows += random.sample(listings, random.randint(1, 2))
    random.shuffle(rows)
    site = make_site(tmp_path_factory.mktemp("site"), cabling=export(rows=rows))
    assert (cables(site), said(site)) == (PLAIN, [])


NEAR = ["Leaf1", "100GE1/0/9", "odf1", "Front 3", "2"]
FAR = ["odf1", "Rear 3", "Spine1", "100GE1/0/40"]


def test_a_run_is_as_planned_or_as_unmeasured_as_any_of_its_parts(tmp_path):
    site = make_site(tmp_path, cabling=export(NEAR, [*FAR, "9", "Planned"]))
    assert (cables(site), said(site)) == (PLAIN, ["skipped 2 rows whose status is `Planned`: 20, 21"])
    assert make_site(tmp_path, cabling=export(NEAR, FAR)).links[-1].length_m is None


@pytest.mark.parametrize("others", [[], [FAR, ["odf1", "Rear 3", "Leaf2", "100GE1/0/9"]]])
def test_a_run_that_ends_or_forks_at_a_panel(tmp_path, others):
    error = refusals(tmp_path, cabling=export(NEAR, *others))[0]
    assert (error.source.line, error.message) == (20, "the cable ends at `Front 3` of patch panel `odf1`")


def test_a_cabling_without_a_cable_warns(tmp_path):
    (note,) = make_site(tmp_path, cabling=table(rows=[])).notes
    assert (note.severity, note.message) == ("warning", "the cabling lists no cable")


@pytest.mark.parametrize(
    "cabling",
    [
        None,
        table(rows=[]),
        table([*HEADER, "kind"], [[*row, "management"] for row in ROWS]),
        table([*HEADER, "status"], [[*row, "Planned"] for row in ROWS]),
    ],
    ids=["none", "header", "management", "planned"],
)
@pytest.mark.parametrize("command", ["check", "compile"])
def test_a_plan_that_reaches_no_port_is_refused(tmp_path, cli, command, cabling):
    write_site(
        tmp_path,
        hosts={name: {"groups": host["groups"]} for name, host in example("hosts").items()},
        cabling=cabling,
    )
    outcome = cli(command, "-i", tmp_path)
    assert outcome.code == 1
    assert "the plan reaches no port" in outcome.out + outcome.err


@pytest.mark.parametrize(
    ("device", "port"),
    [("gpu-pp-01", "eth2"), ("dispatch01", "p1"), ("store9", "backend0"), ("store9", "backup1")],
)
def test_a_server_is_not_taken_for_a_patch_panel(tmp_path, device, port):
    cabling = f"device_a,port_a,device_b,port_b\nLeaf1,100GE1/0/1,{device},{port}\n"
    (link,) = make_site(tmp_path, cabling=cabling).links
    assert link.b == (device, port)
