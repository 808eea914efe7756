#!/bin/bash
# Pulls every image before any is needed, so that a bad one is named and a slow one harms nothing.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"

pull_for_pods() { CONTAINERD_NAMESPACE=k8s.io pull "$1"; }

mapfile -t for_services < <(settings '.services[]')
mapfile -t for_pods < <(settings '.pod_images[]')
in_parallel pull "${for_services[@]}"
in_parallel pull_for_pods "${for_pods[@]}"
