import re

import openpyxl
import pytest

NUMBERS = ("--single", 1000, "--total", 8370, "--nodes", 9)


def test_nine_nodes(cli):
    assert cli("speedup", *NUMBERS).out.startswith("Speedup on 9 nodes: 93.0%\n")
    assert cli("speedup", *NUMBERS, "--format", "json").json["speedup_percent"] == 93.0


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_figure_without_a_mark_is_no_pass(cli, format):
    result = cli("speedup", "--single", 1000, "--total", 900, "--nodes", 9, "--format", format)
    assert (result.code, "speedup: not judged" in result.out) == (0, True)


@pytest.mark.parametrize(("mark", "code"), [(93, 0), (93.01, 1)])
def test_the_pass_mark_is_exact(cli, mark, code):
    assert cli("speedup", *NUMBERS, "--pass-mark", mark).code == code


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "--single 1000 --total 8370",
        "--total 8370 --nodes 9",
        "--single 0 --total 1 --nodes 2",
        "--single -1 --total 1 --nodes 2",
        "--single nan --total 1 --nodes 2",
        "--single 1 --total inf --nodes 2",
        "--single 1 --total 1 --nodes 0",
        "--single 1 --total 2 --nodes 2 --pass-mark nan",
    ],
)
def test_impossible_numbers(cli, arguments):
    assert cli("speedup", *arguments.split()).code == 2


@pytest.fixture
def from_table(cli, tmp_path):
    def run(text, *arguments):
        (tmp_path / "runs.csv").write_text(text, encoding="utf-8-sig")
        return cli("speedup", tmp_path / "runs.csv", "--format", "json", *arguments)

    return run


@pytest.mark.parametrize(
    "text",
    [
        "nodes,throughput\n1,1000\n9,8370\n",
        "```\n| nodes | throughput |\n|---|---|\n| 1 | 1000 |\n| 9 | 8370 |\n```\n",
        "ResNet-50\n\nDate;Images/s;Servers\nMon;8.370,0;9\n;;\nTue;1.000;1\n",
        'Nodes,Throughput (images/s)\n1,"1,000.00"\n9,"8,370"\n',
        "nodes throughput\n1  1e3\n9  8370\n9  2\n9  9000\n",
        "nodes\tthroughput\r\n1.0\t1 000\r\n# warm\r\n9.0\t8 370\r\n",
    ],
)
def test_tables_as_people_save_them(from_table, text):
    assert from_table(text).json["speedup_percent"] == 93.0


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,990\n9,8.370", "decimal or thousands"),
        ("1,990\n9,8,370", "more cells than the header"),
        ("1,990\n9,", "is not a throughput"),
        ("1,990\n2.5,8370", "is not a number of nodes"),
        ("2,1990\n9,8370", "no run on one node"),
    ],
)
def test_a_table_is_never_guessed_at(from_table, rows, cause):
    outcome = from_table(f"nodes,throughput\n{rows}\n")
    assert (outcome.code, cause in outcome.err) == (2, True)


def test_every_size_is_held_to_the_mark(from_table):
    (finding,) = from_table("nodes,throughput\n4,3000\n9,8370\n", "--single", 1000, "--pass-mark", 90).json[
        "findings"
    ]
    assert "on 4 nodes is 75.00%" in finding["message"]


def test_a_number_given_replaces_the_tables(from_table):
    assert from_table("nodes,throughput\n1,500\n9,8370\n", "--single", 1000).json["speedup_percent"] == 93.0


def test_the_options_of_logs_are_not_ignored(cli):
    assert cli("speedup", *NUMBERS, "--line-rate", 100).code == 2


def test_numbers_in_the_wrong_units_are_a_warning(cli):
    outcome = cli("speedup", "--single", "1e-9", "--total", "1e18", "--nodes", 2, "--format", "json")
    assert (outcome.json["speedup_percent"], outcome.json["findings"][0]["severity"]) == (5e28, "warning")


def test_a_workbook(cli, tmp_path):
    book = openpyxl.Workbook()
    for row in (("nodes", "throughput"), (1, 1.125), (2, 2)):
        book.active.append(row)
    book.save(tmp_path / "runs.xlsx")
    assert cli("speedup", tmp_path / "runs.xlsx", "--format", "json").json["speedup_percent"] == 88.9


def test_the_plot_is_to_scale(cli, tmp_path):
    assert cli("speedup", *NUMBERS, "--pass-mark", 95, "-o", tmp_path / "plot.html").code == 1
    page = (tmp_path / "plot.html").read_text()
    zero = float(re.search(r'class="y" x="\d+" y="([\d.]+)">0<', page)[1])
    ends = re.findall(r'curve-(\w+)" points=".*,([\d.]+) "', page)
    height = {role: zero - float(y) for role, y in ends}
    assert [round(height[role] / height["ideal"], 2) for role in ("measured", "mark")] == [0.93, 0.95]
