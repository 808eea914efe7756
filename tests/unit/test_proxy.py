import json
import subprocess
from urllib.parse import quote, unquote, urlsplit

from hypothesis import given
from hypothesis import strategies as st
from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.rendering.node import host
from k8s_containerized_driver.spec import proxy
from tests.unit import samples
from tests.unit.fragment_base import FragmentTest


def variables(**fields):
    return host.proxy_variables(samples.spec(site=samples.site(proxy=proxy.of(fields))))


class Fields(base.BaseTestCase):
    def test_ordinary_spellings_give_one_url(self):
        for text in ("proxy.example:3128", " HTTP://Proxy.Example:3128/\r\n"):
            found = proxy.of({"https_proxy": text})
            self.assertEqual({"https_proxy": "http://proxy.example:3128"}, found.urls)

    def test_a_password_may_be_typed_raw_or_encoded(self):
        for login in ("me:p@ss$/#", "me:p%40ss%24%2F%23"):
            found = proxy.of({"http_proxy": f"http://{login}@p:1"})
            self.assertEqual("http://me:p%40ss%24%2F%23@p:1", found.urls["http_proxy"])
            self.assertNotIn("ss", repr(found))

    def test_no_proxy_may_be_typed_in_many_ways(self):
        found = proxy.of({"http_proxy": "p", "no_proxy": "*.A.org, 10.1.2.3/8;b:80 [::1],b:80,"})
        self.assertEqual((".a.org", "10.0.0.0/8", "b:80", "::1"), found.exceptions)

    def test_without_a_proxy_there_are_no_variables(self):
        for fields in ({}, {"http_proxy": " "}, {"http_proxy": "p", "no_proxy": "a,*"}):
            self.assertEqual("", variables(**fields))
        self.assertNotIn("http_proxy", variables(https_proxy="p").lower())

    def test_a_refusal_names_the_field_and_not_the_password(self):
        for name, text in (
            ("http_proxy", "socks5://me:hunter2@p"),
            ("https_proxy", "http://me:hunter2"),
            ("https_proxy", "http://p/path"),
            ("https_proxy", "http://me:hunter2@p:65536"),
            ("no_proxy", "me:hunter2@p"),
            ("no_proxy", "10.0.*"),
        ):
            message = str(self.assertRaises(Refused, proxy.of, {"http_proxy": "p", name: text}))
            self.assertIn(name, message)
            self.assertNotIn("hunter2", message)


class OnANode(FragmentTest):
    def environment(self, **fields):
        self.write(self.bundle / "proxy", variables(**fields))
        script = f"source {self.bundle}/fragments/lib/proxy.sh; use_proxy; env"
        said = subprocess.check_output(["env", "-i", "bash", "-c", script], text=True)
        return dict(line.split("=", 1) for line in said.splitlines())

    def test_no_proxy_is_complete(self):
        addresses = {"NODE_IP": "10.0.0.5", "API_ADDRESS": "192.0.2.9"}
        self.write(self.root / "state/node.json", json.dumps(addresses))
        found = self.environment(https_proxy="p", no_proxy="own")
        self.assertEqual(
            "own,localhost,127.0.0.1,::1,169.254.169.254,.svc,.cluster.local,"
            "10.0.0.0/24,10.100.0.0/16,10.254.0.0/16,10.0.0.5,192.0.2.9",
            found["no_proxy"],
        )
        self.assertEqual(found["no_proxy"], found["NO_PROXY"])

    @samples.seeded(15)
    @given(st.text(st.sampled_from("\"'\\\n %$`@:/#é;a"), min_size=1))
    def test_any_password_arrives_whole(self, password):
        found = self.environment(http_proxy=f"http://me:{quote(password)}@p:1")["http_proxy"]
        self.assertEqual(password, unquote(urlsplit(found).password))

    def test_a_step_that_quotes_the_proxy_shows_no_password(self):
        signal = self.run_steps(only='fail "cannot use http://me:hunter2@p"')
        self.assertIn("http://[hidden]@p", signal["reason"])
        self.assertNotIn("hunter2", self.done.stdout + self.done.stderr)

    def test_heat_is_called_directly_if_it_can_be(self):
        self.write(self.bundle / "proxy", variables(http_proxy="127.0.0.1:9").split("no_proxy")[0])
        self.assertEqual(0, self.command("wc_notify", "FAILURE", "a bad proxy").returncode)
