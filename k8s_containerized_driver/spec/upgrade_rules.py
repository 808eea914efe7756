"""What an upgrade may change, and the labels that a cluster has afterwards.

The client shows a refusal only up to its first full stop, so the cause comes before any version.
"""

from __future__ import annotations

from collections.abc import Mapping

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import healing, node_ports, releases
from k8s_containerized_driver.spec.label_parsing import parse_value, tidy
from k8s_containerized_driver.spec.labels import (
    CLUSTER_WIDE,
    DECLARED,
    FOR_NEW_CLUSTERS,
    Labels,
    spell,
)
from k8s_containerized_driver.spec.migrations import FORMAT_1_LABELS
from k8s_containerized_driver.spec.options import checks, flags
from k8s_containerized_driver.spec.record import Settings

# How far Kubernetes lets kubelet and kube-proxy lag behind the API server.
MAX_MINORS_BEHIND = 3
# A running cluster cannot follow a change in these fields of a cluster template.
FIXED_FIELDS = (
    *("coe", "server_type", "cluster_distro", "driver", "network_driver", "apiserver_port"),
    *("external_network_id", "fixed_network", "fixed_subnet"),
    *("master_lb_enabled", "floating_ip_enabled"),
)
# Only a create reads these fields, so an upgrade ignores a change with a warning.
UNAPPLIED_FIELDS = ("dns_nameserver", "keypair_id")
# The field for the flavor of each default node group. It applies if servers are replaced.
FLAVOR_FIELDS = {"master": "master_flavor_id", "worker": "flavor_id"}
# No default turns these on or off in an upgrade, since volumes and load balancers depend on them.
ADD_ONS_WITH_STATE = ("cloud_provider_enabled", "cinder_csi_enabled", "auto_scaling_enabled")
# A cluster keeps these if the new template only leaves them out.
PROTECTIVE = (
    *("container_infra_prefix", "image_digests", "admission_control_list", "selinux_mode"),
    *("etcd_backup_url", "etcd_backup_s3_access_key", "etcd_backup_s3_region"),
    *("audit_log_enabled", "pod_security_level", "registry_logins"),
    *ADD_ONS_WITH_STATE,
)


def defaults_that_apply(has: Settings, defaults: Mapping[str, str]) -> dict[str, str]:
    """Return the operator's defaults for an upgrade.

    A cluster of the first release gets no later feature until its owner has asked for them.
    """
    is_recent, known = has.is_on("production_defaults_enabled"), FORMAT_1_LABELS.split()
    return {
        name: text
        for name, text in defaults.items()
        if name not in ADD_ONS_WITH_STATE and (is_recent or name in known or name.endswith("_tag"))
    }


def is_behind(group: Settings, masters: Settings) -> bool:
    """Return whether a further node group lacks something that all workers should have."""
    shared = ("kube_tag", "registry_logins", *FOR_NEW_CLUSTERS)
    return any(group.effective_labels[name] != masters.effective_labels[name] for name in shared)


def merged_labels(
    has: Settings,
    old_template: Mapping[str, str],
    new_template: Mapping[str, str],
    defaults: Mapping[str, str],
) -> tuple[dict[str, str], list[str]]:
    """Return the labels after an upgrade, without a default kube_tag, and the warnings.

    What differs between the two templates applies. The cluster's other labels stay.
    """
    old, new = tidy(old_template), tidy(new_template)
    found = {
        name: text
        for name, text in has.labels.items()
        if name != "kube_tag" and (name in new or old.get(name) != text)
    }
    found |= {n: text for n, text in new.items() if n == "kube_tag" or old.get(n) != text}
    # A template that adds an OpenID Connect issuer also decides whether that login is on.
    if "oidc_enabled" in new and not has.effective_labels.get("oidc_issuer_url"):
        found.setdefault("oidc_enabled", new["oidc_enabled"])
    emptied = tidy({name: "-" for name, text in new_template.items() if not tidy({name: text})})
    found = {name: text for name, text in found.items() if name not in emptied}
    kept = {
        name: has.effective_labels[name]
        for name in PROTECTIVE
        if has.effective_labels.get(name) and name not in found.keys() | emptied.keys()
        if has.effective_labels[name] != spell(name, DECLARED[name].default)
        if name in has.labels or name not in defaults
    }
    warnings = [
        f"The cluster keeps its {name}, which the new template lacks. To remove it, upgrade to a "
        f"template that has the label with an empty value: {name}=."
        for name in kept
    ]
    if dropped := sorted(has.labels.keys() - found.keys() - kept.keys() - {"kube_tag"}):
        warnings.append(f"The new template removes these labels: {', '.join(dropped)}.")
    found, notes = healing.asked_by_upgrade(found | kept, old, new)
    return found, warnings + notes


def check_templates(old: Mapping[str, object], new: Mapping[str, object]) -> tuple[str, ...]:
    """Refuse a template whose fields a running cluster cannot follow. Return the warnings."""

    def changed(fields: tuple[str, ...]) -> list[str]:
        return [name for name in fields if (old.get(name) or None) != (new.get(name) or None)]

    # Before Magnum 23 a template has a driver only if its image names one.
    fixed = [name for name in changed(FIXED_FIELDS) if name != "driver" or _other_driver(new)]
    if fixed:
        differences = ", ".join(f"{name} ({old.get(name)} to {new.get(name)})" for name in fixed)
        raise Refused(f"The new template changes what a running cluster cannot: {differences}.")
    unapplied = ", ".join(changed(UNAPPLIED_FIELDS))
    return (f"An upgrade does not apply the template's {unapplied}.",) if unapplied else ()


