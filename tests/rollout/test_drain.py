"""Drains, judged by the lab's own record of its traffic."""

import re
import shlex
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from fabric import api, render
from fabric.errors import FabriccError, InputError
from fabric.lab.faults import Fault
from fabric.lab.spec import End
from fabric.rollout.hooks import parse_hooks
from fabric.rollout.steering import drain_lines, plan_drain, undrain_lines
from fabric.vrp import port_details
from fabric.vrp.routing import Routing
from tests.support import sweep
from tests.support.lab import lab_of
from tests.support.mishaps import KILLED, Killed, Mishap, world_of
from tests.support.rollouts import plan, routed_backups, settings, two_spines
from tests.support.underlay import routed_lab

BGP = ("bgp 65100", "ipv4-family unicast")
LEAF_BGP = ("bgp 65001", "ipv4-family unicast")
TO_SPINE1 = "ip route-static 203.0.113.0 24 198.51.100.1"


def run(world, command, *arguments, **how):
    return getattr(api, command)(world.site, *arguments, state=world.state, **how)


def by_hand(world, name, *lines):
    world.lab.switches[name].type(["system-view", *lines, "commit", "return", "save"])
    world.lab.advance(60)
    world.original = world.running()


def reboots(world):
    return [(each["switch"], each["gbps"]) for each in world.lab.events if each["event"] == "reboot"]


def errors(result):
    return [each.code for each in result.verdict.findings if each.severity == "error"]


def is_untouched(world):
    return world.running() == world.saved() == world.original and not world.still_drained()


def test_low_latency_reboots_each_spine_only_after_its_traffic_has_left():
    with world_of("V200+bgp") as world:
        result = world.apply(limit=None)
        assert result.exit_code == 0
        assert {each.severity for each in result.verdict.findings if each.code == "drained"} == {"info"}
        load = dict(reboots(world))
        assert load["Spine1"] == load["Spine2"] == 0 < load["Leaf1"]  # no routing moves a leaf's own servers
        assert all("low-latency fabric" in lines for lines in world.saved().values())
        assert not world.drained() | world.still_drained()


@pytest.mark.parametrize("fabric", ["V200+ospf", "V300-A+bgp", "V300-B+maintenance"])
def test_a_reboot_is_drained_and_leaves_the_routing_as_it_was(fabric):
    with world_of(fabric, ipv6="bgp" in fabric) as world:
        if "ospf" in fabric:
            by_hand(world, "Spine1", "ospf 1", "stub-router on-startup 300")
        assert run(world, "reboot", "Spine[1-2]").exit_code == 0
        assert reboots(world) == [("Spine1", 0), ("Spine2", 0)]
        assert is_untouched(world)


@pytest.mark.parametrize("fabric", ["V200+ospf", "V300-A+bgp", "V300-B+maintenance"])
def test_verify_warns_of_a_switch_only_while_it_is_drained(fabric):
    def warned(result):
        own = (
            each for each in result.verdict.findings if (each.code, each.severity) == ("drained", "warning")
        )
        return [place.host for each in own for place in each.where]

    with world_of(fabric) as world:
        if "ospf" in fabric:
            by_hand(world, "Leaf1", "ospf 1", "stub-router")
        run(world, "drain", "Spine1")
        assert warned(api.verify(world.site)) == ["Spine1"]
        run(world, "undrain", "Spine1")
        assert not warned(api.verify(world.site))


def test_without_a_drain_in_the_plan_no_routing_is_touched():
    with world_of("V200+none") as world:
        with pytest.raises(FabriccError, match="does not let fabricc touch routing"):
            run(world, "drain", "Spine1")
        assert run(world, "reboot", "Spine1").exit_code == 0
        assert world.struck_under_load()
        assert "system-view" not in [line for _, line in world.steps]


