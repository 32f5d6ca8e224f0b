"""`import` on fabrics that were configured by hand."""

import random

import pytest
import yaml

from tests.support.backups import (
    DOMAIN,
    LOSSLESS,
    MAPPING,
    PFC,
    POOL,
    SHARES,
    SYSTEM,
    TRUST,
    V300_B,
    configuration,
    on_ports,
)
from tests.support.handmade import handmade
from tests.support.sites import MODELS

ROCE = {"priority": 4, "dscp": 24, "scheduling": "drr", "weight": 65, "lossless": True}


@pytest.fixture
def imported(cli, tmp_path):
    """The findings, the plan and the switches that `diff` would change. Kept outliers must leave none."""

    def run(*switches):
        backups = tmp_path / "backups"
        backups.mkdir()
        for number, switch in enumerate(switches, 1):
            (backups / f"sw{number}.cfg").write_text(configuration(*switch, name=f"sw{number}"))
        cli("import", "--from", backups, "-o", tmp_path / "kept", "--keep-outliers")
        assert cli("diff", "-i", tmp_path / "kept", "--from", backups).code == 0
        result = cli("import", "--from", backups, "-o", tmp_path / "site", "--format", "json")
        diff = cli("diff", "-i", tmp_path / "site", "--from", backups, "--format", "json")
        return (
            [
                (each["code"], [tuple(at.values()) for at in each["where"]])
                for each in result.json["findings"]
            ],
            yaml.safe_load((tmp_path / "site" / "plan.yaml").read_text()),
            [switch["name"] for switch in diff.json["switches"] if switch["status"] != "same"],
        )

    return run


def test_a_named_pfc_profile_tells_the_lossless_queue_and_is_planned(imported):
    system = DOMAIN + "dcb pfc\n#\ndcb pfc rdma\n priority 4\n#\n" + MAPPING
    ports = on_ports(TRUST + SHARES + " dcb pfc enable rdma mode manual\n")
    findings, plan, changed = imported((system, ports), (system, ports | {2: TRUST + SHARES}))
    assert sorted(findings) == [("outlier", [("sw2", "100GE1/0/2")])]
    assert (plan["classes"]["roce"], plan["pfc"]["profile"], changed) == (ROCE, "rdma", ["sw2"])
    assert "keep" not in plan


def test_negotiated_pfc_is_no_outlier_where_it_is_the_rule(imported):
    ports = on_ports(TRUST + SHARES + " dcb pfc enable mode auto\n")
    findings, plan, changed = imported((SYSTEM + POOL, ports | {3: ports[3].replace("65", "60")}, V300_B))
    assert sorted(findings) == [("outlier", [("sw1", "100GE1/0/3")]), ("unknown-line", [])]
    assert (plan["keep"], changed) == (["pfc"], ["sw1"])


@pytest.mark.parametrize("template", [TRUST, TRUST + SHARES])
def test_lines_that_every_port_has_do_not_make_it_a_lossless_one(imported, template):
    findings, plan, changed = imported((SYSTEM, on_ports(template, 24) | on_ports(LOSSLESS)))
    assert (findings, plan["classes"]["roce"], changed) == ([], ROCE, [])


def test_a_port_that_lacks_only_pfc_is_found_without_a_group_or_a_domain(imported):
    lines = " trust dscp\n qos drr 0 3\n"
    findings, _, changed = imported((MAPPING, on_ports(lines + PFC) | {3: lines}))
    assert (findings, changed) == ([("outlier", [("sw1", "100GE1/0/3")])], ["sw1"])


def test_an_odd_recovery_behaviour_is_an_outlier(imported):
    discard = "dcb pfc deadlock recovery-behavior discard slot 1\n"
    switches = [(SYSTEM + POOL + own, on_ports(LOSSLESS), V300_B) for own in (discard, "", discard)]
    findings, plan, changed = imported(*switches)
    assert (findings, plan["pfc"]["recovery"], changed) == (
        [("outlier", [("sw2", None)])],
        "discard",
        ["sw2"],
    )


def test_queues_that_share_a_weight_become_other_queues(imported):
    findings, plan, _ = imported(
        (SYSTEM, on_ports(TRUST + " qos drr 0 to 4\n qos queue 4 drr weight 65\n" + PFC))
    )
    assert (findings, plan["other_queues"]) == ([], {"scheduling": "drr"})
    assert plan["classes"] == {"roce": ROCE, "queue5": {"priority": 5}}


def test_a_routed_trunk_compiles_without_trust_dscp(cli, tmp_path, imported):
    trunk = {"Eth-Trunk1": " undo portswitch\n trust upstream ds1\n"}
    assert imported((SYSTEM, trunk | on_ports(" eth-trunk 1\n" + SHARES + PFC)))[0] == []
    compiled = cli("compile", "-i", tmp_path / "site").out
    assert "trust upstream ds1" in compiled and "trust dscp" not in compiled


@pytest.mark.parametrize("seed", range(6))
def test_any_handmade_switches_can_be_kept(cli, tmp_path, seed):
    rng, backups = random.Random(seed), tmp_path / "backups"
    backups.mkdir()
    for name, dialect in enumerate(["V200", "V200", rng.choice(list(MODELS))]):
        head = f"sysname sw{name}\n#\ndevice board 1 board-type {MODELS[dialect]}\n#\n"
        (backups / f"sw{name}.cfg").write_text(f"{head}{handmade(rng, dialect)}return\n")
    cli("import", "--from", backups, "-o", tmp_path / "kept", "--keep-outliers")
    diff = cli("diff", "-i", tmp_path / "kept", "--from", backups)
    assert diff.code == 0, diff.out + diff.err


def test_a_policy_that_diverts_the_imported_class_is_named(imported):
    policy = (
        "traffic classifier c type or\n if-match dscp cs3\ntraffic behavior b\n remark dscp default\n"
        "traffic policy p\n classifier c behavior b precedence 5\n"
    )
    ports = on_ports(LOSSLESS) | {2: LOSSLESS + " traffic-policy p inbound\n"}
    findings, _, _ = imported((SYSTEM + policy, ports))
    assert findings == [("outlier", [("sw1", "100GE1/0/2")])]


@pytest.mark.parametrize(
    ("line", "listed"),
    [
        ("qos lr cir 40 gbps outbound", True),
        ("qos queue 4 shaping percent cir 30", True),
        ("qos lr cir 100 gbps", False),
    ],
)
def test_a_shaper_that_holds_lossless_traffic_back_is_an_outlier(imported, line, listed):
    findings, _, _ = imported((SYSTEM, on_ports(LOSSLESS) | {2: f"{LOSSLESS} {line}\n"}))
    assert findings == [("outlier", [("sw1", "100GE1/0/2")])] * listed
