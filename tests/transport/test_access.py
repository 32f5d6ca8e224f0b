import asyncio
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import asyncssh
import paramiko
import pytest

from tests.support.ssh import bench, eventually

KEY = asyncssh.generate_private_key("ssh-ed25519")
PUBLIC = KEY.export_public_key().decode()


@pytest.fixture
def dot_ssh():
    folder = Path.home() / ".ssh"
    folder.mkdir()
    return folder


@pytest.fixture
def one(tmp_path):
    with bench(tmp_path, keys=[PUBLIC]) as running:
        yield running


def failure(running, **options):
    return running.failures(**options)["Leaf1"]


@contextmanager
def ssh_server(server=asyncssh.SSHServer, **options):
    """On loopback, with KEY as its host key. Yields its port."""
    loop = asyncio.new_event_loop()

    async def listen():
        return await asyncssh.listen("127.0.0.1", 0, server_factory=server, server_host_keys=[KEY], **options)

    acceptor = loop.run_until_complete(listen())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield acceptor.get_port()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        acceptor.close()
        loop.run_until_complete(asyncio.sleep(0.05))
        loop.close()


def test_an_unknown_host_key_gets_no_password_until_it_is_accepted(one, tmp_path):
    (tmp_path / "known_hosts").write_text("# ours, with no final newline")
    assert "--accept-new-host-keys" in failure(one).help
    assert not one.events("login")
    assert failure(one, accept_new_host_keys=True) is None
    assert (tmp_path / "known_hosts").read_text().split("\n", 1)[1] == one.service.known_hosts()
    assert failure(one) is None


def test_a_changed_host_key_is_refused_even_when_new_ones_are_accepted(one, tmp_path):
    (tmp_path / "known_hosts").write_text(f"\n[127.0.0.1]:{one.switch.access.port} {PUBLIC}")
    found = failure(one, accept_new_host_keys=True)
    assert "has changed" in found.message
    assert found.source.line == 2
    assert not one.events("login")


def test_a_revoked_host_key_is_refused(one, dot_ssh):
    (dot_ssh / "known_hosts").write_text(f"@revoked * {one.service.known_hosts().split(' ', 1)[1]}")
    assert "revoked" in failure(one).message


@pytest.mark.parametrize(
    ("spell", "encoding"),
    [
        (paramiko.HostKeys.hash_host, "utf-8"),
        (lambda name: "other,[127.0.0.?]:*", "utf-8"),
        (lambda name: f"other,{name}", "utf-8-sig"),
        (str, "utf-16"),
    ],
)
def test_the_users_own_known_hosts_count(one, tmp_path, dot_ssh, spell, encoding):
    (tmp_path / "known_hosts").unlink()
    name, key = one.service.known_hosts().split(" ", 1)
    (dot_ssh / "known_hosts").write_text(f"{spell(name)} {key}junk\n|1|x y z\n", encoding, newline="\r\n")
    assert failure(one) is None


def test_a_wrong_password_costs_one_attempt_on_at_most_three_switches(tmp_path):
    with bench(tmp_path, count=12, latency_ms=5) as many:
        failures = many.with_access(password="wrong").failures()
        tried = [event["switch"] for event in many.events("login")]
    assert len(tried) == len(set(tried)) == 3
    assert {name for name, found in failures.items() if "was refused" in found.message} == set(tried)
    assert sum("not tried" in found.message for found in failures.values()) == 9


def test_one_switch_that_refuses_stops_nobody_and_is_never_asked_again(tmp_path):
    with bench(tmp_path, count=6, faults=["wrong-password:Leaf1"]) as many, many.fleet() as fleet:
        for _ in range(2):
            results = fleet.run(
                many.site.switches.values(), lambda each: fleet.reconnect(each, 5).prompt.name
            )
            assert "was refused" in str(results.pop("Leaf1"))
            assert list(results) == list(results.values())
        assert [event["switch"] for event in many.events("login")].count("Leaf1") == 1


def test_credentials_come_from_the_environment(one, monkeypatch):
    monkeypatch.setenv("FABRICC_USERNAME", one.service.username)
    monkeypatch.setenv("FABRICC_PASSWORD", one.service.password)
    assert failure(one.with_access(username=None, password=None)) is None


def test_a_missing_password_is_asked_for_once_or_explained(tmp_path):
    with bench(tmp_path, count=4) as many:
        many, asked = many.with_access(password=None), []
        assert "FABRICC_PASSWORD" in failure(many).help
        failures = many.failures(
            ask_password=lambda question: asked.append(question) or many.service.password
        )
    assert not any(failures.values())
    assert asked == ["Password for lab"]


def test_ctrl_c_at_the_password_question_ends_the_run(tmp_path):
    def interrupted(_):
        assert threading.current_thread() is threading.main_thread()
        raise KeyboardInterrupt

    with bench(tmp_path, count=4) as many:
        with pytest.raises(KeyboardInterrupt):
            many.with_access(password=None).failures(ask_password=interrupted)
        assert eventually(lambda: not any("PoolExecutor" in each.name for each in threading.enumerate()))
        assert not many.events("login")


