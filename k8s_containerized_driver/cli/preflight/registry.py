"""Checks that a node, which has no registry credentials, can pull each container image.

This module calls registries directly, because Magnum's containers have no skopeo.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import requests

from k8s_containerized_driver import conf
from k8s_containerized_driver.cli.preflight import node_http
from k8s_containerized_driver.cli.preflight.findings import FAIL, OK, WARN, Finding, Findings
from k8s_containerized_driver.operations.support import describe, registry_logins
from k8s_containerized_driver.spec import images

MANIFESTS = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)
# Docker Hub's API has a different host name from the one in image references.
API_HOSTS = {"docker.io": "registry-1.docker.io"}
MIRROR = "Correct the tag or the prefix, or copy the images with `k8s-containerized images mirror`."


def tags(labels: Mapping[str, str], needs_cni_image: bool) -> Findings:
    chosen = describe.parse_labels(labels).labels
    references = images.in_use(chosen)
    if not needs_cni_image:
        del references[images.CNI_PLUGINS]
    insecure = describe.insecure_registries()
    with_login = {*chosen.registry_logins, *registry_logins.of_operator()}
    with node_http.trusted_cas() as cas, ThreadPoolExecutor(len(references)) as pool:
        found = list(
            pool.map(lambda each: problem(each, cas, insecure, with_login), references.values())
        )
    # Report an unreachable registry once, not once for each image.
    problems = list(dict.fromkeys(filter(None, found)))
    if chosen.container_infra_prefix:
        # A public registry may need a proxy, but the site's own registry must answer directly.
        remedy = "Start the registry, correct container_infra_prefix, or check from another host."
        problems = [Finding(FAIL, p.text, remedy) if p.level == WARN else p for p in problems]
    yield from problems or [Finding(OK, f"All {len(references)} images are there.")]


def problem(
    reference: str, cas: str, insecure: tuple[str, ...], with_login: Collection[str] = ()
) -> Finding | None:
    host, _, rest = reference.partition("/")
    tagged, _, digest = rest.partition("@")
    name, _, tag = tagged.rpartition(":")
    path = f"{API_HOSTS.get(host, host)}/v2/{name}/manifests/{digest or tag}"
    try:
        status = _unverified(path) if host in insecure else _status(f"https://{path}", cas)
    except requests.exceptions.SSLError as error:
        return Finding(
            FAIL,
            f"{host} has no TLS that nodes would accept: {node_http.cause(error)}",
            f"{node_http.ADD_THE_CA} Or list it in [{conf.GROUP}] insecure_registries.",
        )
    except requests.RequestException as error:
        return Finding(
            WARN,
            f"{host} does not answer here, so no tag was checked: {node_http.cause(error)}",
            "If nodes cannot reach it either, give templates a proxy, or mirror the images and "
            f"set [{conf.GROUP}] default_container_infra_prefix.",
        )
    if status == requests.codes.ok:
        return None
    if status in (requests.codes.unauthorized, requests.codes.forbidden):
        if host in with_login:
            return Finding(
                OK, f"{host} needs a login, which nodes have. Its tags were not checked."
            )
        text = f"{reference} is not there, or needs a login, which nodes do not have."
        return Finding(FAIL, text, f"Set [{conf.GROUP}] registry_auth_file. {MIRROR}")
    if status == requests.codes.not_found:
        return Finding(FAIL, f"{reference} is not there.", MIRROR)
    return Finding(WARN, f"{host} answers {status}.", "Try again, or mirror the images.")


def _unverified(path: str) -> int:
    """Return the HTTP status. Like containerd, try unverified TLS and then plain HTTP."""
    try:
        return _status(f"https://{path}", False)
    except requests.ConnectionError:
        return _status(f"http://{path}", False)


def _status(url: str, verify: str | bool) -> int:
    headers = {"Accept": ", ".join(MANIFESTS)}
    answer = node_http.get(url, verify, headers)
    challenge = dict(re.findall(r'(\w+)="([^"]*)"', answer.headers.get("WWW-Authenticate", "")))
    # Public registries require a token even for anonymous pulls.
    if answer.status_code == requests.codes.unauthorized and "://" in challenge.get("realm", ""):
        granted = node_http.get(f"{challenge.pop('realm')}?{urlencode(challenge)}", verify)
        if granted.ok:
            token = granted.json().get("token") or granted.json().get("access_token")
            answer = node_http.get(url, verify, headers | {"Authorization": f"Bearer {token}"})
    # A captive portal answers every request with status 200.
    is_manifest = '"schemaVersion"' in answer.text
    return answer.status_code if is_manifest or not answer.ok else int(requests.codes.not_found)
