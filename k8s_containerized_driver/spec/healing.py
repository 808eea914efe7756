"""When the label auto_healing_enabled takes effect."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from k8s_containerized_driver.spec import values
from k8s_containerized_driver.spec.cluster import Site
from k8s_containerized_driver.spec.labels import Labels

ENABLED, DELAY = "auto_healing_enabled", "auto_healing_delay"


def if_allowed(labels: Labels, site: Site) -> tuple[Labels, tuple[str, ...]]:
    """Turn healing off with a warning if the cloud lacks what it needs.

    The first release ignored the label, so a refusal would break templates that worked.
    """
    if not labels.auto_healing_enabled or (site.allows_users and site.magnum_url):
        return labels, ()
    cause = (
        "the catalog has no endpoint of Magnum for nodes"
        if site.allows_users
        else "the operator has not set [k8s_containerized] autoscaler_domain"
    )
    warning = f"The label {ENABLED} has no effect, because {cause}."
    return dataclasses.replace(labels, auto_healing_enabled=False), (warning,)


def asked_by_upgrade(
    labels: Mapping[str, str], old_template: Mapping[str, str], new_template: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """Return the labels and warnings, for a cluster that ignores a label that both templates have.

    Copying an old template does not ask for healing. Adding a label that is newer than it does.
    """
    if ENABLED in labels or ENABLED not in new_template:
        return dict(labels), []
    if new_template.get(DELAY) not in (None, old_template.get(DELAY)):
        return {**labels, ENABLED: new_template[ENABLED]}, []
    warning = (
        f"The template's {ENABLED} has never applied to this cluster. To apply it, upgrade to a "
        f"template that also sets {DELAY}."
    )
    return dict(labels), [] if new_template[ENABLED].lower() in values.FALSE else [warning]
