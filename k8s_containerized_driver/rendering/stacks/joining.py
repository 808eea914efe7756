"""The wait for a group's new workers, which is the same few resources for any number of them.

A worker signals a failure to the handle of the job `join`. That job runs on the masters, and
signals a second handle once every worker has reported success to Kubernetes. Heat lets any node of
a stack signal any handle, so only the masters can decrypt the second one's name.
"""

from __future__ import annotations

import base64
import secrets
from collections.abc import Mapping, Sequence

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from k8s_containerized_driver.rendering.stacks import jobs
from k8s_containerized_driver.spec import names
from k8s_containerized_driver.spec.arrivals import Arrivals
from k8s_containerized_driver.spec.cluster import ClusterSpec
from k8s_containerized_driver.spec.plan import REPORT_SECONDS, Job

JOB, STEP = "join", "confirm-workers"
CONFIRMATIONS = "confirmations_"
# The IDs of a master's two signals: the indexes that it still waits for, and at last the reports.
WAITING, REPORTS = "waiting", "reports"


def failures_handle(prefix: str) -> str:
    """wc_notify works out the names that this handle has in later revisions."""
    return f"{prefix}{JOB}_handle"


def new_confirmations_handle(prefix: str) -> str:
    return f"{prefix}{CONFIRMATIONS}{secrets.token_hex(16)}"


def last_resource(prefix: str) -> str:
    return f"{prefix}confirmed"


def resources(
    spec: ClusterSpec,
    arrivals: Arrivals,
    masters: Mapping[str, object],
    ca_certificate: str,
    bundle: jobs.Bundle,
    prefix: str,
    after: Sequence[str],
) -> dict[str, object]:
    seconds, handle = spec.timeout_minutes * 60, arrivals.confirmations_handle
    settings = {
        "stem": names.worker(spec.worker_prefix, ""),
        "awaited": sorted(arrivals.awaited),
        "sealed_handle": _encrypted(handle, ca_certificate),
    }
    # Heat gives up first, so that a silent worker is not reported as a master's failure.
    job = Job(
        JOB,
        "master",
        masters,
        (STEP,),
        seconds + REPORT_SECONDS,
        settings=settings,
        one_report_is_enough=True,
        wait_seconds=seconds,
    )
    # A wait condition holds a thread of Heat's, so the second starts when the first has ended.
    confirmed = jobs.wait_condition(handle, 2, seconds) | {"depends_on": [prefix + JOB]}
    return jobs.resources(job, prefix + JOB, bundle, after) | {
        handle: jobs.wait_handle(bundle.name),
        last_resource(prefix): confirmed,
    }


def _encrypted(text: str, ca_certificate: str) -> str:
    key = x509.load_pem_x509_certificate(ca_certificate.encode()).public_key()
    assert isinstance(key, rsa.RSAPublicKey)
    oaep = padding.OAEP(padding.MGF1(hashes.SHA256()), hashes.SHA256(), None)
    return base64.b64encode(key.encrypt(text.encode(), oaep)).decode()
