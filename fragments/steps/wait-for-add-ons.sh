#!/bin/bash
# A Deployment keeps its old pods until new ones are ready, so a bad one stops here and harms nothing.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/pods.sh
source "$BUNDLE/fragments/lib/pods.sh"

# Of a DaemonSet, one new pod is enough, since a node that is down must not stop an upgrade.
has_rolled_out() {
    kube GET "$1" | jq --exit-status '.status.observedGeneration >= .metadata.generation and
        if .kind == "DaemonSet" then .status | .numberAvailable > .currentNumberScheduled - .updatedNumberScheduled
        else ([.status | .replicas, .updatedReplicas, .availableReplicas] | unique) == [.spec.replicas]
        end' >/dev/null && return
    local name=${1##*/}
    trouble_of_pods "${name/#coredns/kube-dns}"
    return 1
}

for path in $(jq --raw-output '.[] | select(.object.spec.template).path' "$BUNDLE/manifests.json"); do
    wait_until deadline "${path##*/} to roll out" has_rolled_out "$path"
done
