"""What an upgrade may change, and the labels that a cluster has afterwards.

The client shows a refusal only up to its first full stop, so the cause comes before any version.
"""

from __future__ import annotations

from collections.abc import Mapping

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import images, node_ports, releases, values
from k8s_containerized_driver.spec.label_parsing import tidy
from k8s_containerized_driver.spec.labels import DECLARED, Labels
from k8s_containerized_driver.spec.options import checks, flags

# How far Kubernetes lets kubelet and kube-proxy lag behind the API server.
MAX_MINORS_BEHIND = 3
# Of a cluster template. A running cluster cannot follow a change in any of them.
FIXED_FIELDS = (
    *("coe", "server_type", "cluster_distro", "driver", "network_driver", "apiserver_port"),
    *("external_network_id", "fixed_network", "fixed_subnet"),
    *("master_lb_enabled", "floating_ip_enabled"),
)
# Only a create reads these, and a cluster is no worse for keeping what it has.
UNAPPLIED_FIELDS = ("dns_nameserver", "flavor_id", "master_flavor_id", "keypair_id")
OIDC_STAYS_ON = (
    "OpenID Connect stays on, because the label oidc_enabled had no effect when the cluster got "
    "it. To turn the login off, upgrade to a template that adds oidc_enabled=false, or to one "
    "that drops oidc_issuer_url and oidc_client_id."
)


def merged_labels(
    own: Mapping[str, str], old_template: Mapping[str, str], new_template: Mapping[str, str]
) -> dict[str, str]:
    """What differs between the templates applies. The rest of the cluster's labels stay."""
    found, old, new = tidy(own), tidy(old_template), tidy(new_template)
    found = {
        name: text
        for name, text in found.items()
        if name != "kube_tag" and (name in new or old.get(name) != text)
    }
    return found | {n: text for n, text in new.items() if n == "kube_tag" or old.get(n) != text}


def kept_labels(merged: Mapping[str, str], new_template: Mapping[str, str]) -> set[str]:
    """Return the names of the labels whose values do not come from the new template."""
    new = tidy(new_template)
    return {name for name in DECLARED if name not in new or new[name] != merged.get(name)}


def check_templates(old: Mapping[str, object], new: Mapping[str, object]) -> tuple[str, ...]:
    """Returns the warnings."""

    def changed(fields: tuple[str, ...]) -> list[str]:
        return [name for name in fields if (old.get(name) or None) != (new.get(name) or None)]

    # Before Magnum 23 a template has a driver only if its image names one.
    fixed = [name for name in changed(FIXED_FIELDS) if name != "driver" or _other_driver(new)]
    if fixed:
        differences = ", ".join(f"{name} ({old.get(name)} to {new.get(name)})" for name in fixed)
        raise Refused(f"The new template changes what a running cluster cannot: {differences}.")
    unapplied = ", ".join(changed(UNAPPLIED_FIELDS))
    return (f"An upgrade does not apply the template's {unapplied}.",) if unapplied else ()


def _other_driver(template: Mapping[str, object]) -> bool:
    return template.get("driver") not in (None, "", "k8s_containerized_v1")


def check_fixed_labels(has: Mapping[str, str], wanted: Mapping[str, str]) -> None:
    for name, text in wanted.items():
        if has.get(name, text) != text:
            raise Refused(
                f"The label {name} is fixed when a cluster is made. "
                f"This one has {has[name] or 'none'}, and cannot have {text or 'none'}."
            )


def check_api_server(before: Labels, after: Labels) -> tuple[str, ...]:
    """Refuse the API server's settings that a running cluster cannot take. Return the warnings."""
    # Also in a label that the cluster keeps, since the new version may lack one of its plugins.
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
    """`oldest` and `newest` differ after an upgrade that stopped part of the way."""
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


def masters_labels(stored: Mapping[str, str], effective: Labels) -> dict[str, str]:
    """Return the labels to store for the master node group, which record what the masters run.

    An empty oidc_issuer_url records that oidc_enabled=false has been applied.
    """
    oidc = {"oidc_issuer_url": ""} if effective.oidc_enabled is False else {}
    return {**stored, **oidc, "etcd_tag": images.etcd_tag(effective)}


def oidc_off_is_unapplied(
    masters: Mapping[str, str], old_template: Mapping[str, str], new_template: Mapping[str, str]
) -> bool:
    """Return whether an older driver ignored oidc_enabled=false, and nobody asks for it anew."""
    has, old, new = (
        tidy(each).get("oidc_enabled", "").lower() in values.FALSE
        for each in (masters, old_template, new_template)
    )
    is_asked = new and not old
    return has and masters.get("oidc_issuer_url") != "" and not is_asked


def check_group(name: str, group: str, masters: str) -> None:
    versions = f"It would have {group}, and they {masters}."
    if releases.numbers(group) > releases.numbers(masters):
        raise Refused(f"The node group {name} cannot go past the masters' version. {versions}")
    if releases.numbers(masters)[1] - releases.numbers(group)[1] > MAX_MINORS_BEHIND:
        raise Refused(
            f"The node group {name} would be more than {MAX_MINORS_BEHIND} minor versions behind "
            f"the masters, so give it a later one first. {versions}"
        )
