"""A cluster's health_status, with a reason for each part: the API, etcd, each node and so on."""

from __future__ import annotations

import contextlib
import datetime
import functools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from cryptography import x509

from k8s_containerized_driver import clock
from k8s_containerized_driver.clients import magnum_api, reasons
from k8s_containerized_driver.clients.kubernetes_api import KubernetesApi, Unreachable
from k8s_containerized_driver.clients.magnum_api import Cluster, Context
from k8s_containerized_driver.spec.labels_and_taints import OWN_PREFIX, value_for
from k8s_containerized_driver.status import report

# Each node's upkeep timer writes this annotation.
EXPIRY = "k8s-containerized/certificates-expire"
# Each master's etcd-backup writes this annotation, if the cluster has backups.
BACKUP = "k8s-containerized/backup"
MASTER_LABEL = "node-role.kubernetes.io/control-plane"
# The masters' heal-workers writes this ConfigMap, if the cluster has healing.
HEALING = "/api/v1/namespaces/kube-system/configmaps"
HEALING += "?fieldSelector=metadata.name%3Dk8s-containerized-healing"
# Each master's upkeep timer writes this file. An annotation would not do, because etcd takes no
# writes while it has an alarm.
ETCD_STATE = "/api/v1/nodes/{}/proxy/logs/k8s-containerized-etcd.json"
ETCD_QUOTA, ETCD_WARNING = 2 << 30, 0.8
# Magnum stores 64 kB of reasons. A larger cluster's reasons name only nodes that are not Ready.
MAX_NODES_NAMED = 500
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%z"
# Nodes renew much earlier. This close to expiry, renewal has failed or the certificate is Magnum's.
WARNING = datetime.timedelta(days=30)
# An API server keeps its address here for as long as it can write to its etcd.
API_SERVERS = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes"

Document = Mapping[str, Any]


@dataclass(frozen=True)
class Finding:
    subject: str
    text: str
    good: bool


class Monitor:
    """What Magnum's periodic health check expects of a driver."""

    def __init__(self, context: Context, cluster: Cluster) -> None:
        self._context, self._cluster = context, cluster
        self.data: dict[str, object] = {}

    def poll_health_status(self) -> None:
        # This is the only call that a driver gets for a cluster that is not in progress.
        report.poll_if_unsettled(self._context, self._cluster)
        try:
            findings = self._findings()
            status = "HEALTHY" if all(each.good for each in findings) else "UNHEALTHY"
        except Unreachable as error:
            findings, status = [Finding("api", reasons.tidy(str(error)), False)], "UNKNOWN"
        reason = {each.subject: each.text for each in findings}
        self.data = {"health_status": status, "health_status_reason": reason}

    def _findings(self) -> list[Finding]:
        cluster = self._cluster
        authority, identity = _certificates(self._context, cluster)
        ends = {
            "the cluster's CA": _end_of(authority),
            "Magnum's client certificate": _end_of(identity),
        }
        if min(ends.values()) < clock.now():
            return [certificates([], ends)]
        api, readiness, api_address_error = _first_to_answer(cluster, authority, identity)
        failing = re.findall(r"(?m)^\[-\]([\w/.-]{1,80})", readiness[1])
        if readiness[0] != 200:
            etcd = "etcd" not in failing and "etcd-readiness" not in failing
            return [
                Finding("api", f"not ready: {', '.join(failing[:5]) or readiness[0]}", False),
                Finding("etcd", "ok" if etcd else "not healthy, or it has no quorum", etcd),
            ]
        nodes = api.document("/api/v1/nodes?resourceVersion=0")["items"]
        serving = len(api.document(API_SERVERS).get("endpoints") or ())
        wanted = cluster.master_count
        serving_text = f"{serving} of {wanted} masters serve"
        settled = [g for g in cluster.nodegroups if not g.status.endswith("IN_PROGRESS")]
        return [
            Finding(
                "api",
                api_address_error or ("ok" if serving >= wanted else serving_text),
                not api_address_error and serving >= wanted,
            ),
            Finding("etcd", "ok" if serving >= wanted else f"has quorum; {serving_text}", True),
            *_etcd_storage(api, nodes),
            certificates(nodes, ends),
            *backups(nodes),
            *_healing(api),
            *of_nodes(nodes, {group.name: group.node_count for group in settled}),
        ]


def connect(context: Context, cluster: Cluster) -> tuple[KubernetesApi, str]:
    """Return an API of the cluster that answers, and the text of its readiness checks."""
    api, readiness, _ = _first_to_answer(cluster, *_certificates(context, cluster))
    return api, readiness[1]


def _certificates(context: Context, cluster: Cluster) -> tuple[str, str]:
    """Return the cluster's CA, and Magnum's client certificate with its key."""
    if not cluster.api_address:
        raise Unreachable("The cluster has no API address.")
    loaded = _loaded(cluster.ca_cert_ref, cluster.magnum_cert_ref)
    if not loaded:
        authority = magnum_api.ca_certificate(context, cluster)
        loaded.append((authority, magnum_api.admin_identity(context, cluster)))
    return loaded[0]


