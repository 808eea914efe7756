"""The flags of kubelet and kube-proxy that the driver relies on."""

from __future__ import annotations

import re

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.spec import labels_and_taints
from k8s_containerized_driver.spec.cluster import DNS_DOMAIN, DNS_INDEX
from k8s_containerized_driver.spec.labels import Labels
from k8s_containerized_driver.spec.options import flags, rules
from k8s_containerized_driver.spec.options.rules import Rule, Rules

STATE = "/var/lib/kubelet"
CONTAINERD = [
    f"{scheme}{run}/containerd/containerd.sock"
    for scheme in ("unix://", "")
    for run in ("/run", "/var/run")
]
# kubelet exits if it is given a node label in Kubernetes' own domains, except for these.
KUBERNETES_DOMAINS = r"([^/]*\.)?(kubernetes|k8s)\.io/.*"
KUBELET_MAY_SET = (
    r"([^/]*\.)?(kubelet|node)\.kubernetes\.io/.*"
    r"|kubernetes\.io/(arch|os|hostname)|beta\.kubernetes\.io/(arch|os|instance-type)"
    r"|(topology|failure-domain\.beta)\.kubernetes\.io/(region|zone)"
)


def kubelet(labels: Labels) -> Rules:
    files = {
        "config": "config.json",
        "bootstrap-kubeconfig": "join.kubeconfig",
        "client-ca-file": "ca.crt",
    }
    state = f"the node's other services find kubelet's files in {STATE}. Remove the flag"
    runtime = "the driver sets up the host's containerd for kubelet. Remove the flag"
    serving = "the API server calls kubelet on port 10250 of the node's address. Remove the flag"
    rotation = "kubelet must get and renew its certificates from the masters. Remove the flag"
    joining = "a node must register itself and accept pods to join. Remove the flag"
    found = {
        **rules.own_files("kubelet", files),
        **dict.fromkeys(("hostname-override", "node-ip", "provider-id"), rules.PER_NODE),
        "root-dir": rules.path(state, STATE),
        "cert-dir": rules.path(state, f"{STATE}/pki"),
        "kubeconfig": rules.path(state, f"{STATE}/kubeconfig"),
        "cgroup-driver": rules.only(runtime, "systemd"),
        "container-runtime-endpoint": rules.only(runtime, *CONTAINERD),
        "image-service-endpoint": rules.only(runtime, "", *CONTAINERD),
        "address": rules.only(serving, *rules.ALL_ADDRESSES),
        "port": rules.only(serving, 10250),
        "enable-server": rules.switch(serving, True),
        "rotate-certificates": rules.switch(rotation, True),
        "rotate-server-certificates": rules.switch(rotation, True),
        "tls-cert-file": rules.only(rotation, ""),
        "tls-private-key-file": rules.only(rotation, ""),
        "feature-gates": Rule(
            _keeps_certificate_rotation,
            "kubelet gets its serving certificate from the masters. "
            "Keep RotateKubeletServerCertificate on",
            is_list=True,
        ),
        "register-node": rules.switch(joining, True),
        "register-schedulable": rules.switch(joining, True),
        "runonce": rules.switch(rules.EXITS.advice, False),
        "authorization-mode": rules.only(
            "only Webhook keeps a pod from running commands in the other pods. Remove the flag",
            "Webhook",
        ),
        "cloud-provider": rules.only(
            "no controller would initialize the node, which sets its own provider ID. "
            "Set the label cloud_provider_enabled instead",
            "",
        ),
        "cluster-domain": rules.only(
            f"CoreDNS and the API's certificate use the domain {DNS_DOMAIN}. Remove the flag",
            *(DNS_DOMAIN, f"{DNS_DOMAIN}."),
        ),
        "cluster-dns": Rule(
            lambda value: _reaches_cluster_dns(value, labels),
            "CoreDNS has the tenth address of the label service_cluster_ip_range. "
            "List that address, or the link-local address of a cache on each node",
            is_list=True,
        ),
        "node-labels": Rule(
            _are_allowed_node_labels,
            "it has a label that is not valid, or that only Magnum or Kubernetes may set. "
            f"Write each as KEY=VALUE, with no {labels_and_taints.OWN_PREFIX} or "
            "node-role.kubernetes.io/ in the key",
            is_list=True,
        ),
        "register-with-taints": Rule(
            lambda value: taints(value) is not None,
            "it has a taint that is not valid. Write each as KEY=VALUE:EFFECT or KEY:EFFECT",
        ),
    }
    if labels.metrics_server_enabled:
        advice = "metrics-server logs in with a token. Remove the flag, or metrics_server_enabled"
        found["authentication-token-webhook"] = rules.switch(advice, True)
    if labels.cinder_csi_enabled:
        advice = "a controller attaches Cinder volumes. Remove the flag, or cinder_csi_enabled"
        found["enable-controller-attach-detach"] = rules.switch(advice, True)
    return found


