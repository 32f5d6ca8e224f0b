import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from fabric.lab.faults import Fault
from fabric.lab.scenarios import play
from fabric.observe.recording import Recorder
from fabric.observe.watch import listening, metrics, parse_address, rounds
from fabric.site.load import load_site
from fabric.transport.options import Options
from tests.support.lab import lab_of
from tests.support.observed import Fabric
from tests.support.sites import EXAMPLE
from tests.support.ssh import eventually

needs_promtool = pytest.mark.skipif(not shutil.which("promtool"), reason="promtool is not on the PATH")


@pytest.fixture(scope="module")
def backups():
    return {name: switch.configuration() for name, switch in Fabric(load_site(EXAMPLE)).lab.switches.items()}


@pytest.fixture
def running(tmp_path, backups):
    with lab_of(EXAMPLE, tmp_path / "lab", backups) as running:
        yield running


@pytest.fixture
def watched(running):
    site = load_site(running.inventory)
    with closing(rounds(site, site.select_switches(), Options(timeout=10), 0.01)) as each:
        yield each


def promtool(*arguments, text=""):
    done = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def scrape(url):
    with build_opener(ProxyHandler({})).open(url, timeout=10) as reply:
        return reply.read().decode()


def test_rounds_share_one_login_change_nothing_and_outlive_a_switch(running, watched):
    lab = running.lab
    assert next(watched).report.verdict.status == "pass"
    lab.add_fault(Fault("unreachable", "Leaf2"))
    assert eventually(lambda: running.service.connections == 3)
    away = metrics(next(watched), 30)
    assert 'fabricc_switch_up{host="Leaf2"} 0' in away
    assert 'fabricc_status{status="unknown"} 1' in away
    assert 'frames_total{host="Leaf1"' in away
    assert 'frames_total{host="Leaf2"' not in away
    lab.clear_faults()
    assert all(next(watched).reached.values())
    assert next(watched).report.verdict.status == "pass"
    logins = [event["switch"] for event in lab.events if event["event"] == "login"]
    assert sorted(logins) == ["Leaf1", "Leaf2", "Leaf2", "Leaf3", "Spine1"]
    assert {line.split()[0] for name in lab.switches for line in lab.lines(name)} == {
        "display",
        "screen-length",
    }
    watched.close()
    assert eventually(lambda: running.service.connections == 0)


@needs_promtool
def test_promtool_accepts_a_storms_metrics_and_the_rules_fire_on_them(running, watched, cli, tmp_path):
    (origin,) = play(running.lab, "storm")
    running.lab.advance(300)
    next(watched)
    running.lab.advance(300)
    text = metrics(next(watched), 30)
    promtool("check", "metrics", text=text)
    (tmp_path / "rules.yml").write_text(cli("watch", "--rules").out)
    promtool("check", "rules", tmp_path / "rules.yml")
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#"]
    fired = f'count(ALERTS{{alertname="FabricPauseStorm",host="{origin.switch}",port="{origin.port}"}})'
    case = {
        "interval": "1m",
        "input_series": [{"series": series, "values": f"{value}+0x2"} for series, value in samples],
        "promql_expr_test": [
            {"expr": fired, "eval_time": "1m", "exp_samples": [{"labels": "{}", "value": 1}]}
        ],
    }
    untraced = json.loads(json.dumps(case).replace("stuck-nic", "untraced"))
    tests = {"rule_files": ["rules.yml"], "tests": [case, untraced]}
    (tmp_path / "test.yml").write_text(yaml.safe_dump(tests))
    promtool("test", "rules", tmp_path / "test.yml")


@needs_promtool
def test_every_series_that_the_alerts_and_the_dashboard_ask_for_is_exported(running, watched, cli, tmp_path):
    (dirty,) = play(running.lab, "dirty-optic")
    running.lab.switches[dirty.switch].history.dim[dirty.port] = (1, 20)
    next(watched)
    running.lab.advance(300)
    text = metrics(next(watched)._replace(recorder=Recorder(tmp_path / "db", 1)), 30)
    promtool("check", "metrics", text=text)
    rules, dashboard = cli("watch", "--rules").out, cli("watch", "--dashboard").out
    asked, exported = (set(re.findall(r"fabricc_\w+", each)) for each in (rules + dashboard, text))
    assert asked - exported <= {"fabricc_storm_stalled_servers"}  # only in a storm

    queries = [
        panel["targets"][0]["expr"].replace("$host", ".+") for panel in json.loads(dashboard)["panels"]
    ]
    panels = [{"record": f"panel{number}", "expr": query} for number, query in enumerate(queries)]
    groups = [*yaml.safe_load(rules)["groups"], {"name": "panels", "rules": panels}]
    (tmp_path / "rules.yml").write_text(yaml.safe_dump({"groups": groups}))
    samples = [line.rsplit(" ", 1) for line in text.splitlines() if line[0] != "#"]
    series = [{"series": s, "values": f"{v}+{v if '_total' in s else 0}x20"} for s, v in samples]
    fired = (
        'count by (host, port) (ALERTS{alertname=~"FabricLinkErrors|FabricLightLow", alertstate="firing"})'
    )
    both = [{"labels": f'{{host="{dirty.switch}", port="{dirty.port}"}}', "value": 2}]
    checks = [{"expr": fired, "eval_time": "20m", "exp_samples": both}]
    tests = [{"interval": "1m", "input_series": series, "promql_expr_test": checks}]
    (tmp_path / "test.yml").write_text(yaml.safe_dump({"rule_files": ["rules.yml"], "tests": tests}))
    promtool("test", "rules", tmp_path / "test.yml")


def test_the_endpoint_serves_on_loopback_until_interrupted(running):
    command = [sys.executable, "-m", "fabric", "watch", "-i", running.inventory, "--listen", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stderr.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            assert eventually(lambda: 'fabricc_status{status="pass"} 1' in scrape(url))
            process.send_signal(signal.SIGINT)
            assert (process.wait(20), process.stderr.read()) == (0, "")
        finally:
            process.kill()


def test_the_table_and_json_give_one_result_for_each_round(running, cli):
    arguments = ("watch", "-i", running.inventory, "--count", 2, "--interval", 0.01)
    running.lab.add_fault(Fault("unreachable", "Leaf2"))
    table = cli(*arguments)
    rows = [line.split()[:3] for line in table.out.partition("\nSwitch ")[2].splitlines()[1:3]]
    assert (table.code, rows) == (3, [["Leaf2", "unknown", "-"], ["Spine1", "pass", "9/9"]])
    lines = cli(*arguments, "--format", "json").out.splitlines()
    assert [json.loads(line)["status"] for line in lines] == ["unknown"] * 2


def test_a_refused_password_ends_the_watch(running, cli):
    running.lab.add_fault(Fault("wrong-password"))
    outcome = cli("watch", "-i", running.inventory, "--interval", 0.01, "--count", 5)
    assert (outcome.code, "was refused" in outcome.err) == (3, True)
    assert sum(event["event"] == "login" for event in running.lab.events) == 3


def test_an_address_without_a_host_is_loopback():
    assert parse_address("9464") == parse_address(":9464") == ("127.0.0.1", 9464)
    assert parse_address("[::1]:9464") == ("::1", 9464)


def test_a_bad_or_taken_port_is_a_usage_error(running, cli):
    with listening("0", "") as taken:
        for address in ("", "http", "70000", taken.server_address[1]):
            assert cli("watch", "-i", running.inventory, "--listen", address, "--count", 1).code == 2
