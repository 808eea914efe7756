#!/bin/bash
# Waits until the Node is Ready and the DNS Service answers from this node.
# Neither can happen before the cluster has a pod network.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"
# shellcheck source=fragments/lib/pods.sh
! is_master || source "$BUNDLE/fragments/lib/pods.sh"
# shellcheck source=fragments/lib/image.sh
source "$BUNDLE/fragments/lib/image.sh"

mapfile -t services < <(service_names all)

# unless_crashing COMMAND...
unless_crashing() {
    must_not_crash "${services[@]}"
    "$@"
}

wait_for() { wait_until deadline "$1" unless_crashing "${@:2}"; }

# Succeeds if the running kubelet has renewed the lease, because the Node may show an earlier kubelet's
# status. The first boot skips this: no earlier kubelet ran, and the first lease comes ten seconds after the
# Node.
lease_is_fresh() {
    local started
    [[ -e $STATE/bootstrapped ]] || return 0
    started=$(date --date="$(systemctl show --value --property=ExecMainStartTimestamp kubelet)" +%s)
    kube GET "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/$(node_name)" |
        jq --exit-status --argjson started "$started" '(.spec.renewTime[:19] + "Z" | fromdate) >= $started'
}

kubelet_has_reported() {
    lease_is_fresh &&
        [[ $(kube GET "/api/v1/nodes/$(node_name)" | jq --raw-output .status.nodeInfo.kubeletVersion) == "$version" ]] &&
        return
    echo "kubelet last said: $(last_error kubelet)"
    return 1
}

dns_answers() {
    # shellcheck disable=SC2016
    timeout 2 bash -c ': </dev/tcp/$0/53' "$(setting dns_address)" 2>/dev/null && return
    if is_master; then
        if [[ -e $STATE/bootstrapped ]]; then
            # An upgrade replaces CoreDNS later, so an earlier attempt's pod must not end this wait.
            (pod_problems kube-dns) || true
        else
            pod_problems kube-dns
        fi
        return 1
    fi
    echo "no answer; CoreDNS is down, or the pod network's ports (UDP 8472 for flannel) are closed between the nodes"
    return 1
}

enforces_policies() {
    [[ $(iptables --wait --list-rules FORWARD) == *KUBE-ROUTER-FORWARD* ]] && return
    echo "network-policy last said: $(last_error network-policy)"
    return 1
}

record_api_version() { kube GET /version | jq --raw-output .gitVersion >"$BUNDLE/facts/kube_version"; }

mkdir --parents "$BUNDLE/facts"
kubelet=$(in_root /var/lib/containers/atomic/kubelet/rootfs /usr/local/bin/kubelet)
version=$("$kubelet" --version | cut --delimiter=' ' --fields=2)
wait_for "kubelet $version to report" kubelet_has_reported
wait_for "a master to approve kubelet's serving certificate" test -s "$KUBELET_SERVING"
wait_for "kube-proxy to be healthy" proxy_is_healthy
[[ ${services[*]} != *network-policy* ]] || wait_for "NetworkPolicies to be enforced" enforces_policies
echo "$version" >"$BUNDLE/facts/kubelet_version"
if ! awaits_pod_network; then
    wait_for "the node to be Ready" is_ready_node "$(node_name)"
    wait_for "the DNS Service at $(setting dns_address)" dns_answers
fi
wait_for "the API's version" record_api_version
