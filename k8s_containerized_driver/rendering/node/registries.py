"""How a node reaches registries: containerd's hosts.toml files, and the logins."""

from __future__ import annotations

import base64
import json
from urllib.parse import urlsplit

from k8s_containerized_driver.rendering.node import later_secrets
from k8s_containerized_driver.spec.cluster import ClusterSpec

DIRECTORY = "/etc/containerd/certs.d"
# The bundle's file of logins, in the format that kubelet reads.
LOGINS = "registry-logins.json"
# The tenant's logins, among the files of the cluster's stack or of a job that brings new logins.
STORED_LOGINS = f"{later_secrets.LOGINS}/etc/kubernetes/registries/logins.json"


def logins(spec: ClusterSpec) -> dict[str, str]:
    auths = {
        # kubelet knows Docker Hub only under its old name.
        "index.docker.io" if name == "docker.io" else name: {
            "auth": base64.b64encode(login.encode()).decode()
        }
        for name, login in spec.looked_up.registry_logins.items()
    }
    return {LOGINS: json.dumps({"auths": auths})} if auths else {}


def logins_to_store(spec: ClusterSpec) -> dict[str, str]:
    found = spec.looked_up.registry_logins
    own = {name: found[name] for name in spec.labels.registry_logins if name in found}
    return {STORED_LOGINS: json.dumps(own)} if own else {}


def host_files(spec: ClusterSpec) -> dict[str, str]:
    mirrors, insecure = spec.labels.registry_mirrors, spec.site.insecure_registries
    found = {}
    for name in dict.fromkeys((*insecure, *dict(mirrors))):
        own = "".join(_mirror(url, insecure) for mirrored, url in mirrors if mirrored == name)
        found[f"{DIRECTORY}/{name}/hosts.toml"] = _insecure(name, own) if name in insecure else own
    return found


def _mirror(url: str, insecure: tuple[str, ...]) -> str:
    parts = urlsplit(url)
    path = parts.path if f"{parts.path}/".startswith("/v2/") else f"/v2{parts.path}"
    # A JSON string is a TOML string too.
    text = f"[host.{json.dumps(f'{parts.scheme}://{parts.netloc}{path}')}]\n"
    text += 'capabilities = ["pull", "resolve"]\noverride_path = true\n'
    return text + "skip_verify = true\n" * (parts.netloc in insecure and parts.scheme == "https")


def _insecure(registry: str, mirrors: str) -> str:
    """Return the hosts.toml that allows a registry plain HTTP or unverified TLS.

    If the registry has a port, containerd tries TLS first and then HTTP by itself. A second host
    entry would also work, but its error would hide the "not found" of a missing image.
    """
    both = f"server = {json.dumps('http://' + registry)}\nskip_verify = true\n\n[host]\n{mirrors}"
    on_443 = f"[host.{json.dumps('https://' + registry)}]\nskip_verify = true\n"
    return both if ":" in registry else both + on_443
