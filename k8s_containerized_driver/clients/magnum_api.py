"""The one module that imports Magnum, and so the one that knows how its releases differ."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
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
from magnum.db.sqlalchemy import api as database
from magnum.db.sqlalchemy import models
from magnum.drivers.common import driver
from oslo_config import cfg
from oslo_db import exception as database_errors
from oslo_log import log

from k8s_containerized_driver import conf
from k8s_containerized_driver.clients import reasons
from k8s_containerized_driver.clients.heat import Heat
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

# The groups of Magnum's own options that the driver reads.
FOLLOWED_GROUPS = ("drivers", "nova_client", "cinder", "cluster")
# The width of the column for a node group's `version`.
VERSION_LENGTH = 20
CERTIFICATE_FIELDS = (
    "ca_cert_ref",
    "magnum_cert_ref",
    "etcd_ca_cert_ref",
    "front_proxy_ca_cert_ref",
)


def session(context: Context) -> Any:
    """Return the caller's Keystone session. In periodic tasks the caller is the service user."""
    return clients.OpenStackClients(context).keystone().session


def service_context() -> Context:
    return contexts.make_admin_context(all_tenants=True)


def service_session() -> Any:
    return session(service_context())


def heat(keystone_session: Any) -> Heat:
    return Heat(keystone_session, interface(), region())


def configure(files: list[str]) -> None:
    """Load Magnum's options for a command. With no files, read those that Magnum would."""
    try:
        CONF([f"--config-file={name}" for name in files], project="magnum")
    except (cfg.Error, OSError, UnicodeError) as error:
        raise Refused(unreadable(error)) from None
    if not CONF.config_file and not CONF.config_dirs:
        raise Refused("There is no magnum.conf where Magnum looks for it. Give --config-file.")
    for group in (conf.GROUP, *FOLLOWED_GROUPS):
        for name in CONF[group]:
            conf.read(name, group)
    # Magnum and its libraries would log the same errors that the command prints.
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
    """Return whether Magnum makes a trustee for every cluster, as it does up to release 22."""
    return "trust" in CONF


def trustee_domain_problem() -> str | None:
    try:
        keystone = clients.OpenStackClients(contexts.make_admin_context()).keystone()
        return None if keystone.trustee_domain_id else "its login has no domain"
    except conf.SUBSTITUTION_ERRORS:
        return f"an option of [trust] {conf.BAD_SUBSTITUTION}"
    except Exception as error:  # noqa: BLE001 - a missing option raises many types
        return str(error)


def region() -> str | None:
    return conf.options().region_name or CONF.nova_client.region_name or None


def interface() -> str:
    """Return the catalog interface that the conductor calls. Magnum's option may end in URL."""
    return str(conf.options().interface or CONF.nova_client.endpoint_type.removesuffix("URL"))


@contextlib.contextmanager
def refusals_for_the_client() -> Iterator[None]:
    """Turn a refusal into NotSupported, which reaches the client and changes no status.

    The client shows an error only up to its first dot, so dots inside the first sentence, as in a
    version or an address, are spelled out.
    """
    try:
        yield
    except Refused as error:
        first, stop, rest = str(error).removesuffix(".").partition(". ")
        text = f"{first.replace('.', '(dot)')}{stop}{rest}."
        raise exception.NotSupported("%(text)s", text=text) from None


@functools.cache
def _database_context() -> Context:
    return service_context()


def stored(cluster_uuid: str) -> Cluster | None:
    """Return the cluster as the database has it now, or None if it has been deleted."""
    with contextlib.suppress(exception.ClusterNotFound):
        return objects.Cluster.get_by_uuid(_database_context(), cluster_uuid)
    return None


def own_clusters() -> list[Cluster]:
    """Return the clusters of every project whose template selects this driver."""

    def is_ours(chosen: ClusterTemplate) -> bool:
        if chosen.driver:
            return bool(chosen.driver == conf.DRIVER)
        return chosen.cluster_distro in conf.definitions()

    try:
        found = objects.Cluster.list(_database_context())
        return [each for each in found if is_ours(each.cluster_template)]
    except (database_errors.DBError, database_errors.CantStartEngineError) as error:
        raise DriverError(reasons.tidy(f"Cannot read Magnum's database: {error}")) from None


def template(uuid: str) -> ClusterTemplate | None:
    with contextlib.suppress(exception.ClusterTemplateNotFound):
        return objects.ClusterTemplate.get_by_uuid(_database_context(), uuid)
    return None


@contextlib.contextmanager
def locked(cluster_uuid: str) -> Iterator[Cluster | None]:
    """Lock the cluster's row in a transaction, which Magnum's objects join when they are saved."""
    with database._session_for_write() as transaction:
        transaction.query(models.Cluster.id).filter_by(uuid=cluster_uuid).with_for_update().first()
        yield stored(cluster_uuid)


def read_private_text(key: str) -> str | None:
    """Read a row of x509keypair, the one table of every release that Magnum's API never shows."""
    with database._session_for_write() as transaction:
        row = transaction.query(models.X509KeyPair).filter_by(uuid=key).first()
        return str(row.intermediates) if row else None


def write_private_text(key: str, text: str | None) -> None:
    """Write the row that `read_private_text` reads, or with None, delete it."""
    with database._session_for_write() as transaction:
        rows = transaction.query(models.X509KeyPair).filter_by(uuid=key)
        if text is None:
            rows.delete()
        elif row := rows.first():
            row.intermediates = text
        else:
            transaction.add(models.X509KeyPair(uuid=key, intermediates=text))


def labels_and_taints(group: NodeGroup) -> dict[str, Any]:
    """Return the group's node_labels and node_taints, which it has from Magnum 23 on."""
    return {name: group[name] for name in ("node_labels", "node_taints") if name in group}


def label_defaults() -> dict[str, str]:
    """Return the operator's defaults for labels: Magnum's for volumes, and then the driver's."""
    names = ("boot_volume_size", "boot_volume_type", "etcd_volume_type")
    own = {name: str(value) for name in names if (value := CONF.cinder[f"default_{name}"])}
    return own | conf.label_defaults()


def admin_identity(context: Context, cluster: Cluster) -> str:
    """Return Magnum's client certificate for the cluster's API, with its key."""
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
    """Delete the CAs and cached files that Magnum leaves behind when it deletes a cluster."""
    delete_certificates(context, cluster, CERTIFICATE_FIELDS[2:])
    cert_manager.delete_client_files(cluster, context)


def _pem(value: str | bytes) -> str:
    return (value.decode() if isinstance(value, bytes) else value).strip() + "\n"
