#!/bin/bash
# Moves the host's files, and the services that every node has. Running pods are not touched.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"
# shellcheck source=fragments/lib/upgrade.sh
source "$BUNDLE/fragments/lib/upgrade.sh"

[[ -s $BUNDLE/previous ]] || realpath "$STATE/current" >"$BUNDLE/previous"
use_bundle "$BUNDLE"
for name in api-proxy kubelet kube-proxy flannel; do
    update_service "$name"
done
