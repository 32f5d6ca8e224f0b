"""The lab as SSH clients see it."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import netmiko
import paramiko
import pytest

from fabric.lab.network import Lab
from fabric.lab.spec import ServerSpec, SwitchSpec, options_from
from fabric.lab.ssh import serve
from fabric.lab.sshlib import asyncssh
from fabric.site.load import load_site
from tests.support.lab import lab_of, vendor_lines

EXAMPLE = Path(__file__).parents[2] / "inventory"


@contextmanager
def served(*faults, keys=(), **options):
    server = ServerSpec("gpu", lambda command, stdin: (stdin.upper(), command, 3))
    lab = Lab([SwitchSpec("leaf")], servers=[server], options=options_from(faults, **options))
    with serve(lab, keys) as service:
        yield service


@contextmanager
def connected(service, host="leaf", password=None):
    with (
        socket.create_connection(("127.0.0.1", service.ports[host])) as link,
        paramiko.Transport(link) as ssh,
    ):
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        ssh.connect(username=service.username, password=password or service.password)
        yield ssh


class Shell:
    def __init__(self, ssh, width=200):
        self.channel = ssh.open_session()
        self.channel.get_pty(width=width)
        self.channel.settimeout(10)
        self.channel.invoke_shell()

    def until(self, ending, send=""):
        """What arrives, up to the ending or until the connection closes."""
        self.channel.sendall(send)
        text = ""
        while not text.endswith(ending) and (data := self.channel.recv(65536)):
            text += data.decode()
        return text


@contextmanager
def shell_of(*faults, width=200, **options):
    with served(*faults, **options) as service, connected(service) as ssh:
        shell = Shell(ssh, width)
        shell.until("<HUAWEI>")
        yield shell


def test_stock_netmiko_types_the_vendors_sequence(cli, tmp_path):
    def type_lines(connection, lines):
        for line in ["system-view", *lines, "return"]:
            assert "Error" not in connection.send_command(line, expect_string=r"[>\]]$")

    before, after = vendor_lines()
    with lab_of(EXAMPLE, tmp_path, time_scale=100) as running:
        service, leaf = running.service, running.lab.switches["Leaf1"]
        login = {"device_type": "huawei_vrpv8", "host": "127.0.0.1", "port": service.ports["Leaf1"]}
        login |= {"username": service.username, "password": service.password, "ssh_strict": True}
        login |= {"alt_host_keys": True, "alt_key_file": str(tmp_path / "known_hosts")}
        first = netmiko.ConnectHandler(**login)
        type_lines(first, before)
        first.send_command("save", expect_string="Y/N")
        assert "successfully" in first.send_command("y", expect_string="<Leaf1>")
        first.send_command("reboot", expect_string="Y/N")
        first.write_channel("y\n")
        while first.remote_conn.transport.is_active():
            time.sleep(0.01)
        first.paramiko_cleanup()
        running.lab.advance(5)
        second = netmiko.ConnectHandler(**login)
        type_lines(second, after)
        assert "6(D)" in second.send_command("display dcb pfc buffer interface 100ge1/0/1")
        assert "*4" in second.send_command("display ai-ecn calculated state interface 100ge 1/0/1")
        second.paramiko_cleanup()
        assert cli("diff", "-i", tmp_path, "--limit", "Leaf1")[:2] == (0, "")
        assert cli("verify", "-i", tmp_path, "--limit", "Leaf1").code == 0
    assert leaf.configuration().count("qos queue 4 drr weight 65") == 6


@pytest.mark.skipif(not shutil.which("ssh"), reason="OpenSSH is not installed")
def test_openssh_logs_in_with_a_key(tmp_path):
    key = asyncssh.generate_private_key("ssh-ed25519")
    key.write_private_key(tmp_path / "key")
    (tmp_path / "key").chmod(0o600)
    with served(keys=[key.export_public_key().decode()]) as service:
        (tmp_path / "known").write_text(service.known_hosts())
        command = ["ssh", "-tt", "-F", "none", "-i", tmp_path / "key", "-p", str(service.ports["leaf"])]
        command += [f"-oUserKnownHostsFile={tmp_path / 'known'}", "-oBatchMode=yes", "lab@127.0.0.1"]
        typed = b"sys\rsysname X\x7fLeaf\rcommit\r\x1aquit\r"
        done = subprocess.run(command, input=typed, capture_output=True, timeout=20)
    assert done.returncode == 0, done.stderr
    assert b"\r\n<Leaf>quit" in done.stdout
    assert [event["method"] for event in service.lab.events if event["event"] == "login"] == ["key"]


def test_the_wire_has_echo_output_an_empty_line_and_the_prompt():
    with shell_of() as shell:
        assert shell.until("[~HUAWEI]", "system-view\r\n") == (
            "system-view\r\nEnter system view, return user view with return command.\r\n\r\n[~HUAWEI]"
        )
        assert "  pfc\r\n" in shell.until("[~HUAWEI]dcb ", "dcb ?")


def test_the_echo_is_marked_at_the_margin():
    with shell_of(width=20) as shell:
        assert shell.until("<HUAWEI>", "display clock\n").startswith("display cloc \x1b[1Dk\r\n")


@pytest.mark.parametrize("faults", [(), ("pager",)])
def test_paging(faults):
    more, show = "  ---- More ----", "display current-configuration\n"
    with shell_of(*faults) as shell:
        assert shell.until(more, show).count("\n") == 25
        assert shell.until(more, " ").startswith(f"\x1b[16D{' ' * 16}\x1b[16D")
        assert "return" not in shell.until("<HUAWEI>", "q")
        shell.until("<HUAWEI>", "screen-length 0 temporary\n")
        assert shell.until((more, "<HUAWEI>"), show).endswith(more) == bool(faults)


def test_a_log_line_splits_the_echo():
    with shell_of("log") as shell:
        text = shell.until("UTC\r\n\r\n<HUAWEI>", "display clock\n")
    assert re.match(r"displa\r\n.* %%01RM/4/.*\r\n<HUAWEI>display clock\r\n", text)


def test_fragments_carry_the_same_text():
    with shell_of() as plain, shell_of("fragments") as crumbled:
        whole = plain.until("<HUAWEI>", "display device\n")
        assert crumbled.until("<HUAWEI>", "display device\n") == whole


def test_a_hang_is_silent_or_late():
    with shell_of("hang,line=1,seconds=0.05", "hang,line=2") as shell:
        assert shell.until("[~HUAWEI]", "system-view\n")
        assert shell.until("\r\n", "quit\n") == "quit\r\n"
        shell.channel.settimeout(0.2)
        with pytest.raises(TimeoutError):
            shell.until("<HUAWEI>")


def test_a_drop_closes_the_connection():
    with shell_of("drop-after") as shell:
        assert "[~HUAWEI]" not in shell.until("[~HUAWEI]", "system-view\n")


@pytest.mark.parametrize(("fault", "gets_in"), [("login-question", True), ("password-change", False)])
def test_login_questions(fault, gets_in):
    with served(fault, "banner") as service, connected(service) as ssh:
        shell = Shell(ssh)
        assert "only>\r\n" in shell.until("Change now? [Y/N]:")
        assert shell.until("<HUAWEI>", "n\n").endswith("<HUAWEI>") == gets_in


def test_full_vty_lines_close_before_the_prompt():
    with served("vty-full") as service, connected(service) as ssh:
        try:
            text = Shell(ssh).channel.recv(100)
        except (paramiko.SSHException, EOFError):  # the close may overtake the shell's start
            text = b""
    assert text == b""


@pytest.mark.parametrize(("faults", "password"), [((), "wrong"), (("wrong-password",), None)])
def test_a_refused_password_is_recorded_but_not_kept(faults, password):
    with (
        served(*faults) as service,
        pytest.raises(paramiko.AuthenticationException),
        connected(service, password=password),
    ):
        pass
    assert [event["accepted"] for event in service.lab.events] == [False]
    assert (password or service.password) not in json.dumps(service.lab.events)


def test_unreachable_and_silent_switches():
    with served("unreachable:leaf", "silent:gpu") as service:
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", service.ports["leaf"]))
        with (
            socket.create_connection(("127.0.0.1", service.ports["gpu"]), 0.2) as link,
            pytest.raises(TimeoutError),
        ):
            link.recv(1)
        service.lab.clear_faults()
        with connected(service) as ssh:
            assert ssh.is_authenticated()


def test_latency_delays_each_reply():
    with shell_of(latency_ms=30) as shell:
        start = time.monotonic()
        shell.until("[~HUAWEI]", "system-view\n")
        assert time.monotonic() - start >= 0.029


def test_a_server_runs_its_handler():
    with served() as service, connected(service, "gpu") as ssh:
        channel = ssh.open_session()
        channel.exec_command("sh -s")
        channel.sendall(b"input")
        channel.shutdown_write()
        assert (channel.recv_exit_status(), channel.recv(99), channel.recv_stderr(99)) == (
            3,
            b"INPUT",
            b"sh -s",
        )


def test_the_written_inventory_is_the_site_on_loopback(tmp_path):
    original = load_site(EXAMPLE)
    with lab_of(original, tmp_path, limit="leaf,gpu01") as running:
        twin, service = load_site(tmp_path), running.service
    assert list(service.ports) == ["Leaf1", "Leaf2", "Leaf3", "gpu01"]
    assert twin.plan == original.plan
    assert [link[:4] for link in twin.links] == [link[:4] for link in original.links]
    for name, host in {**twin.switches, **twin.servers}.items():
        assert host.access.hostname == "127.0.0.1"
        assert host.access.port == service.ports.get(name, service.closed_port)
        assert host.groups == {**original.switches, **original.servers}[name].groups
    for path in tmp_path.iterdir():
        assert "192.0.2." not in path.read_text()
        assert service.password not in path.read_text() or path.stat().st_mode & 0o777 == 0o600


def test_lab_up_serves_backups_until_it_is_stopped(tmp_path):
    backup = Lab([SwitchSpec("old", configuration="sysname Leaf1")]).switches["old"].configuration()
    (tmp_path / "Leaf1.cfg").write_text(backup)
    command = [sys.executable, "-m", "fabric", "lab", "up", "-i", EXAMPLE, "-o", tmp_path / "lab"]
    with subprocess.Popen([*command, "--from", tmp_path, "--limit", "Leaf1"], stdout=subprocess.PIPE) as lab:
        try:
            assert lab.stdout.readline().startswith(b"ready")
            access = load_site(tmp_path / "lab").switches["Leaf1"].access
            with paramiko.Transport((access.hostname, access.port)) as ssh:
                ssh.connect(username=access.username, password=access.password)
                assert Shell(ssh).until(">").endswith("<Leaf1>")
        finally:
            lab.send_signal(signal.SIGTERM)
    assert lab.returncode == 0
    record = [json.loads(line) for line in (tmp_path / "lab" / "record.jsonl").read_text().splitlines()]
    assert [event["event"] for event in record] == ["login", "logout"]


@pytest.mark.parametrize(
    ("arguments", "code", "says"),
    [
        (["--reading", "psychic"], 2, "priority-3-survives"),
        (["--fault", "melt"], 2, "drop-after"),
        (["--scenario", "flood"], 2, "storm"),
        (["--limit", "nobody"], 2, "matches no host"),
        (["--time-scale", "inf"], 2, "out of range"),
        (["-o", EXAMPLE], 2, "already holds an inventory"),
        (["--from", EXAMPLE], 3, "Leaf1"),
    ],
)
def test_lab_up_explains_wrong_usage(cli, tmp_path, arguments, code, says):
    outcome = cli("lab", "up", "-i", EXAMPLE, "-o", tmp_path / "lab", *arguments)
    assert outcome.code == code
    assert says in outcome.err
    assert not (tmp_path / "lab").exists()
