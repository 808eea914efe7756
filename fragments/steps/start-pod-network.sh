#!/bin/bash
# Starts kube-proxy and the services of the pod network, and connects pods to that network.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

# kube-proxy's own health check passes before it has made any rule.
routes_services() {
    must_not_crash kube-proxy
    # shellcheck disable=SC2016
    kube GET /api/v1/namespaces/default/services/kubernetes | jq --raw-output .spec.clusterIP |
        xargs --no-run-if-empty timeout 1 bash -c ': </dev/tcp/$0/443'
}

# kube-router rewrites the whole filter table when it starts. If that drops kube-proxy's new chains,
# kube-proxy tries again only after 30 s. A pod that connects before the rules exist waits as long.
mapfile -t network < <(service_names pod-network)
systemctl start "${network[@]/network-policy/kube-proxy}"
wait_until deadline "kube-proxy to route Services" routes_services
systemctl start "${network[@]}"
! is_pod_network_ours || bash "$BUNDLE/fragments/steps/$(setting pod_network_step).sh"
