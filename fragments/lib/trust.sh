# shellcheck shell=bash
# Changes the certificates by which services trust the cluster's Kubernetes CA.

CHECKOUTS=$HOST/var/lib/containers/atomic

# write_file PATH MODE: replaces the file with the input in one step, since services may reload it.
write_file() {
    local text
    text=$(cat)
    install -D --mode="$2" /dev/stdin "$1.new" <<<"$text"
    sync "$1.new"
    mv "$1.new" "$1"
}

# pem_blocks FILE...: prints each certificate or key of these files once, in their order.
pem_blocks() { awk '{block = block $0 "\n"} /^-----END/ {if (!seen[block]++) printf "%s", block; block = ""}' "$@"; }

# trust_also FILE NEW and trust_only FILE NEW change a file of certificates.
trust_also() { pem_blocks "$1" "$2" | write_file "$1" 644; }
trust_only() { write_file "$1" 644 <"$2"; }

# change_trust trust_also|trust_only NEW SERVICE...
# The checkouts and the bundle have copies, with which a roll-back would otherwise bring back the old CA.
change_trust() {
    local name file
    for name in "${@:3}"; do
        for file in {"$HOST","$STATE"/current/{host,exports/"$name"/hostfs},"$CHECKOUTS/$name".[01]/{,given-exports/}hostfs}/etc/kubernetes/"$name"/ca.crt; do
            [[ ! -f $file ]] || "$1" "$file" "$2"
        done
    done
}

# enabled_services TIER...
enabled_services() {
    local name
    for name in $(service_names "$@"); do
        ! systemctl is-enabled --quiet "$name" 2>/dev/null || echo "$name"
    done
}

# Restarts the services that every node has. Running pods are not touched.
restart_node_services() {
    local name
    for name in $(service_names node); do
        systemctl restart "$name"
    done
    wait_until deadline "kubelet to have its certificates" test -s "$KUBELET_IDENTITY" -a -s "$KUBELET_SERVING"
    for name in $(enabled_services pod-network); do
        systemctl restart "$name"
    done
    wait_until deadline "the node to be Ready" is_ready_node "$(node_name)"
    wait_until deadline "kube-proxy to be healthy" proxy_is_healthy
    # A new kubelet shows its pods as not ready until it has probed them, which it does every ten seconds.
    sleep 10
}
