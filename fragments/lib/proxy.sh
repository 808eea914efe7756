# shellcheck shell=bash
# Applies the cluster template's HTTP proxy. Only commands that download use it, so that no call inside the
# cluster depends on how a client parses no_proxy.

# Prints one NAME=VALUE on each line, or nothing if there is no proxy.
proxy_variables() {
    local own known
    own=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
    # A resize's job brings no settings for the host.
    [[ -e $own/proxy ]] || own=${own%/*}/current
    [[ -s $own/proxy ]] || return 0
    known=$(grep --only-matching -E '([0-9]+\.){3}[0-9]+' "${own%/*}/node.json" | sort -u | paste -sd,)
    sed "/^no_proxy=/I s/\$/,$known/" "$own/proxy"
}

use_proxy() {
    local line
    while IFS= read -r line; do
        export "${line?}"
    done < <(proxy_variables)
}

# Hides the login in each URL, because a client may quote the proxy's URL in an error.
without_logins() { sed --unbuffered -E 's#://[^/ @]+@#://[hidden]@#g'; }

# answers_directly URL
answers_directly() {
    [[ $1 =~ ^http(s?)://([^:/]+)(:([0-9]+))? ]] || return
    local usual=${BASH_REMATCH[1]:+443}
    # shellcheck disable=SC2016
    timeout 3 bash -c ': </dev/tcp/$1/$2' - "${BASH_REMATCH[2]}" "${BASH_REMATCH[4]:-${usual:-80}}" 2>/dev/null
}
