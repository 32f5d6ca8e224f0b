"""What every command has in common."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import fabric
from fabric.cli.main import COMMANDS, build_app
from fabric.findings import Finding, Verdict
from fabric.site.load import load_site
from tests.support.sites import EXAMPLE

FABRICC = Path(sys.executable).with_name("fabricc")


def leaves():
    for name, command in typer.main.get_command(build_app()).commands.items():
        yield from (
            (f"{name} {inner}" for inner in command.commands) if hasattr(command, "commands") else [name]
        )


@pytest.mark.parametrize("command", list(leaves()))
def test_each_command_has_an_example(cli, command):
    outcome = cli(*command.split(), "--help")
    assert outcome.code == 0
    assert f"fabricc {command}" in " ".join(outcome.out.partition("\n")[2].split())


def test_help_groups_the_commands_and_loads_no_heavy_library():
    script = "import sys; from fabric.cli.main import run; run(['--help']); print(*sys.modules)"
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert all(f"\n{job}:\n" in out for job in COMMANDS)
    assert {"asyncssh", "jinja2", "netmiko", "nornir", "paramiko", "pydantic", "rich"}.isdisjoint(out.split())


def test_version(cli):
    assert cli("--version") == (0, f"fabricc {fabric.__version__}\n", "")


@pytest.mark.parametrize(
    ("typed", "offered"), [("fabricc ver", "verify"), ("fabricc apply --dry", "--dry-run")]
)
def test_bash_completion(typed, offered):
    asked = {"_FABRICC_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    done = subprocess.run([FABRICC], env=os.environ | asked, capture_output=True, text=True)
    assert done.stdout.split() == [offered]


@pytest.mark.parametrize("command", ["compile", "check"])
def test_a_closed_pipe_is_silent(command):
    read, write = os.pipe()
    os.close(read)
    done = subprocess.run([FABRICC, command, "-i", EXAMPLE], stdout=write, stderr=subprocess.PIPE, text=True)
    os.close(write)
    assert done.stderr == ""


def test_no_color(cli, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "32m" in cli("check", "-i", EXAMPLE).out
    monkeypatch.setenv("NO_COLOR", "1")
    assert "32m" not in cli("check", "-i", EXAMPLE).out


def test_a_name_that_the_locale_lacks_is_escaped(tmp_path):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    (tmp_path / "lldp.txt").write_text(
        "Local Interface  Exptime(s) Neighbor Interface  Neighbor Device\n100GE1/0/1  120  eth2  服务器\n"
    )
    command = [FABRICC, "parse", "display lldp neighbor brief", tmp_path / "lldp.txt"]
    done = subprocess.run(command, env=ascii_only, capture_output=True, text=True)
    assert (done.returncode, "\\u670d" in done.stdout) == (0, True)


def options_of(command):
    found = typer.main.get_command(build_app(command.split()[0]))
    for word in command.split():
        found = found.commands[word]
    return {flag: option for option in found.params for flag in option.opts}


NEEDED = {
    "parse": ["display dcb pfc", "absent.txt"],
    "link report": ["absent"],
    "diagnose": ["putty.log"],
    **{command: ["Spine1"] for command in ("drain", "undrain", "reboot")},
    "job": [
        *("--name=a", "--framework=pytorch", "--image=b", "--nfs-server=c", "--script=d"),
        *("--code-path=/a", "--data-path=/b", "--output-path=/c"),
    ],
}
FOLDERS = {"collect", "import", "lab up"}


@pytest.mark.parametrize(
    "command", [each for each in leaves() if "--output" in options_of(each) and each not in FOLDERS]
)
def test_an_ending_that_cannot_be_written_is_refused_before_any_work(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*command.split(), *NEEDED.get(command, ()), "-o", "result.PDF")
    assert (outcome.code, outcome.out, list(tmp_path.iterdir())) == (2, "", [])
    assert "cannot write a `.PDF` file" in outcome.err


@pytest.mark.parametrize(
    ("command", "name", "start"),
    [
        ("diff", "x.html", "<!doctype html>"),
        ("diff", "x.md", "# "),
        ("diff", "x.json", "{"),
        ("diff", "change", "{"),
        ("diff --format markdown", "x.html", "# "),
        ("compile", "x.json", "{"),
        ("ncd", "x.json", "{"),
        ("place --nodes 2", "x.json", "{"),
        ("history", "x.json", "{"),
        ("nic env", "x.json", "{"),
        ("nic env", "nccl.conf", "export "),
        ("topology", "x.svg", "<svg"),
        ("topology", "x.yaml", "apiVersion"),
        ("check", "x.xml", "<?xml"),
    ],
)
def test_the_ending_chooses_the_format(cli, tmp_path, command, name, start):
    for host in load_site(EXAMPLE).switches:
        (tmp_path / f"{host}.cfg").write_text(f"#\nsysname {host}\n#\nreturn\n")
    source = ["--from", tmp_path] * command.startswith("diff")
    cli(*command.split(), *source, "-i", EXAMPLE, "-o", tmp_path / name)
    assert (tmp_path / name).read_text().removeprefix("---\n").startswith(start)


def in_shell(script, *words):
    return subprocess.run(["sh", "-c", script, *map(str, words)], capture_output=True, text=True)


@pytest.mark.parametrize(
    "line", ["--help >/dev/full", "--version >&-", "schema -o /dev/full", 'check -i "$1" >/dev/full']
)
def test_a_result_that_cannot_be_written_is_an_error(line):
    done = in_shell(f'"$0" {line}', FABRICC, EXAMPLE)
    assert (done.returncode, done.stderr.startswith("error[invalid-input]: cannot write")) == (2, True)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("broken", ["2>/dev/full", "<&- >&- 2>&-"])
def test_a_message_that_cannot_be_written_leaves_the_exit_code(broken):
    assert in_shell(f'"$0" nonsense {broken}', FABRICC).returncode == 2


A_CHANGE = """
import sys, typer
from pathlib import Path
from fabric.cli import output, streams
from fabric.findings import Finding, Verdict
from fabric.report.document import Report

