"""Damaged files give a site or a diagnostic, never a crash."""

import os
import random

import pytest

from fabric.errors import FabriccError
from tests.support.sites import example_text, make_site

ROUNDS = int(os.environ.get("FABRICC_FUZZ_ROUNDS", "60"))
PIECES = [
    *"{}[],:-\"'&*!|>#%\t\n\0 ?~é米\x85\u2028\ufeff",
    *(
        "null",
        "true",
        "<<: ",
        "&a ",
        "*a",
        "\n  ",
        "{}",
        "[]",
        ": ",
        "9" * 5000,
        "1e999",
        "-1",
        "---\n",
        '"\\ud800"',
    ),
]
MORE = {
    "plan": """
overrides:
  - {match: {role: leaf, port: 100GE1/0/1-2, speed: 100}, classes: {oam: null, x: {priority: 1, ecn: none}}}
  - {match: {host: Leaf1}, ecn: {mode: static, low_kb: 1, high_kb: 2, probability: 3}}
  - {match: {group: spine}, pfc: {xon: {dynamic: 1}}}
waivers: [{code: a, reason: b, expires: 2030-01-01}]
models: {X: {dialect: V200, ports: [10GE1/0/1-4], cell_bytes: 9}}
cabling: {columns: {port_a: port_a}}
""",
    "hosts": """
a: {groups: [leaf], data: {trunks: {Eth-Trunk1: [10GE1/0/1]}, speeds: {100GE1/0/1:1-2: 50}, sysname: b}}
c: {groups: [server], data: {bonds: {bond0: [eth2]}}, connection_options: {netmiko: {extras: {a: 1}}}}
""",
}


@pytest.mark.parametrize("kind", ["plan", "hosts", "groups", "cabling"])
def test_damage(tmp_path, kind):
    draw = random.Random(kind)
    whole = example_text(kind) + MORE.get(kind, "")
    make_site(tmp_path, **{kind: whole})
    for _ in range(ROUNDS):
        text = whole
        for _ in range(draw.randint(1, 3)):
            start = draw.randrange(len(text))
            text = text[:start] + draw.choice(PIECES) + text[start + draw.choice((0, 1, 3, 12)) :]
        try:
            make_site(tmp_path, **{kind: text.encode()})
        except FabriccError as error:
            assert all(each.source and each.help and each.message.isprintable() for each in error.findings)
