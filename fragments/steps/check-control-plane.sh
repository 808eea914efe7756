#!/bin/bash
# Checks that this master is healthy and that etcd can move to the new version, before any master restarts.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"
# shellcheck source=fragments/lib/etcd.sh
source "$BUNDLE/fragments/lib/etcd.sh"
# shellcheck source=fragments/lib/upgrade.sh
source "$BUNDLE/fragments/lib/upgrade.sh"

wait_until 60 "etcd to be healthy" etcd_is_healthy
wait_until 60 "the API server to be ready" local_api_is_ready

running=$(etcd_curl 127.0.0.1 /version | jq --raw-output .etcdserver)
wanted=$(version_in "$(image_of etcd)")
if [[ $wanted ]]; then
    steps=$(($(minor_of "$wanted") - $(minor_of "$running")))
    ((steps == 0 || steps == 1)) ||
        fail "etcd is at $running and moves up one minor at a time, so not to $wanted; set etcd_tag"
    # shellcheck disable=SC2016
    floor=$(settings --arg minor "${running%.*}" '.etcd_upgrade_floors[$minor] // "0"')
    ((steps == 0)) || ! is_newer "$floor" "$running" ||
        fail "etcd is at $running, and must be at $floor or later before it moves to $wanted;" \
            "first upgrade to a template with the cluster's current kube_tag and an etcd_tag of at least $floor"
fi
