"""A cluster's logins to its cloud: application credentials, users, and the keys for S3.

The autoscaler and the healer resize the cluster, so each is a user. Heat can make no trust for an
application credential. A trust would work until another member had resized the cluster: Heat then
makes itself a new trust, and deletes the caller's.
"""

from __future__ import annotations

import contextlib
import json
import re
import secrets
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from keystoneauth1 import exceptions

from k8s_containerized_driver import conf
from k8s_containerized_driver.clients import magnum_api
from k8s_containerized_driver.clients.calls import calling
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.magnum_api import Cluster
from k8s_containerized_driver.clients.stacks import Stacks
from k8s_containerized_driver.errors import Refused, RolesNotAssigned
from k8s_containerized_driver.rendering.node.cloud_config import Login, Logins
from k8s_containerized_driver.spec import addons, backups, names
from k8s_containerized_driver.spec.labels import Labels

# What a login is for. The names of the last two end with their use.
ADD_ONS, AUTOSCALER, HEALER, BACKUPS = "add-ons", "autoscaler", "healer", "backups"
USERS_ROLE = "member"
DESCRIPTION = "For a Kubernetes cluster's controllers. Magnum deletes it with the cluster."
# Nobody can change such a user's password, and a stranger's guesses must not lock it out.
USER_OPTIONS = dict.fromkeys(
    (
        "ignore_change_password_upon_first_use",
        "ignore_password_expiry",
        "ignore_lockout_failure_attempts",
        "ignore_user_inactivity",
        "lock_password",
    ),
    True,
)


def uses(labels: Labels) -> set[str]:
    """Return what a cluster with these labels needs logins for."""
    needs = {
        ADD_ONS: addons.need_credential(labels),
        AUTOSCALER: labels.auto_scaling_enabled,
        HEALER: labels.auto_healing_enabled,
        BACKUPS: labels.etcd_backup_url,
    }
    return {use for use, is_needed in needs.items() if is_needed}


def added_uses(before: Labels, after: Labels) -> set[str]:
    """Return what an upgrade needs new logins for."""
    outdated = {BACKUPS} if backups.login_file(before) != backups.login_file(after) else set()
    if after.cloud_provider_enabled and not before.cloud_provider_enabled:
        # The login's file also names Octavia's provider.
        outdated.add(ADD_ONS)
    return uses(after) - (uses(before) - outdated)


def new_name(cluster_uuid: str) -> str:
    return _name_prefix(cluster_uuid) + secrets.token_hex(4)


def is_autoscaler(cloud: Cloud, cluster_uuid: str) -> bool:
    """Return whether the request comes from the cluster's autoscaler user."""
    name = cloud.token.username
    return bool(name.startswith(_name_prefix(cluster_uuid))) and not is_healer(name, cluster_uuid)


def is_healer(user_name: str | None, cluster_uuid: str) -> bool:
    return bool(re.fullmatch(f"{_name_prefix(cluster_uuid)}.+-{HEALER}", user_name or ""))


def owners(stacks: Stacks) -> list[str]:
    """Return the users who may own one of the cluster's credentials."""
    rotations = stacks.of_kind(names.CREDENTIAL)
    return [stacks.cluster.user_id, *(each.parameters["owner"] for each in rotations)]


def make(cloud: Cloud, labels: Labels, name: str, wanted: Collection[str]) -> Logins:
    """Make the logins for these uses. They have no role that the caller lacks."""
    if {AUTOSCALER, HEALER} & set(wanted) and not conf.options().autoscaler_domain:
        label = "auto_scaling_enabled" if AUTOSCALER in wanted else "auto_healing_enabled"
        raise Refused(
            f"The label {label} needs a Keystone user for the cluster, and the "
            f"operator has not allowed that with [{conf.GROUP}] autoscaler_domain."
        )
    with calling("identity"):
        return Logins(
            _application_credential(cloud, name) if ADD_ONS in wanted else None,
            _user(cloud, name) if AUTOSCALER in wanted else None,
            _user(cloud, f"{name}-{HEALER}") if HEALER in wanted else None,
            _for_backups(cloud, labels, f"{name}-{BACKUPS}") if BACKUPS in wanted else None,
        )


