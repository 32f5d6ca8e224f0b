import random
import subprocess
import sys

import pytest
from nornir.plugins.inventory.simple import SimpleInventory

from fabric.errors import InputError
from fabric.site.load import load_site
from fabric.site.ports import expand_ports
from tests.support.sites import EXAMPLE, example_text, make_site, refusals


def test_the_example():
    site = load_site(EXAMPLE)
    assert site.switches["Spine1"].ports == tuple(f"100GE1/0/{n}" for n in range(1, 10))
    assert site.servers["gpu09"].rdma == {"eth2": "mlx5_0"}
    assert (site.switches["Leaf1"].access.username, len(site.links), site.notes) == ("netops", 18, ())


def test_loading_imports_neither_nornir_nor_openpyxl():
    code = (
        "import sys, pathlib, fabric.site.load as load; load.load_site(pathlib.Path(sys.argv[1]));"
        "sys.exit(bool({'nornir', 'openpyxl'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code, EXAMPLE], check=True)


@pytest.mark.parametrize("seed", range(8))
def test_inheritance_agrees_with_nornir(tmp_path, seed):
    draw = random.Random(seed)

    def entry(name, parents):
        def some(**values):
            return {key: value for key, value in values.items() if draw.random() < 0.3}

        return some(username=name, password=f"p-{name}", port=draw.randrange(1, 999)) | {
            "groups": draw.sample(parents, min(len(parents), draw.randrange(4))),
            "data": some(a=name, b={name: 1}),
            "connection_options": {"netmiko": some(username=f"n-{name}", extras={name: True})},
        }

    names = [f"g{n}" for n in range(7)]
    groups = {name: entry(name, names[:index]) for index, name in enumerate(names)}
    hosts = {f"h{n}": entry(f"h{n}", names) for n in range(8)}
    defaults = {"username": "default", "data": {"role": "server", "a": "default"}}
    site = make_site(tmp_path, hosts=hosts, groups=groups, defaults=defaults, cabling=None)
    files = (str(tmp_path / f"{kind}.yaml") for kind in ("hosts", "groups", "defaults"))
    for name, host in SimpleInventory(*files).load().hosts.items():
        ours, theirs = site.servers[name], host.get_connection_parameters("netmiko")
        assert ours.data == host.extended_data()
        assert ours.groups == tuple(group.name for group in host.extended_groups())
        for key in ("username", "password", "port", "extras"):
            assert getattr(ours.access, key) == getattr(theirs, key)


@pytest.mark.parametrize("text", ["no", "on", "True", "010", "0x1F", "1e3", "1.10", "1_000", "2024-01-02"])
def test_yaml_does_not_change_names_or_passwords(tmp_path, text):
    extras = f"{{netmiko: {{extras: {{passphrase: {text}, use_keys: False, conn_timeout: 5}}}}}}"
    hosts = f"{text}: {{hostname: {text}, password: {text}, groups: [leaf], connection_options: {extras}}}"
    switch = make_site(tmp_path, hosts=hosts, cabling=None, defaults="username: 12:30:45").switches[text]
    assert (switch.sysname, switch.access.hostname, switch.access.password) == (text, text, text)
    assert switch.access.username == "12:30:45"
    assert switch.access.extras == {"passphrase": text, "use_keys": False, "conn_timeout": 5}


@pytest.mark.parametrize(
    "entry",
    [
        "{password: hunter2, port: x}",
        "{pasword: hunter2}",
        "{apssword: hunter2}",
        "{password: a,hunter2}",
        "{password: [hunter2]}",
        "{password:hunter2}",
        "{password hunter2}",
        "{password: *hunter2}",
        "{password: !hunter2 }",
        "{password: &hunter2 }",
        "{password: 'hunter2}",
        "\n  password:\n    hunter2: [",
        "\n  password: hunter2\n  password: hunter2",
        "\n  password: hunter2: x",
        "\n\tpassword: hunter2",
        "\n  password:\n  hunter2\n  port: 1",
        "{port: x, username: &p hunter2, password: *p}",
    ],
)
def test_no_error_shows_a_password(tmp_path, entry):
    found = refusals(tmp_path, hosts=f"Leaf1: {entry}\n")
    assert all(error.source.line for error in found)
    assert "hunter2" not in repr(found)


def test_a_source_keeps_no_password(tmp_path):
    site = make_site(tmp_path, hosts="Leaf1: {groups: [leaf], password: hunter2}")
    assert "hunter2" not in repr(site)


@pytest.mark.parametrize(
    ("hosts", "said"),
    [
        ("../x: {groups: [leaf]}", "cannot name a host"),
        ("'-x': {groups: [server]}", "cannot name a host"),
        ('"a\\nb": {groups: [server]}', "cannot name a host"),
        ("叶1: {groups: [leaf]}", "`sysname`"),
        ("a: {groups: [leaf]}\nA: {groups: [leaf]}", "letter case"),
        ("a: {groups: [leaf]}\na: {groups: [leaf]}", "twice"),
        ("a: {groups: [laef]}", "did you mean `leaf`"),
        ("a: {groups: [leaf], hostnme: x}", "did you mean `hostname`"),
        ("a: {groups: [leaf], role: leaf}", "under `data`"),
        ("a: {groups: [leaf], port: 70000}", "TCP port"),
        ("a: {groups: [leaf], connection_options: {netmiko: {extra: {}}}}", "did you mean `extras`"),
        ("a:", "has no `role`"),
        ("a: {data: {role: leaf}}", "has no `model`"),
        ("a: {data: {role: leaf, model: CE8850-64QC-EI}}", "did you mean `CE8850-64CQ-EI`"),
        ("a: {groups: [leaf], data: {sysname: 'a?'}}", "cannot name a switch"),
        ('a: {groups: [leaf], data: {sysname: "a\\nreboot"}}', "cannot name a switch"),
        ("a: {groups: [leaf], data: {ports: [100GE1/0/1-999999999]}}", "limit"),
        ("a: {groups: [leaf], data: {ports: [100GE1/0/1-4000, 100GE2/0/1-4000]}}", "limit"),
        ("a: {groups: [leaf], data: {ports: [100GE1/0/6-1]}}", "rising range"),
        ("a: {groups: [leaf], data: {ports: [1/0/1]}}", "not a port"),
        ("a: {groups: [leaf], data: {trunks: {Po1: [100GE1/0/1]}}}", "Eth-Trunk1"),
        (
            "a: {groups: [leaf], data: {trunks: {Eth-Trunk1: 100GE1/0/1, Eth-Trunk2: 100GE1/0/1}}}",
            "two trunks",
        ),
        ("a: {groups: [server], data: {rdma: {'eth2; id': mlx5_0}}}", "cannot name an interface"),
        ("- a", "map names to entries"),
        ("", "no host"),
    ],
)
def test_mistakes_in_hosts(tmp_path, hosts, said):
    (error,) = refusals(tmp_path, hosts=hosts, cabling=None)
    assert said in f"{error.message} {error.help}"
    assert error.source.line == hosts.count("\n") + 1


def test_a_cycle_of_groups(tmp_path):
    (error,) = refusals(tmp_path, hosts="h: {groups: [a]}", groups="a: {groups: [b]}\nb: {groups: [a]}")
    assert (error.message, error.source.line) == ("group `a` is its own ancestor", 2)


def test_host_data(tmp_path):
    hosts = """
    L: {groups: [Leaf], data: {Model: ce8850-64cq-ei, routed: 100GE1/0/1, trunks: {eth-trunk1: 100GE1/0/2-3}}}
    s: {groups: [server], data: {qos: {tos: 96}, bond: {bond0: [eth2]}}}
    fw/1: {data: {role: other}}
    """
    site = make_site(tmp_path, hosts=hosts, cabling=None)
    (switch,) = site.switches.values()
    assert (switch.model.name, switch.routed) == ("CE8850-64CQ-EI", {"100GE1/0/1"})
    assert switch.trunks == {"Eth-Trunk1": ("100GE1/0/2", "100GE1/0/3")}
    assert site.servers["s"].data["qos"] == {"tos": 96}
    assert [note.help for note in site.notes] == ["did you mean `bonds`?"]


@pytest.mark.parametrize("text", ["100ge 1/0/9-10", "100GE1/0/9 to 100GE1/0/10", "100GE1/0/9~10"])
def test_port_ranges(text):
    assert expand_ports([text]) == ("100GE1/0/9", "100GE1/0/10")


def test_config_may_move_the_files(tmp_path):
    (tmp_path / "mine.yml").write_text(example_text("hosts"))
    config = {"inventory": {"plugin": "SimpleInventory", "options": {"host_file": "mine.yml"}}, "runner": {}}
    assert len(make_site(tmp_path, hosts=None, config=config).switches) == 4


def test_a_missing_folder_points_to_init(tmp_path):
    with pytest.raises(InputError) as caught:
        load_site(tmp_path / "nothing")
    assert "fabricc init" in caught.value.findings[0].help
