# shellcheck shell=bash
# Calls Swift with a Keystone application credential, for object-store.sh.
# shellcheck disable=SC2154  # `request` sets $http_status and $http_headers.

# Sets $swift_token. A token is used for ten minutes at most, because it may expire during a long upload.
swift_log_in() {
    ((SECONDS >= ${swift_token_until:-0})) || return 0
    local url
    url=$(setting keystone_url)
    request --header 'Content-Type: application/json' --data-binary @<(jq '{auth: {identity: {
        methods: ["application_credential"], application_credential: {id, secret}}}}' "$STORE_LOGIN") \
        "$url/auth/tokens?nocatalog"
    need_success "Keystone at $url" "log in with the backups' application credential"
    swift_token=$(sed --quiet 's/^x-subject-token: *\([[:graph:]]*\).*/\1/Ip' <<<"$http_headers")
    swift_token_until=$((SECONDS + 600))
}

# swift_call METHOD NAME [CURL_OPTION...]
swift_call() {
    swift_log_in
    request --request "$1" --header @<(echo "X-Auth-Token: $swift_token") "${@:3}" "$BUCKET_URL${2:+/$2}"
}

swift_put() {
    local sum
    swift_call GET '' --get --data limit=1
    if [[ $http_status == 404 ]]; then
        swift_call PUT '' --header 'Content-Length: 0'
        need_success "$BUCKET_URL" "create the container"
    fi
    # Swift refuses an upload that does not match its ETag.
    sum=$(md5sum <"$2")
    swift_call PUT "$1" --header "ETag: ${sum%% *}" --upload-file "$2"
}

swift_list() {
    local page marker=
    while true; do
        swift_call GET '' --get --data "format=json&prefix=$PREFIX" --data-urlencode "marker=$marker"
        # The first upload creates a missing container.
        [[ $http_status != 404 ]] || break
        need_success "$BUCKET_URL" "list the backups"
        page=$(jq --raw-output '.[].name' "$ANSWER" 2>/dev/null) ||
            fail "$BUCKET_URL did not answer with a list of objects, so it is not a Swift container"
        [[ $page ]] || break
        echo "$page"
        marker=${page##*$'\n'}
    done
}
