#!/bin/bash
# Tells containerd how to connect a pod to flannel's network.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

SUBNET=/run/flannel/subnet.env
CONFIG=/etc/cni/net.d/10-flannel.conflist

has_subnet() {
    must_not_crash flannel kube-proxy
    [[ -s $SUBNET ]] && return
    echo "flannel last said: $(last_error flannel)"
    return 1
}

flannel_value() { sed --quiet "s/^FLANNEL_$1=//p" "$SUBNET"; }

wait_until deadline "flannel to set up its subnet" has_subnet

umask 077
# Ubuntu 22.04's plugins know no later cniVersion.
# The addresses in use are kept in /run, so that a power cut leaks none.
jq --null-input --arg network "$(flannel_value NETWORK)" --arg gateway "$(flannel_value SUBNET)" \
    --argjson mtu "$(flannel_value MTU)" '
    ($gateway | capture("(?<head>.*\\.)(?<last>[0-9]+)(?<length>/.*)")
        | "\(.head)\(.last | tonumber - 1)\(.length)") as $subnet
    | {cniVersion: "0.4.0", name: "cbr0", plugins: [
        {type: "bridge", bridge: "cni0", isDefaultGateway: true, hairpinMode: true, $mtu,
         ipam: {type: "host-local", dataDir: "/run/cni-ipam", ranges: [[{$subnet}]], routes: [{dst: $network}]}},
        {type: "portmap", capabilities: {portMappings: true}}]}' >"$CONFIG.new"
# containerd notices a rename only within the directory.
mv "$CONFIG.new" "$CONFIG"
