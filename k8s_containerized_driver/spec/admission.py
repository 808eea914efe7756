"""The API server's admission plugins, in each Kubernetes release."""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable

from k8s_containerized_driver.spec import releases

ALWAYS_ON = "NodeRestriction"
_IN_1_33 = (
    *("AlwaysAdmit", "AlwaysDeny", "AlwaysPullImages", "CertificateApproval", "CertificateSigning"),
    *("CertificateSubjectRestriction", "ClusterTrustBundleAttest", "DefaultIngressClass"),
    *("DefaultStorageClass", "DefaultTolerationSeconds", "DenyServiceExternalIPs"),
    *("EventRateLimit", "ExtendedResourceToleration", "ImagePolicyWebhook"),
    *("LimitPodHardAntiAffinityTopology", "LimitRanger", "MutatingAdmissionPolicy"),
    *("MutatingAdmissionWebhook", "NamespaceAutoProvision", "NamespaceExists"),
    *("NamespaceLifecycle", "NodeRestriction", "OwnerReferencesPermissionEnforcement"),
    *("PersistentVolumeClaimResize", "PodNodeSelector", "PodSecurity", "PodTolerationRestriction"),
    *("PodTopologyLabels", "Priority", "ResourceQuota", "RuntimeClass", "ServiceAccount"),
    *("StorageObjectInUseProtection", "TaintNodesByCondition", "ValidatingAdmissionPolicy"),
    "ValidatingAdmissionWebhook",
)
_IN_1_35 = (*_IN_1_33, "NodeDeclaredFeatureValidator")
_IN_1_37 = (*_IN_1_35, "PodGroupProtection", "PodResizeValidator")
# The plugins of each minor version of Kubernetes.
PLUGINS = {
    33: _IN_1_33,
    34: _IN_1_33,
    35: _IN_1_35,
    36: (*_IN_1_37, "JobValidation", "PodGroupWorkloadExists"),
    37: _IN_1_37,
}
# Removed plugins that old cluster templates still name, each with its replacement or None.
REMOVED = {
    **dict.fromkeys(("PodSecurityPolicy", "SecurityContextDeny"), "PodSecurity"),
    **dict.fromkeys(("DenyEscalatingExec", "DenyExecOnPrivileged"), "PodSecurity"),
    **dict.fromkeys(("Initializers", "PodPreset"), "MutatingAdmissionWebhook"),
    "PersistentVolumeLabel": None,
}
NEED_CONFIG = ("EventRateLimit", "ImagePolicyWebhook")
NEEDED = {
    ALWAYS_ON: "that plugin keeps a node from changing other nodes and their pods",
    "ServiceAccount": "CoreDNS and the add-ons get their tokens from that plugin",
}
NEAR_MISS = 0.8


def _folded(name: str) -> str:
    return re.sub("[-_]", "", name).lower()


_BY_FOLDED_NAME = {_folded(name): name for names in (*PLUGINS.values(), REMOVED) for name in names}


def canonical(name: str) -> str:
    """Return Kubernetes' spelling of a plugin's name. An unknown name is returned as it is."""
    return _BY_FOLDED_NAME.get(_folded(name), name)


def why_not_enabled(name: str, kube_tag: str, has_config: bool) -> str | None:
    """Return the reason and the remedy, or None if the plugin can be turned on."""
    name = canonical(name)
    if name == "AlwaysDeny":
        return "that plugin rejects every change, so no node could join. Remove it"
    if name in NEED_CONFIG and not has_config:
        return (
            "the API server does not start without that plugin's configuration. "
            "Remove it, or give --admission-control-config-file in kubeapi_options"
        )
    return _why_unknown(name, kube_tag)


def why_not_disabled(name: str, kube_tag: str, enabled: Iterable[str]) -> str | None:
    """Return the reason and the remedy, or None if the plugin can be turned off."""
    name = canonical(name)
    if name in NEEDED:
        return f"{NEEDED[name]}. Remove it"
    if name in map(canonical, enabled):
        return "the labels also turn that plugin on. Remove it from one of the lists"
    return _why_unknown(name, kube_tag)


def _why_unknown(name: str, kube_tag: str) -> str | None:
    minor = releases.numbers(kube_tag)[1]
    if name in PLUGINS[minor]:
        return None
    if name in REMOVED:
        successor = f": {REMOVED[name]} took its place, and is on already" if REMOVED[name] else ""
        return f"Kubernetes has removed that plugin. Take it out of the list{successor}"
    unknown = "the Kubernetes version has no such admission plugin"
    if others := [f"1.{each}" for each, names in PLUGINS.items() if name in names]:
        return f"{unknown}. Remove it, or use a kube_tag of {' or '.join(others)}"
    known = {_folded(each): each for each in PLUGINS[minor]}
    if meant := difflib.get_close_matches(_folded(name), known, 1, NEAR_MISS):
        return f"{unknown}. The closest name is {known[meant[0]]}"
    return f"{unknown}. Use a name that `kube-apiserver --help` lists"
