"""`apply` against the lab, when all goes well or when it must refuse."""

import json
import stat

import pytest

from fabric.journal.store import exclusive
from fabric.lab.scenarios import play
from fabric.site.clos import Clos, clos_files
from fabric.site.load import load_site
from tests.support.lab import lab_of
from tests.support.rollouts import SWITCHES, backups, bench_of, configured, hardest_plan, plan, settings
from tests.support.sites import EXAMPLE, write_site

QUICK = ("--yes", "--interval", "0.01")
WEIGHT = ["system-view", "port-group all_using", "qos queue 4 drr weight 70", "quit"]


@pytest.fixture
def bench(tmp_path):
    with bench_of(tmp_path, "V300-B") as bench:
        yield bench


def codes(outcome):
    return [finding["code"] for finding in outcome.document["findings"]]


@pytest.mark.parametrize(
    "readings", [(), ("priority-3-survives", "interval-in-system-view", "other-wording")]
)
def test_the_example_from_the_factory_and_back(cli, tmp_path, readings):
    with lab_of(EXAMPLE, tmp_path / "lab", time_scale=20, readings=readings) as running:
        lab, inventory = running.lab, ("-i", running.inventory)
        factory = {name: switch.configuration() for name, switch in lab.switches.items()}
        refused = cli("apply", *inventory, *QUICK, "--allow", "loss")
        assert refused.code == 1
        assert "needs `--allow reboot,outage`" in refused.err
        assert all(f"gpu0{number}" in refused.out for number in range(1, 10))
        assert "system-view" not in lab.lines("Leaf1")

        assert cli("apply", *inventory, *QUICK, "--allow", "reboot,outage").code == 0
        for switch in lab.switches.values():
            assert switch.low_latency_booted
            assert " ai-ecn enable" in switch.saved_configuration()
            assert switch.saved_configuration() == switch.configuration()
        assert cli("verify", *inventory).code == 0

        seen = len(lab.events)
        again = cli("apply", *inventory)
        assert (again.code, again.out.splitlines()[-1]) == (0, "Nothing to change on 4 switches.")
        lines = {event["line"].split()[0] for event in lab.events[seen:] if event["event"] == "line"}
        assert lines == {"display", "screen-length"}

        assert "reboot" in cli("rollback", *inventory, "--yes", "--allow", "loss,outage").err
        assert cli("rollback", *inventory, "--yes", "--allow", "all").code == 0
        assert {name: switch.saved_configuration() for name, switch in lab.switches.items()} == factory


def test_a_stage_is_a_trial_that_is_read_back_and_saving_comes_last(bench):
    assert bench.apply().states == dict.fromkeys(SWITCHES, "changed")
    lines = bench.lab.lines("Leaf1")
    stage = lines[lines.index("system-view") :]
    assert stage[:4] == WEIGHT
    assert stage[4].startswith("commit trial 120 persist ")
    assert "label" not in stage[4]
    assert stage[5] == "display current-configuration"
    assert stage[6].startswith("commit persist ")
    steps = [event["event"] for event in bench.lab.events if event["event"] in ("trial-confirmed", "save")]
    assert steps == ["trial-confirmed"] * 3 + ["save"] * 3


def test_a_weight_changed_behind_its_back_is_all_that_is_repaired(bench):
    bench.replan(plan())
    bench.by_hand("Leaf2", "interface 100GE1/0/2", "qos queue 4 drr weight 9")
    seen = len(bench.lab.events)
    outcome = bench.apply()
    assert outcome.states == {"Leaf1": "unchanged", "Leaf2": "changed", "Spine1": "unchanged"}
    edits = [line for line in bench.typed(seen) if line.startswith(("interface", "port-group", "qos", "dcb"))]
    assert edits == ["interface 100GE1/0/2", "qos queue 4 drr weight 65"]
    assert bench.running() == bench.old


def test_a_dry_run_and_an_unconfirmed_run_send_and_write_nothing(bench):
    dry = bench.run("apply", "--dry-run")
    assert dry.code == 1
    assert dry.document["switches"][0]["stages"][0]["commands"][:4] == WEIGHT
    assert not (bench.inventory / ".fabricc").exists()
    assert bench.run("apply").code == 2
    assert not bench.typed()
    assert not bench.history().runs
    bench.replan(plan())
    assert bench.run("apply", "--dry-run").code == 0


@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("unreachable:Leaf2", 3, "Leaf2"),
        ("low-privilege:Leaf2", 3, "privilege"),
        ("lock:Leaf2", 1, "locked by"),
    ],
)
def test_one_unfit_switch_stops_all_before_the_first_change(bench, fault, code, words):
    bench.fault(fault)
    outcome = bench.apply()
    assert (outcome.code, words in outcome.text, bench.typed()) == (code, True, [])


def test_the_wrong_box_gets_nothing(bench):
    bench.by_hand("Leaf1", "sysname Border7")
    seen = len(bench.lab.events)
    outcome = bench.apply()
    assert (outcome.code, "Border7" in outcome.text, bench.typed(seen)) == (1, True, [])


