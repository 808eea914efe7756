#!/bin/bash
# Blocks the metadata service, so that pods cannot read the user data.
# kubelet's unit repeats this at each boot.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

start_unit k8s-containerized-metadata "block the metadata service"
