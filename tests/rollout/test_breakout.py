"""A split, applied and rolled back over SSH."""

import pytest

from tests.support.lab import lab_of
from tests.support.rollouts import plan, settings
from tests.support.sites import MODELS, make_site

CONSENT = ("--yes", "--allow", "all")


@pytest.mark.parametrize("since", [None, "description storage"])
def test_a_rollback_joins_the_lanes_unless_somebody_has_put_them_to_use(cli, tmp_path, since):
    data = {"role": "leaf", "model": MODELS["V300-A"], "ports": ["400GE1/0/1:1-2"]}
    hosts = {"Leaf1": {"data": data | {"breakout": {"400GE1/0/1": "4x100"}}}}
    site = make_site(tmp_path / "site", plan=plan(), hosts=hosts, groups=None, cabling=None)
    with lab_of(site, tmp_path / "lab") as running:
        leaf, inventory = running.lab.switches["Leaf1"], ("-i", running.inventory)
        factory = settings(leaf.configuration())
        assert cli("apply", *inventory, *CONSENT, "--interval", "0.01").code == 0
        if since:
            leaf.type(["system-view", "interface 400GE1/0/1:4", since, "commit", "return", "save"])
        back = cli("rollback", *inventory, *CONSENT)
        assert back.code == 0 and "dcb pfc enable" not in leaf.configuration()
        if since:
            assert since in leaf.configuration() and "the split stays" in back.out + back.err
            leaf.type(
                ["system-view", "interface 400GE1/0/1:4", "undo description", "commit", "return", "save"]
            )
            assert cli("rollback", "1", *inventory, *CONSENT).code == 0
        assert settings(leaf.configuration()) == factory
