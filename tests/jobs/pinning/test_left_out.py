from pathlib import Path

import pytest

from tests.support.machines import GPU, write_machine


@pytest.fixture
def one_unnumbered(tmp_path):
    """Eight GPUs, of which the driver has numbered seven."""
    path = write_machine(tmp_path, "C")
    text, tag = path.read_text(), f'pci_type="{GPU} [0000:0000] 01"'
    for number in range(7):
        text = text.replace(f"{tag}/>", f'{tag}><object type="OSDev" name="nvml{number}"/></object>', 1)
    (path := tmp_path / "seven.xml").write_text(text)
    return path


@pytest.mark.parametrize(
    ("arguments", "code", "severity", "written"),
    [
        ((), 0, "warning", False),
        (("--fail-on", "warning"), 1, "warning", False),
        (("-pps", "-nppv", 7), 3, "unknown", False),
        (("-pps", "-nppv", 7, "--force"), 0, "warning", True),
    ],
)
def test_a_gpu_without_a_number_is_named(cli, one_unnumbered, arguments, code, severity, written):
    outcome = cli("pin", "--topology", one_unnumbered, "--format", "json", *arguments)
    (finding,) = outcome.json["findings"]
    assert (outcome.code, finding["severity"], Path("AZ_MPI_ARGS").exists()) == (code, severity, written)
    assert "the GPU at 0000:" in finding["message"]


def test_a_device_of_no_type_is_refused(cli, one_unnumbered):
    one_unnumbered.write_text(one_unnumbered.read_text().replace(GPU, "?", 1))
    outcome = cli("pin", "--topology", one_unnumbered)
    assert (outcome.code, "has no `pci_type`" in outcome.err) == (2, True)
