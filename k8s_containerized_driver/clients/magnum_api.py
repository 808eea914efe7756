"""The one module that imports Magnum, and so the one that knows how its releases differ."""

from __future__ import annotations

import contextlib
import dataclasses
import logging
import re
from collections.abc import Iterator
from importlib import metadata
from typing import Any

import magnum.conf
from magnum import objects
from magnum.common import cert_manager as certificate_store
from magnum.common import clients, exception
from magnum.common import context as contexts
from magnum.conductor.handlers.common import cert_manager
from magnum.drivers.common import driver
from oslo_config import cfg
from oslo_log import log

from k8s_containerized_driver import conf
from k8s_containerized_driver.errors import DriverError, Refused
from k8s_containerized_driver.rendering.node.credentials import Authorities, Authority

LOG = log.getLogger(__name__)
CONF = magnum.conf.CONF
BaseDriver = driver.Driver

# Magnum's objects have no type annotations.
Context = Any
Cluster = Any
ClusterTemplate = Any
NodeGroup = Any

# Of Magnum's options, those that the driver reads.
FOLLOWED_GROUPS = ("drivers", "nova_client", "cinder", "cluster")
# Of a node group's `version`.
VERSION_LENGTH = 20
CERTIFICATE_FIELDS = (
    "ca_cert_ref",
    "magnum_cert_ref",
    "etcd_ca_cert_ref",
    "front_proxy_ca_cert_ref",
)


def session(context: Context) -> Any:
    """The caller's; in Magnum's periodic tasks, that of its service user."""
    return clients.OpenStackClients(context).keystone().session


def service_session() -> Any:
    return session(contexts.make_admin_context(all_tenants=True))


def configure(files: list[str]) -> None:
    """For a command that runs beside Magnum. With no files, it reads those that Magnum would."""
    try:
        CONF([f"--config-file={name}" for name in files], project="magnum")
    except (cfg.Error, OSError, UnicodeError) as error:
        raise Refused(unreadable(error)) from None
    if not CONF.config_file and not CONF.config_dirs:
        raise Refused("There is no magnum.conf where Magnum looks for it. Give --config-file.")
    for group in (conf.GROUP, *FOLLOWED_GROUPS):
        for name in CONF[group]:
            conf.read(name, group)
    # Magnum and its libraries log what the caller is about to be told.
    logging.disable()


