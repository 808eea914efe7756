#!/bin/bash
# Starts the node's agent and maintenance units, and deletes the credentials that only the first boot needs.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

units=(k8s-containerized-agent k8s-containerized-upkeep.timer)
! is_master || units+=(k8s-containerized-etcd-follower)
systemctl enable --quiet --now "${units[@]}"
rm -f "$STATE/seed/credentials.tar.gz"
# A master keeps and renews its join certificate, so that it can join again however long it was off.
is_master || rm -f "$JOIN_CERTIFICATE"