def change(target: Path = None):
    output.confirm("Change?", yes=True)
    verdict = Verdict.of([Finding("unreachable", "unknown", "no answer")])
    output.Reporting("text", target).finish(Report("apply", verdict))

streams.guard()
typer.run(change)
"""


@pytest.mark.parametrize("broken", ["--target /dev/full", ">/dev/full", ">&-", ">/dev/full 2>&1"])
def test_the_outcome_of_a_change_survives_a_failed_write(broken):
    done = in_shell(f'"$0" -c "$1" {broken}', sys.executable, A_CHANGE)
    assert (done.returncode, "apply: unknown" in done.stderr) == (3, "2>&1" not in broken)


WITHOUT_FINDINGS = {
    *("init", "explain", "schema", "history", "parse", "pin"),
    *("lab up", "nic compile", "nic env", "link plan"),
}


def test_each_command_that_gives_findings_takes_fail_on():
    lacking = {command for command in leaves() if "--fail-on" not in options_of(command)}
    assert lacking <= WITHOUT_FINDINGS


@pytest.mark.parametrize("command", ["topology", "ncd", "place --nodes 9", "compile", "diff"])
def test_fail_on_changes_the_exit_code_only(cli, monkeypatch, tmp_path, command):
    warning, merge = Finding("link-degraded", "warning", "the light is low"), Verdict.of
    monkeypatch.setattr(Verdict, "of", lambda results, hosts=(): merge([*results, warning], hosts))
    for host in load_site(EXAMPLE).switches:
        (tmp_path / f"{host}.cfg").write_text(f"#\nsysname {host}\n#\nreturn\n")
    line = [*command.split(), "-i", EXAMPLE, *["--remove", "--from", tmp_path] * (command == "diff")]
    lenient = cli(*line)
    assert (lenient.code, cli(*line, "--fail-on", "warning")) == (0, lenient._replace(code=1))
