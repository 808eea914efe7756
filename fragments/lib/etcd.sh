# shellcheck shell=bash disable=SC2034
# Calls etcd, and runs the programs in its image. Only masters use this library.

ETCD_CHECKOUT=/var/lib/containers/atomic/etcd
ETCD_HOME=/etc/kubernetes/etcd
ETCD_DATA=/var/lib/etcd/data
SNAPSHOTS=/var/lib/etcd-snapshots
# Each restore starts a generation, with a higher number. The key tells the other masters of it,
# and the file says which one this master's data belongs to.
GENERATION_KEY=/k8s-containerized/generation
GENERATION_FILE=/var/lib/etcd/generation
# This file exists while the data is an incomplete copy, which is not worth keeping.
UNFINISHED=/var/lib/etcd/joining
ETCD_LOGIN=("--cacert=$ETCD_HOME/etcd-ca.crt" "--cert=$ETCD_HOME/member.pem" "--key=$ETCD_HOME/member.pem")

# etcd_curl ADDRESS PATH [CURL_OPTION...]
etcd_curl() {
    curl --silent --show-error --noproxy '*' --connect-timeout 2 --max-time 10 \
        --cacert "$ETCD_HOME/etcd-ca.crt" --cert "$ETCD_HOME/member.pem" "${@:3}" "https://$1:2379$2"
}

has_quorum() {
    etcd_curl "$1" /health | jq --exit-status 'if .health == "true" then true else .reason | halt_error(1) end'
}

etcd_is_healthy() {
    must_not_crash etcd
    has_quorum 127.0.0.1
}

other_masters() { master_addresses | grep --invert-match --line-regexp --fixed-strings "$(node_ip)" || true; }

# voters ADDRESS: prints the address of each voting member, as that member lists them.
voters() {
    etcdctl_at "$1" member list | awk -F ', ' '$6 == "false" {gsub(/^https:..|:2380$/, "", $4); print $4}'
}

# count_other_voters ADDRESS: sets $others, $healthy and $unhealthy. This master's own vote never counts.
count_other_voters() {
    local addresses address
    others=0 healthy=0 unhealthy=
    addresses=$(voters "$1") && [[ $addresses ]] || return 1
    for address in $addresses; do
        [[ $address != "$(node_ip)" ]] || continue
        others=$((others + 1))
        if has_quorum "$address" &>/dev/null; then
            healthy=$((healthy + 1))
        else
            unhealthy+="${unhealthy:+, }$address"
        fi
    done
}

# Succeeds if the other members keep the quorum while this one restarts.
# One or two masters never can, so for them it is enough that every other master is healthy.
can_restart_etcd() {
    count_other_voters 127.0.0.1 || return
    ((2 * healthy > others + 1 || healthy == $(other_masters | wc --lines))) && return
    echo "restarting etcd here would lose the quorum, because etcd is not healthy on ${unhealthy:-another master}"
    return 1
}

own_generation() { cat "$GENERATION_FILE" 2>/dev/null || echo 0; }

# Prints the generation of the member at this address. Fails if the member does not answer.
generation_at() {
    etcd_curl "$1" /v3/kv/range --fail --data "{\"key\": \"$(printf %s "$GENERATION_KEY" | base64)\", \"serializable\": true}" |
        jq --exit-status '(.kvs[0].value // "MA==") | @base64d | tonumber'
}

# Prints "GENERATION ADDRESS" for each other master that answers, the newest first.
other_generations() {
    local address generation
    for address in $(other_masters); do
        ! generation=$(generation_at "$address" 2>/dev/null) || echo "$generation $address"
    done | sort --numeric-sort --reverse
}

lock_etcd() {
    exec 8>/run/k8s-containerized-etcd.lock
    flock --nonblock 8 || fail "a restore, a rejoin or an upgrade is already running on this master"
    systemctl start k8s-containerized-etcd-volume || fail "etcd's volume is not mounted"
    # A lost SSH connection must not interrupt the command.
    trap '' HUP
}

# in_etcd_image PROGRAM ARGUMENT...: runs the program in a container like etcd's, with the snapshots
# mounted.
in_etcd_image() {
    local name=${CONTAINER:-etcd-tool-$SRANDOM} directory status=0
    directory=$(mktemp --directory --tmpdir=/run)
    [[ -d $SNAPSHOTS ]] || mkdir --mode=700 "$SNAPSHOTS"
    printf '%s\0' "/usr/local/bin/$1" "${@:2}" | jq --raw-input --slurp --arg name "$name" \
        --arg root "$(realpath "$ETCD_CHECKOUT/rootfs")" --arg snapshots "$SNAPSHOTS" \
        --slurpfile config "$ETCD_CHECKOUT/config.json" 'split("\u0000")[:-1] as $words | $config[0]
            | .process.args = $words | .root.path = $root | .linux.cgroupsPath = "system.slice:etcd-tool:\($name)"
            | .mounts += [{destination: $snapshots, type: "bind", source: $snapshots, options: ["rbind", "rw"]}]' \
        >"$directory/config.json"
    runc --systemd-cgroup run --bundle "$directory" "$name" 8>&- || status=$?
    rm -rf "$directory"
    return "$status"
}

# etcdctl_at ADDRESS ARGUMENT...
etcdctl_at() { in_etcd_image etcdctl "--endpoints=https://$1:2379" "${ETCD_LOGIN[@]}" "${@:2}" </dev/null; }

# Stops etcd and the control plane, and renames etcd's data directory.
set_data_aside() {
    local kept units
    mapfile -t units < <(service_names etcd api controllers | tac)
    kept=$ETCD_DATA.before-$(date --utc +%Y%m%dT%H%M%SZ)
    systemctl stop "${units[@]}"
    systemctl reset-failed "${units[@]}"
    [[ ! -e $UNFINISHED ]] || rm -rf "$ETCD_DATA" "$UNFINISHED"
    [[ -d $ETCD_DATA ]] || return 0
    mv "$ETCD_DATA" "$kept"
    echo "The previous data is in $kept"
}

publish_generation() { etcdctl_at 127.0.0.1 put "$GENERATION_KEY" "$(own_generation)"; }

# Call this only when etcd has the right data, or the control plane would cache the old data.
start_control_plane() {
    bash "$BUNDLE/fragments/steps/start-control-plane.sh" 8>&-
}
