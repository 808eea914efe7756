# shellcheck shell=bash
# Calls the object store of the backups. Each kind of store has these functions, named after it:
#   _list               prints the name of every object under $PREFIX
#   _put NAME FILE      uploads the file
#   _call METHOD NAME   sends a request without a body
# The caller sets $ANSWER, the file that receives each answer's body.
# shellcheck source=fragments/lib/proxy.sh
source "$BUNDLE/fragments/lib/proxy.sh"
# shellcheck source=fragments/lib/s3.sh
source "$BUNDLE/fragments/lib/s3.sh"
# shellcheck source=fragments/lib/swift.sh
source "$BUNDLE/fragments/lib/swift.sh"

STORE_LOGIN=/etc/kubernetes/backup/$(settings .backup.login)
# shellcheck disable=SC2034
read -r STORE BUCKET_URL PREFIX REGION < <(settings '.backup | "\(.store) \(.bucket_url) \(.prefix) \(.region)"')

# Like `fail`, for an error that a retry may fix.
fail_for_now() {
    echo "error: $*" >&2
    exit 1
}

# Sets $login_id and $login_secret.
read_login() {
    [[ -s $STORE_LOGIN ]] || fail_for_now "the object store's login has not arrived in $STORE_LOGIN"
    # An error of jq may quote the file.
    # shellcheck disable=SC2034
    { IFS= read -r login_id && IFS= read -r login_secret; } < <(jq --raw-output '.id, .secret | strings' "$STORE_LOGIN" 2>/dev/null) ||
        fail "$STORE_LOGIN is not JSON with an id and a secret"
}

# request CURL_OPTION... URL: sets $http_status and $http_headers. It chooses the route as cloud_curl
# does, but allows a large transfer to take long unless it stalls.
request() {
    local options=(--silent --show-error --globoff --path-as-is --connect-timeout 10 --max-time 7200
        --speed-limit 1000 --speed-time 60 --dump-header - --write-out '%{http_code}' --output "$ANSWER")
    local url=${!#}
    [[ $(setting verify_ca) == true ]] || options+=(--insecure)
    : >"$ANSWER"
    http_headers=$(
        [[ ! $(proxy_variables) ]] || answers_directly "$url" || use_proxy
        curl "${options[@]}" "$@" 2>&1
    ) || fail_for_now "the call to ${url%%\?*} failed: $(sed --quiet 's/^curl: ([0-9]*) //p' <<<"$http_headers" | without_logins)"
    http_status=${http_headers: -3}
}

# need_success SERVICE ACTION: exits unless the last request succeeded. Of the answer it shows only S3's
# error code, because the rest may quote the login.
need_success() {
    [[ $http_status != 2* ]] || return 0
    local code message
    code=$(xml_values Code | head --lines=1)
    [[ $code != NoSuchBucket ]] || fail "the bucket $BUCKET_URL does not exist, so create it"
    [[ ! $code =~ ^(AuthorizationHeaderMalformed|PermanentRedirect)$ ]] ||
        fail "the bucket $BUCKET_URL answered $code, so check that its URL and its region $REGION are right"
    message="$1 answered $http_status${code:+ ($code)} to the request to $2"
    [[ ! "$http_status $code" =~ ^(5|408|409|422|429|498|400\ RequestTimeout) ]] || fail_for_now "$message"
    fail "$message"
}

# download NAME: leaves the object in $ANSWER.
download() {
    "${STORE}_call" GET "$1"
    need_success "$BUCKET_URL" "download $1"
}

upload() {
    "${STORE}_put" "$1" "$2"
    need_success "$BUCKET_URL" "upload $1"
}

delete() {
    "${STORE}_call" DELETE "$1"
    # Another master may have deleted the object first.
    [[ $http_status == 404 ]] || need_success "$BUCKET_URL" "delete $1"
}
