#!/bin/bash
# A Deployment keeps its old pods until new ones are ready, so a bad one stops here and harms nothing.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

has_rolled_out() {
    kube GET "$1" | jq --exit-status '(.status.observedGeneration >= .metadata.generation
        and ([.status | .replicas, .updatedReplicas, .availableReplicas] | unique) == [.spec.replicas])
        or ("\(.status.updatedReplicas // 0) pods are new, and \(.status.unavailableReplicas // 0) not available"
            | halt_error(1))'
}

for path in $(jq --raw-output '.[] | select(.object.kind == "Deployment").path' "$BUNDLE/manifests.json"); do
    wait_until 300 "${path##*/} to roll out" has_rolled_out "$path"
done
