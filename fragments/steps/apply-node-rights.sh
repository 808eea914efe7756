#!/bin/bash
# Gives the nodes the rights that their new services need, before any node is upgraded.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/manifests.sh
source "$BUNDLE/fragments/lib/manifests.sh"

apply_matching '/k8s-containerized:node-policies$'
