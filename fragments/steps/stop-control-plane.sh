#!/bin/bash
# Stops the control plane of a master that is leaving, so that its clients move to another one.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

# The controllers stop first, because they need the API to give up their leases.
systemctl stop kube-controller-manager kube-scheduler
systemctl stop kube-apiserver
