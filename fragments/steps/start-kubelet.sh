#!/bin/bash
# Starts kubelet, which uses the join certificate to get its own certificate and registers the node.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

is_registered() {
    must_not_crash kubelet
    if is_master; then
        must_not_crash kube-controller-manager
    fi
    [[ -s $KUBELET_IDENTITY ]] && kube GET "/api/v1/nodes/$(node_name)" | jq --exit-status .spec.podCIDR && return
    echo "kubelet last said: $(last_error kubelet)"
    return 1
}

systemctl start kubelet
wait_until deadline "the node to be registered and given a pod range" is_registered
if is_master; then
    # A kubelet may not give itself a role.
    wait_until deadline "the master's label" patch_node "$(node_name)" '{"metadata": {"labels": {
        "node-role.kubernetes.io/control-plane": "",
        "node.kubernetes.io/exclude-from-external-load-balancers": ""}}}'
fi