def test_resume_never_reaches_further_than_the_apply_before_it(bench):
    assert "no run to resume" in bench.apply("--resume").text
    bench.fault("lock:Leaf1")
    assert bench.apply("--limit", "Leaf1").code == 1
    bench.lab.clear_faults()
    assert bench.apply("--resume").states == {"Leaf1": "changed"}
    assert bench.rollback().code == 0
    assert "no run to resume" in bench.apply("--resume").text


def test_two_runs_do_not_overlap(bench):
    with exclusive(bench.inventory / ".fabricc"):
        outcome = bench.apply()
    assert (outcome.code, "another run" in outcome.text, bench.lab.lines("Leaf1")) == (1, True, [])
    assert bench.apply().code == 0


def test_remove_takes_away_all_that_fabricc_owns(bench):
    assert bench.apply("--remove").code == 0
    assert not [
        line
        for line in bench.saved()["Leaf1"]
        if line.startswith((" dcb", " priority")) or "qos" in line or "ds1" in line
    ]


def test_a_remap_needs_loss_and_shows_the_hitless_route(bench):
    bench.replan(plan(priority=5))
    outcome = bench.run("apply", "--yes")
    assert (outcome.code, codes(outcome)) == (1, ["not-allowed"])
    assert "`--allow loss`" in outcome.text
    assert "`fabricc apply --migrate` takes this route" in outcome.err


def test_an_old_storm_does_not_stop_a_repair(bench):
    play(bench.lab, "storm")
    outcome = bench.apply("--interval", "0.2")
    assert outcome.code == 0
    assert ("pause-storm", "warning") in [
        (each["code"], each["severity"]) for each in outcome.document["findings"]
    ]


def test_no_password_reaches_a_file_or_the_output(bench, tmp_path, caplog):
    caplog.set_level("DEBUG", "netmiko")
    caplog.set_level("DEBUG", "nornir")
    secret = "Planted-s3cret"
    old = {
        name: text.replace("\nreturn", f"\nsnmp-agent community read {secret}\n#\nreturn")
        for name, text in backups("V300-B", plan()).items()
    }
    with lab_of(tmp_path / "site", tmp_path / "second", old) as running:
        bench.inventory = running.inventory
        outcome = bench.apply()
        assert outcome.code == 0
        assert secret in running.lab.switches["Leaf1"].configuration()
        files = [path for path in (running.inventory / ".fabricc").rglob("*") if path.is_file()]
        everything = "".join(path.read_text() for path in files) + str(outcome) + caplog.text
        assert "snmp-agent community" in everything
        assert secret not in everything
        assert running.service.password not in everything
    modes = {
        path.name: stat.S_IMODE(path.stat().st_mode) for path in (*files, running.inventory / ".fabricc")
    }
    assert (modes[".fabricc"], modes["Leaf1.log"], modes["journal.jsonl"]) == (0o700, 0o600, 0o600)


def test_a_report_goes_to_a_file(cli, bench, tmp_path):
    outcome = cli("apply", "-i", bench.inventory, "--yes", "-o", tmp_path / "report.html")
    assert outcome.code == 0
    assert "Run 1 done" in outcome.out
    assert "<html" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        ("--allow", "everything"),
        ("--from", "."),
        ("--resume", "--limit", "Leaf1"),
        ("-o", "."),
        ("--interval", "nan"),
    ],
)
def test_wrong_usage_reaches_no_switch(cli, bench, arguments):
    assert cli("apply", "-i", bench.inventory, "--yes", *arguments).code == 2
    assert not bench.lab.lines("Leaf1")


class TestSavedChange:
    @pytest.fixture
    def saved(self, cli, bench, tmp_path):
        assert cli("diff", "-i", bench.inventory, "-o", tmp_path / "change").code == 1
        return tmp_path / "change"

    def test_it_is_sent(self, bench, saved):
        assert bench.apply(saved).states == dict.fromkeys(SWITCHES, "changed")
        assert codes(bench.apply(saved)) == ["change-stale"]

    def test_it_is_refused_once_a_running_line_has_moved(self, bench, saved):
        bench.by_hand("Spine1", "interface 100GE1/0/1", "qos queue 4 drr weight 66")
        seen = len(bench.lab.events)
        outcome = bench.apply(saved)
        assert (outcome.code, codes(outcome), bench.typed(seen)) == (1, ["change-stale"], [])
        assert outcome.document["findings"][0]["where"] == [{"host": "Spine1", "port": None}]

    def test_it_is_refused_once_the_plan_has_moved(self, bench, saved):
        bench.replan(plan(weight=71))
        assert (codes(bench.apply(saved)), bench.typed()) == (["change-stale"], [])

    def test_an_edited_file_puts_no_line_on_a_switch(self, bench, saved):
        saved.write_text(saved.read_text().replace("weight 70", "weight 1"))
        assert (codes(bench.apply(saved)), bench.typed()) == (["change-stale"], [])

    def test_resuming_it_goes_no_further_than_was_approved(self, bench, saved):
        bench.fault("refuse:Leaf2,match=qos queue")
        assert bench.apply(saved).code == 1
        bench.by_hand("Leaf2", "interface 100GE1/0/1", "qos queue 0 drr weight 6")
        assert codes(bench.apply("--resume")) == ["change-stale"]
        bench.by_hand("Leaf2", "interface 100GE1/0/1", "qos queue 0 drr weight 5")
        assert bench.apply("--resume").code == 0

    @pytest.mark.parametrize(
        "text", ["", "{", "[]", '{"version": 2}', "[" * 100_000], ids=lambda text: text[:14]
    )
    def test_another_file_is_refused_as_input(self, bench, tmp_path, text):
        (tmp_path / "other").write_text(text)
        assert bench.apply(tmp_path / "other").code == 2

    def test_it_survives_an_editor_s_encoding(self, bench, saved):
        saved.write_bytes(saved.read_text().replace("\n", "\r\n").encode("utf-16"))
        assert bench.apply(saved).code == 0


