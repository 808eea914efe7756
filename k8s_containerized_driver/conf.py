"""The operator's options: the group [k8s_containerized] of magnum.conf."""

from __future__ import annotations

from typing import Any

from oslo_config import cfg

from k8s_containerized_driver.rendering.definitions import (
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

OPTIONS = [
    cfg.StrOpt(
        "region_name",
        help="The region of Heat, Nova, Neutron and Glance. By default, that of [nova_client].",
    ),
    cfg.StrOpt(
        "interface",
        choices=INTERFACES,
        help="Which of the catalog's endpoints the conductor calls. "
        "By default, the endpoint_type of [nova_client].",
    ),
    cfg.StrOpt(
        "node_interface",
        default="public",
        choices=INTERFACES,
        help="Which of Keystone's and Heat's endpoints the nodes call.",
    ),
    cfg.ListOpt(
        "cloud_init_distros",
        default=[],
        help="More os_distro values for the driver to take, as images that run cloud-init.",
    ),
    cfg.ListOpt(
        "ignition_distros",
        default=[],
        help="More os_distro values for the driver to take, as images of Fedora CoreOS.",
    ),
    cfg.IntOpt(
        "max_resources_per_stack",
        default=cluster.RESOURCE_LIMIT,
        min=-1,
        help="Heat's option of that name, which no API shows. A group that would not fit is "
        "refused before it is made.",
    ),
    cfg.ListOpt(
        "credential_roles",
        default=["member", "load-balancer_member"],
        help="The roles of a cluster's cloud credential, as far as its owner has them.",
    ),
    cfg.StrOpt(
        "autoscaler_domain",
        help="The name of a Keystone domain, in which the driver may make a user for each cluster "
        "that has auto_scaling_enabled. Without it, that label is refused.",
    ),
    cfg.ListOpt(
        "insecure_registries",
        default=[],
        help="Registries (HOST:PORT) that nodes may use over HTTP or unverified TLS.",
    ),
]
LABEL_DEFAULTS = [
    cfg.StrOpt(f"default_{name}", help=f"For clusters without the label {name}. {declared.help}")
    for name, declared in DECLARED.items()
]

cfg.CONF.register_opts(OPTIONS + LABEL_DEFAULTS, GROUP)


def options() -> Any:
    return cfg.CONF[GROUP]


def definitions() -> dict[str, TemplateDefinition]:
    """By each os_distro that the driver takes."""
    return {
        **dict.fromkeys(options().cloud_init_distros, CLOUD_INIT),
        **dict.fromkeys(options().ignition_distros, IGNITION),
        **DEFINITIONS,
    }


def label_defaults() -> dict[str, str]:
    return {name: value for name in DECLARED if (value := options()[f"default_{name}"])}


def list_opts() -> list[tuple[str, list[Any]]]:
    return [(GROUP, OPTIONS + LABEL_DEFAULTS)]
