# shellcheck shell=bash
# Pulls and installs this bundle's services, with this node's values for their templates.

# The errors of a registry, a DNS server or a disk that a retry would not fix.
PERMANENT_PULL_ERRORS='not found|401 Unauthorized|403 Forbidden|access denied|Proxy Authentication|x509: '
PERMANENT_PULL_ERRORS+='|no basic auth credentials|HTTP response to HTTPS client|no such host|no space left'

# shellcheck disable=SC2016
image_of() { settings --arg name "$1" '.services[$name].image'; }

try_pull() {
    local said
    said=$(timeout "$(seconds_left)" system-container pull "$1" 2>&1) && return
    said=${said#error: }
    # A proxy's answer to CONNECT has no status code. A registry's answer has one.
    [[ ! $said =~ \":\ (Unauthorized|Forbidden|Proxy\ Auth.*)$ ]] ||
        fail "the template's proxy refused: $said"
    [[ ! $said =~ $PERMANENT_PULL_ERRORS ]] || fail "$said"
    echo "${said:-it is still downloading}"
    return 1
}

pull() { wait_until deadline "the image $1" try_pull "$1"; }

# Prints this node's template values, one NAME=VALUE on each line.
node_values() {
    jq --raw-output 'to_entries[] | "\(.key)=\(.value)"' "$STATE/node.json"
    echo "PROVIDER_ID=$(provider_id)"
    # Pods cannot use systemd-resolved's stub, and CoreDNS would forward to itself.
    if grep --quiet '^nameserver *127\.0\.0\.5[34]' /etc/resolv.conf; then
        echo RESOLV_CONF=/run/systemd/resolve/resolv.conf
    else
        echo RESOLV_CONF=/etc/resolv.conf
    fi
}

# Prints kubelet's value for its zone. cloud-init knows where Nova has put the server; Ignition does not.
zone_value() {
    cat "$STATE/node.json" /run/cloud-init/instance-data.json 2>/dev/null | jq --slurp --raw-output '"ZONE_LABEL=" + (
        .[1].v1.availability_zone // .[0].ZONE // "" | gsub("[^A-Za-z0-9_.-]+"; "-")[:63] | gsub("^[_.-]+|[_.-]+$"; "")
        | sub("^(?=.)"; "topology.kubernetes.io/zone="))' || true
}

provider_id() {
    local file
    for file in /var/lib/cloud/data/instance-id /sys/class/dmi/id/product_uuid; do
        if [[ -r $file && $(<"$file") =~ ^[[:xdigit:]-]{36}$ ]]; then
            echo "openstack:///${BASH_REMATCH[0],,}"
            return
        fi
    done
}

# service_container VERB NAME ARGUMENT...: runs system-container with that service's exports.
service_container() {
    local values
    mapfile -t values < <(node_values && { [[ $2 != kubelet ]] || zone_value; })
    system-container "$1" --no-pull --exports "$BUNDLE/exports/$2" "${values[@]/#/--set=}" "${@:3}"
}
