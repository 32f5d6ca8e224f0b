"""Inventory folders for tests: the example, with any of its files replaced."""

from pathlib import Path
from textwrap import dedent

import pytest
import yaml

from fabric import resources
from fabric.errors import InputError
from fabric.site.load import load_site
from fabric.site.planfile import read_plan
from fabric.site.problems import Problems
from fabric.site.save import cabling_text, yaml_text
from fabric.site.yamlfile import Document

EXAMPLE = resources.folder("inventory")
MODELS = {"V200": "CE8850-64CQ-EI", "V300-A": "CE8851-32CQ8DQ-P", "V300-B": "CE8855-32CQ4BQ"}
_FILES = {
    "plan": "plan.yaml",
    "hosts": "hosts.yaml",
    "groups": "groups.yaml",
    "defaults": "defaults.yaml",
    "cabling": "cabling.csv",
    "config": "config.yaml",
}


def example_text(kind):
    """The example's `plan`, `hosts`, `groups`, `defaults` or `cabling`."""
    return (EXAMPLE / _FILES[kind]).read_text(encoding="utf-8")


def example(kind):
    """One of the example's YAML files as a fresh dict, to change and pass to `write_site`."""
    return yaml.safe_load(example_text(kind))


def write_site(folder, **files):
    """Write the example, with `plan`, `hosts`, `groups`, `defaults`, `cabling` or `config` replaced.

    Each is text (dedented), bytes, a dict (for cabling, a list of rows), or None for no such file.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for kind, content in ({kind: example_text(kind) for kind in _FILES if kind != "config"} | files).items():
        path = folder / _FILES[kind]
        if content is None:
            path.unlink(missing_ok=True)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        elif isinstance(content, str):
            path.write_text(dedent(content), encoding="utf-8")
        else:
            path.write_text((cabling_text if kind == "cabling" else yaml_text)(content), encoding="utf-8")
    return folder


def make_site(folder, **files):
    """`write_site`, loaded."""
    return load_site(write_site(folder, **files))


def refusals(folder, **files):
    """The findings with which the loader refuses these files as unreadable."""
    with pytest.raises(InputError) as caught:
        make_site(folder, **files)
    return caught.value.findings


def parse_plan(text, name="plan.yaml"):
    problems = Problems()
    plan = None
    with problems.collecting():
        plan = read_plan(Document(name, text, problems), problems)
    problems.raise_errors()
    assert plan
    return plan
