import pytest

from fabric.lab.network import lone_switch
from tests.support.lab import vendor_sequence
from tests.support.sites import EXAMPLE, example, write_site

NAVIGATION = {"system-view", "commit", "return", "quit", "save", "reboot"}


def commands(switch, key="stages"):
    return [line for stage in switch[key] if "when" not in stage for line in stage["commands"]]


def compiled(cli, folder, **files):
    outcome = cli("compile", "-i", write_site(folder, **files), "--format", "json")
    assert outcome.code == 0, outcome.err
    return {switch["name"]: switch for switch in outcome.json["switches"]}


def one_switch(model, **data):
    hosts = {"Leaf1": {"hostname": "192.0.2.11", "data": {"role": "leaf", "model": model, **data}}}
    return {"hosts": hosts, "cabling": None}


def test_the_example_gives_the_vendors_settings_and_no_other(cli, tmp_path):
    for name, switch in compiled(cli, tmp_path).items():
        sequence = vendor_sequence(name, *((9, 5) if name == "Spine1" else (6, 6)))
        vendor = {line.replace("100ge ", "100GE") for line in sequence}
        assert set(commands(switch)) - NAVIGATION == vendor - NAVIGATION
        assert commands(switch)[-1] == "save"
        assert [stage["impact"] for stage in switch["stages"] if stage["impact"] != "hitless"] == ["reboot"]
        assert [stage["when"] for stage in switch["stages"] if "when" in stage] == ["priority-3-remains"]


def test_identical_switches_are_shown_once_and_no_name_can_be_pasted_on_another(cli):
    lines = cli("compile", "-i", EXAMPLE).out.splitlines()
    assert "# Leaf1, Leaf2, Leaf3" in lines
    assert lines.count(" dcb pfc buffer 4 xoff dynamic 6") == 1
    assert [line for line in lines if line.startswith("sysname")] == ["sysname Spine1"]


def test_a_compiled_file_can_be_pasted_with_its_comments(cli, tmp_path):
    assert cli("compile", "-i", EXAMPLE, "-o", tmp_path / "out").code == 0
    box = lone_switch("CE8850-64CQ-EI")
    box.type((tmp_path / "out" / "Spine1.cfg").read_text().splitlines())
    (tmp_path / "Spine1.cfg").write_text(box.saved_configuration())
    assert cli("diff", "-i", EXAMPLE, "--from", tmp_path, "--limit", "Spine1")[:2] == (0, "")


@pytest.mark.parametrize(
    ("model", "pfc", "present", "absent"),
    [
        (
            "CE8851-32CQ8DQ-P",
            {"xoff": {"dynamic": 6}, "deadlock": {"detect_ms": 120, "recovery_ms": 100}},
            [
                "dcb pfc buffer 4 xon dynamic 5 xoff dynamic 6",
                "dcb pfc deadlock-detect timer 120",
                "assign queue 4",
            ],
            ["dscp-mapping", "low-latency", "reboot", "headroom-pool"],
        ),
        (
            "CE8855-32CQ4BQ",
            {
                "xoff": {"dynamic": 3},
                "headroom": {"kb": 512},
                "deadlock": {"detect_ms": 200, "recovery_ms": 100},
            },
            [
                "qos buffer headroom-pool size 4 mbytes slot 1",
                "dcb pfc buffer 4 xoff dynamic 3",
                "dcb pfc buffer 4 hdrm 512 kbytes",
                "dcb pfc deadlock-detect interval 100",
                "priority 4 deadlock-detect time 2",
                "dcb pfc dscp-mapping enable slot 1",
            ],
            ["low-latency", "reboot", "recovery-behavior"],
        ),
        # 100 m at 100 Gb/s, for the smallest frames in cells of 320 bytes.
        ("CE8855-32CQ4BQ", {"headroom": "auto"}, ["dcb pfc buffer 4 hdrm 191 kbytes"], ["xoff"]),
    ],
)
def test_each_dialect_gets_its_own_commands(cli, tmp_path, model, pfc, present, absent):
    site = one_switch(model, ports=["100GE1/0/1-4"])
    lines = commands(compiled(cli, tmp_path, plan=example("plan") | {"pfc": pfc}, **site)["Leaf1"])
    assert set(present) <= set(lines)
    assert [word for word in absent if word in " ".join(lines)] == []
    lone_switch(model).type(lines)


def test_beside_v300_a_every_v300_switch_discards_during_recovery(cli, tmp_path):
    groups = example("groups")
    groups["leaf"]["data"]["model"], groups["spine"]["data"]["model"] = "CE8855-32CQ4BQ", "CE8850-HAM"
    switches = compiled(cli, tmp_path, groups=groups)
    assert "dcb pfc deadlock recovery-behavior discard slot 1" in commands(switches["Leaf1"])


def test_stacks_lanes_routed_ports_and_trunks(cli, tmp_path):
    ports = ["100GE1/0/1", "100GE1/0/2", "100GE1/0/5:1", "100GE2/0/1", "100GE2/0/2"]
    trunks = {"Eth-Trunk1": ["100GE1/0/2", "100GE2/0/2"]}
    site = one_switch("CE8855-32CQ4BQ", ports=ports, routed=["100GE1/0/1"], trunks=trunks)
    lines = commands(compiled(cli, tmp_path, **site)["Leaf1"])

    def under(view):
        start = len(lines) - lines[::-1].index(view)
        return lines[start : lines.index("quit", start)]

    assert (
        under("interface Eth-Trunk1")
        == under("interface 100GE1/0/5:1")
        == ["trust dscp", "trust upstream ds1"]
    )
    assert under("interface 100GE1/0/1") == ["trust upstream ds1"]
    assert "interface 100GE1/0/2" not in lines
    assert under("port-group all_using")[0] == "qos drr 0 4"
    for slot in (1, 2):
        assert f"dcb pfc dscp-mapping enable slot {slot}" in lines
        assert f"qos buffer headroom-pool size 4 mbytes slot {slot}" in lines


def test_a_member_list_is_split_at_ten_ranges(cli, tmp_path):
    site = one_switch("CE8850-64CQ-EI", ports=[f"100GE1/0/{number}" for number in range(1, 24, 2)])
    lines = commands(compiled(cli, tmp_path, **site)["Leaf1"])
    assert [len(line.split()) - 1 for line in lines if line.startswith("group-member")] == [10, 2]
