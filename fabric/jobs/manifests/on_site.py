"""A job's manifests with what an inventory adds: the plan's marking, and the closest servers."""

from fabric.findings import Finding
from fabric.jobs.kubernetes import Manifest
from fabric.jobs.manifests.manifest import manifests
from fabric.jobs.manifests.request import JobRequest
from fabric.jobs.placement.choose import free_servers, place
from fabric.jobs.placement.network import Network
from fabric.jobs.placement.schedulers import kubernetes_names
from fabric.servers.nic.environment import server_variables
from fabric.site.model import Site


def site_manifests(site: Site, request: JobRequest, limit: str | None = None) -> list[Manifest]:
    servers = site.select_servers(limit) if limit else site.servers.values()
    return manifests(request, _hccl(site, [server.name for server in servers]))


def placed_manifests(
    site: Site,
    request: JobRequest,
    among: str | None = None,
    exclude: str | None = None,
    limit: str | None = None,
) -> tuple[list[Manifest], list[Finding]]:
    """Servers whose `nic` is not Ascend's are passed over, if any server's is."""
    network = Network(site)
    free = free_servers(network, among, exclude, limit)
    if any(server.nic == "ascend" for server in site.servers.values()):
        free = {name for name in free if site.servers[name].nic in ("ascend", None)}
    ring = place(network, request.nodes, free)
    names, renamed = kubernetes_names(site, ring.nodes)
    return manifests(request, _hccl(site, list(ring.nodes)), list(names.values())), [*ring.findings, *renamed]


def _hccl(site: Site, servers: list[str]) -> dict[str, str]:
    variables = server_variables(site, [site.servers[name] for name in servers])
    return {name: value for name, value in variables.items() if name.startswith("HCCL_")}
