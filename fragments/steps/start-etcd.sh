#!/bin/bash
# Starts etcd and waits for its quorum, which needs a majority of the masters.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/etcd.sh
source "$BUNDLE/fragments/lib/etcd.sh"

start_unit k8s-containerized-etcd-volume "mount etcd's volume"
systemctl start etcd
wait_until deadline "etcd to have a leader" etcd_is_healthy
