"""The operator's options: the group [k8s_containerized] of magnum.conf."""

from __future__ import annotations

from typing import Any

from oslo_config import cfg

from k8s_containerized_driver.spec.labels import DECLARED

GROUP = "k8s_containerized"
INTERFACES = ("public", "internal", "admin")

OPTIONS = [
    cfg.StrOpt("region_name", help="The region of Heat, Nova, Neutron and Glance."),
    cfg.StrOpt(
        "interface",
        default="public",
        choices=INTERFACES,
        help="Which of the catalog's endpoints the conductor calls.",
    ),
    cfg.StrOpt(
        "node_interface",
        default="public",
        choices=INTERFACES,
        help="Which of Heat's endpoints the nodes call.",
    ),
    cfg.ListOpt(
        "cloud_init_distros",
        default=[],
        help="More os_distro values for the driver to take, as images that run cloud-init.",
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


def label_defaults() -> dict[str, str]:
    return {name: value for name in DECLARED if (value := options()[f"default_{name}"])}


def list_opts() -> list[tuple[str, list[Any]]]:
    return [(GROUP, OPTIONS + LABEL_DEFAULTS)]