@functools.lru_cache(maxsize=5000)
def _loaded(*_references: str) -> list[tuple[str, str]]:
    """Return the place for what these references hold. A rotation makes new references."""
    return []


def _first_to_answer(
    cluster: Cluster, authority: str, identity: str
) -> tuple[KubernetesApi, tuple[int, str], str]:
    """Return an API that answers, its readiness, and the error of api_address, if any."""
    port = urlsplit(cluster.api_address).port
    masters = [f"https://{address}:{port}" for address in cluster.master_addresses or ()]
    errors: list[str] = []
    for url in dict.fromkeys([cluster.api_address, *masters]):
        api = KubernetesApi(url, authority, identity)
        try:
            return api, api.text("/readyz?verbose"), reasons.tidy(errors[0]) if errors else ""
        except Unreachable as error:
            errors.append(str(error))
    raise Unreachable(errors[0])


def of_nodes(nodes: Sequence[Document], wanted: Mapping[str, int]) -> Iterator[Finding]:
    """Yield NAME.Ready for each node, as Magnum does, and each group below its `wanted` size."""
    named = nodes
    if len(nodes) > MAX_NODES_NAMED:
        named = [node for node in nodes if not _is_ready(node)]
        yield Finding("nodes", f"{len(nodes) - len(named)} of {len(nodes)} are Ready", not named)
    for node in named[:MAX_NODES_NAMED]:
        ready = _is_ready(node)
        yield Finding(f"{node['metadata']['name']}.Ready", str(ready), ready)
    groups = [node["metadata"].get("labels", {}).get(f"{OWN_PREFIX}nodegroup") for node in nodes]
    for name, count in wanted.items():
        if (present := groups.count(value_for(name))) < count:
            yield Finding(name, f"{present} of {count} nodes are registered", False)


def _is_ready(node: Document) -> bool:
    conditions = node.get("status", {}).get("conditions") or ()
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def _etcd_storage(api: KubernetesApi, nodes: Sequence[Document]) -> Iterator[Finding]:
    masters = (n for n in nodes if MASTER_LABEL in n["metadata"].get("labels", {}) and _is_ready(n))
    # A master with an older bundle has no such file.
    with contextlib.suppress(Unreachable, StopIteration, KeyError, TypeError):
        yield etcd_storage(api.document(ETCD_STATE.format(next(masters)["metadata"]["name"])))


def etcd_storage(state: Document) -> Finding:
    share = state["size"] / ETCD_QUOTA
    text = f"{state['size'] >> 20} MiB, which is {share:.0%} of the quota"
    if alarms := ", ".join(state["alarms"]):
        text = f"etcd takes no writes, because of the alarm {alarms}. It holds {text}"
    return Finding("etcd_storage", reasons.tidy(text), not alarms and share < ETCD_WARNING)


def certificates(nodes: Sequence[Document], others: Mapping[str, datetime.datetime]) -> Finding:
    ends = dict(others)
    for metadata in (node["metadata"] for node in nodes):
        with contextlib.suppress(KeyError, ValueError):
            text = metadata["annotations"][EXPIRY]
            ends[f"a certificate on {metadata['name']}"] = datetime.datetime.strptime(
                text, TIME_FORMAT
            )
    whose, end = min(ends.items(), key=lambda item: item[1])
    return Finding(
        "certificates",
        f"earliest expiry: {whose}, at {end:%Y-%m-%d %H:%M} UTC",
        end > clock.now() + WARNING,
    )


def backups(nodes: Sequence[Document]) -> Iterator[Finding]:
    """Yield the report of the master that knows of the newest backup. One master is enough."""
    reports = []
    for metadata in (node["metadata"] for node in nodes):
        with contextlib.suppress(KeyError, TypeError, ValueError):
            said = json.loads(metadata["annotations"][BACKUP])
            due = datetime.datetime.strptime(said["overdue_at"], TIME_FORMAT)
            if MASTER_LABEL in metadata["labels"]:
                reports.append((str(said["last"] or ""), due, str(said["error"])))
    if reports:
        last, due, error = max(reports)
        text = f"the last was at {last}." if last else "there is none yet."
        is_overdue = due < clock.now()
        text = f"{'overdue: ' if is_overdue else ''}{text} {error}"
        yield Finding("backup", reasons.tidy(text), not is_overdue)


def _healing(api: KubernetesApi) -> Iterator[Finding]:
    for each in api.document(HEALING)["items"]:
        yield Finding("healing", reasons.tidy(each.get("data", {}).get("status", "")), True)


def earliest_expiry(reason: Mapping[str, str]) -> str | None:
    """Return the date that `certificates` wrote into a cluster's health_status_reason."""
    found = re.search(r"at (\d{4}-\d\d-\d\d) [\d:]+ UTC$", reason.get("certificates", ""))
    return found[1] if found else None


def _end_of(pem: str) -> datetime.datetime:
    return x509.load_pem_x509_certificate(pem.encode()).not_valid_after_utc
