"""The operator's options: the group [k8s_containerized] of magnum.conf."""

from __future__ import annotations

from typing import Any

from oslo_config import cfg, types

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering.node.definitions import (
    CLOUD_INIT,
    DEFINITIONS,
    IGNITION,
    TemplateDefinition,
)
from k8s_containerized_driver.spec import cluster
from k8s_containerized_driver.spec.labels import DECLARED

DRIVER = "k8s_containerized_v1"
GROUP = "k8s_containerized"
INTERFACES = ("public", "internal", "admin")
# The errors of oslo.config for a $NAME that is unknown, is a group, or refers to the option itself.
SUBSTITUTION_ERRORS = (
    cfg.NoSuchOptError,
    cfg.NoSuchGroupError,
    cfg.TemplateSubstitutionError,
    RecursionError,
)
# The message omits the name, which may be part of a password.
BAD_SUBSTITUTION = (
    "holds a $NAME that is not another option. Environment variables are not expanded: "
    "write the value itself, and $$ for a dollar sign."
)


class _Interface(types.String):
    """An option type for INTERFACES. It ignores case, and accepts Magnum's form: internalURL."""

    def __init__(self) -> None:
        super().__init__(choices=INTERFACES)

    def __call__(self, value: str) -> str:
        return str(super().__call__(value.lower().removesuffix("url")))


OPTIONS = [
    cfg.StrOpt(
        "region_name",
        help="The region of Heat, Nova, Neutron and Glance. By default, [nova_client] region_name.",
    ),
    cfg.Opt(
        "interface",
        type=_Interface(),
        help="The interface of the catalog endpoints that the conductor calls. "
        "By default, [nova_client] endpoint_type.",
    ),
    cfg.Opt(
        "node_interface",
        type=_Interface(),
        default="public",
        help="The interface of the Keystone and Heat endpoints that nodes call.",
    ),
    cfg.StrOpt(
        "node_ca_file",
        help="A PEM file of the private CAs that nodes trust. The file is sent in user data, so "
        "the system's CA bundle is too large. By default, [drivers] openstack_ca_file. With an "
        "empty value, nodes trust only the public CAs.",
    ),
    cfg.ListOpt(
        "cloud_init_distros",
        default=[],
        help="Extra os_distro values that the driver handles, for images that run cloud-init.",
    ),
    cfg.ListOpt(
        "ignition_distros",
        default=[],
        help="Extra os_distro values that the driver handles, for Fedora CoreOS images.",
    ),
    cfg.IntOpt(
        "max_resources_per_stack",
        default=cluster.RESOURCE_LIMIT,
        min=-1,
        help="The value of max_resources_per_stack in heat.conf, which Heat's API does not show. "
        "The driver refuses a node group that would exceed it.",
    ),
    cfg.IntOpt(
        "workers_per_stack",
        default=cluster.WORKERS_PER_STACK,
        min=1,
        help="A node group whose Heat stack has this many workers grows in another stack, because "
        "Heat visits every worker of a stack in each update.",
    ),
    cfg.ListOpt(
        "credential_roles",
        default=["member", "load-balancer_member"],
        help="The roles to give a cluster's cloud credential, if the cluster's owner has them.",
    ),
    cfg.StrOpt(
        "autoscaler_domain",
        help="The Keystone domain in which the driver creates a user for each cluster that has "
        "auto_scaling_enabled or auto_healing_enabled. If this option is not set, the first label "
        "is refused, and the second has no effect.",
    ),
    cfg.StrOpt(
        "registry_auth_file",
        help="A file of registry logins for the nodes of all clusters, as `skopeo login "
        "--authfile` writes it. Tenants can read these logins, so they should only allow pulls.",
    ),
    cfg.ListOpt(
        "insecure_registries",
        default=[],
        help="Registries (HOST:PORT) that nodes may use over HTTP or unverified TLS.",
    ),
]
LABEL_DEFAULTS = [
    cfg.StrOpt(f"default_{name}", help=f"The default for the label {name}. {declared.help}")
    for name, declared in DECLARED.items()
]

cfg.CONF.register_opts(OPTIONS + LABEL_DEFAULTS, GROUP)


def options() -> Any:
    return cfg.CONF[GROUP]


def read(name: str, group: str = GROUP) -> Any:
    """Return an option's value. Refuse one that oslo.config cannot expand or convert."""
    try:
        return cfg.CONF[group][name]
    except SUBSTITUTION_ERRORS:
        raise Refused(f"The operator's option [{group}] {name} {BAD_SUBSTITUTION}") from None
    except cfg.Error as error:
        cause = str(error).rpartition("is not valid: ")[2].rstrip(".")
        raise Refused(f"The operator's option [{group}] {name} is not valid: {cause}.") from None


def definitions() -> dict[str, TemplateDefinition]:
    """Return the template definition for each os_distro that the driver handles."""
    return {
        **dict.fromkeys(read("cloud_init_distros"), CLOUD_INIT),
        **dict.fromkeys(read("ignition_distros"), IGNITION),
        **DEFINITIONS,
    }


def label_defaults() -> dict[str, str]:
    return {name: value for name in DECLARED if (value := read(f"default_{name}"))}


def list_opts() -> list[tuple[str, list[Any]]]:
    return [(GROUP, OPTIONS + LABEL_DEFAULTS)]
