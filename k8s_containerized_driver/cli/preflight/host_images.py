"""Checks the Glance image properties that make Magnum select this driver."""

from __future__ import annotations

from collections.abc import Sequence

from k8s_containerized_driver import conf
from k8s_containerized_driver.cli.preflight.findings import FAIL, OK, WARN, Finding, Findings
from k8s_containerized_driver.clients.cloud import Cloud
from k8s_containerized_driver.clients.glance import Image
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering.node.definitions import DEFAULT_OS_DISTRO, IGNITION

DISTRO = f"--property os_distro={DEFAULT_OS_DISTRO}"
DRIVER = f"--property magnum_driver={conf.DRIVER}"


def properties(cloud: Cloud, named: Sequence[str]) -> Findings:
    """Check the named images, and every image with this driver's os_distro or magnum_driver."""
    # Skip inactive images unless they are named, because they may be deactivated on purpose.
    found = [
        image
        for image in cloud.glance.active_images()
        if image.magnum_driver == conf.DRIVER or image.os_distro in conf.definitions()
    ]
    for name in named:
        try:
            found.append(cloud.glance.find(name))
        except Refused as error:
            yield Finding(FAIL, str(error), "Upload it, or give its ID.")
    images = {image.id: image for image in found}.values()
    if problems := list(filter(None, map(_problem, images))):
        yield from problems
    elif images:
        names = ", ".join(image.name for image in images)
        yield Finding(OK, f"These images use the driver: {names}.")
        if not any(image.visibility in ("public", "community") for image in images):
            remedy = "openstack image set IMAGE --public"
            yield Finding(WARN, "No image is public, so most tenants cannot use one.", remedy)
    elif not named:
        remedy = f"openstack image set IMAGE {DISTRO} {DRIVER}"
        yield Finding(FAIL, "No image uses the driver.", remedy)


def any_is_coreos(cloud: Cloud) -> bool:
    distros = {image.os_distro for image in cloud.glance.active_images()}
    return any(conf.definitions().get(distro) is IGNITION for distro in distros)


def _problem(image: Image) -> Finding | None:
    wrong = {}
    if image.os_distro not in conf.definitions():
        wrong["os_distro"] = DISTRO
    if image.magnum_driver != conf.DRIVER:
        wrong["magnum_driver"] = DRIVER
    if wrong:
        has = " and ".join(f"{name} is {getattr(image, name) or 'not set'}" for name in wrong)
        return Finding(
            FAIL,
            f"Magnum may give {image.name} to another driver, or to none: its {has}.",
            f"openstack image set {image.id} {' '.join(wrong.values())}",
        )
    if image.status != "active":
        return Finding(FAIL, f"{image.name} is {image.status}.", "Activate the image.")
    return None
