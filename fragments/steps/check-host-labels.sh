#!/bin/bash
# Checks that the host can honour the labels node_sysctls and nvidia_gpu_enabled.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"

SYSCTLS=$BUNDLE/host/etc/sysctl.d/89-k8s-containerized-labels.conf

if [[ -f $SYSCTLS ]]; then
    # sysctl exits with 0 after some of its errors.
    said=$(sysctl --quiet --load="$SYSCTLS" 2>&1) || true
    [[ -z $said ]] || fail "the kernel refuses the label node_sysctls: $said"
fi
runtime=$(sed --quiet 's/^BinaryName = "\(.*\)"/\1/p' "$BUNDLE/host/etc/containerd/config.toml")
[[ -z $runtime || -x $HOST$runtime ]] ||
    fail "the label nvidia_gpu_enabled needs an image with NVIDIA's driver and container toolkit, but $runtime is missing"
