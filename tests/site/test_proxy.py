"""A real proxy, with a password, as the nodes' only way to the registry and to Debian's mirror."""

from urllib.parse import quote

from lab import layout, services, tls
from tests.functional import harness as h

USER, PASSWORD = layout.PROXY_LOGIN
REGISTRY = tls.front(f"http://{layout.REGISTRY}", layout.INTERNAL_ADDRESS).partition("://")[2]


def template(password, image):
    url = f"http://{USER}:{password}@{layout.PROXY}"
    return h.template(
        *(f"--http-proxy={url}", f"--https-proxy={url}", "--no-proxy=*.corp.example"),
        f"--labels=container_infra_prefix={REGISTRY}",
        image=image,
    )


class Proxy(h.LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.cluster = cls.create("proxied", template(PASSWORD.replace("%", "%25"), "node-bare"))
        cls.wrong = cls.create("wrong", template("hunter2", "node"), nodes=0)
        cls.cluster.expect("CREATE_COMPLETE")
        (cls.master,), (cls.worker,) = cls.cluster.masters, cls.cluster.workers

    def test_1_packages_and_images_came_through_it_and_nothing_else(self):
        for url in (f"https://{REGISTRY}/v2/", f"{layout.DEBIAN_MIRROR}/Packages"):
            self.assertEqual(7, h.on(self.worker, f"curl {url}", call=h.attempt).returncode)
        asked = {
            line.split("): ")[-1].split()[1]
            for line in services.PROXY.log.read_text().splitlines()
            if "Request (file descriptor" in line
        }
        self.assertEqual({REGISTRY}, {url for url in asked if layout.DEBIAN_MIRROR not in url})
        self.assertTrue(any("/containerd_" in url for url in asked))

    def test_2_pods_images_come_through_it_and_pods_talk(self):
        self.assertPodsTalk(self.cluster, self.master, self.worker, f"{REGISTRY}/busybox:latest")

    def test_3_no_proxy_has_the_users_entries_and_the_clusters_own(self):
        environment = "/proc/$(systemctl show -P MainPID containerd)/environ"
        found = h.on(self.worker, f"tr '\\0' '\\n' <{environment} | sed -n 's/^no_proxy=//p'")
        api = h.address(self.cluster.servers()[self.master], "floating")
        wanted = {".corp.example", "127.0.0.1", "169.254.169.254", ".cluster.local", api}
        wanted |= {"10.0.0.0/24", "10.100.0.0/16", "10.254.0.0/16"}
        self.assertEqual(set(), wanted - set(found.split(",")))

    def test_4_a_node_that_cannot_call_heat_directly_does_so_through_it(self):
        h.on(self.master, "iptables -I OUTPUT -p tcp -m multiport --dports 15000,18004 -j REJECT")
        self.cluster.resize(1)
        self.assertIn(f"CONNECT {layout.CLOUD_ADDRESS}:18004", services.PROXY.log.read_text())

    def test_5_a_wrong_password_is_reported_and_no_password_shows(self):
        reason = self.wrong.expect("CREATE_FAILED")["status_reason"]
        self.assertHolds(reason, "pull-images", "proxy refused", REGISTRY)
        consoles = (
            h.openstack("console", "log", "show", name)
            for name in (self.worker, *self.wrong.masters)
        )
        open_to_all = "grep -rl pa%24%24 /etc /var/lib/k8s-containerized 2>/dev/null || true"
        self.assertEqual("", h.on(self.worker, f"setpriv --reuid=nobody sh -c '{open_to_all}'"))
        for text in (reason, *consoles, h.on(self.worker, "journalctl; systemctl show containerd")):
            for secret in ("hunter2", PASSWORD, quote(PASSWORD)):
                self.assertNotIn(secret, text)
