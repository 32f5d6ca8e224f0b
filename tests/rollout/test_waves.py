import random
from itertools import combinations

import pytest

from fabric.compiler.change import Change, Stage
from fabric.findings import Place
from fabric.qos.state import Interface, State
from fabric.rollout.waves import UNCABLED, harm_of, plan_waves
from fabric.site.clos import Clos, clos_files
from fabric.site.load import load_site
from tests.support.sites import example, make_site, write_site


def clos(folder, plan=None, **shape):
    write_site(folder, plan=example("plan") | (plan or {}))
    for name, text in clos_files(Clos(**shape)).items():
        (folder / name).write_text(text)
    return load_site(folder)


def changes(site, impact, hosts=None):
    def change(switch):
        before = State(interfaces=dict.fromkeys(switch.ports, Interface()))
        after = State(interfaces=dict.fromkeys(switch.ports, Interface(shutdown=impact == "shutdown")))
        needs = frozenset({impact} - {"hitless"})
        return Change(
            switch, before, after, (Stage("test", (), before, after, needs, reboot=impact == "reboot"),)
        )

    return [change(switch) for name, switch in site.switches.items() if hosts is None or name in hosts]


def with_role(site, role):
    return [name for name, switch in site.switches.items() if switch.role == role]


def ports_of(site, host):
    return {Place(host, port) for port in site.switches[host].ports}


def served(site, out, down):
    """The servers with a live path to a spine, found the slow and plain way."""
    live = [
        {link.a.host, link.b.host}
        for link in site.links
        if not ({link.a, link.b} & down or {link.a.host, link.b.host} & out)
    ]
    spines = set(with_role(site, "spine"))
    leaves = {host for pair in live if pair & spines for host in pair} - spines
    return {host for pair in live if pair & leaves for host in pair} & site.servers.keys()


def test_hitless_waves_start_with_a_canary_of_each_model_and_widen(tmp_path):
    site = clos(tmp_path, leaves=60, spines=4, servers_per_leaf=1, leaf_model="CE8861-4C-EI")
    waves = plan_waves(site, changes(site, "hitless"))
    assert [len(wave.hosts) for wave in waves] == [2, 20, 42]
    assert {site.switches[host].model.name for host in waves[0].hosts} == {"CE8861-4C-EI", "CE8850-64CQ-EI"}
    assert not any(wave.harm for wave in waves)


@pytest.mark.parametrize("impact", ["reboot", "shutdown"])
def test_bonded_servers_need_no_outage(tmp_path, impact):
    site = clos(tmp_path, leaves=16, spines=4, servers_per_leaf=2, dual_homed=True)
    waves = plan_waves(site, changes(site, impact))
    assert sorted(host for wave in waves for host in wave.hosts) == sorted(site.switches)
    assert len(waves) <= 6
    for wave in waves:
        assert not wave.harm
        assert served(site, set(wave.hosts), set()) == site.servers.keys()
        assert len(set(wave.hosts) & set(with_role(site, "spine"))) <= 1


@pytest.mark.parametrize("seed", range(25))
def test_whatever_is_down_every_server_that_is_cut_off_is_listed(tmp_path, seed):
    site = clos(tmp_path, leaves=6, spines=3, servers_per_leaf=2, dual_homed=True)
    chance = random.Random(seed)
    down = {link.a for link in chance.sample(site.links, chance.randint(1, 14))}
    for wave in plan_waves(site, changes(site, "reboot"), down):
        assert served(site, set(), down) - served(site, set(wave.hosts), down) <= wave.harm.servers


def test_the_example_cuts_its_servers_off(tmp_path):
    site = make_site(tmp_path)
    assert harm_of(site, changes(site, "reboot", ["Leaf2"]), ()).servers == {"gpu04", "gpu05", "gpu06"}
    assert harm_of(site, changes(site, "reboot", ["Spine1"]), ()).servers == site.servers.keys()
    assert [wave.hosts for wave in plan_waves(site, changes(site, "reboot"))] == [
        ("Leaf1", "Spine1"),
        ("Leaf2", "Leaf3"),
    ]


