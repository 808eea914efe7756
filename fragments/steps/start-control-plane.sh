#!/bin/bash
# Starts the API server and then the controllers, which would exit without an API.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

systemctl start kube-apiserver
wait_until deadline "the API server to be ready" local_api_is_ready
mapfile -t controllers < <(service_names controllers)
systemctl start "${controllers[@]}" api-proxy
systemctl enable --quiet --now k8s-containerized-approver
