#!/bin/bash
# Makes the services that every node has trust the new CA, beside the one in use.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/trust.sh
source "$BUNDLE/fragments/lib/trust.sh"

mapfile -t names < <(service_names node pod-network)
change_trust trust_also "$BUNDLE/new-ca.crt" "${names[@]}"
restart_node_services
