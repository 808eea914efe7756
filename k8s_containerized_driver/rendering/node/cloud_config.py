"""The files that hold a cluster's logins to its cloud. Only masters get them."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from k8s_containerized_driver.spec import backups
from k8s_containerized_driver.spec.cluster import ClusterSpec

FOR_CONTROLLERS = "/etc/kubernetes/cloud"
FOR_AUTOSCALER = "/etc/kubernetes/autoscaler"
FILE = "cloud.conf"
FOR_HEALER = "/etc/kubernetes/healer/login.json"
FOR_BACKUPS = "/etc/kubernetes/backup"


@dataclass(frozen=True)
class Login:
    id: str
    secret: str = field(repr=False)


@dataclass(frozen=True)
class Logins:
    application_credential: Login | None = None
    autoscalers_user: Login | None = None
    healers_user: Login | None = None
    # S3's keys, or an application credential for Swift.
    backups: Login | None = None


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
        # The cloud controller finds the subnet from the nodes' ports.
        balancers = {
            # The cloud controller would exit if this were enabled without Octavia.
            "enabled": None if spec.site.has_octavia else "false",
            "lb-provider": spec.labels.octavia_provider,
            "lb-method": spec.lb_algorithm,
            "floating-network-id": spec.network.external_id,
            "internal-lb": None if spec.network.external_id else "true",
            "create-monitor": "true",
        }
        found[f"{FOR_CONTROLLERS}/{FILE}"] = _ini(
            Global=common | own, LoadBalancer=balancers, Metadata={"search-order": "configDrive"}
        )
    if login := logins.autoscalers_user:
        # The autoscaler exits on a key that it does not know, so it needs its own file.
        own = {"user-id": login.id, "password": login.secret, "tenant-id": spec.project_id}
        found[f"{FOR_AUTOSCALER}/{FILE}"] = _ini(Global=common | own)
    if login := logins.healers_user:
        own = {"user_id": login.id, "password": login.secret, "project_id": spec.project_id}
        found[FOR_HEALER] = json.dumps(own)
    if login := logins.backups:
        path = f"{FOR_BACKUPS}/{backups.login_file(spec.labels)}"
        found[path] = json.dumps({"id": login.id, "secret": login.secret})
    return found


def _ini(**sections: Mapping[str, str | None]) -> str:
    """Return a file for Go's gcfg, which escapes quotes and line ends as JSON does."""
    lines = []
    for name, values in sections.items():
        lines.append(f"[{name}]")
        lines += [f"{k} = {json.dumps(v, ensure_ascii=False)}" for k, v in values.items() if v]
    return "\n".join(lines) + "\n"
