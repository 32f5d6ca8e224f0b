import pytest

from tests.support.machines import write_machine


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pin(cli, tmp_path):
    def run(machine, processes, threads, launcher="openmpi", *more):
        shape = ("-nppv", processes, "-ntpp", threads, "-mt", launcher)
        return cli("pin", "--topology", write_machine(tmp_path, machine), "-pps", *shape, *more)

    return run
