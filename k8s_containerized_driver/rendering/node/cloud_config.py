"""The controllers' config files. They hold secrets, and so go to the masters alone."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from k8s_containerized_driver.spec.cluster import ClusterSpec

FOR_CONTROLLERS = "/etc/kubernetes/cloud"
FOR_AUTOSCALER = "/etc/kubernetes/autoscaler"
FILE = "cloud.conf"


@dataclass(frozen=True)
class Login:
    id: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Logins:
    application_credential: Login | None = None
    autoscalers_user: Login | None = None


def files(spec: ClusterSpec, logins: Logins) -> dict[str, str]:
    common = {
        "auth-url": spec.site.keystone_url,
        "region": spec.site.region,
        "tls-insecure": None if spec.site.verify_ca else "true",
    }
    found = {}
    if login := logins.application_credential:
        own = {
            "application-credential-id": login.id,
            "application-credential-secret": login.secret,
            "os-endpoint-type": spec.site.interface,
        }
        # It finds the subnet from the nodes' ports.
        balancers = {
            # Without Octavia it would exit.
            "enabled": None if spec.site.has_octavia else "false",
            "lb-provider": spec.labels.octavia_provider,
            "lb-method": spec.lb_algorithm,
            "floating-network-id": spec.network.external_id,
            "internal-lb": None if spec.network.external_id else "true",
            "create-monitor": "true",
        }
        found[f"{FOR_CONTROLLERS}/{FILE}"] = _ini(Global=common | own, LoadBalancer=balancers)
    if login := logins.autoscalers_user:
        # It stops at a key that it does not know, so it cannot share the other file.
        own = {"user-id": login.id, "password": login.secret, "tenant-id": spec.project_id}
        found[f"{FOR_AUTOSCALER}/{FILE}"] = _ini(Global=common | own)
    return found


def _ini(**sections: Mapping[str, str | None]) -> str:
    """Go's gcfg, whose quoted strings have JSON's escapes for quotes and line ends."""
    lines = []
    for name, values in sections.items():
        lines.append(f"[{name}]")
        lines += [f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in values.items() if v]
    return "\n".join(lines) + "\n"
