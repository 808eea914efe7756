#!/bin/bash
# Checks that this master can carry etcd, before other masters leave or nodes rely on it.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/etcd.sh
source "$BUNDLE/fragments/lib/etcd.sh"

has_a_vote() { etcd_is_healthy && voters 127.0.0.1 | grep --line-regexp --fixed-strings "$(node_ip)"; }

said=$(wait_until 60 "etcd" has_a_vote 2>&1) ||
    fail "it is not a healthy member of etcd. If most masters are healthy, replace this one with" \
        "--nodes-to-remove; if not, start them or run etcd-restore. It ${said#error: }"
