#!/bin/bash
# Replaces the pods of CoreDNS and of the add-ons, which read the CA only when they start.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

# The step that waits for the add-ons reads this copy.
cp "$STATE/current/manifests.json" "$BUNDLE/"
patch=$(jq --null-input --arg job "${BUNDLE##*/}" '{spec: {template: {metadata: {annotations: {"k8s-containerized/restarted-by": $job}}}}}')
for path in $(jq --raw-output '.[] | select(.object.spec.template).path' "$BUNDLE/manifests.json"); do
    wait_until deadline "the API to restart ${path##*/}" merge_patch "$path" "$patch"
done
