import pytest

from tests.support.benchmark_logs import SIZES, hccl, nccl
from tests.support.sites import EXAMPLE

HCCL = ("--collective", "all_reduce", "--ranks", 16, "--nodes", 2)
FAILURE = "gpu01: Test CUDA failure util.cu:5 'no device'\n .. gpu01 pid 7: Test failure common.cu:9\n"


@pytest.fixture
def judge(cli, tmp_path):
    def run(text, *arguments):
        (tmp_path / "run.log").write_text(text)
        return cli("speedup", tmp_path / "run.log", "-i", EXAMPLE, "--format", "json", *arguments)

    return run


@pytest.mark.parametrize(
    ("text", "arguments", "code", "percent"),
    [
        (nccl(), (), 0, 92.0),
        (nccl(hosts=("GPU01.example.org", "gpu02")), (), 0, 92.0),
        (nccl(9), (), 1, 72.0),
        (nccl(9), ("--pass-mark", 70), 0, 72.0),
        (nccl(last=5), (), 1, 40.0),
        (nccl(), ("--line-rate", 400), 1, 23.0),
        (nccl(9, ("gpu01", "gpu01", "gpu02", "gpu02"), "alltoall"), (), 0, 96.0),
        (nccl(hosts=("x", "y")), (), 3, None),
        (nccl(hosts=("x", "y")), ("--pass-mark", 70), 3, None),
        (FAILURE, (), 1, None),
        (nccl(0.4, hosts=("x", "y")), (), 1, None),
        (nccl(hosts=("gpu01", "gpu01")), (), 3, None),
        (nccl(name="sendrecv"), (), 3, None),
        (nccl() + "worker-1 exited with code 0\nErrors: 0\n0 errors\n", (), 0, 92.0),
        (nccl() + "worker-1 exited with code 137\n", (), 3, 92.0),
        (nccl() + "10 errors\n", (), 3, 92.0),
        (nccl(sizes=SIZES[:3]), (), 3, None),
        (nccl().replace("size count", ""), (), 3, None),
        (nccl(wrong=3), (), 1, 92.0),
        (nccl().replace("0 OK", "2 FAILED"), (), 1, 92.0),
        (nccl().partition("# Out of")[0], (), 1, 92.0),
        (nccl().partition("#  size")[0], (), 1, None),
        (nccl().replace(" sum -1 ", " "), (), 0, 92.0),
        ("".join(f"[1,0]<stdout>:{line}" for line in nccl().splitlines(True)), (), 0, 92.0),
        (hccl(), HCCL, 0, 90.0),
        (hccl(check="NULL"), HCCL, 0, 90.0),
        (hccl(limit=SIZES[-1] * 3 // 2), HCCL, 0, 90.0),
        (hccl(check="failed"), HCCL, 1, 90.0),
        (hccl(SIZES[:-1]), HCCL, 1, 90.0),
        (hccl(), (), 3, None),
    ],
    ids=lambda value: "log" if isinstance(value, str) else None,
)
def test_a_run(judge, text, arguments, code, percent):
    outcome = judge(text, *arguments)
    (run,) = outcome.json["benchmarks"]
    assert (outcome.code, run["percent_of_line_rate"]) == (code, percent)
    assert percent or code or outcome.json["not_evaluated"]


@pytest.mark.parametrize("end", ["#  size", "# Out of"])
def test_a_run_that_died_is_not_hidden_by_the_next(judge, end):
    outcome = judge(nccl().partition(end)[0] + nccl())
    assert (outcome.code, [run["finished"] for run in outcome.json["benchmarks"]]) == (1, [False, True])


@pytest.mark.parametrize("remains", [FAILURE, "# nccl-tests version 2.18.2\n"])
def test_a_run_that_died_at_once_is_not_hidden_by_the_last(judge, remains):
    outcome = judge(nccl() + remains)
    assert (outcome.code, [run["finished"] for run in outcome.json["benchmarks"]]) == (1, [True, False])


def test_what_a_log_lacks_is_named_and_must_be_possible(judge):
    (finding,) = judge(hccl(), *HCCL[:4]).json["findings"]
    assert (finding["message"], finding["help"]) == ("the log does not name its nodes", "pass `--nodes`")
    assert judge(hccl(), *HCCL[:4], "--nodes", 17).code == 2


def test_a_run_on_one_host_is_no_node_for_the_speedup(judge):
    assert judge(nccl(), "--single", 100).code == 2


def test_other_files(judge):
    assert (judge("").code, judge("hello\n").code) == (3, 2)


def test_names_stay_text_in_the_page(cli, tmp_path):
    log = tmp_path / "<img src=x>.log"
    log.write_text(nccl(9))
    page = cli("speedup", log, "-i", EXAMPLE, "--format", "html").out
    assert ("<img" in page, "&lt;img" in page, page.count("<circle")) == (False, True, len(SIZES))


@pytest.mark.parametrize(
    ("file", "ranks", "nodes", "average", "largest"),
    [
        ("allreduce-old", 8, 1, 68.4048, 235.26),
        ("allgather-old", 8, 1, 58.2651, 223.39),
        ("allreduce-new", 16, 2, 21.8363, 48.08),
    ],
)
def test_real_nccl_logs(judge, samples, file, ranks, nodes, average, largest):
    outcome = judge((samples / "servers" / f"nccl-{file}-columns.txt").read_text(), "--line-rate", 400)
    (run,) = outcome.json["benchmarks"]
    assert (run["ranks"], run["nodes"], run["average_busbw"], run["largest"]["busbw"]) == (
        ranks,
        nodes,
        average,
        largest,
    )
    codes = [finding["code"] for finding in outcome.json["findings"]]
    assert (outcome.code, codes) == ((3, ["sample-incomplete"]) if nodes == 1 else (0, []))


def test_the_real_hccl_log_is_recomputed_in_decimal_units(judge, samples):
    text = (samples / "servers" / "hccl-allreduce-8npu.txt").read_text()
    outcome = judge(text, "--collective", "all_reduce", "--ranks", 8, "--nodes", 1)
    assert (outcome.code, round(outcome.json["benchmarks"][0]["largest"]["algbw"], 2)) == (3, 25.51)