def kube_proxy(labels: Labels) -> Rules:
    read_only = "kube-proxy would write a sysctl, and its /proc/sys is read-only"
    sysctl = f"{read_only}. Set the sysctl in the host image instead"
    no_timeout = Rule(lambda value: flags.seconds(value) == 0, sysctl)
    timeouts = ("tcp-timeout-established", "tcp-timeout-close-wait", "udp-timeout")
    return {
        **rules.own_files("kube-proxy", {"kubeconfig": "kubeconfig"}),
        **{f"conntrack-{name}": no_timeout for name in (*timeouts, "udp-timeout-stream")},
        "conntrack-max-per-core": rules.only(sysctl, 0),
        "conntrack-tcp-be-liberal": rules.switch(sysctl, False),
        "iptables-localhost-nodeports": rules.switch(
            f"{read_only}. Call a NodePort at the node's address instead", False
        ),
        "proxy-mode": rules.only(
            f"in IPVS mode {read_only}. Use iptables or nftables", "", "iptables", "nftables"
        ),
        "config": rules.only(
            "with a config file kube-proxy ignores the driver's flags. Give flags instead", ""
        ),
        "master": rules.OTHER_API,
        "hostname-override": rules.PER_NODE,
        "bind-address": rules.only(rules.PER_NODE.advice, "0.0.0.0"),
        "cluster-cidr": rules.from_label("flannel_network_cidr", labels.flannel_network_cidr),
        "healthz-bind-address": rules.only(
            "each node checks kube-proxy on port 10256 of the loopback address. Remove the flag",
            *(f"{host}{port}" for host in ("0.0.0.0", "127.0.0.1") for port in ("", ":10256")),
            *("::", "[::]:10256"),
        ),
        "cleanup": rules.switch(rules.EXITS.advice, False),
        "init-only": rules.switch(rules.EXITS.advice, False),
        "write-config-to": rules.EXITS,
    }


def taints(value: str) -> tuple[labels_and_taints.Taint, ...] | None:
    """Read the value of --register-with-taints. Return None if it is not valid."""
    given = []
    for item in flags.split(value):
        pair, _, effect = item.rpartition(":")
        key, _, text = pair.partition("=")
        given.append({"key": key, "value": text, "effect": effect})
    try:
        return labels_and_taints.taints(given)
    except Refused:
        return None


def _keeps_certificate_rotation(value: str) -> bool:
    gates = flags.pairs(value)
    gate = gates.get("RotateKubeletServerCertificate", gates.get("AllBeta", "true"))
    return flags.BOOLEANS.get(gate, True)


def _reaches_cluster_dns(value: str, labels: Labels) -> bool:
    services = labels.service_cluster_ip_range
    own = str(services.network_address + DNS_INDEX) if services.num_addresses > DNS_INDEX else None
    return any(item == own or item.startswith("169.254.") for item in flags.split(value))


def _are_allowed_node_labels(value: str) -> bool:
    given = flags.pairs(value)
    try:
        for key, text in given.items():
            labels_and_taints.labels({key: text})
    except Refused:
        return False
    reserved = [key for key in given if re.fullmatch(KUBERNETES_DOMAINS, key)]
    return all(re.fullmatch(KUBELET_MAY_SET, key) for key in reserved)
