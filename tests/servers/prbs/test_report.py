import json

import pytest

from fabric.servers.prbs.over_ssh import NpuChip, read_chips
from fabric.servers.prbs.results import judge_results, results_of
from tests.support.servers import write_ub_site

GOOD = (0, 900, "0.0000002679%", 0, 3000)
COMMAND = "# mpirun -n 2 --host 192.0.2.102:1,192.0.2.101:1 ascend-dmi -pc -lt crossMesh -ds 3 -dd 1 -q\n"


def table(*lanes):
    rows = ["PRBS31 on device 1:", "-" * 60, "lane  error count  error rate  alos  time(ms)", "-" * 60]
    return "\n".join([*rows, *("   ".join(map(str, lane)) for lane in lanes), "-" * 60, ""])


def as_json(*lanes):
    keys = ("lane", "error_cnt", "error_rate", "alos", "time")
    device = {
        "device": 1,
        "pattern": "PRBS31",
        "prbs_result": [dict(zip(keys, lane, strict=True)) for lane in lanes],
    }
    return "Do you want to continue?(Y/N)y\n" + json.dumps({"prbs": [device]}, indent=2)


@pytest.fixture
def report(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *arguments, encoding="utf-8"):
        (tmp_path / "result.txt").write_text(text, encoding=encoding)
        return cli("link", "report", "result.txt", "--format", "json", *arguments)

    return run


@pytest.mark.parametrize("form", [table, as_json])
@pytest.mark.parametrize(
    ("lane", "condition", "code"),
    [
        ((1, 336000, "0.0001000000%", 0, 3000), "pass", 0),
        ((1, 3359999, "0.0009999997%", 0, 3000), "pass", 0),
        ((1, 3360000, "0.0010000000%", 0, 3000), "too-many-errors", 1),
        ((1, 67108863, "0.0004993219%", 0, 120000), "saturated", 1),
        ((1, 67092480, "0.0004992000%", 0, 120000), "saturated", 1),
        ((1, 0, "0.0000000000%", 1, 3000), "weak-signal", 1),
        ((1, 67108863, "0.0199728759%", 1, 3000), "weak-signal", 1),
        ((1, 0, "0.0000000000%", 0, 0), "no-result", 3),
    ],
)
def test_a_lane(report, form, lane, condition, code):
    outcome = report(form(GOOD, lane))
    assert outcome.code == code
    assert [each["condition"] for each in outcome.json["results"][0]["lanes"]] == ["pass", condition]


@pytest.mark.parametrize("form", [table, as_json])
def test_output_cut_off_anywhere_is_unknown(form):
    text = form(GOOD, (1, *GOOD[1:])).rstrip("-\n")
    assert {judge_results(results_of(None, text[:length])).status for length in range(len(text))} == {
        "unknown"
    }


@pytest.mark.parametrize(
    "text",
    [
        table(),
        as_json(),
        table(GOOD, (1, "N/A", "0%", 0, 3000)),
        as_json((0, 5, "nan%", 0, 3000)),
        '{"prbs": []}',
        '{"prbs": 5}',
        '{"prbs": [{"prbs_result": ["x"]}]}',
        '{"prbs": ' + "[" * 5000,
        table(GOOD) + table(GOOD)[:90],
        COMMAND + table(GOOD) + COMMAND,
        table(GOOD) + "mpirun failed: killed",
    ],
    ids=lambda text: str(len(text)),
)
def test_damaged_output_is_unknown(report, text):
    assert report(text).code == 3


def test_the_command_line_and_the_inventory_name_both_ends(report, tmp_path):
    folder = write_ub_site(tmp_path / "site", ["a,npu1,b,npu3"])
    text = (COMMAND + table((2, 0, "0%", 1, 3000))).replace("\n", "\r\n")
    (finding,) = report(text, "-i", folder, encoding="utf-16").json["findings"]
    assert finding["where"] == [{"host": "b", "port": "npu3"}, {"host": "a", "port": "npu1"}]
    assert finding["message"].startswith("b npu3 -> a npu1: lane 2")