@pytest.mark.parametrize(
    ("fabric", "spine_as", "host", "lines", "reason"),
    [
        ("V300-B+maintenance", "different", "Leaf1", (), "does not compare between AS numbers"),
        ("V300-B+maintenance", "same", "Leaf1", (*LEAF_BGP, "load-balancing med-ignore"), "would ignore"),
        ("V200+maintenance", "same", "Leaf1", (), "no maintenance mode is known on V200"),
        ("V200+bgp", "same", "Leaf1", (*LEAF_BGP, "bestroute as-path-ignore"), "Leaf1 has .* would ignore"),
        ("V200+bgp", "same", "Spine1", (*BGP, "advertise lowest-priority on-startup"), "has no delay"),
        ("V200+ospf", "same", "Spine1", ("ospf 1", "stub-router"), "this journal does not know"),
        (
            "V200+bgp",
            "same",
            "Spine1",
            ("route-policy OUT permit node 10", "quit", *BGP, "peer 198.51.100.0 route-policy OUT export"),
            "would displace the export policy",
        ),
    ],
)
def test_a_trap_that_the_configuration_shows_is_refused(fabric, spine_as, host, lines, reason):
    with world_of(fabric, spine_as=spine_as) as world:
        by_hand(world, host, *lines)
        with pytest.raises(FabriccError, match=reason):
            run(world, "reboot", "Spine1")
        assert is_untouched(world)


@pytest.mark.parametrize("fault", ["drain-not-proved", "command-refused"])
def test_a_drain_that_fails_is_taken_back_and_nothing_else_changes(fault):
    with world_of("V200+bgp" if fault == "drain-not-proved" else "V300-B+maintenance") as world:
        if fault == "drain-not-proved":
            by_hand(world, "Leaf1", TO_SPINE1)
            result = world.apply()
        else:
            world.lab.add_fault(Fault.parse("no-maintenance:Spine1"))
            result = run(world, "reboot", "Spine1")
        assert (result.exit_code, errors(result), reboots(world)) == (1, [fault], [])
        assert is_untouched(world)


@pytest.mark.parametrize(
    ("pattern", "printed", "code"),
    [
        (r"Input *:.*bytes.*", "", "sample-incomplete"),
        (r"(?s).+", "", "sample-incomplete"),
        (  # a port that the inventory lacks, with the counter of a busy one
            r"\Z",
            "\n100GE1/0/9 current state : UP\nInput: {bytes} bytes, 1 packets\n",
            "drain-not-proved",
        ),
    ],
)
def test_only_the_counters_of_every_port_prove_a_drain(monkeypatch, pattern, printed, code):
    with world_of("V200+bgp") as world:
        read = port_details.details

        def details(text):
            return read(re.sub(pattern, printed.format(bytes=int(world.lab.timeline.now() * 1e9)), text))

        monkeypatch.setattr(port_details, "details", details)
        result = run(world, "reboot", "Spine1")
        assert result.exit_code and code in [each.code for each in result.verdict.findings]
        assert not reboots(world) and is_untouched(world)


