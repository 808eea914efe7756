"""Reading and adjusting an image's files never leaves the image's root."""

import os
import subprocess

from tests.unit.fragment_base import FragmentTest

COMMANDS = [name + end for name in ("iptables", "ip6tables") for end in ("", "-save", "-restore")]


class Checkout(FragmentTest):
    def setUp(self):
        super().setUp()
        self.image = self.root / "image"
        self.image.mkdir()

    def link(self, path, target):
        (self.image / path).parent.mkdir(parents=True, exist_ok=True)
        (self.image / path).symlink_to(target)

    def call(self, function, *arguments):
        script = f'set -euo pipefail; source {self.bundle}/fragments/lib/image.sh; "$0" "$@"'
        return subprocess.run(
            ["bash", "-c", script, function, self.image, *arguments],
            env={"PATH": f"{self.root}/fakes:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
            check=False,
        )

    def test_links_are_followed_inside_the_root(self):
        self.link("bin", "usr/bin")
        self.link("usr/bin/absolute", "/etc/passwd")
        self.link("usr/bin/climbing", "../../../../../etc/passwd")
        self.link("usr/bin/chain", "/bin/./absolute")
        for name in ("absolute", "climbing", "chain"):
            found = self.call("in_root", f"/bin/{name}").stdout
            self.assertEqual(f"{self.image}/etc/passwd\n", found)

    def test_a_loop_of_links_is_refused(self):
        self.link("loop", "/loop")
        self.assertIn("/loop is a loop of links", self.call("in_root", "/loop").stderr)

    def test_iptables_is_linked_to_the_hosts_back_end(self):
        for backend in ("nft", "legacy"):
            self.write(self.image / f"usr/sbin/xtables-{backend}-multi", "")
        for command in COMMANDS:
            self.link(f"usr/sbin/{command}", "/usr/sbin/iptables-wrapper")
        for mode, backend in (("nf_tables", "nft"), ("legacy", "legacy")):
            self.fake("iptables", f"echo 'iptables v1.8.9 ({mode})'")
            self.assertEqual(0, self.call("link_iptables").returncode)
            targets = {os.readlink(self.image / "usr/sbin" / command) for command in COMMANDS}
            self.assertEqual({f"xtables-{backend}-multi"}, targets)

    def test_an_absolute_link_leads_to_no_change_on_the_host(self):
        host = self.root / "host-sbin"
        self.write(host / "xtables-nft-multi", "")
        self.link("usr/sbin", host)
        self.fake("iptables", "echo '(nf_tables)'")
        self.assertEqual(0, self.call("link_iptables").returncode)
        self.assertEqual(["xtables-nft-multi"], os.listdir(host))
