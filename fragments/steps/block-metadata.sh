#!/bin/bash
# Keeps pods from this server's user data. kubelet's unit does the same at every later boot.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

systemctl start k8s-containerized-metadata ||
    fail "could not block the metadata service: $(last_words k8s-containerized-metadata)"
