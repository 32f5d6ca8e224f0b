import io
import zipfile
from datetime import datetime

import openpyxl
import pytest

from fabric.site.load import load_site
from tests.support.sites import EXAMPLE, example, example_text, make_site, refusals, write_site

CSV = example_text("cabling")
HEADER, *ROWS = (line.split(",") for line in CSV.splitlines())
CHINESE = ["本端设备", "本端端口", "对端设备", "对端端口", "长度(米)"]


def table(header=HEADER, rows=ROWS, separator=","):
    return "".join(separator.join(row) + "\n" for row in (header, *rows))


def workbook(sheets, merge=(), hide=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hide else "visible"
        for row in rows:
            sheet.append(row)
    for cells in merge:
        book.worksheets[0].merge_cells(cells)
    book.save(data := io.BytesIO())
    return data.getvalue()


def cables(site):
    return sorted((*sorted(link[:2]), link.length_m) for link in site.fabric_links)


SAME_CABLING = {
    **{f"separator {each!r}": table(separator=each) for each in (";", "\t", "|", " , ", "  ")},
    **{each: table(CHINESE).replace("\n", "\r\n").encode(each) for each in ("utf-8-sig", "utf-16", "gbk")},
    "titles and blanks": "sep=,\nHall 1 cabling\n,,,,\n"
    + table(rows=[["Pod 1"], *ROWS[:5], [], HEADER, *ROWS[5:], ["Total", "18"]]),
    "extra columns": table(["no", *HEADER, "note"], [["1", *row, '"two\nlines, here"'] for row in ROWS]),
    "reordered": table(HEADER[::-1], [row[::-1] for row in ROWS]),
    "netbox": table(
        [
            "side_a_device",
            "side_a_name",
            "side_b_device",
            "side_b_name",
            "length",
            "length_unit",
            "side_a_type",
        ],
        [[*row[:4], row[4] + "00", "cm", "dcim.interface"] for row in ROWS]
        + [["Leaf1", "PSU1", "pdu1", "1", "1", "m", "dcim.powerport"]],
    ),
    "sonic": table(["StartDevice", "StartPort", "EndDevice", "EndPort", "Cable Length"]),
    "sideless": table(["Device", "Port", "Peer Device", "Peer Port", "Length (m)"]),
    "by device": table(["Switch", "Switch Port", "Server", "Server Port", "Length"]),
    "by device, crossed": table(
        ["Server Name", "Switch", "Switch Port", "Server Port", "Length"],
        [[row[2], row[0], row[1], row[3], row[4]] for row in ROWS],
    ),
    "upper": CSV.upper(),
    "lower": CSV.lower().replace("ge1", "ge 1"),
    "units": CSV.replace(",3\n", ",3m\n").replace(",30\n", ",\uff13\uff10 米\n"),
    "exponent": CSV.replace(",30\n", ",3.0E+01\n"),
    "comment": CSV + "#Leaf1,100GE1/0/7,gpu01,eth3,3\n",
    "decimal comma": table(rows=[[*row[:4], row[4] + ",0"] for row in ROWS], separator=";"),
    "both ends": table(rows=[[*row[2:4], *row[:2], ""] for row in ROWS] + ROWS),
    "management": CSV + "Leaf1,MEth0/0/0,oob1,GE1/0/1,2\ngpu01,iBMC,oob1,7,2\n",
    "kinds": table(
        [*HEADER, "kind"],
        [
            *ROWS,
            ["Leaf1", "100GE1/0/9", "oob", "1", "", "Mgmt"],
            ["gpu01", "NPU0", "gpu02", "npu0", "", "UB"],
        ],
    ),
    "sheets": workbook(
        {
            "Cover": [["Hall 1"]],
            "A": [HEADER, *ROWS[:9]],
            "B": [CHINESE, *ROWS[9:]],
            "Old": [HEADER, ["x"] * 5],
        },
        hide=["Old"],
    ),
    "merged": workbook(
        {
            "布线": [
                ["Hall 1"],
                ["本端", None, "对端", None, "长度"],
                ["设备", "端口", "设备", "端口"],
                *([*row[:4], float(row[4])] for row in ROWS),
            ]
        },
        merge=["A1:E1", "A2:B2", "C2:D2", "E2:E3", "A4:A9", "A10:A15", "C7:C9", "E7:E9"],
    ),
}


@pytest.mark.parametrize("way", SAME_CABLING)
def test_every_way_of_saving_gives_the_same_fabric(tmp_path, way):
    write_site(tmp_path, cabling=SAME_CABLING[way])
    if way in ("sheets", "merged"):
        (tmp_path / "cabling.csv").rename(tmp_path / "cabling.xlsx")
    site, plain = load_site(tmp_path), load_site(EXAMPLE)
    assert cables(site) == cables(plain)
    assert [each.ports for each in site.switches.values()] == [each.ports for each in plain.switches.values()]
    assert all(note.severity == "info" for note in site.notes)


@pytest.mark.parametrize("way", ["gbk", "both ends", "management", "merged"])
def test_and_so_the_same_commands(tmp_path, cli, way):
    write_site(tmp_path, cabling=SAME_CABLING[way])
    ours, usual = (cli("compile", "-i", folder, "--format", "json") for folder in (tmp_path, EXAMPLE))
    assert (ours.code, ours.json["switches"]) == (0, usual.json["switches"])


def test_a_column_map_and_chosen_sheets(tmp_path):
    header = ["Hier", "Anschluss", "Dort", "Buchse", "Meter"]
    layout = {"columns": dict(zip(HEADER, header, strict=True)), "sheets": "new"}
    book = workbook({"Old": [header, ["x"] * 5], "New": [header, *ROWS]})
    site = make_site(tmp_path, plan=example("plan") | {"cabling": layout}, cabling=book)
    assert cables(site) == cables(load_site(EXAMPLE))


def test_a_mapped_column_must_exist(tmp_path):
    (error,) = refusals(tmp_path, plan=example("plan") | {"cabling": {"columns": {"length_m": "Meter"}}})
    assert "`Meter`" in error.message


def test_skipped_rows_are_counted(tmp_path):
    (note,) = make_site(tmp_path, cabling=SAME_CABLING["titles and blanks"]).notes
    assert note.message == "skipped 7 rows without a cable: 1, 2, 3, 5, 11, 12, 26"


def test_a_sheet_with_ports_but_no_header_warns(tmp_path):
    (note,) = make_site(tmp_path, cabling=workbook({"A": [HEADER, *ROWS[:9]], "B": ROWS[9:]})).notes
    assert (note.severity, note.source.sheet) == ("warning", "B")


def test_two_lengths_for_one_cable(tmp_path):
    site = make_site(tmp_path, cabling=CSV + "gpu01,eth2,Leaf1,100GE1/0/1,5\n")
    assert (site.links[0].length_m, site.notes[0].severity, site.notes[0].source.line) == (5, "warning", 20)


def test_impossible_cables_are_left_to_check(tmp_path):
    rows = (
        "Leaf1,100GE1/0/1,gpu02,eth3\nLeaf1,100GE1/0/99,Leaf9,100GE1/0/1\nLeaf2,100GE1/0/9,Leaf2,100GE1/0/9\n"
    )
    assert len(make_site(tmp_path, cabling=CSV + rows).links) == 21


def test_netdevs_keep_their_inner_capitals(tmp_path):
    site = make_site(tmp_path, cabling=[("Leaf1", "100GE1/0/1", "gpu01", "enP5p1s0")])
    assert site.links[0].b.port == "enP5p1s0"


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("Leaf1,1/0/7,gpu01,eth3,3", "not a physical port"),
        ("Leaf1,Eth-Trunk1,gpu01,eth3,3", "not a physical port"),
        ("Leaf1,100GE1/0/1-999999999,gpu01,eth3,3", "not a physical port"),
        ("Leaf1,2001/1/2,gpu01,eth3,3", "looks like a date"),
        ("Leaf1,100GE1/0/7,gpu01,2-Jan,3", "looks like a date"),
        ("Leaf1,100GE1/0/7,gpu01,eth3;id,3", "not a port name"),
        ("#REF!,100GE1/0/7,gpu01,eth3,3", "formula"),
        (",100GE1/0/7,gpu01,eth3,3", "nothing under `device_a`"),
        ("Leaf1;100GE1/0/7;gpu01;eth3;3", "separator"),
        ("Leaf1,100GE1/0/7,gpu01,eth3,2,5", "decimal comma"),
        ('Leaf1,100GE1/0/7,gpu01,eth3,"1,000"', "thousands"),
        ("Leaf1,100GE1/0/7,gpu01,eth3,-3", "not a length"),
        ("Leaf1,100GE1/0/7,gpu01,eth3,nan", "not a length"),
    ],
)
def test_a_bad_row(tmp_path, row, said):
    (error,) = refusals(tmp_path, cabling=CSV + row)
    assert said in f"{error.message} {error.help}"
    assert error.source[1:3] == (20, row)


