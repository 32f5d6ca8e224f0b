"""docs/replace.md, against the lab over SSH."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from fabric.lab.sshlib import asyncssh
from fabric.twins.lab import read_backups
from fabric.vrp.commands import CONFIGURATION
from fabric.vrp.snapshot import write_snapshots
from tests.support.lab import lab_of
from tests.support.observed import Fabric, clos_site, edited
from tests.support.pages import run
from tests.test_manual import ROOT, blocks

OWN = (
    "snmp-agent community read cipher s3cret\n#\n"
    "interface LoopBack0\n ip address 198.51.100.2 255.255.255.255\n#\n"
)
SET_ASIDE, REFUSED, FORGET_KEY, RESTORE, REHEARSE = blocks(ROOT / "docs" / "replace.md", "sh")


@pytest.fixture
def site(tmp_path, monkeypatch):
    """With its last snapshot. Its own addresses are never used: `inventory` is the lab's."""
    monkeypatch.chdir(tmp_path)
    site = clos_site(tmp_path / "site", leaves=2, spines=1, servers=1)
    write_snapshots(
        Path("last"), edited(Fabric(site).snapshots(), "Leaf2", CONFIGURATION, "^return", OWN + "return")
    )
    return site


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="OpenSSH is not installed")
def test_from_the_last_backup_to_a_pass(cli, site):
    subprocess.run(["sh", "-ec", SET_ASIDE], check=True)
    startup = Path("Leaf2.cfg").read_text()
    assert Path("retype.txt").read_text() == "snmp-agent community read cipher ******\n"
    assert "snmp-agent community" not in startup

    with lab_of(site, Path("inventory"), read_backups(site, Path("last")) | {"Leaf2": startup}) as running:
        assert cli("nic", "apply", "--allow", "shutdown", "--yes").code == 0
        keys, name = Path("inventory/known_hosts"), f"[127.0.0.1]:{running.service.ports['Leaf2']}"
        dead = asyncssh.generate_private_key("ssh-ed25519").export_public_key().decode().strip()
        keys.write_text(re.sub(f"{re.escape(name)} .*", f"{name} {dead}", keys.read_text()))

        printed = shlex.split(re.search("`(ssh-keygen.*?)`", run(cli, REFUSED).err)[1])
        assert printed == shlex.split(FORGET_KEY.replace("192.0.2.12", name))
        subprocess.run(printed, check=True, capture_output=True)
        run(cli, RESTORE)

    assert "<h1>Fit for acceptance" in Path("Leaf2.html").read_text()
    now = Path("now/Leaf2/display_current-configuration.txt").read_text()
    assert "198.51.100.2" in now and "******" not in now


def test_the_rehearsal_brings_a_factory_switch_to_the_plan(cli, site):
    up, apply = REHEARSE.splitlines()
    backups = read_backups(site, Path("last"), factory=re.search(r"--factory (\S+)", up)[1])
    with lab_of(site, Path("lab"), backups) as running:
        assert "dcb pfc enable" not in running.lab.switches["Leaf2"].configuration()
        run(cli, apply)
        assert cli("verify", "-i", "lab").code == 0
