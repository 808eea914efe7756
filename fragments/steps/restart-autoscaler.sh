#!/bin/bash
# Restarts the autoscaler.
# It reads a group's node count only at startup, and would scale from the old count.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

wait_until deadline "the autoscaler to be restarted" \
    kube DELETE '/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dcluster-autoscaler'
