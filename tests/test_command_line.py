"""What every command has in common."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import typer

import fabric
from fabric.cli.main import COMMANDS, build_app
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