def test_counters_that_were_not_refreshed_prove_nothing(monkeypatch):
    with world_of("V200+bgp") as world:
        by_hand(world, "Leaf1", TO_SPINE1)
        read, cached = port_details.details, {}

        def details(text):
            return cached.setdefault(world.lab.timeline.now() // 8, read(text))

        monkeypatch.setattr(port_details, "details", details)
        assert errors(run(world, "drain", "Spine1", interval=2))[0] == "drain-not-proved"


@pytest.mark.parametrize("protocol", ["bgp", "ospf"])
def test_a_leaf_of_bonded_servers_is_drained_towards_its_twin(protocol):
    lab = routed_lab(protocol, leaves=3)
    for name in ("Leaf1", "Leaf2"):
        gateway = ["vlan 10", "quit", "interface Vlanif10", "ip address 203.0.113.1 24"]
        lab.switches[name].type(["system-view", *gateway, "commit", "return"])
    switch, leaf = lab.switches["Leaf1"], SimpleNamespace(role="leaf")
    before, drain = (
        settings(switch.configuration()),
        plan_drain(protocol, leaf, Routing(switch.configuration())),
    )
    for lines, carries in ((drain_lines, False), (undrain_lines, True)):
        switch.type(["system-view", *(line.text for line in lines(drain.edits)), "commit", "return"])
        lab.advance(61)
        assert (lab.gbps(End("Spine1", "100GE1/0/1")) > 1) == carries
    assert settings(switch.configuration()) == before


def test_an_undrain_minds_what_was_typed_meanwhile():
    with world_of("V200+ospf") as world:
        by_hand(world, "Spine1", "ospf 1", "stub-router on-startup 300")
        original = world.original
        assert run(world, "drain", "Spine1").exit_code == 0
        by_hand(world, "Spine1", "ospf 1", "undo stub-router", "stub-router summary-lsa")
        assert errors(run(world, "undrain", "Spine1"))[0] == "not-in-effect"
        by_hand(world, "Spine1", "ospf 1", "undo stub-router")
        assert run(world, "undrain", "Spine1").exit_code == 0
        assert world.running() == world.saved() == original


def test_a_hook_that_leaves_its_drain_in_place_fails_the_run(monkeypatch):
    with world_of("V200+hooks") as world:
        lines = ["system-view", "ospf 1", "stub-router", "commit", "return"]
        monkeypatch.setattr(
            "subprocess.call", lambda *_, **__: world.lab.switches["Spine1"].type(lines) and 0
        )
        result = run(world, "reboot", "Spine1", before_wave="true", after_wave="true")
        assert (errors(result)[0], world.still_drained()) == ("not-in-effect", {"Spine1"})


def test_an_undo_of_a_peer_s_policy_may_ask():
    with world_of("V200+bgp") as world:
        world.lab.add_fault(Fault("question", "Spine1", match="undo peer"))
        assert run(world, "reboot", "Spine1").exit_code == 0
        assert is_untouched(world)


@pytest.mark.parametrize("format", ["markdown", "html"])
def test_the_change_document_shows_each_drain_or_what_forbids_it(format):
    with world_of("V200+bgp") as world:
        text = render(api.diff(world.site), format)
        assert "Spine1, Spine2, by " in text and "goes out without a drain" in text
        assert "undo peer 198.51.100.6 route-policy FABRICC-DRAIN export" in text
        assert "Spine1, Spine2, by " in render(api.compile(world.site), format)
        by_hand(world, "Leaf1", *LEAF_BGP, "bestroute as-path-ignore")
        text = render(api.diff(world.site), format)
        assert "Incomplete" in text and "would ignore the drain" in text


def test_a_drained_switch_stays_so_and_stands_in_for_no_other():
    with world_of("V200+bgp") as world:
        assert run(world, "drain", "Spine1", dry_run=True).exit_code == 0
        for hosts in ("Spine[1-2]", "Leaf1"):
            with pytest.raises(FabriccError, match=r"--allow outage|has no other"):
                run(world, "drain", hosts, dry_run=True)
        assert run(world, "drain", "Spine1").exit_code == 0
        with pytest.raises(FabriccError, match="--allow outage"):
            run(world, "reboot", "Spine2", dry_run=True)
        assert world.apply(limit="Spine1").exit_code == 0
        assert world.drained() == world.still_drained() == {"Spine1"}
        assert run(world, "rollback", 1).exit_code == 0
        assert not world.drained() | world.still_drained() and not world.struck_under_load()


def test_a_switch_that_is_not_back_gets_no_traffic_until_that_is_forced():
    with world_of("V200+bgp") as world:
        assert run(world, "drain", "Spine1").exit_code == 0
        by_hand(world, "Leaf2", "interface 100GE1/0/2", "shutdown")
        with pytest.raises(FabriccError, match=r"100GE1/0/2 is down; BGP peer 198\.51\.100\.4 is down"):
            run(world, "undrain", "Spine1", dry_run=True)
        assert errors(run(world, "undrain", "Spine1", reboot_timeout=1))[0] == "not-back"
        assert world.drained() == {"Spine1"}
        assert run(world, "undrain", "Spine1", force=True).exit_code == 0
        assert not world.drained()


@pytest.mark.parametrize("back", [False, True])
def test_a_kill_while_a_spine_is_drained(back):
    kill = Mishap("kill", None, ("Spine1", "save", 1))
    assert sweep.play(sweep.Case("V200+bgp", "apply", (kill,), back)).codes == [KILLED, 0]


def test_a_restart_that_brings_the_drain_back_is_noticed():
    saves = [line for name, line in sweep.undisturbed("V200+bgp", "apply").steps if name == "Spine1"]
    assert saves.count("save") == 2  # before the reboot, and after the undrain
    assert sweep.play(sweep.Case.parse("V200+bgp apply | restart:Spine1@Spine1:save:2")).codes == [1, 0]


def test_hooks_drain_and_are_owed_after_a_kill(monkeypatch):
    with world_of("V200+hooks") as world:
        calls = []

        def call(words, **_):
            calls.append(words)
            lines = ["ospf 1", "stub-router"] if words[0] == "true" else ["ospf 1", "undo stub-router"]
            world.lab.switches[words[-1]].type(["system-view", *lines, "commit", "return"])
            return 0

        monkeypatch.setattr("subprocess.call", call)
        hooks = {"before_wave": "true 'a b'", "after_wave": "echo $HOME"}
        with pytest.raises(FabriccError, match="`--before-wave` and `--after-wave` is not given"):
            run(world, "reboot", "Spine1")
        world.due = [Mishap("kill", None, ("Spine1", "reboot", 1))]
        with pytest.raises(Killed):
            run(world, "reboot", "Spine1", **hooks)
        world.due, world.killed = [], False
        assert world.still_drained() == {"Spine1"}
        with pytest.raises(InputError, match="`reboot` of run 1 did not finish"):
            run(world, "rollback")
        with pytest.raises(FabriccError, match="`--after-wave` is not given"):
            run(world, "undrain", "Spine1")
        assert run(world, "reboot", "Spine1", **hooks).exit_code == 0
        assert calls == [["true", "a b", "Spine1"]] * 2 + [["echo", "$HOME", "Spine1"]]
        assert reboots(world) == [("Spine1", 0)] and is_untouched(world)


def test_a_failing_hook_stops_the_run(tmp_path):
    log = tmp_path / "log"
    after = shlex.join(["sh", "-c", f'echo "$@" $FABRICC_OUTCOME $FABRICC_SERVERS > {log}', "sh"])
    with world_of("V200+none") as world:
        result = run(world, "reboot", "Leaf1", allow="outage", before_wave="false", after_wave=after)
        assert (errors(result), reboots(world)) == (["hook-failed"], [])
        assert log.read_text() == "Leaf1 failed gpu1\n"


@pytest.mark.parametrize("command", ["", "no-such-program", f"{sys.executable} 'open"])
def test_a_hook_that_cannot_run_is_refused_at_once(command):
    with pytest.raises(InputError, match="--after-wave"):
        parse_hooks(None, command)


def test_the_manual_runs_over_ssh(cli, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/maintenance.md").read_text()
    site = two_spines(tmp_path / "site", "V200", plan(rollout={"drain": "bgp"}))
    monkeypatch.setattr("fabric.rollout.vitals.WINDOW_S", 0.05)
    monkeypatch.setattr("fabric.cli.output.confirm", lambda *_: None)
    with lab_of(site, tmp_path / "lab", routed_backups("V200", "bgp"), time_scale=300) as running:
        monkeypatch.setenv("FABRICC_INVENTORY", str(running.inventory))
        switches, printed = running.lab.switches, ""
        before = {name: settings(each.configuration()) for name, each in switches.items()}
        for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
            outcome = cli(*shlex.split(line, comments=True)[1:])
            assert outcome.code == ("# exits 1" in line), f"{line}\n{outcome.out}{outcome.err}"
            printed += outcome.out
        assert "Spine2: traffic left: the busiest port received 0.00%" in printed
        assert "message: CHG-1042" in printed and "Still drained: Spine1" in printed
        assert reboots(running) == [("Spine1", 0), ("Spine2", 0)]
        assert {name: settings(each.saved_configuration()) for name, each in switches.items()} == before
