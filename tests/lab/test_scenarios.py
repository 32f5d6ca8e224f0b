"""Scripted counters, read as a user reads them."""

import pytest

from fabric.errors import InputError
from fabric.lab.network import Lab
from fabric.lab.scenarios import SCENARIOS, play, random_storm
from fabric.lab.spec import SCENARIO_NAMES, Cable, SwitchSpec
from tests.support.lab import split

STALL = 2980
LOSSLESS = "dcb pfc\n priority 4\n#\n" + "".join(
    f"interface 100GE1/0/{n}\n dcb pfc enable mode manual\n#\n" for n in range(1, 5)
)


def clos():
    """Two spines and three leaves with two servers each."""
    specs = [SwitchSpec(f"leaf{n}", configuration=LOSSLESS) for n in (1, 2, 3)]
    specs += [SwitchSpec(f"spine{n}", configuration=LOSSLESS, role="spine") for n in (1, 2)]
    cables = []
    for leaf in (1, 2, 3):
        for n in (1, 2):
            cables.append(Cable(f"leaf{leaf}", f"100GE1/0/{n}", f"gpu{leaf}{n}", "eth2"))
            cables.append(Cable(f"leaf{leaf}", f"100GE1/0/{n + 2}", f"spine{n}", f"100GE1/0/{leaf}"))
    return Lab(specs, cables, clock=lambda: 1.8e9)


def counters(lab, switch, port):
    terminal = lab.switches[switch].terminal()
    pfc = terminal.send(f"display dcb pfc interface {port}").text.splitlines()
    queue = terminal.send(f"display qos queue statistics interface {port} | include ^ +4 ").text.split()
    terminal.close()
    first, second = pfc[4].split(), pfc[5].split()
    names = ("received", "deadlocks", "sent", "passed", "dropped")
    return dict(zip(names, map(int, (first[2], first[4], second[0], queue[2], queue[4])), strict=True))


def rates(lab):
    ends = [end for end in lab.peers if end.device in lab.switches]
    before = {end: counters(lab, *end) for end in ends}
    lab.advance(10)
    return {
        end: {name: (now - before[end][name]) / 10 for name, now in counters(lab, *end).items()}
        for end in ends
    }


def test_a_lab_is_idle_until_a_scenario_runs():
    lab = clos()
    assert not any(any(port.values()) for port in rates(lab).values())
    assert play(lab, "healthy") == []
    busy = rates(lab).values()
    assert all(port["passed"] > 500_000 and port["received"] < 100 and not port["dropped"] for port in busy)
    assert any(port["received"] for port in busy)


@pytest.mark.parametrize("seed", range(8))
def test_storms_start_at_their_origins_and_both_ends_of_a_cable_agree(seed):
    lab = clos()
    origins = random_storm(lab, seed)
    seen = rates(lab)
    stuck = {end for end, port in seen.items() if port["received"] > STALL and not port["passed"]}
    assert {end for end in stuck if lab.peers[end].device.startswith("gpu")} == {one[1:3] for one in origins}
    assert any(end.device.startswith("spine") for end in stuck)
    for end, peer in lab.peers.items():
        if end in seen and peer in seen:
            assert seen[end]["received"] == pytest.approx(seen[peer]["sent"], abs=1)


@pytest.mark.parametrize(
    ("name", "symptom"),
    [
        ("slow-receiver", lambda port: 1000 < port["received"] < STALL and port["passed"] > 500_000),
        ("congested-port", lambda port: port["passed"] > 3_000_000 and not port["received"]),
        ("deadlock", lambda port: port["deadlocks"] > 0 and not port["passed"]),
        ("lossless-drops", lambda port: port["dropped"] > 0),
    ],
)
def test_only_the_origin_shows_the_symptom(name, symptom):
    lab = clos()
    origins = play(lab, name, seed=3)
    assert {end for end, port in rates(lab).items() if symptom(port)} == {one[1:3] for one in origins}


def test_a_deadlock_is_a_cycle():
    cycle = play(clos(), "deadlock")
    assert len(cycle) == 4
    assert [one.peer for one in cycle] == [one.switch for one in (*cycle[1:], cycle[0])]


def test_counters_fall_after_a_reset():
    lab = clos()
    [origin] = play(lab, "counter-reset")
    assert {end.device for end, port in rates(lab).items() if port["received"] < 0} == {origin.switch}


def test_pfc_stays_off_until_it_is_enabled_again():
    lab = clos()
    [origin] = play(lab, "pfc-off")
    switch, show = (
        lab.switches[origin.switch],
        [f"display dcb pfc deadlock trigger status | include {origin.port}"],
    )
    assert switch.type(show).split()[-1] == "TurnOff"
    switch.type(split(f"system-view; interface {origin.port}; undo dcb pfc enable; dcb pfc enable; commit"))
    assert switch.type(show).split()[-1] == "LinkUp"


def test_a_swap_shows_in_lldp():
    lab = clos()
    one, other = play(lab, "swapped-cable")
    rows = lab.switches[one.switch].type(["display lldp neighbor brief | include gpu"]).splitlines()
    assert [row.split()[-1] for row in rows] == [f"gpu{one.switch[-1]}{n}" for n in (2, 1)]
    assert {one.port, other.port} == {"100GE1/0/1", "100GE1/0/2"}


def test_every_name_has_its_script():
    assert tuple(SCENARIOS) == SCENARIO_NAMES


def test_a_scenario_needs_its_cables():
    with pytest.raises(InputError, match="to a server"):
        play(Lab([SwitchSpec("alone")]), "storm")
