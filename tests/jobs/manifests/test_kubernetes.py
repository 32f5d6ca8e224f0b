"""A real kube-apiserver accepts the manifests, the HyperNodes and the labels."""

import json
import os
import shlex
import subprocess
from itertools import product
from pathlib import Path

import pytest

from tests.conftest import SAMPLES
from tests.support.fabrics import four_tiers, rails, write_fabric
from tests.support.judges import daemon, free_port, require, wait_until
from tests.support.sites import EXAMPLE

pytestmark = pytest.mark.judges

STRICT = ("create", "--dry-run=server", "--validate=strict", "-f", "-")


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    require("etcd", "kube-apiserver", "kubectl", "openssl")
    folder = tmp_path_factory.mktemp("kubernetes")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key", "2048"], check=True, capture_output=True)
    (folder / "tokens").write_text("test,admin,1,system:masters\n")
    store, port = f"http://127.0.0.1:{free_port()}", free_port()
    etcd = f"""etcd --data-dir etcd --listen-client-urls {store} --advertise-client-urls {store}
        --listen-peer-urls http://127.0.0.1:{free_port()}"""
    server = f"""kube-apiserver --etcd-servers {store} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
        --endpoint-reconciler-type none --secure-port {port} --cert-dir certs --token-auth-file tokens
        --service-account-key-file key --service-account-signing-key-file key --service-account-issuer test
        --service-cluster-ip-range 10.0.0.0/24"""
    client = f"""kubectl --kubeconfig /dev/null --cache-dir cache -s https://127.0.0.1:{port}
        --certificate-authority certs/apiserver.crt --token test"""

    def run(*arguments, text=None):
        return subprocess.run(
            [*client.split(), *arguments], input=text, cwd=folder, capture_output=True, text=True
        )

    log = folder / "server.log"
    with daemon(etcd.split(), folder / "etcd.log", cwd=folder), daemon(server.split(), log, cwd=folder):
        wait_until(lambda: run("get", "--raw", "/readyz").returncode == 0, log)
        run("create", "namespace", "vcjob").check_returncode()
        yield run


@pytest.fixture
def volcano(kubectl):
    folder = Path(os.environ.get("VOLCANO_CRDS") or SAMPLES / "kubernetes").resolve()
    if not folder.is_dir():
        pytest.skip("VOLCANO_CRDS does not name a folder of Volcano's resource definitions")
    if kubectl("get", "crd", "jobs.batch.volcano.sh").returncode:
        kubectl("create", "-f", folder).check_returncode()
        for group in ("batch", "topology"):
            wait_until(
                lambda group=group: not kubectl("get", "--raw", f"/apis/{group}.volcano.sh").returncode
            )
        kubectl("wait", "--for=condition=established", "crd", "--all").check_returncode()


def accepted(kubectl, text):
    answer = kubectl(*STRICT, text=text)
    assert (answer.returncode, answer.stderr) == (0, "")
    return answer.stdout.count("created")


@pytest.mark.parametrize("kind", ["vcjob", "deployment"])
def test_every_manifest_is_accepted(kubectl, job, request, kind):
    if kind == "vcjob":
        request.getfixturevalue("volcano")
    for hardware, framework in product(
        ("a800", "a800-half", "a300t"), ("tensorflow", "pytorch", "mindspore")
    ):
        assert accepted(kubectl, job(kind=kind, hardware=hardware, framework=framework).out) == 2
    extras = {"highest_tier": 2} if kind == "vcjob" else {}
    options = {"name": "y", "image": "1e3", "nodes": 4, "cpu": 0.5, "memory": "1Gi", "inventory": EXAMPLE}
    full = job("--place", "--", "--a='b c'", "x\ny", kind=kind, **options, **extras).out
    assert accepted(kubectl, full) == 2
    assert kubectl(*STRICT, text=full.replace("nodeSelector:", "nodeSelecter:")).returncode == 1


def odd_names():
    leaves = ["Leaf_1", "leaf-1", "L" + "x" * 80, "L" + "x" * 81]
    servers = {name: [leaf] for name, leaf in zip(["GPU1", "gpu_2", "n", "1e3"], leaves, strict=True)}
    return servers, {leaf: ["Spine1"] for leaf in leaves}


@pytest.mark.parametrize(("fabric", "count"), [(four_tiers, 10), (rails, 3), (odd_names, 5)])
def test_hypernodes_are_accepted(kubectl, volcano, cli, tmp_path, fabric, count):
    text = cli("topology", "-i", write_fabric(tmp_path, *fabric()), "--format", "volcano").out
    assert accepted(kubectl, text) == count


def test_the_label_commands_label_nodes(kubectl, cli, tmp_path):
    commands = cli("topology", "-i", write_fabric(tmp_path, *odd_names()), "--format", "labels").out
    for words in map(shlex.split, commands.splitlines()):
        node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": words[4]}}
        kubectl("create", "-f", "-", text=json.dumps(node)).check_returncode()
        kubectl(*words[1:]).check_returncode()
    assert (
        len(
            kubectl(
                "get", "nodes", "-o", "name", "-l", "network.topology.nvidia.com/spine=spine1"
            ).stdout.split()
        )
        == 4
    )
