"""The manual says what the product does."""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from fabric.cli.main import COMMANDS
from tests.support.lab import lab_of
from tests.support.sites import parse_plan

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    return re.findall(rf"```(?:{'|'.join(languages)})\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_tutorial_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        for line in "".join(blocks(ROOT / "docs" / "tutorial.md", "sh")).splitlines():
            program, *arguments = shlex.split(line, comments=True)
            if program != "fabricc":
                subprocess.run([program, *arguments], check=True)
            elif arguments[:2] == ["lab", "up"]:
                stack.enter_context(lab_of(Path("inventory"), Path(arguments[-1])))
            else:
                outcome = cli(*arguments)
                assert outcome.code == line.endswith("# exits 1"), f"{line}\n{outcome.out}{outcome.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_in_an_example_exists(cli, page, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    script = "".join(blocks(page, "sh", "console")).replace("\\\n", " ")
    for line in re.findall(r"^(?:\$ )?fabricc (.*)", script, re.MULTILINE):
        words = shlex.split(re.split(r" [|>] | -- ", line)[0], comments=True)
        helped = cli(*words[: 2 if words[0] in ("lab", "nic", "link") else 1], "--help")
        offered = set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", helped.out))
        assert helped.code == 0, line
        assert {word for word in words if re.match("--?[a-z]", word)} <= offered, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_examples_parse(page):
    links = re.findall(r"\]\(([^):#]+)[)#]", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []
    for text in blocks(page, "json"):
        json.loads(text)


def test_the_readme_shows_the_examples_plan():
    (shown,) = blocks(ROOT / "README.md", "yaml")
    assert (
        parse_plan(shown).model_dump()
        == parse_plan((ROOT / "inventory" / "plan.yaml").read_text()).model_dump()
    )


def test_every_page_and_command_is_listed():
    readme, commands = (ROOT / "README.md").read_text(), (ROOT / "docs" / "commands.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []
    assert set(re.findall(r"^\| `([a-z]+)` \|", commands, re.MULTILINE)) == set().union(*COMMANDS.values())
