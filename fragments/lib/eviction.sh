# shellcheck shell=bash
# Evicts a pod, if its disruption budget allows that.

# evict NAMESPACE POD
evict() {
    kube POST "/api/v1/namespaces/$1/pods/$2/eviction" --header 'Content-Type: application/json' \
        --data-raw "{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"$2\"}}"
}
