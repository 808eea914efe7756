#!/bin/bash
# Starts what looks after the node from here on, and drops what only joining needed.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

units=(k8s-containerized-agent k8s-containerized-upkeep.timer)
! is_master || units+=(k8s-containerized-etcd-follower)
systemctl enable --quiet --now "${units[@]}"
rm -f "$STATE/seed/credentials.tar.gz"
# A master renews its own, and so can join again however long it was off.
is_master || rm -f "$JOIN_CERTIFICATE"