@pytest.mark.parametrize(
    ("cabling", "said"),
    [
        ("", "no cabling header"),
        (table(ROWS[0]), "no cabling header"),
        (table([*HEADER, "StartPort"]), "could both be `port_a`"),
        (CSV.replace(",3\n", ',3,"open\n', 1), "quote is not closed"),
        (workbook({"A": [HEADER, *ROWS]})[:900], "not a readable XLSX"),
    ],
    ids=range(5),
)
def test_a_bad_file(tmp_path, cabling, said):
    (error,) = refusals(tmp_path, cabling=cabling)
    assert said in error.message


def test_bad_rows_come_at_once_by_sheet_and_row(tmp_path):
    dated = ["Leaf1", datetime(2001, 1, 2), "gpu01", "eth2"]
    found = refusals(tmp_path, cabling=workbook({"A": [HEADER, [], dated], "B": [HEADER, ["=A!A3"] * 4]}))
    assert [(each.source.sheet, each.source.line) for each in found] == [("A", 3), ("B", 2)]
    assert "date" in found[0].message and "formula" in found[1].message


def test_a_password_column_is_never_shown(tmp_path):
    found = refusals(
        tmp_path, cabling=table([*HEADER, "BMC password"], [["Leaf1", "1", "a", "b", "3", "hunter2"]])
    )
    assert "hunter2" not in repr(found)


