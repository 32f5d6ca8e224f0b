"""docs/first-day.md, run against the lab over SSH."""

import re
from pathlib import Path

from tests.support.lab import lab_of
from tests.support.pages import run

PAGE = Path(__file__).parents[1] / "docs" / "first-day.md"


def test_a_pod_goes_from_an_empty_folder_to_its_sign_off(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    init, plan, base, files, lab_up, rest = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(), re.DOTALL)
    run(cli, init)
    Path("inventory/plan.yaml").write_text(plan)
    Path("base.j2").write_text(base)
    run(cli, files)
    assert "CHG-1042" in Path("change.html").read_text()
    assert lab_up == "fabricc lab up -o lab\n"
    with lab_of(Path("inventory"), Path("lab"), time_scale=1) as running:
        switches = running.lab.switches
        assert not any("port split" in switch.configuration() for switch in switches.values())
        for name in switches.keys() - {"Leaf7", "Leaf8"}:  # those two are left to `apply`
            switches[name].type(Path(f"configs/{name}.cfg").read_text().splitlines())
        assert cli("verify", "-i", "lab", "--limit", "Leaf8").code == 1
        run(cli, rest)
        assert {switch.release[:4] for switch in switches.values()} == {"V200", "V300"}
        assert running.lab.down == set() and len(running.lab.servers) == 32
        for switch in switches.values():
            assert [switch.running.lossless(port) for port in switch.cabled] == [[3, 4]] * 64
        assert switches["Leaf2"].running.interfaces["400GE1/0/8:4"].routed
        assert "jumboframe enable 9000" in switches["Leaf8"].running.interfaces["400GE1/0/8:4"].lines
    report = Path("acceptance.html").read_text()
    assert "400GE1/0/8:4" in report and "gpu32" in report
