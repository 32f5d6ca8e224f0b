"""Good lanes prove nothing when the run that printed them went wrong."""

import pytest

from fabric.servers.prbs.results import results_of

LANES = "".join(f"{lane} 0 0.0000000000% 0 3000\n" for lane in range(4))
TABLE = f"PRBS31 on device 0:\n----\nlane error count error rate alos time(ms)\n----\n{LANES}----\n"


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("Connection to npu-b closed.", "pass"),
        ("mpirun noticed that process rank 1 with PID 0 on node b exited on signal 11", "unknown"),
        ("[WARN] link down on device 0", "unknown"),
        ("\u6d4b\u8bd5\u5931\u8d25", "unknown"),
    ],
)
def test_a_bad_ending_is_no_pass(ending, status):
    assert [result.status for result in results_of(None, TABLE + ending)] == [status]
