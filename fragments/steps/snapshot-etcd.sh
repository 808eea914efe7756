#!/bin/bash
# The way back, should an upgrade harm the data.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

etcd-snapshot upgrade
