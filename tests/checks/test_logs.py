"""A terminal log is judged as the snapshot of the same displays would be."""

import pytest

from fabric.checks.verify import examine
from fabric.vrp.commands import PFC
from fabric.vrp.snapshot import read_snapshots
from tests.support.observed import Fabric, clos_site, edited, summary


def logged(folder, snapshots, extra=""):
    for host, snapshot in snapshots.items():
        replies = (f"<{host}>dis{command[7:]}\n{text}\n" for command, text in snapshot.outputs.items())
        (folder / f"{host}.txt").write_text(f"{''.join(replies)}<{host}>{extra}")
    return read_snapshots(folder, snapshots)


@pytest.mark.parametrize("dialect", ["V200", "V300-A", "V300-B"])
def test_deadlocks_in_a_log(tmp_path, dialect):
    site = clos_site(tmp_path / "site", dialect, leaves=2, spines=1)
    sound, host = Fabric(site).snapshots(), next(iter(site.switches))
    assert examine(site, logged(tmp_path, sound)).verdict == examine(site, sound).verdict
    deadlocked = edited(sound, host, PFC, r"^(\d+GE\S+ .* )0( *)$", r"\g<1>17\2")
    found = summary(examine(site, logged(tmp_path, deadlocked)).verdict)
    assert found == summary(examine(site, deadlocked).verdict)
    assert [code for code, *_ in found] == ["deadlock-detected"]
    filtered = logged(tmp_path, sound, "dis dcb pfc | include 17\n")
    assert examine(site, filtered).verdict.status == "unknown"
