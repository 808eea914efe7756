#!/bin/bash
# Pulls every image in advance, so that a missing image is reported early and a slow pull causes no
# downtime.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"

# containerd looks for a pod's pinned image under a name that has the digest and no tag.
name_for_pods() { sed -E 's/:[^:/@]+@/@/' <<<"$1"; }

# pull_one IMAGE: pulls into the containerd namespace for services or for pods, whichever uses the image.
# shellcheck disable=SC2016
pull_one() {
    local add_on said
    [[ " ${for_services[*]} " != *" $1 "* ]] || { pull "$1" && return; }
    said=$(CONTAINERD_NAMESPACE=k8s.io pull "$(name_for_pods "$1")" 2>&1) && return
    add_on=$(settings --arg image "$1" '.add_on_images[$image] // empty')
    # The pull prints nothing if it gave up because another pull failed.
    [[ -z $said ]] || fail "${add_on:+the add-on $add_on: }${said#error: }"
    exit "$FATAL"
}

mapfile -t for_services < <(settings '.services[].image')
mapfile -t for_pods < <(settings '.pod_images[], (.add_on_images | keys[])')
in_parallel pull_one "${for_services[@]}" "${for_pods[@]}"
# Pin the pause image.
# Otherwise kubelet could remove it from a full disk, and pods would need the registry to start.
ctr --namespace k8s.io images label "$(name_for_pods "${for_pods[0]}")" io.cri-containerd.pinned=pinned >/dev/null
