#!/bin/bash
# With several masters, this waits for most of them.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

systemctl start etcd
wait_until deadline "etcd to have a leader" etcd_is_healthy
