#!/bin/bash
# Waits for the keys of this rotation, and saves a snapshot of etcd before anything changes.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/keys.sh
source "$BUNDLE/fragments/lib/keys.sh"

wait_until 180 "the conductor to send the new keys" test -d "$KEYS"
bash "$STATE/current/fragments/bin/etcd-snapshot" upgrade
