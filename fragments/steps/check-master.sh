#!/bin/bash
# Checks that this master is a healthy voting member of etcd, and that its API server runs.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/etcd.sh
source "$BUNDLE/fragments/lib/etcd.sh"

has_a_vote() { etcd_is_healthy && voters 127.0.0.1 | grep --line-regexp --fixed-strings "$(node_ip)"; }

said=$(wait_until 60 "etcd" has_a_vote 2>&1) ||
    fail "this master is not a healthy member of etcd (${said#error: }). If most masters are healthy," \
        "replace this one with --nodes-to-remove. If not, start them, or run etcd-restore."
(wait_until 60 "the API server" systemctl is-active kube-apiserver) 2>/dev/null ||
    fail "this master's API server does not run. Start it, or replace this master with --nodes-to-remove."
