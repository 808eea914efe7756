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
# What oslo.config raises for a $NAME that is no option, is a group, or is the option itself.
SUBSTITUTION_ERRORS = (
    cfg.NoSuchOptError,
    cfg.NoSuchGroupError,
    cfg.TemplateSubstitutionError,
    RecursionError,
)
# Without the name, which may be the end of a password.
BAD_SUBSTITUTION = (
    "holds a $NAME that is not another option. Environment variables are not expanded: "
    "write the value itself, and $$ for a dollar sign."
)


class _Interface(types.String):
    """One of INTERFACES, in any case, and also as Magnum's own options spell it: internalURL."""

    def __init__(self) -> None:
        super().__init__(choices=INTERFACES)

    def __call__(self, value: str) -> str:
        return str(super().__call__(value.lower().removesuffix("url")))


OPTIONS = [
    cfg.StrOpt(
        "region_name",
        help="The region of Heat, Nova, Neutron and Glance. By default, that of [nova_client].",
    ),
    cfg.Opt(
        "interface",
        type=_Interface(),
        help="Which of the catalog's endpoints the conductor calls. "
        "By default, the endpoint_type of [nova_client].",
    ),
    cfg.Opt(
        "node_interface",
        type=_Interface(),
        default="public",
        help="Which of Keystone's and Heat's endpoints the nodes call.",
    ),
    cfg.StrOpt(
        "node_ca_file",
        help="A PEM file of the private CAs that nodes trust. It travels in user data, so it "
        "cannot be the system's bundle. By default, [drivers] openstack_ca_file. With an empty "
        "value, nodes trust only the public CAs.",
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
    """By each os_distro that the driver takes."""
    return {
        **dict.fromkeys(read("cloud_init_distros"), CLOUD_INIT),
        **dict.fromkeys(read("ignition_distros"), IGNITION),
        **DEFINITIONS,
    }


def label_defaults() -> dict[str, str]:
    return {name: value for name in DECLARED if (value := read(f"default_{name}"))}


def list_opts() -> list[tuple[str, list[Any]]]:
    return [(GROUP, OPTIONS + LABEL_DEFAULTS)]
