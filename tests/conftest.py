import json
from pathlib import Path
from typing import NamedTuple

import pytest

from fabric.cli.main import run

SAMPLES = Path(__file__).parents[2] / "shared" / "samples"


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def _private_environment(monkeypatch, tmp_path_factory):
    """No test sees the keys, SSH settings or fabricc variables of whoever runs it."""
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
    for name in ("INVENTORY", "STATE", "USERNAME", "PASSWORD"):
        monkeypatch.delenv(f"FABRICC_{name}", raising=False)
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)


@pytest.fixture
def cli(capsys):
    """Run `fabricc` in this process."""

    def invoke(*arguments):
        capsys.readouterr()
        code = run([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return invoke


@pytest.fixture
def samples():
    """Real device and tool output, which is not part of the repository."""
    if not SAMPLES.is_dir():
        pytest.skip("no folder of real samples beside the checkout")
    return SAMPLES
