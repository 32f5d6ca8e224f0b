import random
from dataclasses import replace

import pytest
import yaml

from fabric.lab.network import lone_switch
from tests.support.convergence import FOREIGN, converge, random_site, site_of
from tests.support.sites import MODELS, example

SECRETS = (
    "snmp-agent community read cipher s3cret-community\naaa\n local-user ops password cipher s3cret-word\n#\n"
)


def backup(folder, name, *edits, plan=None, model="CE8850-64CQ-EI", ports=range(1, 7)):
    box = lone_switch(model)
    converge(box, site_of(plan or example("plan"), model, ports))
    box.type(["system-view", f"sysname {name}", *edits, "commit", "return"])
    save(folder, name, box, model)


def save(folder, name, box, model):
    folder.mkdir(exist_ok=True)
    more = f"device board 1 board-type {model}\n{SECRETS}"
    (folder / f"{name}.cfg").write_text(box.configuration().replace("\nreturn", f"\n{more}return"))


def adopted(cli, tmp_path, *flags, name="inventory"):
    folder = tmp_path / name
    imported = cli("import", "--from", tmp_path / "backups", "-o", folder, "--format", "json", *flags)
    assert folder.is_dir(), imported.err
    return imported, cli("diff", "-i", folder, "--from", tmp_path / "backups", "--format", "json")


def plan_in(tmp_path):
    return yaml.safe_load((tmp_path / "inventory" / "plan.yaml").read_text())


def test_a_uniform_fabric_gives_the_small_plan_back(cli, tmp_path):
    backup(tmp_path / "backups", "leaf1")
    backup(tmp_path / "backups", "spine1", ports=range(1, 10))
    imported, diff = adopted(cli, tmp_path)
    assert (imported.code, imported.json["findings"], diff.code) == (0, [], 0)
    assert plan_in(tmp_path) == {
        "version": 1,
        "classes": {
            "roce": {"priority": 4, "dscp": 24, "scheduling": "drr", "weight": 65, "lossless": True},
            "queue0": {"priority": 0, "scheduling": "drr", "weight": 5},
            "cnp": {"priority": 6, "dscp": 25},
        },
        "pfc": {"deadlock": {"detect_ms": 100, "recovery_ms": 100, "turn_off_after": 5}},
        "low_latency": True,
        "ecn": {"mode": "ai"},
    }
    hosts = yaml.safe_load((tmp_path / "inventory" / "hosts.yaml").read_text())
    assert hosts["spine1"]["data"] == {"role": "spine", "model": "CE8850-64CQ-EI", "ports": ["100GE1/0/1-9"]}
    written = "".join(path.read_text() for path in (tmp_path / "inventory").iterdir())
    assert "s3cret" not in written + imported.out + imported.err + diff.out + diff.err


def test_names_and_exact_values_are_kept(cli, tmp_path):
    ecn = {
        "mode": "static",
        "low_bytes": 7000,
        "high_bytes": 500000,
        "probability": 30,
        "profile": "Ecn-500k",
    }
    plan = example("plan") | {"ecn": ecn, "names": {"diffserv_domain": "RoCE", "port_group": "Fabric"}}
    backup(tmp_path / "backups", "leaf1", plan=plan)
    assert adopted(cli, tmp_path)[1].code == 0
    assert (plan_in(tmp_path)["ecn"], plan_in(tmp_path)["names"]) == (ecn, plan["names"])


PORT = "interface 100GE1/0/3"


