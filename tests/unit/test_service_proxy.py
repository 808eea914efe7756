import subprocess
from pathlib import Path

import fixtures
from oslotest import base

from k8s_containerized_driver.rendering import assets


def links(name, address, *ports, protocol="TCP"):
    """The variables that kubelet gives a pod for a Service."""
    found = {f"{name}_SERVICE_HOST": address, f"{name}_PORT": f"tcp://{address}:{ports[0]}"}
    for port in ports:
        stem = f"{name}_PORT_{port}_{protocol}"
        found |= {
            stem: f"tcp://{address}:{port}",
            f"{stem}_ADDR": address,
            f"{stem}_PORT": str(port),
        }
    return found


API = links("KUBERNETES", "10.254.0.1", 443)
KEYSTONE = links("KEYSTONE_API", "10.254.0.5", 5000, 35357)
RIVAL = links("REGISTRY", "10.254.0.6", 5000, 443)


class ServiceProxy(base.BaseTestCase):
    def start(self, **variables):
        """The ports that haproxy would serve, each with where it leads; or the refusal."""
        home = Path(self.useFixture(fixtures.TempDir()).path)
        (home / "haproxy").write_text("#!/bin/sh\n")
        (home / "haproxy").chmod(0o755)
        environment = API | variables | {"PATH": str(home), "SERVICE_PROXY_CONFIG": f"{home}/cfg"}
        command = ["/bin/sh", "-c", assets.fragment("sidecar/service-proxy")]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if done.returncode:
            self.assertEqual((2, 1), (done.returncode, done.stderr.count("\n")), done.stderr)
            return done.stderr
        words = (home / "cfg").read_text().split("listen ")[1:]
        return {each.split()[2]: each.split()[5] for each in words}

    def test_each_tcp_port_is_served_but_the_apis(self):
        self.assertEqual(
            {"127.0.0.1:5000": "10.254.0.5:5000", "127.0.0.1:35357": "10.254.0.5:35357"},
            self.start(**KEYSTONE, **links("DNS", "10.254.0.9", 53, protocol="UDP")),
        )

    def test_two_on_one_port_are_named_with_the_way_out(self):
        said = self.start(**KEYSTONE, **RIVAL)
        for word in ("KEYSTONE_API", "REGISTRY", "5000", "SERVICE_PROXY_SERVICES"):
            self.assertIn(word, said)

    def test_the_variable_chooses_however_it_is_typed(self):
        for choice in ("keystone-api:5000,registry:443", " Registry:443 ,\r\nKEYSTONE_API:5000, "):
            self.assertEqual(
                {"127.0.0.1:5000": "10.254.0.5:5000", "127.0.0.1:443": "10.254.0.6:443"},
                self.start(**KEYSTONE, **RIVAL, SERVICE_PROXY_SERVICES=choice),
            )
        self.assertEqual(["127.0.0.1:443"], list(self.start(SERVICE_PROXY_SERVICES="kubernetes")))

    def test_a_service_that_the_pod_was_not_given_is_named(self):
        self.assertIn("GLANCE", self.start(**KEYSTONE, SERVICE_PROXY_SERVICES="glance"))
        self.assertIn("no Service", self.start())

    def test_a_value_is_never_run_or_written_into_the_config(self):
        decoy = {"NOTE": "a\nexport GHOST_PORT_1_TCP_ADDR=$(id) KEYSTONE_API_PORT_5000_TCP_ADDR=x"}
        self.assertEqual(self.start(**KEYSTONE), self.start(**KEYSTONE, **decoy))
        self.assertIn("no IPv4", self.start(A_PORT_1_TCP_ADDR="1.1.1.1\n bind :2"))
