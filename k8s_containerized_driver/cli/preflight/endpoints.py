"""The catalog, as the conductor uses it and as nodes do."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

import requests

from k8s_containerized_driver import conf
from k8s_containerized_driver.cli.preflight import as_a_node
from k8s_containerized_driver.cli.preflight.findings import FAIL, OK, WARN, Finding, Findings
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.errors import DriverError, Forbidden, Refused

# Each with something that it lists.
NEEDED = {"orchestration": "stacks", "compute": "flavors", "network": "networks", "image": "images"}
NODES_OWN = re.compile(r"localhost|127\.[\d.]+|::1|0\.0\.0\.0")


def for_conductor(cloud: Cloud) -> Findings:
    interface, problems = magnum_api.interface(), []
    remedy = f"Correct the endpoint, or set [{conf.GROUP}] region_name and interface."
    for service, kind in NEEDED.items():
        try:
            url = cloud.url(service, interface)
            if service == "orchestration":
                magnum_api.heat(cloud.session).of_cluster("check", cloud.token.project_id)
            elif not cloud.lists(service, kind):
                problems.append(Finding(FAIL, f"{service} lists no {kind} at {url}.", remedy))
        except Refused as error:
            problems.append(Finding(FAIL, str(error), remedy))
        except DriverError as error:
            refused = isinstance(error, Forbidden)
            fix = "Put the user's roles right." if refused else f"See that it runs. {remedy}"
            problems.append(Finding(FAIL, str(error), fix))
    yield from problems or [
        Finding(OK, f"The {interface} endpoints of {', '.join(NEEDED)} answer.")
    ]


def for_nodes(cloud: Cloud) -> Findings:
    """If either is wrong, a node cannot even say that it has failed."""
    remedy = f"Correct the endpoint, or choose another with [{conf.GROUP}] node_interface."
    try:
        keystone, heat = cloud.keystone_url_for_nodes(), cloud.heat_url_for_nodes()
    except Refused as error:
        yield Finding(FAIL, str(error), remedy)
        return
    if "https" in keystone[:5] + heat[:5] and as_a_node.may_trust_more():
        yield Finding(
            WARN,
            "This Python has the host's CAs, so a private one that nodes lack would go unnoticed.",
            f"If the endpoints have a private CA: {as_a_node.ADD_THE_CA}",
        )
    yield _reached(cloud, "Keystone", keystone, "auth/catalog", remedy)
    if "{project_id}" in heat:
        yield _reached(cloud, "Heat", heat, "build_info", remedy)
    else:
        text = f"Heat's URL for nodes, {heat}, names no project."
        yield Finding(FAIL, text, "Make the endpoint end with /v1/%(project_id)s.")


def _reached(cloud: Cloud, name: str, url: str, path: str, remedy: str) -> Finding:
    subject = f"{name}'s URL for nodes, {url},"
    if NODES_OWN.fullmatch(urlsplit(url).hostname or ""):
        return Finding(FAIL, f"{subject} is on a node the node itself.", remedy)
    target = f"{url.replace('{project_id}', cloud.token.project_id)}/{path}"
    try:
        with as_a_node.trusted_cas() as cas:
            verify = magnum_api.CONF.drivers.verify_ca and cas
            answer = as_a_node.get(target, verify, {"X-Auth-Token": cloud.token.auth_token})
    except requests.exceptions.SSLError as error:
        text = f"{subject} has TLS that nodes would not accept: {as_a_node.cause(error)}"
        return Finding(FAIL, text, as_a_node.ADD_THE_CA)
    except requests.RequestException as error:
        text = f"{subject} does not answer here: {as_a_node.cause(error)}"
        if conf.options().node_interface == magnum_api.interface():
            return Finding(FAIL, text, remedy)
        return Finding(
            WARN, text, f"Try it from a tenant's server. If it fails there too: {remedy}"
        )
    # A policy may keep the service user out, and only the right service would say so.
    if answer.status_code not in (requests.codes.ok, requests.codes.forbidden):
        return Finding(FAIL, f"{subject} answers {answer.status_code}.", remedy)
    return Finding(OK, f"{subject} answers.")