@pytest.mark.parametrize(
    ("edits", "port", "kept_as"),
    [
        ([PORT, "qos queue 4 drr weight 50"], "100GE1/0/3", "classes"),
        ([PORT, "qos drr 5"], "100GE1/0/3", "classes"),
        ([PORT, "dcb pfc buffer 4 xoff static 1500 cells"], "100GE1/0/3", "pfc"),
        ([PORT, "undo dcb pfc enable"], "100GE1/0/3", "keep"),
        ([PORT, "undo trust"], "100GE1/0/3", "keep"),
        (["diffserv domain ds1", "ip-dscp-inbound 26 phb af4 yellow"], None, "classes"),
        (["dcb pfc", "priority 4 turn-off threshold 9"], None, "pfc"),
        (["undo dcb pfc dscp-mapping enable slot 1"], None, "pfc"),
        (["undo port-group all_using"], None, "names"),
        (["ai-service", "ai-ecn", "undo ai-ecn enable"], None, "ecn"),
    ],
)
def test_an_outlier_is_listed_and_can_be_kept(cli, tmp_path, edits, port, kept_as):
    for name in ("leaf1", "leaf2", "leaf3"):
        backup(tmp_path / "backups", name, *(edits if name == "leaf2" else ()))
    imported, diff = adopted(cli, tmp_path, name="majority")
    assert [(each["code"], each["where"]) for each in imported.json["findings"]] == [
        ("outlier", [{"host": "leaf2", "port": port}])
    ]
    assert [switch["name"] for switch in diff.json["switches"] if switch["stages"]] == ["leaf2"]

    _, diff = adopted(cli, tmp_path, "--keep-outliers")
    assert diff.code == 0, diff.out + diff.err
    (override,) = plan_in(tmp_path)["overrides"]
    assert (override["match"]["host"], set(override)) == ("leaf2", {"match", kept_as})


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_switches_can_be_kept(cli, tmp_path, seed):
    rng = random.Random(seed)
    for number in range(5):
        dialect = rng.choice(list(MODELS))
        site, box = random_site(rng, dialect), lone_switch(MODELS[dialect], configuration=FOREIGN)
        converge(
            box, replace(site, switches={"Leaf1": replace(site.switches["Leaf1"], sysname=f"sw{number}")})
        )
        save(tmp_path / "backups", f"sw{number}", box, MODELS[dialect])
    _, diff = adopted(cli, tmp_path, "--keep-outliers")
    assert diff.code == 0, diff.out + diff.err


def test_a_backup_that_does_not_tell_its_model(cli, tmp_path):
    backup(tmp_path / "backups", "leaf1")
    path = tmp_path / "backups" / "leaf1.cfg"
    path.write_text(path.read_text().replace("device board 1 board-type CE8850-64CQ-EI\n", ""))
    refused = cli("import", "--from", path.parent, "-o", tmp_path / "inventory")
    assert (refused.code, "--model" in refused.err, (tmp_path / "inventory").exists()) == (2, True, False)
    assert adopted(cli, tmp_path, "--model", "CE8861-4C-EI", "--model", "leaf*=ce8850-64cq-ei")[1].code == 0


def test_a_model_outside_the_catalogue_is_described_in_the_plan(cli, tmp_path):
    backup(tmp_path / "backups", "leaf1")
    path = tmp_path / "backups" / "leaf1.cfg"
    path.write_text(path.read_text().replace("CE8850-64CQ-EI", "CE8850-32CQ-EI"))
    assert adopted(cli, tmp_path)[1].code == 0
    assert plan_in(tmp_path)["models"]["CE8850-32CQ-EI"]["dialect"] == "V200"


def test_a_backup_that_is_cut_short_is_unknown_and_nothing_is_planned_from_it(cli, tmp_path):
    for name in ("leaf1", "leaf2"):
        backup(tmp_path / "backups", name)
    adopted(cli, tmp_path, name="whole")
    path = tmp_path / "backups" / "leaf2.cfg"
    path.write_text(path.read_text()[:900])

    imported, _ = adopted(cli, tmp_path)
    assert (imported.code, imported.json["findings"][0]["where"][0]["host"]) == (3, "leaf2")
    saved = tmp_path / "change.json"
    diff = cli("diff", "-i", tmp_path / "whole", "--from", path.parent, "--format", "json", "-o", saved)
    assert [(each["status"], each["stages"]) for each in diff.json["switches"]] == [
        ("same", []),
        ("unknown", []),
    ]
    assert (diff.code, saved.exists()) == (3, False)


def test_nothing_is_overwritten(cli, tmp_path):
    backup(tmp_path / "backups", "leaf1")
    (tmp_path / "plan.yaml").write_text("mine")
    assert cli("import", "--from", tmp_path / "backups", "-o", tmp_path).code == 2
    assert (tmp_path / "plan.yaml").read_text() == "mine"