def s3_keys(cloud: Cloud, access_key: str | None) -> Login | None:
    """Find the secret key among the caller's own credentials. A label would show it to others."""
    for blob in own_blobs(cloud):
        if blob.get("access") == access_key and "secret" in blob:
            return Login(blob["access"], str(blob["secret"]).strip())
    return None


def own_blobs(cloud: Cloud) -> Iterator[dict[str, Any]]:
    """Yield those of the caller's Keystone credentials that are JSON objects."""
    with calling("identity"):
        found = cloud.keystone.credentials.list(user_id=cloud.token.user_id)
    for each in found:
        with contextlib.suppress(TypeError, ValueError):
            yield dict(json.loads(each.blob))


def revoke(cluster: Cluster, owners: Iterable[str], keep: str = "", only: str = "") -> None:
    """Delete the logins, as the service user: a member may not delete another's credential."""
    admin = Cloud(magnum_api.service_session()).keystone

    def is_revoked(name: str) -> bool:
        return name.startswith(only or _name_prefix(cluster.uuid)) and not (
            keep and name.startswith(keep)
        )

    with calling("identity"):
        for owner in set(owners):
            # Keystone deletes a user's credentials together with the user.
            with contextlib.suppress(exceptions.NotFound):
                for each in admin.application_credentials.list(user=owner):
                    if is_revoked(each.name):
                        admin.application_credentials.delete(each.id, user=owner)
        # Find users by their role too, because the operator may have changed autoscaler_domain.
        roles = admin.role_assignments.list(project=cluster.project_id, include_names=True)
        users = {each.user["id"]: each.user["name"] for each in roles if "user" in each.to_dict()}
        name = conf.options().autoscaler_domain
        for domain in admin.domains.list(name=name) if name else ():
            listed = admin.users.list(domain=domain, name__startswith=_name_prefix(cluster.uuid))
            users |= {user.id: user.name for user in listed}
        for user_id in (user_id for user_id, name in users.items() if is_revoked(name)):
            with contextlib.suppress(exceptions.NotFound):
                admin.users.delete(user_id)


def _name_prefix(cluster_uuid: str) -> str:
    return f"k8s-containerized-{cluster_uuid}-"


def _callers_roles(cloud: Cloud, wanted: list[str]) -> list[str]:
    held = [name for name in cloud.token.role_names if name.lower() in map(str.lower, wanted)]
    if not held:
        raise Refused(f"The add-ons need the role {' or '.join(wanted)}, which you do not have.")
    return held


def _for_backups(cloud: Cloud, labels: Labels, name: str) -> Login:
    if not backups.uses_s3(labels):
        return _application_credential(cloud, name)
    if not (keys := s3_keys(cloud, labels.etcd_backup_s3_access_key)):
        raise Refused(
            "You have no Keystone credential with the access key in etcd_backup_s3_access_key. "
            "Store the keys with `openstack credential create --type s3 USER_ID "
            """'{"access": "KEY", "secret": "SECRET"}'`."""
        )
    return keys


def _application_credential(cloud: Cloud, name: str) -> Login:
    try:
        made = cloud.keystone.application_credentials.create(
            name,
            user=cloud.token.user_id,
            description=DESCRIPTION,
            roles=[
                {"name": role} for role in _callers_roles(cloud, conf.options().credential_roles)
            ],
        )
    except exceptions.BadRequest:
        if not cloud.token.is_federated:
            raise
        raise RolesNotAssigned("an application credential for the add-ons") from None
    return Login(made.id, made.secret)


def _user(cloud: Cloud, name: str) -> Login:
    (role_name,) = _callers_roles(cloud, [USERS_ROLE])
    admin = Cloud(magnum_api.service_session()).keystone
    if not (domains := admin.domains.list(name=conf.options().autoscaler_domain)):
        raise Refused("The operator's option autoscaler_domain is not a Keystone domain.")
    # The suffix satisfies a password policy that asks for every kind of character.
    password = secrets.token_urlsafe(32) + "aA1-"
    user = admin.users.create(
        name,
        domain=domains[0],
        password=password,
        description=DESCRIPTION,
        options=USER_OPTIONS,
    )
    role = admin.roles.list(name=role_name)[0]
    admin.roles.grant(role, user=user, project=cloud.token.project_id)
    return Login(user.id, password)
