#!/bin/bash
# The node is ready when Kubernetes says so, and a Service's address leads from here to a pod.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"

node_is_ready() {
    local node
    # shellcheck disable=SC2046
    must_not_crash $(service_names)
    node=$(kube GET "/api/v1/nodes/$(node_name)") || return
    jq --exit-status '.status.conditions[] | select(.type == "Ready")
        | .status == "True" or (.message | halt_error(1))' <<<"$node" || return
    jq --raw-output .status.nodeInfo.kubeletVersion <<<"$node" >"$BUNDLE/facts/kubelet_version"
}

dns_answers() {
    must_not_crash kube-proxy flannel
    # shellcheck disable=SC2016
    timeout 2 bash -c ': </dev/tcp/$0/53' "$(setting dns_address)" 2>/dev/null && return
    if is_master; then
        must_not_crash kube-scheduler
        kube GET '/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-dns' |
            jq --raw-output '"CoreDNS is " + ([.items[].status
                | .containerStatuses[0].state.waiting.reason // .conditions[0].message // .phase]
                | unique | join(", "))'
    else
        echo "no answer; CoreDNS is down, or UDP 8472 does not pass between the nodes"
    fi
    return 1
}

mkdir --parents "$BUNDLE/facts"
wait_until 180 "the node to be Ready" node_is_ready
wait_until 240 "the DNS Service at $(setting dns_address)" dns_answers
kube GET /version | jq --raw-output .gitVersion >"$BUNDLE/facts/kube_version"
