"""The Python API, where it needs no lab."""

import json
import subprocess
import sys

import pytest

import fabric
from fabric.lab.spec import LabOptions
from fabric.twins.lab import planned_configurations
from tests.support.sites import EXAMPLE


@pytest.fixture(scope="module")
def site():
    return fabric.load(EXAMPLE)


@pytest.fixture
def backups(site, tmp_path):
    for host in site.switches:
        (tmp_path / f"{host}.cfg").write_text(f"#\nsysname {host}\n#\nreturn\n")
    return tmp_path


def test_offline_functions_load_no_ssh_library(backups):
    script = (
        "import sys, fabric; site = fabric.load(sys.argv[1]); fabric.render(fabric.compile(site));"
        "[each(site, source=sys.argv[2]) for each in (fabric.check, fabric.diff, fabric.verify)];"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, EXAMPLE, backups], text=True).split()
    assert {"asyncssh", "netmiko", "paramiko", "fabric.transport.fleet"}.isdisjoint(loaded)


def test_every_name_is_listed_and_there():
    assert set(fabric.__all__) <= set(dir(fabric))
    assert all(callable(getattr(fabric, name)) for name in fabric.__all__)


def test_the_keywords_of_the_first_release_still_work(site):
    assert fabric.render(report=fabric.check(site), format="json").startswith("{")
    with pytest.raises(TypeError, match="force"):
        fabric.apply(site, allow="loss", dry_run=True, state=None, operator=None, force=True)


def test_limit_may_be_a_list(site):
    names = list(site.switches)[:2]
    assert [change.switch.name for change in fabric.compile(site, limit=names).changes] == names
    with pytest.raises(fabric.InputError, match="empty"):
        fabric.apply(site, limit=[], dry_run=True)


@pytest.mark.parametrize("command", ["check", "diff", "verify"])
def test_a_function_gives_the_json_of_its_command(cli, site, backups, command):
    rendered = fabric.render(getattr(fabric, command)(site, source=backups), "json")
    assert rendered == cli(command, "-i", EXAMPLE, "--from", backups, "--format", "json").out
    assert json.loads(rendered)["version"] == 1


def test_each_result_renders_and_refuses_an_unknown_format(site):
    from fabric.adopt.adoption import Adoption

    report = fabric.check(site)
    for result in (report, report.verdict, Adoption([], report.verdict), fabric.compile(site)):
        assert fabric.render(result, "html").startswith("<!doctype html>")
        assert fabric.render(result).strip()
        with pytest.raises(fabric.InputError, match=r"`pdf` is no format.*json"):
            fabric.render(result, "pdf")


def test_the_text_of_a_comparison_names_an_unread_switch(site):
    assert "unknown[" in fabric.render(fabric.diff(site, source={}))


@pytest.mark.parametrize("command", ["check", "diff", "import"])
def test_a_display_that_the_reader_passed_over_is_named(cli, site, tmp_path, command):
    (logs := tmp_path / "logs").mkdir()
    for host, text in planned_configurations(site, LabOptions(), None).items():
        typed = [f"display current-configuration\n{text}", "display dcb pfc | include 100GE\nx", ""]
        (logs / f"{host}.cfg").write_text("\n".join(f"<{host}>{each}" for each in typed))
    own = ["-o", tmp_path / "new", "--model", "CE8861-4C-EI"] if command == "import" else ["-i", EXAMPLE]
    outcome = cli(command, "--from", logs, *own, *["-v"] * (command == "check"))
    assert "display dcb pfc" in outcome.out + outcome.err
    assert outcome.code == 0


@pytest.mark.parametrize(
    ("words", "call"),
    [
        (["history"], lambda site: fabric.history(site).document),
        (["explain", "--dscp", "24"], lambda site: fabric.explain_dscp(site, 24).document),
        (["ncd", "gpu01", "gpu04"], lambda site: fabric.ncd(site, ["gpu01", "gpu04"]).content),
        (["topology"], lambda site: fabric.topology(site).content),
        (
            ["place", "--order", "gpu04,gpu01"],
            lambda site: fabric.place(site, order=["gpu04", "gpu01"]).content,
        ),
    ],
)
def test_a_function_prints_nothing_and_gives_the_values_of_its_command(cli, site, capsys, words, call):
    values = json.loads(json.dumps(call(site)))
    assert capsys.readouterr() == ("", "")
    assert values and values.items() <= json.loads(cli(*words, "-i", EXAMPLE, "--format", "json").out).items()


@pytest.mark.parametrize(
    "call",
    [
        lambda site: fabric.topology(site, format="pdf"),
        lambda site: fabric.place(site, 2, slots=0),
        lambda site: fabric.link_plan(site, duration=1),
        lambda site: fabric.watch(site, interval=0),
        lambda site: fabric.job(site, hardware="a900"),
        lambda site: fabric.pin(launcher="mpich"),
        lambda site: fabric.speedup(single=1, total=2, nodes=0),
    ],
)
def test_a_function_refuses_what_its_command_would(site, call):
    with pytest.raises(fabric.InputError, match="cannot be"):
        call(site)
