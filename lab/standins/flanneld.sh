#!/usr/bin/bash
# A stand-in for flanneld, which no package has. It takes the same flags, makes the same
# API calls (get, list and watch nodes; patch nodes/status), builds the same VXLAN overlay
# and writes the same subnet.env. LAB_FLANNELD=PATH puts the real one in its place.
set -euo pipefail

die() {
    echo "flanneld stand-in: $*" >&2
    exit 1
}

subnet_file=/run/flannel/subnet.env
net_config=/etc/kube-flannel/net-conf.json
kube_subnet_mgr='' masquerade=false iface='' kubeconfig=''
for flag; do
    case $flag in
        --kube-subnet-mgr) kube_subnet_mgr=yes ;;
        --ip-masq) masquerade=true ;;
        --iface=*) iface=${flag#*=} ;;
        --kubeconfig-file=*) kubeconfig=${flag#*=} ;;
        --net-config-path=*) net_config=${flag#*=} ;;
        --subnet-file=*) subnet_file=${flag#*=} ;;
        *) die "flag provided but not defined: $flag" ;;
    esac
done
[[ $kube_subnet_mgr && $kubeconfig ]] || die "needs --kube-subnet-mgr and --kubeconfig-file"
[[ ${NODE_NAME:-} ]] || die "NODE_NAME must be set outside a pod"
[[ -e /proc/sys/net/bridge/bridge-nf-call-iptables ]] || die "br_netfilter is not loaded"
[[ $(jq -r .Backend.Type "$net_config") == vxlan ]] || die "knows only the vxlan backend"
network=$(jq -er .Network "$net_config")
echo "flanneld stand-in: this is not the real flanneld"

read -r server ca certificate key < <(jq -r '[
    (.clusters[0].cluster | .server, ."certificate-authority"),
    (.users[0].user | ."client-certificate", ."client-key")] | join(" ")' "$kubeconfig")

nodes() {
    curl --silent --show-error --fail --no-buffer --connect-timeout 5 --max-time 330 \
        --cacert "$ca" --cert "$certificate" --key "$key" "$server/api/v1/nodes$1" "${@:2}"
}

subnet=$(nodes "/$NODE_NAME" | jq -er .spec.podCIDR) || die "node $NODE_NAME has no pod CIDR"
read -r device address mtu < <(ip -json -4 address | jq -r --arg iface "$iface" '
    .[] | .addr_info[] as $a | select(.ifname == $iface or $a.local == $iface)
    | "\(.ifname) \($a.local) \(.mtu - 50)"') || die "no interface matches $iface"

[[ -e /sys/class/net/flannel.1 ]] || ip link add flannel.1 mtu "$mtu" \
    type vxlan id 1 dstport 8472 local "$address" dev "$device" nolearning
ip address replace "${subnet%/*}/32" dev flannel.1
ip link set flannel.1 up

nodes "/$NODE_NAME/status" --output /dev/null --request PATCH \
    --header 'Content-Type: application/strategic-merge-patch+json' \
    --data "$(jq -n --arg address "$address" --arg mac "$(cat /sys/class/net/flannel.1/address)" '
        {metadata: {annotations: ({
            "backend-type": "vxlan",
            "backend-data": ({VNI: 1, VtepMAC: $mac} | tojson),
            "kube-subnet-manager": "true",
            "public-ip": $address
        } | with_entries(.key |= "flannel.alpha.coreos.com/" + .))}}')"

rule() {
    iptables --wait --table "$1" --check "${@:2}" 2>/dev/null ||
        iptables --wait --table "$1" --append "${@:2}"
}
rule filter FORWARD --source "$network" --jump ACCEPT
rule filter FORWARD --destination "$network" --jump ACCEPT
if $masquerade; then
    rule nat POSTROUTING --source "$network" --destination "$network" --jump RETURN
    rule nat POSTROUTING --source "$network" --jump MASQUERADE
fi

last=${subnet##*.}
gateway=${subnet%.*}.$((${last%/*} + 1))/${subnet#*/}
printf 'FLANNEL_%s\n' "NETWORK=$network" "SUBNET=$gateway" "MTU=$mtu" \
    "IPMASQ=$masquerade" >"$subnet_file.new"
mv "$subnet_file.new" "$subnet_file"

# Reads watch events, and keeps a route, an ARP entry and a tunnel endpoint for each peer.
follow_peers() {
    jq --unbuffered -r --arg me "$NODE_NAME" '
        .type as $type | .object | select(.metadata.name != $me)
        | .metadata.annotations as $notes | select($notes."flannel.alpha.coreos.com/backend-data")
        | [$type, .spec.podCIDR, $notes."flannel.alpha.coreos.com/public-ip",
           ($notes."flannel.alpha.coreos.com/backend-data" | fromjson.VtepMAC)] | join(" ")' |
        while read -r event range peer mac; do
            if [[ $event == DELETED ]]; then
                ip route delete "$range" dev flannel.1 || true
                continue
            fi
            ip neighbour replace "${range%/*}" lladdr "$mac" dev flannel.1 nud permanent
            bridge fdb replace "$mac" dev flannel.1 dst "$peer" self permanent
            ip route replace "$range" via "${range%/*}" dev flannel.1 onlink
        done
}

nodes '?limit=1' --output /dev/null || die "may not list nodes"
while true; do
    nodes '?watch=true&timeoutSeconds=300' | follow_peers || sleep 1
done &
# Process 1 ignores a signal that it has no handler for.
trap exit TERM
wait
