import tomllib

import pytest

from fabric import resources
from fabric.checks.codes import explanations
from fabric.vrp.commands import split_scope
from fabric.vrp.snapshot import ALL_COMMANDS, COUNTER_COMMANDS, READING_COMMANDS
from tests.support.codes import PAGE, codes_in_source, page
from tests.support.sites import EXAMPLE
from tests.support.static import STATIC, backup, changed_site


def test_every_code_in_the_source_has_an_explanation():
    used = codes_in_source()
    assert {"pause-storm", "headroom-short", "invalid-input", "idle-l3"} <= used.keys()
    assert {code: file for code, file in used.items() if code not in explanations()} == {}


def test_no_code_is_explained_twice():
    files = (resources.folder("templates") / "findings").glob("*.toml")
    entries = [each for file in files for each in tomllib.loads(file.read_text(encoding="utf-8")).values()]
    assert sum(isinstance(each, dict) for each in entries) == len(explanations())


def test_a_declaration_names_only_codes_that_exist():
    for check in explanations().values():
        named = {*check.follows_from, check.also_waived_by, check.same_fault_as} - {None}
        assert named <= explanations().keys(), check.code


def test_what_is_collected_is_what_the_checks_need():
    def needed(*samples):
        return {each for check in explanations().values() if check.samples in samples for each in check.needs}

    def asked(commands):
        return {split_scope(command)[0] for command in commands}

    assert asked(ALL_COMMANDS) == needed("none", "one or two", "two") | asked(READING_COMMANDS)
    assert needed("two") <= asked(COUNTER_COMMANDS)


@pytest.mark.parametrize("line", ["need_cabling = true", 'gate = "nowhere"', 'needs = "display dcb"'])
def test_a_misspelt_declaration_is_refused(tmp_path, monkeypatch, line):
    (tmp_path / "findings").mkdir()
    entry = 'topic = "t"\n[new-check]\nsummary = "s"\nwhy = "w"\nexample = "e"\nfix = "f"\n'
    (tmp_path / "findings" / "new.toml").write_text(entry + line)
    monkeypatch.setattr(resources, "folder", lambda name: tmp_path)
    with pytest.raises(ValueError, match=f"new-check.{line.split()[0]}"):
        explanations.__wrapped__()


def test_the_page_lists_every_code():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `python -m tests.support.codes`"


def test_a_code_is_explained_without_an_inventory(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cli("explain", "Headroom-Short")
    assert outcome.code == 0
    assert all(part in outcome.out for part in ("Why", "Example", "Fix", "pfc.headroom: auto"))
    listed = cli("explain", "--format", "json").json["codes"]
    assert len(listed) == len(explanations())
    assert all(
        each[part] for each in listed for part in ("code", "topic", "summary", "why", "example", "fix")
    )


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["headrom-short"], "`headroom-short`"),
        (["--dscp", "64"], "0 to 63"),
        (["--dscp", "24", "--host", "Laef1"], "`Leaf1`"),
        (["--dscp", "24", "--port", "100GE1/0/40"], "100GE1/0/1-9"),
        (["--dscp", "24", "--port", "eth0"], "not a port"),
        (["drift", "--dscp", "24"], "either"),
    ],
)
def test_wrong_usage_says_what_would_work(cli, arguments, hint):
    outcome = cli("explain", "-i", EXAMPLE, *arguments)
    assert outcome.code == 2
    assert hint in outcome.err


def way(cli, folder, dscp, *more):
    arguments = ("--dscp", dscp, "--host", "leaf1", "--port", "100ge 1/0/4", "--format", "json")
    document = cli("explain", "-i", folder, *arguments, *more).json
    return document, {step["name"]: step for step in document["steps"]}


def test_the_way_of_roce_with_its_plan_lines(cli):
    document, steps = way(cli, EXAMPLE, "cs3")
    assert (document["queue"], document["lossless"], round(document["share"], 3)) == (4, True, 0.929)
    lines = (EXAMPLE / "plan.yaml").read_text().splitlines()
    for name, text in {
        "priority": "roce:",
        "share": "roce:",
        "xoff": "xoff: auto",
        "ecn": "mode: ai",
    }.items():
        assert text in lines[steps[name]["source"]["line"] - 1]
    assert (steps["xoff"]["value"], steps["headroom"]["origin"]) == ("dynamic 6", "default")
    assert steps["safe cable"]["value"].startswith("43 m for typical traffic (floor 105 m, worst case none)")


def test_an_undeclared_dscp_goes_by_the_defaults(cli):
    document, steps = way(cli, EXAMPLE, 26)
    assert (document["queue"], document["lossless"], document["share"]) == (3, False, None)
    assert {step["origin"] for step in steps.values()} == {"default"}


def test_an_override_is_the_source_and_static_ecn_shows_its_lead(cli, tmp_path):
    override = "\noverrides: [{match: {port: 100GE1/0/4}, classes: {roce: {weight: 45}}}]"
    changed_site(tmp_path, STATIC % (50, 750) + override, "A")
    document, steps = way(cli, tmp_path, 24)
    assert document["share"] == 0.9
    assert "45" in (tmp_path / "plan.yaml").read_text().splitlines()[steps["share"]["source"]["line"] - 1]
    assert steps["first pause"]["value"] == "at 250 KB with 2 senders, 16 us after the first mark"


def test_the_way_through_a_backup(cli, tmp_path):
    (tmp_path / "Leaf1.cfg").write_text(backup("Leaf1").replace("24 phb af4", "24 phb af2"))
    document, steps = way(cli, EXAMPLE, 24, "--from", tmp_path)
    assert (document["queue"], document["lossless"], steps["queue"]["origin"]) == (2, False, "backup")


def test_the_notes_on_the_example_fit_one_screen(cli):
    outcome = cli("check", "-i", EXAMPLE)
    assert outcome.code == 0
    assert len(outcome.out.splitlines()) <= 40
