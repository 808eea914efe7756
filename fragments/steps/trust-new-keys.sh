#!/bin/bash
# Makes etcd and the control plane accept the new keys, beside those in use.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"
# shellcheck source=fragments/lib/etcd.sh
source "$BUNDLE/fragments/lib/etcd.sh"
# shellcheck source=fragments/lib/keys.sh
source "$BUNDLE/fragments/lib/keys.sh"

with_restart trust_new_keys
