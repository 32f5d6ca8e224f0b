"""Seeded fabrics, typed by hand with a named PFC profile and shaping: only what was planted may differ."""

import random

import pytest

import fabric
from fabric.compiler.diff import differences
from tests.support.backups import (
    DOMAIN,
    LOSSLESS,
    MAPPING,
    POOL,
    SYSTEM,
    TRUST,
    V200,
    V300_A,
    V300_B,
    configuration,
    on_ports,
)


def handmade_fabric(rng):
    """Each switch's backup, the profile's name, and the odd ports."""
    box = rng.choice([V200, V300_A, V300_B])
    name, weight = rng.choice(["ROCE", "rdma", "pfc_4"]), rng.randint(20, 90)
    rate, shaped = rng.randint(10, 80), rng.choice([0, 4])
    cap = rng.choice(
        [
            f"percent cir {rate} pir {rate}",
            f"cir {rate} gbps pir {rate} gbps",
            f"cir {rate}000 mbps pir {rate}000 mbps",
        ]
    )
    shaper, binding = f" qos queue {shaped} shaping {cap}\n", f" dcb pfc enable {name} mode manual\n"
    usual = f"{TRUST} qos drr 0 4\n qos queue 4 drr weight {weight}\n{shaper}{binding}"
    mistakes = [
        (binding, ""),
        (binding, " dcb pfc enable mode manual\n"),
        (shaper, ""),
        (shaper, f" qos queue {shaped} shaping percent cir 5 pir 5\n"),
        (f"weight {weight}", "weight 7"),
    ]
    timers = " priority 4 turn-off threshold 7\n" * rng.randint(0, 1)
    system = f"{DOMAIN}dcb pfc\n#\ndcb pfc {name}\n priority 4\n{timers}#\n"
    system += MAPPING * (box != V300_A) + POOL.replace("4", "2") * (box != V200)
    ports = {f"sw{number}": on_ports(usual, 8) for number in range(1, rng.randint(2, 4))}
    odd = {(rng.choice(list(ports)), rng.randint(1, 8)) for _ in range(rng.randint(0, 3))}
    for host, port in sorted(odd):
        ports[host][port] = usual.replace(*rng.choice(mistakes))
    backups = {host: configuration(system, own, box, host) for host, own in ports.items()}
    return backups, name, {(host, f"100GE1/0/{port}") for host, port in odd}


@pytest.mark.parametrize("seed", range(12))
def test_import_and_diff_show_the_outliers_and_nothing_else(tmp_path, seed):
    backups, profile, odd = handmade_fabric(random.Random(seed))
    for host, text in backups.items():
        (tmp_path / f"{host}.cfg").write_text(text)
    findings = fabric.import_backups(tmp_path, tmp_path / "site").verdict.findings
    site = fabric.load(tmp_path / "site")
    assert (site.plan.pfc.profile, list(site.plan.keep)) == (profile, [])
    assert {place for each in findings if each.code == "outlier" for place in each.where} == odd
    changes = [change for change in fabric.diff(site, source=tmp_path).changes if change.stages]
    assert odd == {
        (change.switch.name, each.port)
        for change in changes
        for each in differences(change.switch.dialect, change.running, change.wanted)
    }


def test_a_split_is_recovered_so_that_a_spare_gets_it(tmp_path):
    split = "port split dimension interface 100GE1/0/9 split-type 4*25GE"
    ports = {f"100GE1/0/9:{lane}": LOSSLESS for lane in (1, 2, 3, 4)}
    (tmp_path / "sw1.cfg").write_text(configuration(f"{split}\n#\n{SYSTEM}", ports, V200, "sw1"))
    fabric.import_backups(tmp_path, tmp_path / "site")
    site = fabric.load(tmp_path / "site")
    assert not fabric.diff(site, source=tmp_path).changes[0].stages
    assert any(split in stage.commands for stage in fabric.compile(site).changes[0].stages)
