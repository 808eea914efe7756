"""The checks that need only magnum.conf, and no access to the cloud."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from k8s_containerized_driver import conf
from k8s_containerized_driver.cli.preflight import config_files
from k8s_containerized_driver.cli.preflight.findings import FAIL, OK, WARN, Finding, Findings
from k8s_containerized_driver.clients import magnum_api, reasons
from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.support import describe, registry_logins
from k8s_containerized_driver.rendering import example
from k8s_containerized_driver.rendering.node import definitions
from k8s_containerized_driver.rendering.stacks import node_template
from k8s_containerized_driver.spec import proxy
from k8s_containerized_driver.spec.cluster import MAX_MASTERS, LookedUp

PROXY = proxy.of(dict.fromkeys(proxy.FIELDS, "http://user:password@proxy.example.org:3128"))
# A placeholder with the length of a 4096-bit RSA key.
SSH_KEY = "ssh-rsa " + "A" * 716


def driver() -> Findings:
    """Check that Magnum can select this driver. tools/install-in-containers runs this too."""
    others = {each.name: each for each in magnum_api.enabled_drivers()}
    ours = others.pop(conf.DRIVER, None)
    broken = [each for each in others.values() if each.error]
    if conf.DRIVER in magnum_api.CONF.drivers.disabled_drivers:
        text = f"magnum.conf lists {conf.DRIVER} in [drivers] disabled_drivers."
        yield Finding(FAIL, text, "Take it out, and restart Magnum's API and conductor.")
    elif not ours or ours.error:
        text = f"Magnum does not load {conf.DRIVER}: {ours.error if ours else 'not installed'}."
        yield Finding(FAIL, text, "Install it, with its requirements, into Magnum's Python.")
    elif not broken:
        yield Finding(OK, f"Magnum loads {conf.DRIVER}, for {', '.join(sorted(ours.distros))}.")
    if broken:
        yield _broken_drivers(broken)
    for distro in sorted(ours.distros if ours else ()):
        if other_drivers := ", ".join(
            name for name, each in others.items() if distro in each.distros
        ):
            yield Finding(
                FAIL,
                f"The os_distro {distro} is also used by {other_drivers}, "
                "whose clusters this driver could take over.",
                f"Take it out of [{conf.GROUP}] cloud_init_distros and ignition_distros.",
            )


def _broken_drivers(broken: list[magnum_api.EnabledDriver]) -> Finding:
    causes = "; ".join(f"{each.name} ({reasons.tidy(each.error)})" for each in broken)
    # Suggest the whole list, because an override file replaces the deployment tool's value.
    names = sorted({*magnum_api.CONF.drivers.disabled_drivers, *(each.name for each in broken)})
    return Finding(
        FAIL,
        "Magnum starts every enabled driver before it chooses one, so creates fail while these "
        f"cannot start: {causes}.",
        "Repair the ones you use; a Cluster API driver needs its kubeconfig. Otherwise set "
        f"[drivers] disabled_drivers = {','.join(names)} in magnum.conf, and restart Magnum's "
        "API and conductor. With Kolla-Ansible, put that in /etc/kolla/config/magnum.conf, and "
        "run `kolla-ansible reconfigure --tags magnum`.",
    )


def options(labels: Mapping[str, str]) -> Findings:
    problems = list(config_files.problems())
    for read, remedy in (
        (lambda: describe.parse_labels(labels), f"Correct it in [{conf.GROUP}], or in --labels."),
        (describe.insecure_registries, "List each registry as HOST:PORT."),
        (registry_logins.of_operator, "Write it with `skopeo login --authfile FILE REGISTRY`."),
        (describe.ca_bundle, "Point it at a PEM file of the cloud's CAs, which Magnum can read."),
    ):
        try:
            read()
        except Refused as error:
            problems.append(Finding(FAIL, str(error), remedy))
    yield from problems
    if all(each.level != FAIL for each in problems):
        yield Finding(OK, "The options and the labels are valid.")
        for warning in describe.parse_labels(labels).warnings:
            yield Finding(
                WARN, warning, "Tenants will see this in status_reason. Change the label."
            )


def user_data(labels: Mapping[str, str]) -> Findings:
    """Check the size of the largest user data: cloud-init, most masters, a keypair, a proxy."""
    parsed = describe.parse_labels(labels)
    parsed = dataclasses.replace(
        parsed, labels=dataclasses.replace(parsed.labels, selinux_mode=None)
    )
    site = dataclasses.replace(example.SITE, ca_bundle=describe.ca_bundle(), proxy=PROXY)
    logins = LookedUp(registry_logins=registry_logins.of_operator())
    count = site.ca_bundle.count("BEGIN CERTIFICATE")
    cas = f"{count} CA{'' if count == 1 else 's'}"
    try:
        stack = example.stack(
            parsed,
            definitions.CLOUD_INIT,
            masters=MAX_MASTERS,
            site=site,
            ssh_keys=(SSH_KEY,),
            looked_up=logins,
        )
    except node_template.TooLarge as error:
        yield Finding(
            FAIL,
            f"With {cas}, the user data would be {error.size} bytes; "
            f"Nova takes {node_template.USER_DATA_LIMIT}.",
            f"Point [{conf.GROUP}] node_ca_file at a file that holds only this cloud's root CAs. "
            "If the cloud has no private CA, give that option an empty value.",
        )
    else:
        size = max(
            node_template.size(text, definitions.CLOUD_INIT)
            for text in stack.example_user_data.values()
        )
        yield Finding(
            OK, f"With {cas}, the size is at most {size} of {node_template.USER_DATA_LIMIT} bytes."
        )
