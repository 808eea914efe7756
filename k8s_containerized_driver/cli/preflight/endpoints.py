"""Checks the service catalog's endpoints that the conductor and the nodes use."""

from __future__ import annotations

import re
from urllib.parse import urlsplit

import requests

from k8s_containerized_driver import conf
from k8s_containerized_driver.cli.preflight import node_http
from k8s_containerized_driver.cli.preflight.findings import FAIL, OK, WARN, Finding, Findings
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.errors import DriverError, Forbidden, Refused

# Each required service type, with a resource to list as a test.
NEEDED = {"orchestration": "stacks", "compute": "flavors", "network": "networks", "image": "images"}
LOOPBACK_HOSTS = re.compile(r"localhost|127\.[\d.]+|::1|0\.0\.0\.0")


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
            fix = (
                "Correct the user's roles." if refused else f"Check that the service runs. {remedy}"
            )
            problems.append(Finding(FAIL, str(error), fix))
    yield from problems or [
        Finding(OK, f"The {interface} endpoints of {', '.join(NEEDED)} answer.")
    ]


def for_nodes(cloud: Cloud) -> Findings:
    """Check Keystone's and Heat's URLs for nodes. A node needs both even to report a failure."""
    remedy = f"Correct the endpoint, or choose another with [{conf.GROUP}] node_interface."
    try:
        keystone, heat = cloud.keystone_url_for_nodes(), cloud.heat_url_for_nodes()
    except Refused as error:
        yield Finding(FAIL, str(error), remedy)
        return
    if "https" in keystone[:5] + heat[:5] and node_http.uses_host_trust_store():
        yield Finding(
            WARN,
            "This Python trusts the host's CAs, so the check may miss a CA that nodes lack.",
            f"If the endpoints have a private CA: {node_http.ADD_THE_CA}",
        )
    yield _check_url(cloud, "Keystone", keystone, "auth/catalog", remedy)
    if "{project_id}" in heat:
        yield _check_url(cloud, "Heat", heat, "build_info", remedy)
    else:
        text = f"Heat's URL for nodes, {heat}, names no project."
        yield Finding(FAIL, text, "Make the endpoint end with /v1/%(project_id)s.")


def _check_url(cloud: Cloud, name: str, url: str, path: str, remedy: str) -> Finding:
    subject = f"{name}'s URL for nodes, {url},"
    if LOOPBACK_HOSTS.fullmatch(urlsplit(url).hostname or ""):
        return Finding(FAIL, f"{subject} is a loopback address, which nodes cannot use.", remedy)
    target = f"{url.replace('{project_id}', cloud.token.project_id)}/{path}"
    try:
        with node_http.trusted_cas() as cas:
            verify = magnum_api.CONF.drivers.verify_ca and cas
            answer = node_http.get(target, verify, {"X-Auth-Token": cloud.token.auth_token})
    except requests.exceptions.SSLError as error:
        text = f"{subject} has TLS that nodes would not accept: {node_http.cause(error)}"
        return Finding(FAIL, text, node_http.ADD_THE_CA)
    except requests.RequestException as error:
        text = f"{subject} does not answer from this host: {node_http.cause(error)}"
        if conf.options().node_interface == magnum_api.interface():
            return Finding(FAIL, text, remedy)
        return Finding(
            WARN, text, f"Try it from a tenant's server. If it fails there too: {remedy}"
        )
    # A policy may deny the service user, but status 403 still shows that the service is there.
    if answer.status_code not in (requests.codes.ok, requests.codes.forbidden):
        return Finding(FAIL, f"{subject} answers {answer.status_code}.", remedy)
    return Finding(OK, f"{subject} answers.")
