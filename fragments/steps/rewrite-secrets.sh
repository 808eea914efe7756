#!/bin/bash
# Stores every Secret again, which encrypts it with the new key, and has long-lived tokens signed again.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

# patch_secrets FIELD_SELECTOR JSON
patch_secrets() {
    local page next='' paths='' path
    while true; do
        page=$(kube GET "/api/v1/secrets?limit=500&fieldSelector=$1&continue=$next" \
            --header 'Accept: application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1') || return
        paths+=$(jq --raw-output '.items[]?.metadata | "/api/v1/namespaces/\(.namespace)/secrets/\(.name)"' <<<"$page")$'\n'
        next=$(jq --raw-output '.metadata.continue // "" | @uri' <<<"$page")
        [[ $next ]] || break
    done
    for path in $paths; do
        merge_patch "$path" "$2" || (($? == 4)) || return
    done
}

# The API server writes an unchanged object only if an older key has encrypted it.
wait_until deadline "the API to store every Secret again" patch_secrets '' '{}'
wait_until deadline "the API to remove the old tokens" \
    patch_secrets type%3Dkubernetes.io/service-account-token '{"data": {"token": null}}'
