import resource
import subprocess
import sys
from pathlib import Path

import pytest
from nornir.core import Nornir
from nornir.core.inventory import Host, Hosts, Inventory
from nornir.plugins.runners import SerialRunner

from fabric.lab.spec import ServerSpec
from fabric.site.model import Server
from fabric.transport import plugin
from fabric.transport.failures import ConnectionLostError, RefusedError, StoppedError
from fabric.transport.shell import shell
from tests.support.lab import lab_of
from tests.support.sites import EXAMPLE
from tests.support.ssh import access_to, bench, eventually


def test_a_host_that_failed_runs_again_on_the_session_that_was_kept(tmp_path):
    with bench(tmp_path, count=2) as two:
        switches = two.site.switches.values()
        with two.fleet() as fleet:
            failed = fleet.run(switches, lambda each: fleet.session(each).run("nonsense"), keep=True)
            again = fleet.run(switches, lambda each: fleet.session(each).prompt.name, keep=True)
        assert [type(result) for result in failed.values()] == [RefusedError] * 2
        assert again == {"Leaf1": "Leaf1", "Leaf2": "Leaf2"}
        assert len(two.events("login")) == 2
        assert eventually(lambda: two.service.connections == 0)


def test_sessions_are_kept_only_while_open_files_last(tmp_path, monkeypatch):
    with bench(tmp_path, count=8) as many:
        monkeypatch.setattr(resource, "getrlimit", lambda _: (73, 73))
        with many.fleet(workers=2) as fleet:
            results = fleet.run(many.site.switches.values(), lambda each: fleet.session(each).name, keep=True)
            assert list(results) == list(results.values())
            assert eventually(lambda: many.service.connections == 3)


def test_after_a_stop_no_task_starts(tmp_path):
    with bench(tmp_path, count=2) as two, two.fleet(workers=1) as fleet:
        switches = two.site.switches.values()
        first, second = fleet.run(switches, lambda _: fleet.stop.set()).values()
        assert (first, type(second)) == (None, StoppedError)


def test_a_bug_in_a_task_is_raised_and_not_turned_into_a_result(tmp_path):
    with bench(tmp_path) as one, one.fleet() as fleet, pytest.raises(ZeroDivisionError):
        fleet.run([one.switch], lambda _: 1 / 0)


def test_the_plugin_serves_a_plain_nornir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with bench(tmp_path) as one:
        access = one.switch.access
        host = Host("Leaf1", access.hostname, access.port, access.username, access.password)
        with Nornir(Inventory(Hosts(Leaf1=host)), runner=SerialRunner()) as nornir:
            result = nornir.run(
                lambda task: task.host.get_connection(plugin.NAME, None).display("display version")
            )
    assert "CE8861" in result["Leaf1"].result


def test_a_server_gives_status_and_both_streams_or_a_lost_connection(tmp_path):
    def handler(command, stdin):
        eventually(lambda: command != "hang", seconds=1)
        return f"{command}: {stdin}", "e" * 3_000_000, 4

    with bench(tmp_path, servers=[ServerSpec("gpu01", handler)]) as one, one.fleet() as fleet:
        server = Server("gpu01", access=access_to(one.service, "gpu01"))
        with shell(fleet, server) as remote:
            status, out, err = remote.run("cat", "text")
            assert (status, out, len(err)) == (4, "cat: text", 3_000_000)
            with pytest.raises(ConnectionLostError, match=r"no result within 0\.2 s"):
                remote.run("hang", timeout=0.2)


def test_collect_saves_the_others_names_the_unreachable_and_is_quiet(tmp_path):
    faults = ["unreachable:Leaf2", "vty-full:Leaf3"]
    with lab_of(EXAMPLE, tmp_path / "lab", faults=faults) as running:
        command = [sys.executable, "-m", "fabric", "collect", "-i", running.inventory, "-o", "snapshot"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        sent = {line.split()[0] for name in ("Leaf1", "Spine1") for line in running.lab.lines(name)}
        password = running.service.password
    assert (done.returncode, done.stderr) == (3, "")
    assert "unreachable: connection refused\n  on: Leaf2" in done.stdout
    assert sent == {"display", "screen-length"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["lab", "snapshot"]
    saved = {path: path.read_text() for path in Path(tmp_path, "snapshot").glob("*/*")}
    assert saved[tmp_path / "snapshot/Leaf1/display_current-configuration.txt"].endswith("return\n")
    assert password not in "".join(saved.values()) + done.stdout
