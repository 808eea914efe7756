#!/bin/bash
# Checks out each service as a system container. Later steps start them, in order.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"

install_service() { service_container install "$1" --name "$1" "$(image_of "$1")"; }

# Heat makes a worker's port after its user data, so the worker's address is the one that faces the masters.
if ! is_master; then
    ip -json route get "$(node_value MASTER_0)" |
        jq --slurp '.[0] + {NODE_IP: .[1][0].prefsrc}' "$STATE/node.json" - >"$STATE/node.json.new"
    mv "$STATE/node.json"{.new,}
fi
mapfile -t names < <(service_names all)
in_parallel install_service "${names[@]}"
