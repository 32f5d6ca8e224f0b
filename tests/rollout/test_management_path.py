from dataclasses import replace

import pytest

from fabric.compiler.planner import plan_change
from fabric.findings import Place
from fabric.rollout.management_path import lifeline_risks
from fabric.site.model import Access, Link
from fabric.vrp.config import read_config
from tests.support.rollouts import backups, bench_of, plan, three_switches


@pytest.mark.parametrize(
    ("interface", "management_port", "at_risk"),
    [
        ("MEth0/0/0", None, []),
        ("100GE1/0/3", None, []),
        ("100GE1/0/2", None, ["100GE1/0/2"]),
        ("100GE1/0/2.10", None, ["100GE1/0/2"]),
        ("Vlanif10", None, ["100GE1/0/1", "100GE1/0/2"]),
        ("LoopBack0", "100GE1/0/3", []),
    ],
)
def test_the_way_in_is_found_from_the_address(tmp_path, interface, management_port, at_risk):
    site = three_switches(tmp_path, "V200", plan(detect_ms=50))
    if management_port:
        cable = Link(Place("Leaf1", management_port), Place("oob", "1"), kind="management")
        site = replace(site, links=(*site.links, cable))
    switch = replace(site.switches["Leaf1"], access=Access("127.0.0.1"))
    change = plan_change(site, switch, read_config(backups("V200", plan())["Leaf1"]))
    configuration = f"#\ninterface {interface}\n ip address 127.0.0.1 255.0.0.0\n#\nreturn\n"
    risks = lifeline_risks(site, change, configuration)
    assert [place.port for risk in risks for place in risk.where] == at_risk


def test_apply_never_shuts_the_port_that_it_came_in_through(tmp_path):
    with bench_of(tmp_path, new=plan(detect_ms=50)) as bench:
        bench.by_hand("Leaf1", "interface 100GE1/0/2", "undo portswitch", "ip address 127.0.0.1 8")
        seen = len(bench.lab.events)
        outcome = bench.apply()
        assert (outcome.code, "management-in-band" in outcome.text, bench.typed(seen)) == (1, True, [])
