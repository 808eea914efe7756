"""Where a cluster's etcd backups go."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from urllib.parse import urlsplit

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.labels import Labels


@dataclass(frozen=True)
class Destination:
    # s3 or swift
    store: str
    bucket_url: str
    # The start of every backup's name. It has the cluster's UUID, so clusters can share a bucket.
    prefix: str
    region: str
    # The name of the file that has the login.
    login: str


def uses_s3(labels: Labels) -> bool:
    return (labels.etcd_backup_url or "").startswith("http")


def login_file(labels: Labels) -> str:
    """Each store and key has its own file, so an upgrade that fails leaves the old login intact."""
    key = hashlib.sha256((labels.etcd_backup_s3_access_key or "").encode()).hexdigest()[:8]
    return f"s3-{key}.json" if uses_s3(labels) else "swift.json"


def check(labels: Labels) -> None:
    if labels.etcd_backup_url and not labels.etcd_snapshot_hours:
        raise Refused("The label etcd_backup_url needs a schedule, but etcd_snapshot_hours is 0.")
    if uses_s3(labels) and not labels.etcd_backup_s3_access_key:
        raise Refused("The label etcd_backup_url names S3, so give etcd_backup_s3_access_key too.")


def destination(spec: ClusterSpec) -> Destination | None:
    if not spec.labels.etcd_backup_url:
        return None
    url = urlsplit(spec.labels.etcd_backup_url)
    if uses_s3(spec.labels):
        store, root, path = "s3", f"{url.scheme}://{url.netloc}", url.path[1:]
    elif spec.site.swift_url:
        store, root, path = "swift", spec.site.swift_url, url.netloc + url.path
    else:
        raise Refused("The label etcd_backup_url names Swift, but the cloud's catalog has none.")
    bucket, _, prefix = f"{path}/{spec.uuid}/".partition("/")
    region = spec.labels.etcd_backup_s3_region
    return Destination(store, f"{root}/{bucket}", prefix, region, login_file(spec.labels))
