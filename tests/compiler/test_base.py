import pytest

from fabric import api
from fabric.errors import InputError
from fabric.site import starter
from fabric.site.load import load_site
from fabric.twins.lab import build_lab
from tests.site.test_breakout import site_with

DATA = """username: netops
password: hunter2
data: {asn: 65001, dotted: 65000.10, blank: , same: hunter2, aaa: {tacacs_key: s3}, note: "a\\nreboot"}
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    starter.init(folder := tmp_path_factory.mktemp("site"))
    (folder / "defaults.yaml").write_text(DATA)
    return load_site(folder)


def base_of(site, folder, template, host="Leaf1"):
    (folder / "base.j2").write_text(template)
    return api.compile(site, limit=host, base=folder / "base.j2").changes[0].stages[0].commands


def test_both_ends_of_a_cable_agree_on_its_addresses(site, tmp_path):
    template = """system-view
{% for cable in cables if cable.peer.role != "server" %}
interface {{ cable.port }}
\tip address {{ "10.0.0.0" | plus(2 * cable.number + (host.role == "leaf")) }} 31
{% endfor %}

bgp {{ data.asn }}
#
return
"""
    number = site.fabric_links.index(link := site.cables["Spine1"]["100GE1/0/1"])
    near = f"interface {link.other('Spine1').port}", f" ip address 10.0.0.{2 * number + 1} 31"
    leaf, spine = base_of(site, tmp_path, template), base_of(site, tmp_path, template, "Spine1")
    assert leaf[:3] == ["system-view", *near] and leaf[-3:] == ["bgp 65001", "commit", "return"]
    assert spine[1:3] == ["interface 100GE1/0/1", f" ip address 10.0.0.{2 * number} 31"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("{{ data.loopback }}", "fails for `Leaf1`: there is no key 'loopback'"),
        ("{% endfor %}", "not valid Jinja2"),
        ("{{ data.blank }}", "has no value"),
        ("{{ data.dotted }}", "quotes"),
        ("{{ data.note }}", "line break"),
        ("{{ data.aaa.tacacs_key }}", "withheld"),
        ("{{ cables[0].peer.data.same }}", "withheld"),
        ("{{ host.password }}", "no key"),
        ("{{ host.__class__ }}", "unsafe"),
        ("{% include 'plan.yaml' %}", "cannot include"),
        ("{{ 'x' * 10 ** 10 }}", "too large"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}", "ranges pass"),
        ("{% for a in range(9999) %}{{ 'x' * 999 }}{% endfor %}", "writes more than"),
        ("{{ '10.0.0' | plus(1) }}", "address"),
        ("{{ data.get('loopback') }}", "prints no value"),
        ("{{ 130002 / 2 }}", "decimal 65001.0"),
        ("{{ host.groups }}", "a list"),
        ("{{ host.name.upper }}", "a function"),
    ],
)
def test_a_fault_names_its_line(site, tmp_path, line, said):
    with pytest.raises(InputError, match=said) as caught:
        base_of(site, tmp_path, f"aaa\n{line}\n")
    assert caught.value.findings[0].source[:2] == (str(tmp_path / "base.j2"), 2)


def test_a_question_mark_never_reaches_a_switch(site, tmp_path):
    with pytest.raises(InputError, match="line 2 of the base"):
        base_of(site, tmp_path, "aaa\n# why?\n")


def test_a_template_that_writes_nothing_for_a_switch_is_refused(site, tmp_path):
    with pytest.raises(InputError, match="no command for `Leaf1`"):
        base_of(site, tmp_path, "# addresses\nsystem-view\n{% if host.role == 'Leaf' %}bgp 1{% endif %}\n")


def test_a_template_may_leave_the_system_view_and_come_back(site, tmp_path):
    own = ["system-view", "vlan 5", "commit", "return", "system-view", "vlan 6", "commit", "return"]
    assert base_of(site, tmp_path, "\n".join(own)) == own


def test_a_port_that_the_breakout_deletes_is_refused(tmp_path):
    split = site_with(tmp_path, "breakout: {400GE1/0/1: 4x100}, ports: [400GE1/0/1:1]")
    with pytest.raises(InputError, match="names 400GE1/0/1, which does not exist"):
        base_of(split, tmp_path, "interface 400GE 1/0/1\n undo portswitch\n")


def test_the_qos_suits_the_routed_ports_and_trunks_of_the_base(site, tmp_path):
    (tmp_path / "base.j2").write_text(
        "interface Eth-Trunk7\n undo portswitch\ninterface 100ge 1/0/1\n undo portswitch\n"
        "interface 100GE1/0/2\n eth-trunk 7\n"
    )
    [change] = api.compile(site, limit="Leaf1", base=tmp_path / "base.j2").changes
    twin = build_lab(site, limit="Leaf1").switches["Leaf1"]
    twin.type(line for stage in change.stages for line in stage.commands)
    ports = twin.running.interfaces
    assert [ports[f"100GE1/0/{number}"].trust for number in (1, 2, 3)] == [None, None, "dscp"]
    assert ports["Eth-Trunk7"].domain and ports["100GE1/0/1"].domain


def test_a_number_too_long_for_python_is_no_crash(site, tmp_path):
    with pytest.raises(InputError, match="not valid Jinja2"):
        base_of(site, tmp_path, "{{ " + "9" * 5000 + " }}")
