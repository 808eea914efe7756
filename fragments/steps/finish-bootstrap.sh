#!/bin/bash
# Starts the agent, and drops what only joining needed.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

systemctl enable --quiet --now k8s-containerized-agent
rm -f "$JOIN_CERTIFICATE" "$STATE/seed/credentials.tar.gz"