def changed_flavors(old: Mapping[str, object], new: Mapping[str, object]) -> dict[str, str]:
    """Return the new flavors by role. A cluster keeps its own flavor while the templates agree."""
    fields = FLAVOR_FIELDS.items()
    return {role: str(new[n]) for role, n in fields if new.get(n) and new[n] != old.get(n)}


def _other_driver(template: Mapping[str, object]) -> bool:
    return template.get("driver") not in (None, "", "k8s_containerized_v1")


def check_fixed_labels(settings: Settings, given: Mapping[str, str]) -> None:
    """Refuse labels that would change, or drop, one that is fixed when a cluster is made."""
    current = settings.effective_labels
    for name, declared in DECLARED.items():
        if not declared.fixed or given.get(name) == settings.labels.get(name):
            continue
        value = parse_value(name, given[name]) if name in given else declared.default
        if current.get(name, "") != (text := spell(name, value)):
            raise Refused(
                f"The label {name} is fixed when a cluster is made. "
                f"This one has {current.get(name) or 'none'}, and cannot have {text or 'none'}."
            )


def check_group_labels(settings: Settings, own: Mapping[str, str]) -> None:
    """Refuse a node group's own value for a label that applies to the whole cluster."""
    check_fixed_labels(settings, {**settings.labels, **own})
    for name in own.keys() & CLUSTER_WIDE:
        if spell(name, parse_value(name, own[name])) != settings.effective_labels[name]:
            raise Refused(
                f"The label {name} applies to the whole cluster, so a node group cannot have "
                "another value. Change it with an upgrade of the cluster."
            )


def check_api_server(before: Labels, after: Labels) -> tuple[str, ...]:
    """Refuse the API server's settings that a running cluster cannot take. Return the warnings."""
    # Check unchanged labels too, since the new version may lack one of their plugins.
    for name, problem in checks.plugin_problems(after):
        raise Refused(f"The label {name} {problem}.")
    old, new = (flags.read(each.kubeapi_options) for each in (before, after))
    if old.last("etcd-prefix", "/registry") != new.last("etcd-prefix", "/registry"):
        raise Refused(
            "The label kubeapi_options cannot change --etcd-prefix in an upgrade: the API server "
            "would find none of the cluster's objects. Give the flag the value that it has now."
        )
    had, wanted = node_ports.of(before), node_ports.of(after)
    if wanted[0] in had and wanted[-1] in had:
        return ()
    cause = "the workers' security group keeps the ports that it was made with"
    if wanted == node_ports.DEFAULT:
        return (f"NodePorts go back to the default range, but {cause}.",)
    raise Refused(
        f"The label kubeapi_options cannot add ports to --{node_ports.FLAG} in an upgrade: "
        f"{cause}. Keep the range, or make a new cluster."
    )


def check_kubernetes(oldest: str, newest: str, target: str) -> None:
    """Refuse a step that Kubernetes does not support.

    `oldest` and `newest` differ after an upgrade that stopped part of the way.
    """
    if releases.numbers(target) < releases.numbers(newest):
        raise Refused(
            "An upgrade cannot go to a lower version. "
            f"It is {newest} now, and {target} is asked for."
        )
    minor = releases.numbers(oldest)[1]
    if releases.numbers(target)[1] > minor + 1:
        raise Refused(
            "An upgrade cannot skip a minor version, so go to the next one first. "
            f"It is {oldest} now, and {target} is asked for."
        )


def check_etcd(recorded: str | None, default: str, target: str) -> None:
    """Refuse a step that etcd does not support.

    With no `recorded` tag, `default` gives only the minor version: the cluster may be older than
    that default's patch. The masters check the etcd that they run in any case, so a tag that is
    no version passes too.
    """
    old, new = releases.numbers(recorded or default), releases.numbers(target)
    if not old or not new or old[:2] == new[:2]:
        return
    minor = f"{old[0]}.{old[1]}"
    if new[:2] != (old[0], old[1] + 1):
        raise Refused(
            "etcd moves up one minor version at a time, so set etcd_tag in the new template. "
            f"It is {recorded or minor} now, and {target} is asked for."
        )
    floor = releases.numbers(releases.ETCD_UPGRADE_FLOORS.get(minor, ""))
    if recorded and old < floor:
        raise Refused(
            f"etcd must be at patch {floor[2]} or later of its minor version before it moves to "
            "the next, so first upgrade to a template with the cluster's present kube_tag and "
            f"such an etcd_tag. It is {recorded} now."
        )


def check_group(name: str, group: str, masters: str) -> None:
    versions = f"The group would have {group}, and the masters {masters}."
    if releases.numbers(group) > releases.numbers(masters):
        raise Refused(f"The node group {name} cannot go past the masters' version. {versions}")
    if releases.numbers(masters)[1] - releases.numbers(group)[1] > MAX_MINORS_BEHIND:
        raise Refused(
            f"The node group {name} would be more than {MAX_MINORS_BEHIND} minor versions behind "
            f"the masters, so give it a later one first. {versions}"
        )
