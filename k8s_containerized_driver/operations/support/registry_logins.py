"""The nodes' logins to registries: the operator's, and those of the label registry_logins.

A label would show a password to others, so it comes from the caller's Keystone credentials. It is
then kept in a file of a stack, because another user or the autoscaler may add the next node.
"""

from __future__ import annotations

import base64
import contextlib
import json
from pathlib import Path

from k8s_containerized_driver import conf
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.coordination.operation import Operation
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.support import logins, running
from k8s_containerized_driver.rendering.node.registries import STORED_LOGINS
from k8s_containerized_driver.spec import names, node_values
from k8s_containerized_driver.spec.labels import Labels

MAX_LENGTH = 4096


def of_tenant(operation: Operation, stacks: Stacks, labels: Labels) -> dict[str, str]:
    """Return USER:PASSWORD by registry: the caller's for a new cluster, or else those stored."""
    if not labels.registry_logins:
        return {}
    return stored(operation, stacks) if stacks.main else renewed(operation.cloud, labels, {})


def stored(operation: Operation, stacks: Stacks) -> dict[str, str]:
    """Return the logins of the last upgrade that changed them, or else those of the create."""
    files = running.later_secrets(operation, stacks, names.CREDENTIAL)
    if STORED_LOGINS not in files and stacks.main:
        files = dict(operation.heat.files(stacks.main))
    return dict(json.loads(files.get(STORED_LOGINS, "{}")))


def renewed(cloud: Cloud, labels: Labels, before: dict[str, str]) -> dict[str, str]:
    """Return the logins to store. The caller's own replace those that were stored `before`."""
    found = dict(before)
    for blob in logins.own_blobs(cloud):
        with contextlib.suppress(AttributeError, KeyError, ValueError):
            name = node_values.registry(blob["registry"])
            if name in labels.registry_logins:
                found[name] = f"{blob['username'].strip()}:{blob['password'].strip()}"
    for name in labels.registry_logins:
        if name not in found:
            raise Refused(
                f"You have no Keystone credential for a registry in the label registry_logins. "
                "Store the login with `openstack credential create --type registry USER_ID "
                f"""'{{"registry": "{name}", "username": "USER", "password": "PASSWORD"}}'`."""
            )
        if len(found[name]) > MAX_LENGTH or found[name].endswith(":"):
            raise Refused(f"The password for {name} must have from 1 to {MAX_LENGTH} characters.")
    return found


def of_operator() -> dict[str, str]:
    if not (path := conf.read("registry_auth_file")):
        return {}
    subject = f"The operator's option [{conf.GROUP}] registry_auth_file names a file that"
    try:
        return {
            node_values.registry(name): base64.b64decode(each["auth"], validate=True).decode()
            for name, each in json.loads(Path(path).read_bytes())["auths"].items()
        }
    except OSError as error:
        raise Refused(f"{subject} cannot be read: {error.strerror}.") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise Refused(f"{subject} is not as `skopeo login --authfile` writes it.") from None
