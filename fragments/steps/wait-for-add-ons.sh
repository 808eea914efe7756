#!/bin/bash
# A Deployment keeps its old pods until new ones are ready, so a bad one stops here and harms nothing.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

# Why a workload's pods do not run, in their own last words if they have any.
trouble_of() {
    kube GET "/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3D${1/#coredns/kube-dns}" |
        jq --raw-output '[.items[].status | (.containerStatuses[]? | select(.ready | not)
            | (.lastState.terminated.message | values | rtrimstr("\n") | split("\n")[-1][-300:])
                // .state.waiting.reason // "not ready"), (.conditions[]? | select(.type == "PodScheduled").message)
            | values] | unique | join("; ")'
}

# Of a DaemonSet, one new pod is enough, since a node that is down must not stop an upgrade.
has_rolled_out() {
    kube GET "$1" | jq --exit-status '.status.observedGeneration >= .metadata.generation and
        if .kind == "DaemonSet" then .status | .numberAvailable > .currentNumberScheduled - .updatedNumberScheduled
        else ([.status | .replicas, .updatedReplicas, .availableReplicas] | unique) == [.spec.replicas]
        end' >/dev/null && return
    echo "its pods are not all new and available. $(trouble_of "${1##*/}")"
    return 1
}

for path in $(jq --raw-output '.[] | select(.object.spec.template).path' "$BUNDLE/manifests.json"); do
    wait_until 300 "${path##*/} to roll out" has_rolled_out "$path"
done
