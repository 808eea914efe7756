#!/bin/bash
# Rings each worker when Heat has a job for it, because an idle worker seldom asks Heat. The bundle's file
# `rings` has a line for each deployment, in order: its name, node and server, and how long it may take to come.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/heat.sh
source "$BUNDLE/fragments/lib/heat.sh"
# shellcheck source=fragments/lib/deployments.sh
source "$BUNDLE/fragments/lib/deployments.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

LOGIN=$BUNDLE/handle.json
token=

# find_job DEPLOYMENT SERVER: sets `id`.
find_job() {
    local found
    [[ $token ]] || token=$(keystone_token "$LOGIN") || return
    found=$(deployments_to "$LOGIN" "$token" "$2") || token=
    id=$(jq --raw-output --arg name "$1" \
        '.metadata[] | select(any(.inputs[]; .name == "deploy_resource_name" and .value == $name)).id' <<<"$found")
    [[ $id ]]
}

# A worker that has no Node cannot be rung.
ring() { patch_node "$1" "{\"metadata\": {\"annotations\": {\"k8s-containerized/job\": \"$id\"}}}" || (($? == 4)); }

while read -r deployment node server seconds; do
    end=$((SECONDS + seconds))
    until find_job "$deployment" "$server" && ring "$node"; do
        ((SECONDS < end)) || fail "the stack has stopped before $deployment"
        sleep 2
    done
done <"$BUNDLE/rings"
