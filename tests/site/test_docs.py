import re
from pathlib import Path

from fabric.site.catalogue import MODELS
from fabric.site.plan import Pfc, Plan, TrafficClass
from tests.support.sites import make_site, parse_plan

DOCS = Path(__file__).parents[2] / "docs"
PLAN, INVENTORY = ((DOCS / name).read_text(encoding="utf-8") for name in ("plan.md", "inventory.md"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_the_plans_load_and_their_overrides_match(tmp_path):
    for plan in blocks(PLAN, "yaml"):
        assert make_site(tmp_path, plan=plan).notes == ()
    assert parse_plan(blocks(INVENTORY, "yaml")[-1]).cabling.sheets == ("Hall 1", "Hall 2")


def test_the_hosts_and_the_cabling_load(tmp_path):
    site = make_site(tmp_path, hosts=blocks(INVENTORY, "yaml")[0], cabling=blocks(INVENTORY, "csv")[0])
    assert (len(site.switches["Leaf1"].ports), len(site.fabric_links)) == (10, 2)


def test_every_key_and_model_is_documented():
    names = [*MODELS, *Plan.model_fields, *Pfc.model_fields, *TrafficClass.model_fields]
    assert [name for name in names if name not in PLAN] == []
