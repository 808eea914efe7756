"""The stack that takes a new cloud credential to the masters.

It is a stack of its own because workers can read the deployments of the cluster's.
"""

from __future__ import annotations

import datetime
import json
from collections.abc import Mapping

from k8s_containerized_driver.rendering import archive, assets
from k8s_containerized_driver.rendering.node import bundle, cloud_config, roles
from k8s_containerized_driver.rendering.stacks import jobs
from k8s_containerized_driver.rendering.stacks.stack import TEMPLATE_VERSION, Stack
from k8s_containerized_driver.spec.cluster import ClusterSpec

STEP = "take-credential"
# A master that is off takes the job whenever it comes back.
VALID_SECONDS = 10 * 365 * 86400
# Magnum's API waits for the answer, by default for a minute.
WAIT_SECONDS = 40


def render(
    name: str,
    spec: ClusterSpec,
    masters: Mapping[str, str],
    logins: cloud_config.Logins,
    owner: str,
    now: datetime.datetime,
) -> Stack:
    settings = bundle.basic_settings(spec, roles.MASTER) | {"issued_at": int(now.timestamp())}
    files = bundle.scripts((STEP,)) | {"settings.json": assets.to_json(settings)}
    files |= archive.under("credential", cloud_config.files(spec, logins))
    job = jobs.Job("take", "job", masters, (STEP,), VALID_SECONDS, wait_seconds=WAIT_SECONDS)
    template = {
        "heat_template_version": TEMPLATE_VERSION,
        "description": "The cloud credential of a cluster of Magnum's. Leave it in place.",
        "parameters": {name: {"type": "string"} for name in ("format_version", "owner")},
        "resources": {"job": jobs.config("job.bundle"), **job.resources()},
    }
    return Stack(
        name,
        timeout_minutes=5,
        template=json.dumps(template),
        files={"job.bundle": archive.pack(files)},
        parameters={"format_version": str(bundle.FORMAT_VERSION), "owner": owner},
    )
