#!/bin/bash
# Checks out each service as a system container. Later steps start them, in order.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/services.sh
source "$BUNDLE/fragments/lib/services.sh"

install_service() { service_container install "$1" --name "$1" "$(image_of "$1")"; }

mapfile -t names < <(service_names all)
in_parallel install_service "${names[@]}"