def test_a_zip_bomb(tmp_path):
    with zipfile.ZipFile(bomb := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 20_000_000)
    (error,) = refusals(tmp_path, cabling=bomb.getvalue())
    assert "limit" in error.message


@pytest.mark.parametrize(("name", "cabling"), [("cabling.xlsx", CSV), ("Cabling.xls", None)])
def test_no_cabling_file_is_ignored_in_silence(tmp_path, name, cabling):
    (tmp_path / name).touch()
    assert len(refusals(tmp_path, cabling=cabling)) == 1


def test_impossible_rows_are_reported_with_unreadable_ones(tmp_path):
    rows = "Leaf1,2001-01-02,gpu01,eth3,3\nLeef1,100GE1/0/7,gpu02,eth3,3\nLeaf2,100GE1/0/99,gpu04,eth3,3\n"
    found = refusals(tmp_path, cabling=example_text("cabling") + rows)
    assert [(finding.source.line, finding.code) for finding in found] == [
        (20, "invalid-input"),
        (21, "cabling-invalid"),
        (22, "cabling-invalid"),
    ]


@pytest.mark.parametrize("heading", ["Distance (m)", "距离"])
def test_a_distance_is_a_length(tmp_path, heading):
    site = make_site(tmp_path, cabling=example_text("cabling").replace("length_m", heading))
    assert {link.length_m for link in site.links} == {3, 30}


def test_a_row_that_repeats_another_but_for_its_devices_is_judged_by_itself(tmp_path):
    rows = [
        ["Leaf1", "25GE1/1/1", "gpu01", "eth2", "3"],
        ["Leaf2", "25GE1/1/1", "Leaf3", "eth2", "3"],  # no port of a switch
        ["Leaf1", "25GE1/1/2", "gpu02", "eth2", "far"],
        ["Leaf2", "25GE1/1/2", "gpu03", "eth2", "far"],
    ]
    found = refusals(tmp_path, cabling=table(rows=rows))
    assert [each.source.line for each in found if each.code == "invalid-input"] == [3, 4, 5]


def test_a_repeated_row_keeps_its_own_devices_and_line(tmp_path):
    rows = [[f"Leaf{number}", "25ge 1/1/1", f"gpu0{number}", "ETH2", "300cm"] for number in (1, 2)]
    second = make_site(tmp_path, cabling=table(rows=rows)).links[1]
    assert second[:3] == (("Leaf2", "25GE1/1/1"), ("gpu02", "eth2"), 3)
    assert (second.source.line, second.source.text) == (3, ",".join(rows[1]))
