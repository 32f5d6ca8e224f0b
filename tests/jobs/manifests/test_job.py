import re
import subprocess

import pytest
import yaml

from tests.support.sites import EXAMPLE, write_site

COMMON = {"ascend-910-config", "code", "data", "output", "localtime"}
DRIVER = {"ascend-driver", "ascend-add-ons"}


def parts(outcome):
    assert outcome.code == 0, outcome.err
    table, workload = yaml.safe_load_all(outcome.out)
    template = workload["spec"].get("template") or workload["spec"]["tasks"][0]["template"]
    return table, workload, template["spec"], template["spec"]["containers"][0]


def variables(container):
    return {each["name"]: each.get("value") for each in container["env"]}


@pytest.mark.parametrize(("hardware", "label", "npus"), [("a800", "module", 8), ("a300t", "card", 1)])
@pytest.mark.parametrize(
    ("kind", "framework", "variable", "volumes"),
    [
        ("vcjob", "tensorflow", "Tensorflow", {"slog", *DRIVER}),
        ("vcjob", "pytorch", "PyTorch", {"slog", "dshm", *DRIVER}),
        ("vcjob", "mindspore", "MindSpore", DRIVER),
        ("deployment", "tensorflow", "Tensorflow", {"slog"}),
        ("deployment", "pytorch", "PyTorch", {"dshm", *DRIVER}),
        ("deployment", "mindspore", "MindSpore", DRIVER),
    ],
)
def test_twelve_combinations(job, hardware, label, npus, kind, framework, variable, volumes):
    table, workload, pod, container = parts(
        job(kind=kind, hardware=hardware, framework=framework, arch="x86")
    )
    labels = {"ring-controller.atlas": "ascend-910"}
    assert table["metadata"] == {"name": "rings-config-resnet", "namespace": "vcjob", "labels": labels}
    assert table["data"] == {"hccl.json": '{"status":"initializing"}'}
    assert workload["kind"] == {"vcjob": "Job", "deployment": "Deployment"}[kind]
    assert pod["nodeSelector"] == {"host-arch": "huawei-x86", "accelerator-type": label}
    assert pod.get("hostNetwork", False) == (framework == "pytorch")
    assert container["resources"] == {side: {"huawei.com/Ascend910": npus} for side in ("requests", "limits")}
    assert variables(container) == {"resnet": None, "XDL_IP": None, "framework": variable}
    for listed in (pod["volumes"], container["volumeMounts"]):
        assert {each["name"] for each in listed} == COMMON | volumes


def test_two_full_servers(job):
    outcome = job("--", "--epochs=1", nodes=2, cpu="100m", memory="100Gi", code_dir="ResNet50")
    _, workload, pod, container = parts(outcome)
    assert (workload["spec"]["minAvailable"], workload["spec"]["tasks"][0]["replicas"]) == (2, 2)
    wanted = {"huawei.com/Ascend910": 8, "cpu": "100m", "memory": "100Gi"}
    assert container["resources"] == {"requests": wanted, "limits": wanted} and "&" not in outcome.out
    assert {"name": "data", "nfs": {"server": "192.0.2.50", "path": "/export/data"}} in pod["volumes"]
    assert container["command"][2] == (
        "cd /job/code/ResNet50/scripts;chmod +x train_start.sh;"
        "bash train_start.sh /job/code/ResNet50/ /job/output/logs train.py --epochs=1"
    )


def test_a_deployment_selects_only_its_own_pods(job):
    spec = parts(job(kind="deployment", name="mine"))[1]["spec"]
    labels = spec["template"]["metadata"]["labels"]
    assert spec["selector"]["matchLabels"] == {"app": "mine"}
    assert labels["app"] == labels["deploy-name"] == "mine"


def test_arguments_reach_the_script_as_typed(job, tmp_path):
    typed = [
        "--url='tcp://x:1'",
        "a b;c",
        "$(XDL_IP)",
        "$$",
        "$$$(x)",
        "$HOME",
        "`id`",
        "",
        "two\nlines",
        "*",
        "数据",
    ]
    command = parts(job("--", *typed, code_dir="my code"))[3]["command"][2]
    scripts = tmp_path / "my code" / "scripts"
    scripts.mkdir(parents=True)
    (scripts / "train_start.sh").write_text('shift 3; printf "%s\\0" "$@"')
    as_kubelet = re.sub(r"\$\$|\$\(XDL_IP\)", lambda match: "$" if match[0] == "$$" else "192.0.2.1", command)
    output = subprocess.check_output(
        ["bash", "-c", as_kubelet.replace("/job/code", str(tmp_path))], text=True
    )
    assert output.split("\0")[:-1] == typed


@pytest.mark.parametrize(
    ("options", "legal"),
    [
        ({"npus": 3}, "1, 2, 4 or 8"),
        ({"npus": 0}, "1, 2, 4 or 8"),
        ({"npus": 4, "nodes": 2}, "--npus 8"),
        ({"npus": 8, "hardware": "a800-half"}, "1, 2 or 4"),
        ({"npus": 2, "nodes": 2, "hardware": "a800-half"}, "--npus 4"),
        ({"npus": 8, "hardware": "a300t"}, "1 or 2"),
        ({"npus": 1, "nodes": 2, "hardware": "a300t"}, "--npus 2"),
        ({"nodes": 0}, "1 to"),
        ({"name": "My_Job"}, "lower-case"),
        ({"name": "a" * 48, "nodes": 11}, "at most 47"),
        ({"name": "framework"}, "another name"),
        ({"namespace": "A"}, "lower-case"),
        ({"memory": "100GB"}, "100Gi"),
        ({"memory": "100m"}, "100Gi"),
        ({"cpu": "0"}, "100m"),
        ({"image": "a b"}, "image such as"),
        ({"code_path": "xxxxxx"}, "absolute"),
        ({"nfs_server": "nfs:/export"}, "without a path"),
        ({"code_dir": "../etc"}, "/job/code"),
        ({"script": "/train.py"}, "code folder"),
        ({"highest_tier": 1, "kind": "deployment"}, "vcjob"),
        ({"inventory": EXAMPLE, "nodes": 3, "among": "gpu[01-02]"}, "1 to 2"),
    ],
)
def test_an_illegal_request_names_the_legal_values(job, options, legal):
    outcome = job(**options)
    assert (outcome.code, outcome.out) == (2, "") and legal in outcome.err


def test_the_default_inventory_adds_the_plans_marking(job, tmp_path):
    write_site(tmp_path / "inventory")
    _, _, pod, container = parts(job())
    assert (variables(container)["HCCL_RDMA_TC"], variables(container)["HCCL_RDMA_SL"]) == ("96", "4")
    assert "affinity" not in pod
    assert job(inventory=tmp_path / "absent").code == 2


def test_placement(job):
    _, workload, pod, _ = parts(job("--place", inventory=EXAMPLE, nodes=3, exclude="gpu01", highest_tier=1))
    (term,) = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][
        "nodeSelectorTerms"
    ]
    assert term["matchExpressions"][0]["values"] == ["gpu04", "gpu05", "gpu06"]
    assert workload["spec"]["networkTopology"] == {"mode": "hard", "highestTierAllowed": 1}