def test_address_port_user_and_key_come_from_the_ssh_configuration(one, dot_ssh):
    KEY.write_private_key(dot_ssh / "fabric")
    (dot_ssh / "config").write_text("Include *.conf\nHost *\n User other\n")
    (dot_ssh / "fabric.conf").write_text(
        f"Host localhost\n HostName 127.0.0.1\n Port {one.switch.access.port}\n User lab\n"
        " IdentityFile ~/.ssh/fabric\n"
    )
    assert failure(one.with_access(hostname="localhost", port=None, username=None, password=None)) is None
    assert {event["method"] for event in one.events("login")} == {"key"}


def test_a_locked_key_file_opens_with_its_passphrase(one, dot_ssh):
    KEY.write_private_key(dot_ssh / "locked", passphrase="open sesame", rounds=1, ignore_few_rounds=True)
    extras = {"key_file": str(dot_ssh / "locked")}
    assert "no key was accepted" in failure(one.with_access(password=None, extras=extras)).message
    assert failure(one.with_access(password=None, extras=extras | {"passphrase": "open sesame"})) is None


def test_a_broken_ssh_configuration_is_named(one, dot_ssh):
    (dot_ssh / "config").write_text("Host\n")
    assert "cannot use the SSH configuration" in failure(one).message


@pytest.mark.skipif(not shutil.which("ssh-agent"), reason="OpenSSH's agent is not installed")
def test_the_agent_logs_in(one, tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("a") / "s"
    monkeypatch.setenv("SSH_AUTH_SOCK", str(path))
    with subprocess.Popen(["ssh-agent", "-D", "-a", path], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", "-q", "-"], input=KEY.export_private_key(), check=True)
            assert failure(one.with_access(password=None)) is None
        finally:
            agent.kill()


def test_one_connection_to_a_jump_host_serves_every_switch(tmp_path, dot_ssh):
    logins, forwarded = [], []

    class Bastion(asyncssh.SSHServer):
        def auth_completed(self):
            logins.append(self)

        def connection_requested(self, host, port, *_):
            forwarded.append(port)
            return host == "127.0.0.1" and port in many.service.ports.values()

    KEY.write_private_key(dot_ssh / "id_ed25519")
    keys = asyncssh.import_authorized_keys(PUBLIC)
    with (
        bench(tmp_path, count=4, faults=["unreachable:Leaf4"]) as many,
        ssh_server(Bastion, authorized_client_keys=keys) as port,
    ):
        (dot_ssh / "config").write_text(
            f"Host localhost\n HostName 127.0.0.1\nHost 127.0.0.1\n ProxyJump ops@localhost:{port}\n"
        )
        assert "jump host `127.0.0.1`: the host key is not known" in failure(many).message
        failures = many.failures(accept_new_host_keys=True)
        assert "unreachable" in failures.pop("Leaf4").message
        assert not any(failures.values())
        assert (len(logins), sorted(forwarded)) == (1, sorted(many.service.ports.values()))
        assert eventually(lambda: many.service.connections == 0)


def test_a_proxy_command_carries_the_connection(one, dot_ssh):
    (dot_ssh / "relay.py").write_text(
        "import os, select, socket, sys\n"
        "peer = socket.create_connection((sys.argv[1], int(sys.argv[2]))).detach()\n"
        "open(sys.argv[0] + '.ran', 'w')\n"
        "while data := os.read(source := select.select([0, peer], [], [])[0][0], 4096):\n"
        "    os.write(1 if source else peer, data)\n"
    )
    (dot_ssh / "config").write_text(f"ProxyCommand {sys.executable} {dot_ssh / 'relay.py'} %h %p\n")
    assert failure(one) is None
    assert (dot_ssh / "relay.py.ran").exists()
    assert eventually(lambda: one.service.connections == 0)


def test_a_hostname_never_reaches_a_shell(one, dot_ssh):
    (dot_ssh / "config").write_text("ProxyCommand true %h\n")
    assert "is no host name" in failure(one.with_access(hostname=f"a$(touch {dot_ssh}/ran)")).message
    assert not (dot_ssh / "ran").exists()


def test_no_common_algorithm_names_the_remedies(one):
    with ssh_server(kex_algs=["diffie-hellman-group18-sha512"]) as port:
        found = failure(one.with_access(port=port))
    assert "no SSH algorithm in common" in found.message
    assert "ssh server key-exchange" in found.help


@pytest.mark.parametrize(
    ("fault", "words"), [("password-change", "log in once by hand"), ("vty-full", "VTY lines")]
)
def test_a_login_that_is_cut_short_is_explained(one, fault, words):
    one.add_fault(fault)
    assert words in failure(one).help


def test_dead_switches_are_named_and_hold_nobody_up(tmp_path):
    faults = ["silent:Leaf1", "silent:Leaf2", "silent:Leaf3", "unreachable:Leaf4"]
    with bench(tmp_path, count=5, faults=faults) as many, many.fleet(timeout=2) as fleet:
        order = []
        results = fleet.run(many.site.switches.values(), lambda each: fleet.session(each).name, order.append)
    assert set(order[:2]) == {"Leaf4", "Leaf5"}
    assert [str(result) for result in results.values()] == [
        *["unreachable: no answer within 2 s"] * 3,
        "unreachable: connection refused",
        "Leaf5",
    ]
