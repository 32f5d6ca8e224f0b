"""`verify` follows policies and shapers in what a switch prints."""

import json
import random

import pytest

from tests.support.lab import lab_of
from tests.support.observed import Fabric, clos_site
from tests.support.sites import MODELS

BLOCKS = (
    "traffic classifier roce type or\n if-match dscp cs3\n#\ntraffic behavior count\n statistics enable\n#\n"
    "traffic behavior demote\n remark dscp default\n#\n"
    "traffic policy counts\n classifier roce behavior count precedence 5\n#\n"
    "traffic policy demotes\n classifier roce behavior demote precedence 5\n#\n"
)
LINES = {
    "traffic-policy counts inbound": None,
    "traffic-policy demotes inbound": ("policy-defeats-lossless", "error"),
    "qos queue 4 shaping cir 10 gbps pir 10 gbps": ("lossless-shaped", "warning"),
    "qos phb marking dscp enable": ("risky-line", "warning"),
}


@pytest.mark.parametrize("dialect", MODELS)
def test_each_line_is_one_finding_live_and_from_a_snapshot(cli, tmp_path, dialect):
    site = clos_site(tmp_path / "site", dialect, leaves=2)
    lab, chance = Fabric(site).lab, random.Random(dialect)
    backups, expected = {}, set()
    for host, (line, finding) in zip(chance.sample(sorted(site.switches), 4), LINES.items(), strict=True):
        port = chance.choice(site.switches[host].ports)
        text = lab.switches[host].configuration().replace("\ninterface ", f"\n{BLOCKS}interface ", 1)
        backups[host] = text.replace(f"interface {port}\n", f"interface {port}\n {line}\n")
        expected |= {(*finding, json.dumps([{"host": host, "port": port}]))} if finding else set()
    with lab_of(site, tmp_path / "lab", backups):
        inventory = ("-i", tmp_path / "lab")
        cli("collect", *inventory, "-o", tmp_path / "snapshot")
        for source in ((), ("--from", tmp_path / "snapshot")):
            findings = cli("verify", *inventory, *source, "--format", "json").json["findings"]
            assert expected == {
                (each["code"], each["severity"], json.dumps(each["where"]))
                for each in findings
                if each["severity"] != "info"
            }
