# shellcheck shell=bash
# Calls Heat as one of Heat's stack users. Passwords and tokens never appear on a command line.
# shellcheck source=fragments/lib/proxy.sh
source "$BUNDLE/fragments/lib/proxy.sh"

# Heat writes this server's login here, through cloud-init or Ignition.
SERVER_LOGIN=${STATE%/*}/heat-cfntools/cfn-init-data

# cloud_curl OPTION... URL: calls the cloud, through the proxy only if there is no direct route. The proxy
# then sees no password needlessly, and a node can still report a wrong proxy.
cloud_curl() (
    local options=(--silent --show-error --connect-timeout 10 --max-time 60)
    [[ $(setting verify_ca) == true ]] || options+=(--insecure)
    [[ ! $(proxy_variables) ]] || answers_directly "${!#}" || use_proxy
    curl "${options[@]}" --fail --header 'Accept: application/json' \
        --header 'Content-Type: application/json' "$@"
)

# keystone_token LOGIN_FILE
keystone_token() {
    local url headers
    url="$(setting keystone_url)/auth/tokens?nocatalog"
    headers=$(
        printf '{"auth": {"identity": {"methods": ["password"], "password": {"user":
            {"id": "%s", "password": "%s"}}}, "scope": {"project": {"id": "%s"}}}}' \
            "$(plain_field "$1" user_id)" "$(plain_field "$1" password)" \
            "$(plain_field "$1" project_id)" |
            cloud_curl --data-binary @- --dump-header - --output /dev/null "$url"
    ) || {
        echo "Keystone gave no token at $url" >&2
        return 1
    }
    sed --quiet 's/^x-subject-token: *\([[:graph:]]*\).*/\1/Ip' <<<"$headers"
}

# heat_call LOGIN_FILE TOKEN PATH [CURL_OPTION...]
heat_call() {
    local url
    url=$(setting heat_url)
    url=${url/'{project_id}'/$(plain_field "$1" project_id)}
    cloud_curl --header @<(echo "X-Auth-Token: $2") "${@:4}" "$url/stacks/$3" || {
        echo "Heat did not take the call at $url" >&2
        return 1
    }
}

# server_metadata TOKEN: prints this server's metadata from Heat, which includes its deployments.
server_metadata() {
    heat_call "$SERVER_LOGIN" "$1" \
        "$(plain_field "$SERVER_LOGIN" stack_id)/resources/$(plain_field "$SERVER_LOGIN" resource_name)/metadata"
}

# Prints any text as a JSON string. A character that is not printable ASCII becomes a space.
json_string() {
    printf '"%s"' "$(printf %s "$1" | LC_ALL=C tr --complement ' -~' ' ' | sed 's/["\\]/\\&/g')"
}
