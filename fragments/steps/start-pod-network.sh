#!/bin/bash
# Starts kube-proxy and the services of the pod network, and connects pods to that network.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

mapfile -t network < <(service_names pod-network)
systemctl start "${network[@]}"
! is_pod_network_ours || bash "$BUNDLE/fragments/steps/$(setting pod_network_step).sh"
