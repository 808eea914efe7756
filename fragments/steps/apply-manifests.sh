#!/bin/bash
# Applies the cluster's RBAC and add-ons. Every master does, and all apply the same.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

API=$(setting local_api)

# One object to a request: given several, the API server takes the first and says all is well.
apply() {
    kube PATCH "$1?fieldManager=k8s-containerized&force=true" --data-binary @- \
        --header 'Content-Type: application/apply-patch+yaml' <<<"$2"
}

while read -r path object; do
    wait_until 60 "the API server to take $path" apply "$path" "$object"
done < <(jq --raw-output '.[] | "\(.path) \(.object | tojson)"' "$BUNDLE/manifests.json")