def test_a_command_on_two_lines_names_both_ends(report):
    (result,) = report(COMMAND.replace("ascend-dmi", "\\\n> ascend-dmi") + table(GOOD)).json["results"]
    assert (result["sender"], result["receiver"]["port"]) == ({"host": "192.0.2.102", "port": "npu3"}, "npu1")


SECOND = (1, *GOOD[1:])


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (table(GOOD) + table(GOOD).replace("device 1", "device N/A"), "on device N/A"),
        (table(GOOD) + "1  6720000  0.0020000000%  0  3000\n", "6720000"),
        (table(GOOD) + "[ERROR] device 2: stream test failed\n", "device 2"),
        ("Error: rank 1 aborted\n" + COMMAND + table(GOOD), "rank 1 aborted"),
        (table(GOOD, (2, *GOOD[1:])), "missing or repeated"),
        (table(GOOD, GOOD), "missing or repeated"),
        (table((0, 9_000_000, *GOOD[2:])), "more than its rate"),
        (table(GOOD, (*SECOND[:4], 30)), "only 30 of 3,000 ms"),
        (COMMAND + table(GOOD).replace("device 1", "device 7"), "device 7"),
        (as_json(GOOD).replace('"alos"', '"alos": 1, "alos"'), "no result"),
    ],
    ids=lambda text: text[-12:],
)
def test_what_could_hide_a_fault_is_named_and_unknown(report, text, named):
    outcome = report(text)
    assert (outcome.code, named in json.dumps(outcome.json["findings"])) == (3, True)


def test_harmless_lines_are_named_and_the_proof_is_counted(report):
    text = "Last failed login: Monday\n" + table(GOOD, SECOND)
    outcome = report(text)
    assert (outcome.code, "Monday" in outcome.json["not_evaluated"][0]["reason"]) == (0, True)
    assert outcome.json["proved"] == [{"check": "link-degraded", "count": 1, "of": 1, "unit": "link tests"}]
    assert report(text, "--fail-on", "not-evaluated").code == 3


def test_three_lanes_are_a_warning(report):
    text = table(GOOD, SECOND, (2, *GOOD[1:]))
    assert (report(text).code, report(text, "--fail-on", "warning").code) == (0, 1)


def test_a_result_in_a_folder_counts_whatever_its_ending(cli, tmp_path):
    (tmp_path / "a.txt").write_text(table(GOOD))
    (tmp_path / "b.json").write_text(as_json((0, 0, "0%", 1, 3000)))
    assert cli("link", "report", tmp_path).code == 1


def test_a_later_format_is_refused(report):
    assert report("# fabricc link test (format 2): a npu0 -> b npu0\n" + table(GOOD)).code == 2


def test_boards_with_two_chips_print_the_physical_id():
    output = "NPU ID  Chip ID  Chip Logic ID  Chip Phy-ID  Chip Name\n"
    output += "1 0 0 2 Ascend\n1 1 1 3 Ascend\n1 2 - - Mcu\n"
    assert read_chips(output) == {2: NpuChip(1, 0), 3: NpuChip(1, 1)}


@pytest.mark.parametrize(("file", "errors", "ber"), [("table", 1540, 4.583e-9), ("json", 780, 2.321e-9)])
def test_the_vendors_examples_pass(report, samples, file, errors, ber):
    outcome = report((samples / "prbs" / f"cross-server-{file}.txt").read_text())
    (result,) = outcome.json["results"]
    assert (outcome.code, result["device"], result["pattern"], result["worst_lane"]) == (0, 0, "PRBS31", 0)
    assert (len(result["lanes"]), result["lanes"][0]["errors"], result["lanes"][0]["ber"]) == (4, errors, ber)


def test_the_other_samples(report, samples):
    (result,) = report((samples / "prbs" / "made-up-faults.txt").read_text()).json["results"]
    conditions = [lane["condition"] for lane in result["lanes"]]
    assert (result["device"], conditions) == (3, ["pass", "too-many-errors", "saturated", "weak-signal"])
    chips = read_chips((samples / "servers" / "hccn_tool-health-transcript.txt").read_text())
    assert chips == {number: NpuChip(number, number) for number in range(8)}
