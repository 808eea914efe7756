"""What can be told from magnum.conf alone."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from k8s_containerized_driver import conf, magnum_api
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations import describe
from k8s_containerized_driver.preflight.findings import FAIL, OK, WARN, Finding, Findings
from k8s_containerized_driver.rendering import birth, definitions, example
from k8s_containerized_driver.spec import proxy
from k8s_containerized_driver.spec.cluster import MAX_MASTERS

PROXY = proxy.of(dict.fromkeys(proxy.FIELDS, "http://user:password@proxy.example.org:3128"))
# As long as one of RSA's, with 4096 bits.
SSH_KEY = "ssh-rsa " + "A" * 716


def driver() -> Findings:
    providers = magnum_api.drivers_by_distro()
    ours = {distro for distro, names in providers.items() if conf.DRIVER in names}
    if not ours:
        remedy = "Install it into Magnum's Python, and take it out of [drivers] disabled_drivers."
        yield Finding(FAIL, f"Magnum does not load {conf.DRIVER}.", remedy)
        return
    yield Finding(OK, f"Magnum loads {conf.DRIVER}, for {', '.join(sorted(ours))}.")
    for distro in sorted(ours):
        if others := ", ".join(name for name in providers[distro] if name != conf.DRIVER):
            yield Finding(
                FAIL,
                f"The os_distro {distro} is also that of {others}, whose clusters it could take.",
                f"Take it out of [{conf.GROUP}] cloud_init_distros and ignition_distros.",
            )


def options(labels: Mapping[str, str]) -> Findings:
    problems = 0
    for read, remedy in (
        (lambda: describe.parse_labels(labels), f"Correct it in [{conf.GROUP}], or in --labels."),
        (describe.insecure_registries, "List each registry as HOST:PORT."),
        (describe.ca_bundle, "Point it at a PEM file of the cloud's CAs, which Magnum can read."),
    ):
        try:
            read()
        except Refused as error:
            problems += 1
            yield Finding(FAIL, str(error), remedy)
    if not problems:
        yield Finding(OK, "The options and the labels are valid.")
        for warning in describe.parse_labels(labels).warnings:
            yield Finding(
                WARN, warning, "Tenants will see this in status_reason. Change the label."
            )


def user_data(labels: Mapping[str, str]) -> Findings:
    """Of the largest kind: a cloud-init host's, with the most masters, a keypair and a proxy."""
    parsed = describe.parse_labels(labels)
    parsed = dataclasses.replace(
        parsed, labels=dataclasses.replace(parsed.labels, selinux_mode=None)
    )
    site = dataclasses.replace(example.SITE, ca_bundle=describe.ca_bundle(), proxy=PROXY)
    count = site.ca_bundle.count("BEGIN CERTIFICATE")
    cas = f"{count} CA{'' if count == 1 else 's'} of the cloud's"
    try:
        stack = example.stack(
            parsed, definitions.CLOUD_INIT, masters=MAX_MASTERS, site=site, ssh_keys=(SSH_KEY,)
        )
    except birth.TooLarge as error:
        yield Finding(
            FAIL,
            f"With {cas} it would be {error.size} bytes; Nova takes {birth.USER_DATA_LIMIT}.",
            "Point [drivers] openstack_ca_file at a file that holds only this cloud's root CAs.",
        )
    else:
        size = max(
            birth.size(text, definitions.CLOUD_INIT) for text in stack.example_user_data.values()
        )
        yield Finding(OK, f"With {cas} it is at most {size} bytes, of {birth.USER_DATA_LIMIT}.")
