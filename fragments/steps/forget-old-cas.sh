#!/bin/bash
# Removes the old CAs from the ConfigMap by which extension API servers verify their clients.
# API servers only ever add to it, and they make it again at once.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

CONFIG_MAP=/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication

remove() { kube DELETE "$CONFIG_MAP" || (($? == 4)); }

wait_until deadline "the API to delete the list of CAs" remove
wait_until deadline "the API to publish the new CAs" kube GET "$CONFIG_MAP"
