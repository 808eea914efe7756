# shellcheck shell=bash
# The cluster template's HTTP proxy. Only what downloads is given it, so that no call inside the
# cluster depends on a client's reading of no_proxy.

# One NAME=VALUE to a line; none if there is no proxy.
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

# A client that dislikes a proxy's URL may quote it.
without_logins() { sed --unbuffered -E 's#://[^/ @]+@#://[hidden]@#g'; }

# answers_directly URL
answers_directly() {
    [[ $1 =~ ^http(s?)://([^:/]+)(:([0-9]+))? ]] || return
    local usual=${BASH_REMATCH[1]:+443}
    # shellcheck disable=SC2016
    timeout 3 bash -c ': </dev/tcp/$1/$2' - "${BASH_REMATCH[2]}" "${BASH_REMATCH[4]:-${usual:-80}}" 2>/dev/null
}
