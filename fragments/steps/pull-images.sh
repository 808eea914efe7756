#!/bin/bash
# Pulls every image before any is needed, so that a bad one is named and a slow one harms nothing.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

try_pull() {
    local said
    said=$(timeout "$(seconds_left)" system-container pull "$1" 2>&1) && return
    said=${said#error: }
    # The registry has answered, and would answer the same again.
    [[ ! $said =~ not\ found|401\ Unauthorized|403\ Forbidden|access\ denied|x509: ]] || fail "$said"
    echo "${said:-it is still downloading}"
    return 1
}

pull() { wait_until 150 "the image $1" try_pull "$1"; }

pull_for_pods() { CONTAINERD_NAMESPACE=k8s.io pull "$1"; }

mapfile -t for_services < <(settings '.services[]')
mapfile -t for_pods < <(settings '.pod_images[]')
in_parallel pull "${for_services[@]}"
in_parallel pull_for_pods "${for_pods[@]}"