def unreadable(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"Cannot read {error.filename}: {error.strerror}."
    if isinstance(error, UnicodeError):
        return "A config file is not in UTF-8, or the locale is not."
    if isinstance(error, conf.SUBSTITUTION_ERRORS):
        return f"An option {conf.BAD_SUBSTITUTION}"
    if isinstance(error, cfg.ConfigFileParseError):
        # Not the line itself, which may hold a password.
        line = re.search(r":(\d+), ", error.msg)
        return f"Cannot parse {error.config_file}{f', at line {line[1]}' if line else ''}."
    return f"{error}."


@dataclasses.dataclass(frozen=True)
class EnabledDriver:
    name: str
    distros: tuple[str, ...] = ()
    # Why it cannot be imported or started.
    error: str = ""


def enabled_drivers() -> list[EnabledDriver]:
    """Start each driver, as Magnum does to find any one. Magnum itself stops at the first error."""
    entry_points: dict[str, metadata.EntryPoint] = {}
    for distribution in metadata.distributions():
        for each in distribution.entry_points:
            if each.group == "magnum.drivers" and each.name not in CONF.drivers.disabled_drivers:
                entry_points.setdefault(each.name, each)
    return [_start(entry_points[name]) for name in sorted(entry_points)]


def _start(entry_point: metadata.EntryPoint) -> EnabledDriver:
    try:
        distros = tuple(each["os"] for each in entry_point.load()().provides)
    except Exception as error:  # noqa: BLE001 - each driver has its own errors
        # A parser's later lines quote its input, such as a kubeconfig.
        summary = str(error).partition("\n")[0].rstrip(".")
        return EnabledDriver(entry_point.name, error=f"{type(error).__name__}: {summary}")
    return EnabledDriver(entry_point.name, distros)


def makes_trustees() -> bool:
    """Up to Magnum 22, and whatever the driver."""
    return "trust" in CONF


def trustee_domain_problem() -> str | None:
    try:
        keystone = clients.OpenStackClients(contexts.make_admin_context()).keystone()
        return None if keystone.trustee_domain_id else "its login has no domain"
    except conf.SUBSTITUTION_ERRORS:
        return f"an option of [trust] {conf.BAD_SUBSTITUTION}"
    except Exception as error:  # noqa: BLE001 - a missing option ends in all kinds
        return str(error)


def region() -> str | None:
    return conf.options().region_name or CONF.nova_client.region_name or None


def interface() -> str:
    """The conductor's. Magnum's own option may say internalURL as well as internal."""
    return str(conf.options().interface or CONF.nova_client.endpoint_type.removesuffix("URL"))


@contextlib.contextmanager
def errors_for_magnum() -> Iterator[None]:
    """Only Magnum's own exceptions cross RPC, and only NotSupported spares a cluster's status."""
    try:
        yield
    except DriverError as error:
        kind = exception.NotSupported if isinstance(error, Refused) else exception.MagnumException
        raise kind("%(text)s", text=str(error)) from None


@contextlib.contextmanager
def errors_for_the_client() -> Iterator[None]:
    """For a call that the client waits on. It shows an error only up to the first dot, so one
    that is inside a version or an address is replaced by a character that looks the same.
    """
    with errors_for_magnum():
        try:
            yield
        except Refused as error:
            first, stop, rest = str(error).removesuffix(".").partition(". ")
            raise Refused(first.replace(".", "\N{ONE DOT LEADER}") + stop + rest + ".") from None


def stored(context: Context, cluster: Cluster) -> Cluster | None:
    """The cluster as the database has it now, if it still does."""
    try:
        return objects.Cluster.get_by_uuid(context, cluster.uuid)
    except exception.ClusterNotFound:
        return None


def is_being_deleted(context: Context, cluster: Cluster) -> bool:
    """Or gone already, by what the database has now."""
    current = stored(context, cluster)
    return current is None or bool(current.status.startswith("DELETE"))


def stored_group(context: Context, group: NodeGroup) -> NodeGroup | None:
    try:
        return objects.NodeGroup.get_by_uuid(context, group.cluster_id, group.uuid)
    except exception.NodeGroupNotFound:
        return None


def template_exists(context: Context, uuid: str) -> bool:
    try:
        return bool(objects.ClusterTemplate.get_by_uuid(context, uuid))
    except exception.ClusterTemplateNotFound:
        return False


def node_marks(group: NodeGroup) -> dict[str, Any]:
    """The group's node_labels and node_taints, which it has from Magnum 23 on."""
    return {name: group[name] for name in ("node_labels", "node_taints") if name in group}


def volume_defaults() -> dict[str, str]:
    """Magnum's own options for these labels."""
    names = ("boot_volume_size", "boot_volume_type", "etcd_volume_type")
    return {name: str(value) for name in names if (value := CONF.cinder[f"default_{name}"])}


def admin_identity(context: Context, cluster: Cluster) -> str:
    """Magnum's certificate for the cluster's API, and its key."""
    found = cert_manager.get_cluster_magnum_cert(cluster, context)
    return _pem(found.get_certificate()) + _pem(found.get_decrypted_private_key())


def ca_certificate(context: Context, cluster: Cluster) -> str:
    return _pem(cert_manager.get_cluster_ca_certificate(cluster, context).get_certificate())


def authorities(context: Context, cluster: Cluster) -> Authorities:
    def load(kind: str) -> Authority:
        found = cert_manager.get_cluster_ca_certificate(cluster, context, ca_cert_type=kind)
        return Authority(_pem(found.get_certificate()), _pem(found.get_decrypted_private_key()))

    return Authorities(load("kubernetes"), load("etcd"), load("front_proxy"))


def delete_certificates(context: Context, cluster: Cluster, fields: tuple[str, ...]) -> None:
    store = certificate_store.get_backend().CertManager
    for field in fields:
        try:
            if reference := getattr(cluster, field):
                store.delete_cert(reference, resource_ref=cluster.uuid, context=context)
        except Exception:  # noqa: BLE001 - each store has its own errors, and none may stop a delete
            LOG.warning("Could not delete the %s of cluster %s", field, cluster.uuid)


def forget_secrets(context: Context, cluster: Cluster) -> None:
    """Those that Magnum leaves behind when it drops a cluster."""
    delete_certificates(context, cluster, CERTIFICATE_FIELDS[2:])
    cert_manager.delete_client_files(cluster, context)


def _pem(value: str | bytes) -> str:
    return (value.decode() if isinstance(value, bytes) else value).strip() + "\n"
