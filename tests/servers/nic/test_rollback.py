import pytest

from fabric import api
from fabric.errors import FabriccError
from fabric.lab.servers.disk import CONFIGFS
from fabric.servers.nic.recipes import port_mtu
from fabric.servers.nic.scripts import SCRIPT_PATH
from fabric.site.plan import Mtu
from tests.support.migrations import fabric_of, roce


def test_factory_nics_get_the_plan_and_its_mtu_and_go_back(tmp_path):
    with fabric_of(tmp_path, new=roce(26, 3) | {"mtu": {"manage": True}}, set_up=False) as fabric:
        netdev, npu = fabric.servers["gpu"].netdevs["eth2"], fabric.servers["npu"].npus[0]
        netdev.mtu, npu.mtu = 1500, 4200
        factory = fabric.everything()
        assert "the MTU is 4200, not 9000" in [each.message for each in api.verify_nics(fabric.site).findings]
        assert api.apply_nics(fabric.site, allow="shutdown").findings == ()
        assert (netdev.mtu, npu.mtu) == (9000, 9000)
        assert "ip link set dev eth2 mtu 9000" in fabric.servers["gpu"].disk.files[SCRIPT_PATH]

        with pytest.raises(FabriccError, match="takes the link down"):
            fabric.rollback(nics=True, allow=None)
        back = fabric.rollback(nics=True)
        assert back.exit_code == 0
        # Without the vendor's tools, RDMA-CM cannot be read before its first setting.
        assert [(each.severity, each.where[0].host) for each in back.verdict.findings] == [
            ("warning", "plain")
        ] * 2
        fabric.servers["plain"].disk.files[f"{CONFIGFS}/mlx5_0/ports/1/default_roce_tos"] = "0\n"
        assert fabric.everything() == factory
        assert [run.title for run in fabric.history().runs.values()] == ["nic apply", "rollback of run 1"]
        assert not fabric.rollback(1).proposal.has_work


def test_a_value_that_does_not_go_back_fails_the_rollback(tmp_path):
    with fabric_of(tmp_path, new=roce(24, 3)) as fabric:
        api.apply_nics(fabric.site, allow="shutdown", limit="plain")
        fabric.servers["plain"].netdevs["eth2"].takes_app = False
        messages = [each.message for each in fabric.rollback(1).verdict.findings]
        assert messages == ["the priority of DSCP 24 is not as it was before"]
        assert fabric.history().runs[2].outcome == "failed"


@pytest.mark.parametrize(
    ("roce", "frame", "mtu"), [(4096, 4300, 4278), (2048, 9216, 2144), (1024, 9216, 1500)]
)
def test_the_mtu_gives_the_planned_roce_mtu_and_fits_the_frame(roce, frame, mtu):
    assert port_mtu(Mtu(roce=roce, frame=frame)) == mtu