class TestRehearsal:
    def test_twins_of_live_switches_leave_them_and_the_journal_alone(self, bench, tmp_path, monkeypatch):
        monkeypatch.setenv("FABRICC_STATE", str(tmp_path / "state"))
        outcome = bench.run("apply", "--lab")
        assert (outcome.code, outcome.states) == (0, dict.fromkeys(SWITCHES, "changed"))
        assert bench.typed() == []
        assert not (tmp_path / "state").exists()
        assert not (bench.inventory / ".fabricc").exists()

    def test_twins_of_backups_need_no_switch(self, bench, tmp_path):
        folder = tmp_path / "backups"
        folder.mkdir()
        for name, text in backups("V300-B", plan()).items():
            (folder / f"{name}.cfg").write_text(f"<{name}>display current-configuration\n{text}<{name}>")
        assert bench.run("apply", "--lab", "--from", folder).states == dict.fromkeys(SWITCHES, "changed")
        (folder / "Leaf1.cfg").write_text(text[:200])
        assert bench.run("apply", "--lab", "--from", folder).code == 3
        assert not bench.lab.lines("Leaf1")


class TestRedundancy:
    def fabric(self, folder, dual_homed, low_latency=True):
        write_site(folder, plan=plan(low_latency=low_latency))
        for name, text in clos_files(Clos(16, 4, 1, dual_homed=dual_homed)).items():
            (folder / name).write_text(text)
        return load_site(folder)

    def test_no_bonded_server_loses_its_last_path_during_reboots(self, cli, tmp_path):
        old = configured(self.fabric(tmp_path / "site", dual_homed=True, low_latency=False))
        site = self.fabric(tmp_path / "site", dual_homed=True)
        with lab_of(site, tmp_path / "lab", old, time_scale=10) as running:
            assert cli("apply", "-i", running.inventory, *QUICK, "--allow", "reboot").code == 0
            events = running.lab.events
        assert sum(event["event"] == "reboot" for event in events) == 20
        spines = {name for name, switch in site.switches.items() if switch.role == "spine"}
        down, most = set(), 0
        for event in events:
            if event["event"] not in ("link-down", "link-up"):
                continue
            ends = {(event["switch"], event["port"]), (event["peer"], event["peer_port"])}
            down = down | ends if event["event"] == "link-down" else down - ends
            most = max(most, len(down))
            live = [{link.a.host, link.b.host} for link in site.links if link.a not in down]
            leaves = {host for pair in live if pair & spines for host in pair} - spines
            assert {host for pair in live if pair & leaves for host in pair} >= site.servers.keys()
        assert most > 0

    def test_single_homed_servers_are_listed_and_need_the_outage_allowed(self, cli, tmp_path):
        old = configured(self.fabric(tmp_path / "site", dual_homed=False, low_latency=False))
        site = self.fabric(tmp_path / "site", dual_homed=False)
        with lab_of(site, tmp_path / "lab", old) as running:
            outcome = cli("apply", "-i", running.inventory, *QUICK, "--allow", "reboot", "--format", "json")
            assert not any(event.get("line") == "system-view" for event in running.lab.events)
        (finding,) = json.loads(outcome.out)["findings"]
        assert "`--allow outage`" in finding["message"]
        assert {place["host"] for place in finding["where"]} == site.servers.keys()

    def test_a_dead_partner_outside_the_limit_counts(self, tmp_path):
        with bench_of(tmp_path, new=hardest_plan("V200")) as bench:
            arguments = ("apply", "--dry-run", "--limit", "Leaf1")
            assert bench.run(*arguments).document["needs"] == ["shutdown", "reboot"]
            bench.fault("unreachable:Leaf2")
            assert bench.run(*arguments).document["waves"][0]["servers_cut_off"] == ["gpu1"]

    def test_a_port_that_was_shut_stays_shut(self, tmp_path):
        with bench_of(tmp_path, new=plan(detect_ms=50)) as bench:
            bench.by_hand("Leaf1", "interface 100GE1/0/1", "shutdown")
            assert bench.apply().code == 0
            assert [bench.shut(name) for name in SWITCHES] == [{"100GE1/0/1"}, set(), set()]
            assert settings(bench.lab.switches["Leaf1"].saved_configuration()) == bench.running()["Leaf1"]
