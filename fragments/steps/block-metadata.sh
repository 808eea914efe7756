#!/bin/bash
# Keeps pods from this server's user data. kubelet's unit does the same at every later boot.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

start_unit k8s-containerized-metadata "block the metadata service"
