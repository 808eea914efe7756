#!/bin/bash
# Pulls every image before any is needed, so that a bad one is named and a slow one harms nothing.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"

pull_for_pods() { CONTAINERD_NAMESPACE=k8s.io pull "$1"; }

# shellcheck disable=SC2016
pull_for_add_on() {
    local said
    said=$(pull_for_pods "$1" 2>&1) ||
        fail "the add-on $(settings --arg image "$1" '.add_on_images[$image]'): ${said#error: }"
}

mapfile -t for_services < <(settings '.services[]')
mapfile -t for_pods < <(settings '.pod_images[]')
mapfile -t for_add_ons < <(settings '.add_on_images | keys[]')
in_parallel pull "${for_services[@]}"
in_parallel pull_for_pods "${for_pods[@]}"
in_parallel pull_for_add_on "${for_add_ons[@]}"
