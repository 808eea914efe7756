# shellcheck shell=bash
# Moves a master to the keys in the directory $KEYS. Only masters use this library.
# shellcheck source=fragments/lib/trust.sh
source "$BUNDLE/fragments/lib/trust.sh"

KEYS=${KEYS:-$STATE/keys-$(setting issued_at)}
KUBERNETES=$HOST/etc/kubernetes
API_HOME=$KUBERNETES/kube-apiserver
CONTROLLERS_HOME=$KUBERNETES/kube-controller-manager

# change_masters_trust trust_also|trust_only
change_masters_trust() {
    local names
    mapfile -t names < <(service_names etcd api controllers)
    change_trust "$1" "$KEYS/kubernetes.crt" "${names[@]}" admin
    "$1" "$KUBERNETES/etcd/etcd-ca.crt" "$KEYS/etcd.crt"
    "$1" "$API_HOME/etcd-ca.crt" "$KEYS/etcd.crt"
    "$1" "$API_HOME/front-proxy-ca.crt" "$KEYS/front-proxy.crt"
}

# set_token_keys FILE...: the API server signs tokens with the first key, and accepts those of all.
set_token_keys() { pem_blocks "$@" | write_file "$API_HOME/service-account.key" 600; }

# set_encryption_keys JQ_LIST: the API server encrypts with the first key of the list, and decrypts with all.
set_encryption_keys() {
    local config
    config=$(jq --slurpfile given "$KEYS/encryption-keys.json" "\$given[0] as \$new
        | .resources[0].providers[0].secretbox.keys |= (. as \$old | $1)" "$API_HOME/encryption.json")
    write_file "$API_HOME/encryption.json" 600 <<<"$config"
}

# sign_with FILE_NAME: the controller manager refuses to sign with a file that has several certificates.
sign_with() {
    local config=$CHECKOUTS/kube-controller-manager/config.json
    sed --in-place -E "s#(--cluster-signing-cert-file=[^\"]*/)[^\"/]*#\\1$1#" "$config"
    sync "$config"
}

# shellcheck disable=SC2016
trust_new_keys() {
    write_file "$CONTROLLERS_HOME/signer.crt" 644 <"$KUBERNETES/ca/kubernetes.crt"
    write_file "$CONTROLLERS_HOME/ca.key" 600 <"$KUBERNETES/ca/kubernetes.key"
    sign_with signer.crt
    change_masters_trust trust_also
    set_token_keys "$API_HOME/service-account.key" "$KEYS/service-account.key"
    set_encryption_keys '$old + ($new - $old)'
}

# shellcheck disable=SC2016
use_new_keys() {
    local file
    for file in {kubernetes,etcd,front-proxy}.{crt,key}; do
        write_file "$KUBERNETES/ca/$file" 600 <"$KEYS/$file"
    done
    write_file "$CONTROLLERS_HOME/signer.crt" 644 <"$KEYS/kubernetes.crt"
    write_file "$CONTROLLERS_HOME/ca.key" 600 <"$KEYS/kubernetes.key"
    write_file "$CONTROLLERS_HOME/service-account.key" 600 <"$KEYS/service-account.key"
    set_token_keys "$KEYS/service-account.key" "$API_HOME/service-account.key"
    set_encryption_keys '$new + ($old - $new)'
    issue-certificates --again
}

# The older keys that encrypted Secrets stay, because snapshots and backups need them.
drop_old_keys() {
    change_masters_trust trust_only
    set_token_keys "$KEYS/service-account.key"
    sign_with ca.crt
}

# with_restart FUNCTION: changes the keys, and restarts etcd and the control plane with them.
with_restart() {
    local name
    lock_etcd
    wait_until 120 "the other etcd members" can_restart_etcd
    # The API server stops first, while its etcd still answers the requests that it has.
    for name in $(service_names api controllers | tac); do
        systemctl stop "$name"
    done
    trap 'systemctl start $(service_names etcd api controllers)' EXIT
    "$1"
    systemctl restart etcd
    wait_until deadline "etcd to be healthy" etcd_is_healthy
    start_control_plane
}
