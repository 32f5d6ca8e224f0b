"""docs/hand-built.md, against the lab over SSH."""

from pathlib import Path

import yaml

from fabric.site.load import load_site
from fabric.site.save import yaml_text
from fabric.twins.lab import build_lab, read_backups
from tests.support.backups import DOMAIN, MAPPING, POOL, SHARES, TRUST
from tests.support.lab import lab_of
from tests.support.observed import clos_site
from tests.support.pages import run
from tests.test_manual import ROOT, blocks

PAGE = ROOT / "docs" / "hand-built.md"
BINDING = " dcb pfc enable ROCE mode manual\n"


def log_in_to_each(site, forgotten):
    """Writes the terminal logs of switches that were configured by hand."""
    typed = {
        name: f"sysname {name}\n#\n{DOMAIN}dcb pfc ROCE\n priority 4\n#\n{MAPPING}{POOL}#\n"
        + "".join(
            f"interface {port}\n{TRUST}{SHARES}{BINDING * ((name, port) != forgotten)}#\n"
            for port in switch.ports
        )
        for name, switch in site.switches.items()
    }
    Path("backups").mkdir()
    for name, switch in build_lab(site, typed).switches.items():
        terminal = switch.terminal()
        terminal.send("screen-length 0 temporary")
        commands = ("display version", "display current-configuration", "display lldp neighbor brief")
        log = "".join(f"<{name}>{command}\n{terminal.send(command).text}\n" for command in commands)
        Path(f"backups/{name}.log").write_text(f"{log}<{name}>")


def test_import_repair_and_deadlock_prevention(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    real = clos_site(tmp_path / "real", "V300-B", leaves=2, spines=2, servers=1)
    port = real.switches["Leaf2"].ports[0]
    log_in_to_each(real, ("Leaf2", port))
    importing, repairing, preventing = blocks(PAGE, "sh")

    run(cli, importing)
    site = load_site(Path("inventory"))
    assert site.plan.pfc.profile == "ROCE"

    monkeypatch.setenv("FABRICC_INVENTORY", "lab")  # so that no imported name or address is dialled
    with lab_of(site, Path("lab"), read_backups(site, Path("backups"))) as running:

        def lines():
            own = running.lab.switches.items()
            return {
                name: [x for x in box.configuration().splitlines(True) if x[0] != "!"] for name, box in own
            }

        before = lines()
        run(cli, repairing)
        after = lines()
        assert after["Leaf2"].count(BINDING) == before["Leaf2"].count(BINDING) + 1
        assert len(after.pop("Leaf2")) == len(before.pop("Leaf2")) + 1
        assert after == before

        plan = yaml.safe_load(Path("lab/plan.yaml").read_text())
        for key, more in yaml.safe_load(*blocks(PAGE, "yaml")).items():
            plan[key] |= more
        Path("lab/plan.yaml").write_text(yaml_text(plan))
        run(cli, preventing)

        for name, own in lines().items():
            uplinks = {at for at, link in real.cables[name].items() if "Spine" in link.other(name).host}
            assert {line.split()[-1] for line in own if line.startswith(" group-member interface")} == uplinks
            assert (" adjust original-dscp 24 to priority 3 dscp 26\n" in own) == bool(uplinks)
