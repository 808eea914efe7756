#!/bin/bash
# Puts this bundle's files and commands on the host, and configures the kernel.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/proxy.sh
source "$BUNDLE/fragments/lib/proxy.sh"

chmod 700 "$STATE"
# Heat leaves a world-readable copy of this server's login.
chmod 600 /var/lib/cloud/data/cfn-init-data 2>/dev/null || true

(cd "$BUNDLE/host" && find . -type f -exec install -D --compare --mode=644 {} /{} \;)
ln --symbolic --force --no-dereference "${BUNDLE##*/}" "$STATE/current"
commands=(system-container wc_notify)
! is_master || commands+=(etcd-snapshot etcd-backup etcd-restore etcd-rejoin etcdctl kubectl)
for command in "${commands[@]}"; do
    # An image may bring its own kubectl or etcdctl.
    [[ ! -e /usr/local/bin/$command || $(readlink "/usr/local/bin/$command") == "$STATE"/* ]] || continue
    ln --symbolic --force "$STATE/current/fragments/bin/$command" /usr/local/bin/
done
if [[ -f $BUNDLE/registry-logins.json ]]; then
    mkdir --parents /var/lib/kubelet
    ln --symbolic --force "$STATE/current/registry-logins.json" /var/lib/kubelet/config.json
fi
setting format_version >"$STATE/format"
proxy_variables | install -D --mode=600 /dev/stdin /etc/default/k8s-containerized-proxy

mode=$(setting selinux_mode)
if [[ $mode && -e /sys/fs/selinux/enforce ]]; then
    setenforce "${mode/disabled/permissive}"
    sed --in-place "s/^SELINUX=.*/SELINUX=${mode/disabled/permissive}/" /etc/selinux/config
elif [[ $mode == enforcing ]]; then
    fail "selinux_mode is enforcing, but this host has no SELinux"
fi

# Some modules are built into the kernel, so a failure to load one is ignored.
xargs --max-args=1 modprobe </etc/modules-load.d/k8s-containerized.conf &>/dev/null || true
[[ -d /proc/sys/net/bridge ]] || fail "the image's kernel has no br_netfilter, which Services need"
# Track as many connections as kube-proxy would, and at least the kernel's default for 4 GiB of memory.
cores=$(nproc)
echo "net.netfilter.nf_conntrack_max = $((cores > 8 ? cores * 32768 : 262144))" >/etc/sysctl.d/30-k8s-containerized-conntrack.conf
# Load all the sysctl files in boot order, so that the image's own limits override ours.
systemctl restart systemd-sysctl || true
sysctl --quiet --load=/etc/sysctl.d/90-k8s-containerized.conf

mkdir --parents /var/lib/containers/atomic
systemctl daemon-reload
systemctl enable --quiet --no-reload --now var-lib-containers-atomic.mount
