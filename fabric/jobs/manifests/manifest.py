"""The ConfigMap and the Volcano Job or Deployment that MindX DL expects."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from fabric.jobs.kubernetes import Manifest
from fabric.jobs.manifests.request import FRAMEWORKS, HARDWARE, TASK, JobRequest

_RING_LABEL = {"ring-controller.atlas": "ascend-910"}


def manifests(
    request: JobRequest, variables: Mapping[str, str] | None = None, nodes: Sequence[str] = ()
) -> list[Manifest]:
    """`variables` join the container's environment; `nodes`, if any, are the only ones that pods may use."""
    pod = _pod(request, variables or {}, nodes)
    workload = _volcano_job(request, pod) if request.kind == "vcjob" else _deployment(request, pod)
    return [_rank_table(request), workload]


def _metadata(request: JobRequest, name: str, labels: Mapping[str, str]) -> Manifest:
    return {"name": name, "namespace": request.namespace, "labels": {**_RING_LABEL, **labels}}


def _rank_table_name(request: JobRequest) -> str:
    return f"rings-config-{request.name}"


def _rank_table(request: JobRequest) -> Manifest:
    """A placeholder, which the ring controller fills once the pods have their NPUs."""
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": _metadata(request, _rank_table_name(request), {}),
        "data": {"hccl.json": '{"status":"initializing"}'},
    }


def _volcano_job(request: JobRequest, pod: Manifest) -> Manifest:
    template = {
        "metadata": {"labels": {"app": FRAMEWORKS[request.framework].container, **_RING_LABEL}},
        "spec": {**pod, "restartPolicy": "OnFailure"},
    }
    tier = {"networkTopology": {"mode": "hard", "highestTierAllowed": request.highest_tier}}
    return {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "Job",
        "metadata": _metadata(request, request.name, {"fault-scheduling": "force"}),
        "spec": {
            "minAvailable": request.nodes,
            "schedulerName": "volcano",
            "policies": [{"event": "PodEvicted", "action": "RestartJob"}],
            "plugins": {"ssh": [], "env": [], "svc": []},
            "maxRetry": 3,
            "queue": "default",
            **(tier if request.highest_tier else {}),
            "tasks": [{"name": TASK, "replicas": request.nodes, "template": template}],
        },
    }


def _deployment(request: JobRequest, pod: Manifest) -> Manifest:
    app = {"app": request.name}  # its own value, so that two Deployments never select each other's pods
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": _metadata(request, request.name, app),
        "spec": {
            "replicas": request.nodes,
            "selector": {"matchLabels": app},
            "template": {
                "metadata": {"labels": {**app, **_RING_LABEL, "deploy-name": request.name}},
                "spec": {"schedulerName": "volcano", **pod},
            },
        },
    }


def _pod(request: JobRequest, variables: Mapping[str, str], nodes: Sequence[str]) -> Manifest:
    framework, volumes = FRAMEWORKS[request.framework], list(_volumes(request))
    wanted = {"huawei.com/Ascend910": request.npus_per_node, "cpu": request.cpu, "memory": request.memory}
    resources = {name: amount for name, amount in wanted.items() if amount}
    values = {"framework": framework.variable, **variables}
    container = {
        "name": framework.container,
        "image": request.image,
        "imagePullPolicy": "IfNotPresent",
        "env": [
            {"name": request.name, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "XDL_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}},
            *({"name": name, "value": value} for name, value in values.items()),
        ],
        "command": ["/bin/bash", "-c", _command(request)],
        "resources": {"requests": resources, "limits": resources},
        "volumeMounts": [{"name": name, "mountPath": path} for name, path, _ in volumes],
    }
    return {
        **({"hostNetwork": True} if request.framework == "pytorch" else {}),
        "nodeSelector": {
            "host-arch": f"huawei-{request.arch}",
            "accelerator-type": HARDWARE[request.hardware].accelerator_type,
        },
        **({"affinity": _only_on(nodes)} if nodes else {}),
        "containers": [container],
        "volumes": [{"name": name, **source} for name, _, source in volumes],
    }


def _only_on(nodes: Sequence[str]) -> Manifest:
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": list(nodes)}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}


def _command(request: JobRequest) -> str:
    code = request.code_folder
    start = ["bash", "train_start.sh", f"{code}/", "/job/output/logs", request.script, *request.arguments]
    script = f"cd {shlex.quote(f'{code}/scripts')};chmod +x train_start.sh;{shlex.join(start)}"
    # Before the shell sees the text, Kubernetes expands `$(NAME)` and reduces `$$` to `$`.
    return re.sub(r"\$(?=[$(])", "$$", script)


def _volumes(request: JobRequest) -> Iterator[tuple[str, str, dict[str, Any]]]:
    """Each one's name, mount path and source."""

    def nfs(path: str) -> dict[str, Any]:
        return {"nfs": {"server": request.nfs_server, "path": path}}

    def from_host(name: str, path: str) -> tuple[str, str, dict[str, Any]]:
        return name, path, {"hostPath": {"path": path}}

    framework, is_job = request.framework, request.kind == "vcjob"
    yield (
        "ascend-910-config",
        "/user/serverid/devindex/config",
        {"configMap": {"name": _rank_table_name(request)}},
    )
    yield "code", "/job/code/", nfs(request.code_path)
    yield "data", "/job/data", nfs(request.data_path)
    yield "output", "/job/output", nfs(request.output_path)
    if framework == "tensorflow" or (framework == "pytorch" and is_job):
        yield from_host("slog", "/var/log/npu")
    if framework != "tensorflow" or is_job:
        yield from_host("ascend-driver", "/usr/local/Ascend/driver")
        yield from_host("ascend-add-ons", "/usr/local/Ascend/add-ons")
    yield from_host("localtime", "/etc/localtime")
    if framework == "pytorch":
        yield (
            "dshm",
            "/dev/shm",
            {"emptyDir": {"medium": "Memory", **({"sizeLimit": "16Gi"} if is_job else {})}},
        )
