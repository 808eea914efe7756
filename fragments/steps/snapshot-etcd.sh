#!/bin/bash
# Saves a snapshot of etcd, to restore if the upgrade damages the data.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

etcd-snapshot upgrade
