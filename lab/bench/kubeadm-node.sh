# shellcheck shell=bash
# Sets up one node of the kubeadm cluster. boot.py prepends the settings, such as ADDRESS and
# MASTER.
set -euo pipefail
exec &>/dev/console
trap 'echo "kubeadm failed at line $LINENO"' ERR

TOKEN=bench0.0123456789abcdef
PODS=10.244.0.0/16
IDENTITY=/var/lib/kubelet/pki/kubelet-client-current.pem
CA=/etc/kubernetes/pki/ca.crt
NAME=node-${ADDRESS##*.}

retry() { until "$@" &>/dev/null; do sleep 0.3; done; }
api() { curl --silent --fail --cacert $CA --cert $IDENTITY "https://$MASTER:6443$1"; }
node_has() { api "/api/v1/nodes/$NAME" | jq --exit-status --raw-output "$1"; }
pull() { ctr --namespace k8s.io images pull --plain-http "$REGISTRY/$1" >/dev/null; }

sysctl --quiet net.ipv4.ip_forward=1
mkdir --parents "/etc/containerd/certs.d/$REGISTRY" /etc/cni/net.d /run/flannel /etc/kube-flannel
echo "server = \"http://$REGISTRY\"" >"/etc/containerd/certs.d/$REGISTRY/hosts.toml"
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$REGISTRY/pause:$PAUSE_TAG"
registry.config_path = "/etc/containerd/certs.d"
cni.bin_dir = "/usr/lib/cni"
containerd.runtimes.runc = {runtime_type = "io.containerd.runc.v2", options = {SystemdCgroup = true}}
END
# Without --node-ip, kubelet looks its name up in DNS for each status, and waits 10 s for no answer.
cat >/etc/systemd/system/kubelet.service <<END
[Unit]
StartLimitIntervalSec=0
[Service]
EnvironmentFile=/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --node-ip=$ADDRESS \$KUBELET_KUBEADM_ARGS \
    --kubeconfig=/etc/kubernetes/kubelet.conf --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf
Restart=always
RestartSec=1
END
systemctl daemon-reload
systemctl restart containerd

# Pull the images in parallel. kubeadm would pull them one by one.
wanted=("pause:$PAUSE_TAG" "kube-proxy:$KUBE_TAG" "coredns:$COREDNS_TAG")
[[ $ADDRESS != "$MASTER" ]] || wanted+=("etcd:$ETCD_TAG" kube-{apiserver,controller-manager,scheduler}":$KUBE_TAG")
for image in "${wanted[@]}"; do
    pull "$image" &
done
wait

if [[ $ADDRESS == "$MASTER" ]]; then
    cat >/run/kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
bootstrapTokens: [{token: $TOKEN}]
localAPIEndpoint: {advertiseAddress: $ADDRESS}
nodeRegistration: {name: $NAME}
skipPhases: [preflight, addon/coredns]
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: $KUBE_TAG
imageRepository: $REGISTRY
encryptionAlgorithm: ECDSA-P256
controllerManager:
  extraArgs: [{name: kube-api-qps, value: "100"}, {name: kube-api-burst, value: "200"}]
etcd: {local: {imageTag: "$ETCD_TAG"}}
dns: {imageTag: "$COREDNS_TAG"}
networking: {podSubnet: $PODS}
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
failSwapOn: false
evictionHard: {memory.available: 100Mi}
imageGCHighThresholdPercent: 100
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
iptables: {localhostNodePorts: false}
END
    kubeadm init --config=/run/kubeadm.yaml
    export KUBECONFIG=/etc/kubernetes/admin.conf
    # Drop the cache's `disable` option, which older CoreDNS lacks, and probe as often as the driver
    # does.
    kubeadm init phase addon coredns --config=/run/kubeadm.yaml --print-manifest |
        sed --regexp-extended '/ disable /d; s/^( *)readinessProbe:$/&\n\1  periodSeconds: 2/' |
        cat - <(
            cat <<END
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: flannel},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:node-proxier"},
 subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:nodes"}]}
END
        ) | kubectl create --validate=false --filename=-
else
    # Poll here, because kubeadm retries only every five seconds.
    is_signed() {
        curl --silent --insecure "https://$MASTER:6443/api/v1/namespaces/kube-public/configmaps/cluster-info" |
            grep --quiet jws-kubeconfig
    }
    retry is_signed
    kubeadm join "$MASTER:6443" --token=$TOKEN --discovery-token-unsafe-skip-ca-verification \
        --node-name="$NAME" --skip-phases=preflight
fi

# flanneld runs directly on the host, so it has no image to pull and no pod to schedule.
retry node_has .spec.podCIDR
echo "{\"Network\": \"$PODS\", \"Backend\": {\"Type\": \"vxlan\"}}" >/etc/kube-flannel/net-conf.json
jq --null-input --arg server "https://$MASTER:6443" --arg ca $CA --arg pem $IDENTITY '
    {apiVersion: "v1", kind: "Config", "current-context": "c",
     clusters: [{name: "c", cluster: {$server, "certificate-authority": $ca}}],
     users: [{name: "c", user: {"client-certificate": $pem, "client-key": $pem}}],
     contexts: [{name: "c", context: {cluster: "c", user: "c"}}]}' >/etc/kube-flannel/kubeconfig
systemd-run --quiet --property=Restart=always --property=StartLimitIntervalSec=0 --setenv=NODE_NAME="$NAME" \
    flanneld --kube-subnet-mgr --ip-masq --iface="$ADDRESS" --kubeconfig-file=/etc/kube-flannel/kubeconfig
jq --null-input --arg subnet "$(node_has .spec.podCIDR)" --arg pods $PODS '
    {cniVersion: "1.0.0", name: "cbr0", plugins: [{type: "bridge", bridge: "cni0", isDefaultGateway: true,
     mtu: 1392, ipam: {type: "host-local", ranges: [[{$subnet}]], routes: [{dst: $pods}]}}]}' >/etc/cni/net.d/new
# If CoreDNS starts before kube-proxy has made its rules, it waits 30 s for its first connection.
retry timeout 0.3 bash -c ': </dev/tcp/10.96.0.1/443'
mv /etc/cni/net.d/{new,10-flannel.conflist}

retry node_has '.status.conditions[] | select(.type == "Ready").status == "True"'
retry timeout 0.5 bash -c ': </dev/tcp/10.96.0.10/53'
echo "kubeadm: ready after $SECONDS s"
