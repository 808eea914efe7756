#!/bin/bash
# Installs a new cloud credential, and restarts the pods on this master that use it.
# shellcheck source=fragments/lib/common.sh
source "$(dirname "$0")/../lib/common.sh"
# shellcheck source=fragments/lib/kubernetes.sh
source "$BUNDLE/fragments/lib/kubernetes.sh"

STAMP=$STATE/credential-issued
PODS=/api/v1/namespaces/kube-system/pods
SELECTOR="labelSelector=k8s-containerized%2Fholds-credential&fieldSelector=spec.nodeName%3D$(node_name)"

exec 8>"$STAMP.lock"
flock 8
# A master that was off may get two rotations at once. The newer one wins.
[[ ! -s $STAMP ]] || (($(<"$STAMP") <= $(setting issued_at))) || exit 0
for path in $(cd "$BUNDLE/credential" && find . -type f); do
    install -D --mode=600 "$BUNDLE/credential/$path" "/$path.new"
    mv "/$path.new" "/$path"
done
setting issued_at >"$STAMP"
sync --file-system "$STAMP" /etc/kubernetes

restart_pods() { kube DELETE "$PODS?$SELECTOR" >/dev/null; }
wait_until 900 "the controllers to be restarted" restart_pods
