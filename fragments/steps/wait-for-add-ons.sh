#!/bin/bash
# Waits for the add-ons to roll out.
# A Deployment keeps its old pods until new ones are ready, so a failure is harmless.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/pods.sh
source "$BUNDLE/fragments/lib/pods.sh"

# newest_pods PATH APP: prints a selector that leaves out the pods of an earlier attempt.
newest_pods() {
    local kind=replicasets label=pod-template-hash
    [[ $1 != */daemonsets/* ]] || kind=controllerrevisions label=controller-revision-hash
    kube GET "${1%/*/*}/$kind?labelSelector=k8s-app%3D$2" | jq --exit-status --raw-output --arg key "$label" '.items
        | max_by(.revision // (.metadata.annotations["deployment.kubernetes.io/revision"] | tonumber))
        | .metadata.labels[$key] | values | ",\($key)%3D\(.)"'
}

# For a DaemonSet one new pod is enough, because a node that is down must not stop an upgrade.
has_rolled_out() {
    local object selector app=${1##*/}
    app=${app/#coredns/kube-dns}
    object=$(kube GET "$1") || return
    if ! jq --exit-status '.status.observedGeneration >= .metadata.generation' <<<"$object" >/dev/null; then
        echo "the controller manager has not seen the change"
        return 1
    fi
    jq --exit-status '
        if .kind == "DaemonSet" then .status | .numberAvailable > .currentNumberScheduled - .updatedNumberScheduled
        else ([.status | .replicas, .updatedReplicas, .availableReplicas] | unique) == [.spec.replicas]
        end' <<<"$object" >/dev/null && return
    selector=$(newest_pods "$1" "$app") && pod_problems "$app" "$selector"
    return 1
}

! awaits_pod_network || exit 0
for path in $(jq --raw-output '.[] | select(.object.spec.template).path' "$BUNDLE/manifests.json"); do
    wait_until deadline "${path##*/} to roll out" has_rolled_out "$path"
done
