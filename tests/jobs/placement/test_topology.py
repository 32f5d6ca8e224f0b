import re
import subprocess
from xml.etree import ElementTree

import pytest
import yaml

from fabric.jobs.placement.chart import chart
from fabric.jobs.placement.network import Network
from fabric.jobs.placement.tree import build_tree
from tests.support.fabrics import four_tiers, rails, site_of, write_fabric
from tests.support.judges import require


@pytest.fixture
def topology(cli, tmp_path):
    return lambda format, *more: cli("topology", "-i", tmp_path, "--format", format, *more)


def members(text):
    return {
        each["metadata"]["name"]: [
            member["selector"]["exactMatch"]["name"] for member in each["spec"]["members"]
        ]
        for each in yaml.safe_load_all(text)
    }


def test_rails_and_parallel_spines_merge(topology, tmp_path):
    write_fabric(tmp_path, *rails())
    assert topology("text").out.splitlines() == [
        "Spine[1-2] (spine, NCD 2, 6 servers)",
        "├── Leaf[1-4] (leaf, NCD 1, 3 servers): gpu[01-03]",
        "└── Leaf[5-8] (leaf, NCD 1, 3 servers): gpu[04-06]",
    ]
    assert [line for line in topology("slurm").out.splitlines() if not line.startswith("#")] == [
        "SwitchName=Leaf1-group Nodes=gpu[01-03]",
        "SwitchName=Leaf5-group Nodes=gpu[04-06]",
        "SwitchName=Spine1-group Switches=Leaf1-group,Leaf5-group",
    ]
    (root,) = topology("json", "--nic", "eth1").json["roots"]
    assert [leaf["switches"] for leaf in root["children"]] == [["Leaf2"], ["Leaf6"]]


def test_a_stray_cable_changes_no_group_and_is_reported(topology, tmp_path):
    servers, uplinks = rails()
    write_fabric(tmp_path, servers, uplinks)
    clean = topology("slurm").out
    servers["gpu01"][0] = "Leaf5"
    write_fabric(tmp_path, servers, uplinks)
    outcome = topology("slurm")
    assert outcome.out == clean and "gpu01 eth0" in outcome.err
    assert topology("svg").out.count('class="server stray"') == 1


def test_hypernodes_and_labels_of_four_tiers(topology, tmp_path):
    write_fabric(tmp_path, *four_tiers())
    found = members(topology("volcano").out)
    assert (found["fabric"], found["core1"]) == (["core1", "core2"], ["spine1", "spine2"])
    assert (found["spine1"], found["leafa"]) == (["leafa", "leafb"], ["node1", "node2"])
    labels = topology("labels", "--label-keys", "x.io/l,x.io/s,x.io/c").out.splitlines()
    assert labels[4] == "kubectl label --overwrite node node5 x.io/l=leafc x.io/s=spine2 x.io/c=core1"
    assert topology("labels", "--label-keys", "a,b,c;d").code == 2


def test_names_are_converted_without_collisions(topology, tmp_path):
    servers = {"GPU1": ["Leaf_1"], "gpu_2": ["leaf-1"], "gpu3": ["Leaf.1"]}
    write_fabric(tmp_path, servers, {}, data={"gpu3": {"node_name": "n3.example.com"}})
    outcome = topology("volcano")
    assert members(outcome.out) == {"leaf-1": ["gpu1"], "leaf-1-2": ["gpu-2"], "leaf-1-3": ["n3.example.com"]}
    assert "node-renamed" in outcome.err and "fabric-split" in outcome.err
    write_fabric(tmp_path, servers | {"gpu-2": ["leaf-1"]}, {}, data={"gpu3": {"node_name": "a b=c"}})
    assert topology("volcano").code == topology("slurm").code == 2


def test_servers_on_a_spine_or_on_nothing(topology, tmp_path):
    write_fabric(tmp_path, {"a": ["Leaf1"], "b": ["Spine1"], "c": ["Spine1"], "d": []}, {"Leaf1": ["Spine1"]})
    outcome = topology("volcano")
    assert members(outcome.out)["spine1"] == ["leaf1", "b-uplink", "c-uplink"]
    assert "server-uncabled" in outcome.err


def test_names_stay_text_in_the_chart():
    svg = chart(build_tree(Network(site_of({"<b>&": ["l</title>"]}, {}))), [], '"<i>')
    texts = [element.text for element in ElementTree.fromstring(svg).iter() if element.tag.endswith("text")]
    assert {"<b>&", "l</title>", 'Network topology, rail "<i>'} <= set(texts)


def test_a_browser_finds_every_label_inside_its_box(cli, tmp_path):
    require("chromium")
    servers, uplinks = rails(2, 12, 2)
    write_fabric(tmp_path, servers | {"a-server-with-a-very-long-name-01": ["Leaf1", "Leaf2"]}, uplinks)
    page = tmp_path / "chart.html"
    assert cli("topology", "-i", tmp_path, "-o", page).code == 0
    measure = """<script>document.title = [...document.querySelectorAll("g text")].map(text => {
        const a = text.getBoundingClientRect();
        const b = text.parentNode.querySelector("rect").getBoundingClientRect();
        return a.width && a.left >= b.left && a.right <= b.right && a.bottom <= b.bottom ? "in" : "out"
    })</script>"""
    page.write_text(re.sub("<meta http-equiv.*", "", page.read_text()) + measure)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = ["chromium", "--headless", "--no-sandbox", *offline, "--dump-dom", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
    assert re.search("<title>(.*?)</title>", dom)[1].split(",") == ["in"] * (25 + 3 * 2)
