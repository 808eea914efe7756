# shellcheck shell=bash
# Calls S3, for object-store.sh. It signs the requests itself, because the --aws-sigv4 of curl 7.81 signs
# neither an upload's hash nor the port in the Host header correctly.
# shellcheck disable=SC2154  # `read_login` sets $login_id and $login_secret.
# shellcheck source=fragments/lib/hmac.sh
source "$BUNDLE/fragments/lib/hmac.sh"

# xml_values ELEMENT: prints the text of each such element in the last answer.
xml_values() { tr '<' '\n' <"$ANSWER" | sed --quiet "s/^$1>//p"; }

# s3_headers METHOD PATH QUERY PAYLOAD_HASH: prints the headers of Signature Version 4.
s3_headers() {
    local host=${BUCKET_URL#*://} names='host;x-amz-content-sha256;x-amz-date' now scope headers key part hash
    now=$(date --utc +%Y%m%dT%H%M%SZ)
    scope=${now%T*}/$REGION/s3/aws4_request
    printf -v headers 'host:%s\nx-amz-content-sha256:%s\nx-amz-date:%s\n' "${host%%/*}" "$4" "$now"
    key=$(printf %s "AWS4$login_secret" | to_hex)
    for part in ${scope//\// }; do
        key=$(printf %s "$part" | hmac "$key")
    done
    hash=$(printf '%s\n%s\n%s\n%s\n%s\n%s' "$1" "/${host#*/}$2" "$3" "$headers" "$names" "$4" | sha256)
    printf '%sAuthorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s\n' \
        "${headers/host:/Host: }" "$login_id" "$scope" "$names" \
        "$(printf 'AWS4-HMAC-SHA256\n%s\n%s\n%s' "$now" "$scope" "$hash" | hmac "$key")"
}

# s3_call METHOD NAME [QUERY [FILE]]. The query must be encoded, and sorted by its keys.
s3_call() {
    local path=${2:+/$2} headers
    headers=$(s3_headers "$1" "$path" "${3:-}" "$(sha256 <"${4:-/dev/null}")")
    request --request "$1" --header @<(echo "$headers") ${4:+--upload-file "$4"} "$BUCKET_URL$path${3:+?$3}"
}

s3_put() { s3_call PUT "$1" '' "$2"; }

s3_list() {
    local next=
    while true; do
        s3_call GET '' "${next:+continuation-token=$next&}list-type=2&prefix=${PREFIX//\//%2F}"
        need_success "$BUCKET_URL" "list the backups"
        [[ $(xml_values IsTruncated) ]] || fail "$BUCKET_URL did not answer with a list of objects, so it is not an S3 bucket"
        xml_values Key
        next=$(xml_values NextContinuationToken)
        [[ $next ]] || break
        next=$(jq --raw-input --raw-output @uri <<<"$next")
    done
}
