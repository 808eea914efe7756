"""The catalog, as the conductor uses it and as nodes do."""

from __future__ import annotations

import re
from typing import Any
from urllib.parse import urlsplit

import requests
from keystoneauth1 import exceptions

from k8s_containerized_driver import conf, magnum_api
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.cloud import Cloud
from k8s_containerized_driver.preflight import as_a_node
from k8s_containerized_driver.preflight.findings import FAIL, OK, WARN, Finding, Findings

NEEDED = ("orchestration", "compute", "network", "image")
NODES_OWN = re.compile(r"localhost|127\.[\d.]+|::1|0\.0\.0\.0")


def for_conductor(session: Any, cloud: Cloud) -> Findings:
    interface, problems = magnum_api.interface(), []
    remedy = f"Correct the endpoint, or set [{conf.GROUP}] region_name and interface."
    for service in NEEDED:
        try:
            url = cloud.url(service, interface)
            answer = session.get(url, raise_exc=False, timeout=as_a_node.TIMEOUT_SECONDS)
        except Refused as error:
            problems.append(Finding(FAIL, str(error), remedy))
        except exceptions.ClientException as error:
            text = f"{service} does not answer at {url}: {as_a_node.cause(error)}"
            problems.append(Finding(FAIL, text, f"Start it. {remedy}"))
        else:
            if answer.status_code >= requests.codes.internal_server_error:
                text = f"{service} answers {answer.status_code} at {url}."
                problems.append(Finding(FAIL, text, "See that service's log."))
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
