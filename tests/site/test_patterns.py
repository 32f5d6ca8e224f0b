import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fabric.errors import InputError
from fabric.site.hostlist import fold
from tests.support.sites import example, make_site, refusals

NAMES = [*(f"Leaf{number}" for number in range(1, 15)), "Hall 2a", "Hall 2b"]
HOSTS = {name: {"groups": ["leaf"], "data": {"ports": "100GE1/0/1"}} for name in NAMES}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return make_site(tmp_path_factory.mktemp("site"), hosts=HOSTS, cabling=None)


def picked(site, limit):
    return [switch.name for switch in site.select_switches(limit)]


@pytest.mark.parametrize(
    ("limit", "names"),
    [
        ("Leaf[1-12]", NAMES[:12]),
        ("leaf[12]", ["Leaf12"]),
        ("Leaf[1,3-4], Hall 2a,", ["Leaf1", "Leaf3", "Leaf4", "Hall 2a"]),
        (["Leaf[1,2]", "Leaf9,Leaf1"], ["Leaf1", "Leaf2", "Leaf9"]),
        ("hall [2-3][!a]", ["Hall 2b"]),
        ("Leaf[0-1]?", NAMES[9:14]),
        ("Leaf[135]", ["Leaf1", "Leaf3", "Leaf5"]),
        ("Leaf1[34]", ["Leaf13", "Leaf14"]),
        ("Hall 2[0-9a]", ["Hall 2a"]),
        ("leaf", NAMES),
    ],
)
def test_what_a_limit_picks(site, limit, names):
    assert picked(site, limit) == names


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.sets(st.sampled_from(NAMES), min_size=1))
def test_a_folded_list_picks_its_hosts(site, names):
    assert set(picked(site, fold(names))) == names


@pytest.mark.parametrize(
    ("limit", "said"),
    [
        ("Leaf[15-16]", "matches no switch"),
        ("Leaf[01-02]", "matches no switch"),
        ("Leaf[3-1]", "rising"),
        ("Leaf[1-3", "bracket"),
        ("Leaf[1-9999][1-9999]", "more than"),
        ([], "empty"),
        (" ,", "empty"),
    ],
)
def test_a_wrong_limit(site, limit, said):
    with pytest.raises(InputError, match=said):
        picked(site, limit)


def overriding(host):
    return example("plan") | {"overrides": [{"match": {"host": host}, "classes": {"roce": {"weight": 50}}}]}


@pytest.mark.parametrize("host", ["Leaf[1-10,11,12]", ["Leaf[1-9]", "leaf1[0-2]"]])
def test_an_override_takes_a_range(tmp_path, host):
    site = make_site(tmp_path, hosts=HOSTS, cabling=None, plan=overriding(host))
    assert [name for name in NAMES if site.policies.of_switch(site.switches[name]).overrides] == NAMES[:12]
    assert site.notes == ()


def test_an_override_tells_of_hosts_that_are_not_there(tmp_path):
    (note,) = make_site(tmp_path, plan=overriding("Leaf[2-5]")).notes
    assert (note.code, note.severity, "`leaf[4-5]`" in note.message) == ("override-unused", "info", True)
    (note,) = make_site(tmp_path, plan=overriding("Leaf1,Lef2")).notes
    assert (note.severity, "`lef2`" in note.message) == ("warning", True)


def test_a_range_may_reach_past_the_last_host(site, caplog):
    assert picked(site, "Leaf[13-16]") == ["Leaf13", "Leaf14"]
    assert "`leaf[15-16]`, which is no switch" in caplog.text


def test_an_override_takes_a_glob_of_digits(tmp_path):
    site = make_site(tmp_path, plan=overriding("Leaf[13]"))
    overridden = [name for name, each in site.switches.items() if site.policies.of_switch(each).overrides]
    assert (overridden, site.notes) == (["Leaf1", "Leaf3"], ())


def test_a_bare_range_within_braces_is_told_to_be_quoted(tmp_path):
    (error,) = refusals(tmp_path, plan="overrides:\n- match: {host: Leaf[1-2]}\n")
    assert '"Leaf[1-12]"' in error.help