def test_a_leaf_whose_partner_is_dead_is_an_outage(tmp_path):
    site = clos(tmp_path, leaves=4, spines=2, servers_per_leaf=2, dual_homed=True)
    first, partner, *_ = with_role(site, "leaf")
    (wave,) = plan_waves(site, changes(site, "reboot", [first]), ports_of(site, partner))
    assert (
        wave.harm.servers
        == {link.other(first).host for link in site.cables[first].values()} & site.servers.keys()
    )


@pytest.mark.parametrize(
    ("rollout", "at_once", "outage"),
    [({}, 1, False), ({"max_out_per_group": 3}, 2, False), ({"min_uplink_share": 0.8}, 1, True)],
)
def test_spines_follow_the_plan_s_limits(tmp_path, rollout, at_once, outage):
    site = clos(tmp_path, {"rollout": rollout}, leaves=4, spines=4, servers_per_leaf=2)
    waves = plan_waves(site, changes(site, "reboot", with_role(site, "spine")))
    assert max(len(wave.hosts) for wave in waves) == at_once
    assert {bool(wave.harm) for wave in waves} == {outage}


def test_rails_go_together_although_the_canary_would_be_one(tmp_path):
    hosts = {name: {"groups": ["leaf"]} for name in ("A1", "B1", "A2", "B2")}
    hosts |= {"S1": {"groups": ["spine"]}, "a": {"groups": ["server"]}, "b": {"groups": ["server"]}}
    rows = ["device_a,port_a,device_b,port_b"]
    for number, leaf in enumerate(("A1", "B1", "A2", "B2"), start=1):
        rows += [
            f"{leaf},100GE1/0/1,{leaf[0].lower()},eth{leaf[1]}",
            f"{leaf},100GE1/0/2,S1,100GE1/0/{number}",
        ]
    site = make_site(tmp_path, hosts=hosts, cabling="\n".join(rows))
    waves = plan_waves(site, changes(site, "reboot", with_role(site, "leaf")))
    assert [(wave.hosts, wave.harm.servers) for wave in waves] == [
        (("A1", "A2"), {"a"}),
        (("B1", "B2"), {"b"}),
    ]


def test_without_cabling_nothing_is_taken_for_redundant(tmp_path):
    hosts = {f"L{n}": {"groups": ["leaf"], "data": {"ports": ["100GE1/0/1"]}} for n in range(3)}
    site = make_site(tmp_path, hosts=hosts, cabling=None)
    waves = plan_waves(site, changes(site, "reboot"))
    assert [(len(wave.hosts), wave.harm.breaches) for wave in waves] == [(1, UNCABLED.breaches)] * 3


def test_leaves_that_would_lose_their_last_common_spine_are_an_outage(tmp_path):
    plan = {"rollout": {"max_out_per_group": 2, "min_uplink_share": 0}}
    site = clos(tmp_path, plan, leaves=4, spines=3, servers_per_leaf=1)
    (one, two, *_), spines = with_role(site, "leaf"), with_role(site, "spine")
    failed = ({one, spines[0]}, {two, spines[1]})
    down = {link.a for link in site.links if {link.a.host, link.b.host} in failed}
    (wave,) = plan_waves(site, changes(site, "reboot", spines[2:]), down)
    assert len(wave.harm.servers) == 2


def test_peers_never_go_together_and_ports_left_shut_go_first(tmp_path):
    cabling = "Leaf2,100GE1/0/9,Leaf3,100GE1/0/9,1,peer\n"
    text = write_site(tmp_path).joinpath("cabling.csv").read_text().replace("length_m", "length_m,kind")
    site = make_site(tmp_path, cabling=text + cabling)
    waves = plan_waves(site, changes(site, "shutdown"), first=["Leaf3"])
    assert waves[0].hosts == ("Leaf3",)
    waves = plan_waves(site, changes(site, "shutdown"))
    assert not any({"Leaf2", "Leaf3"} == {*pair} for wave in waves for pair in combinations(wave.hosts, 2))
