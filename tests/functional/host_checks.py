"""What pods get from their host. Mixed into the tests of booted clusters."""

from tests.functional import harness as h

DIRECTORIES = ("/data", "/tmp", "/etc")


class HostChecks:
    def test_30_pods_see_the_host_at_any_path(self):
        h.on(self.worker, "mkdir -p /data; mkdir /{data,tmp,etc}/given")
        pod = h.web_pod_spec()
        volumes = [
            {"name": d[1:], "hostPath": {"path": d, "type": "Directory"}} for d in DIRECTORIES
        ]
        mounts = [
            {"name": d[1:], "mountPath": f"/host{d}", "subPath": "given"} for d in DIRECTORIES
        ]
        volumes.append(
            {"name": "file", "hostPath": {"path": "/etc/debian_version", "type": "File"}}
        )
        mounts.append({"name": "file", "mountPath": "/host/version"})
        pod["containers"][0]["volumeMounts"] = mounts
        self.cluster.start_pod("paths", self.worker, volumes=volumes, **pod)

        self.cluster.in_pod("paths", "for d in data tmp etc; do echo $d >/host/$d/written; done")
        self.assertEqual("data\ntmp\netc", h.on(self.worker, "cat /{data,tmp,etc}/given/written"))
        version = h.on(self.worker, "cat /etc/debian_version")
        self.assertEqual(version, self.cluster.in_pod("paths", "cat /host/version"))

    def test_31_pods_get_many_open_files_and_the_host_tracks_connections_as_kube_proxy_would(self):
        # A server in namespaces cannot have more than the lab's own hard limit.
        most = min(1048576, int(h.on(self.worker, "awk '/open files/ {print $5}' /proc/1/limits")))
        self.assertEqual(str(most), self.cluster.in_pod("paths", "ulimit -n"))
        timeout = "sysctl -n net.netfilter.nf_conntrack_tcp_timeout_established"
        self.assertEqual("86400", h.on(self.worker, timeout))
        self.cluster.kubectl("delete", "pod", "paths", "--timeout=120s")
