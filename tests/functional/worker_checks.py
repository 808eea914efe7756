"""A worker holds nothing worth more than that worker. Mixed into the tests of a booted cluster."""

import base64
import json
import re

import requests
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID
from keystoneauth1 import session
from keystoneauth1.identity import v3

from lab import catalog, layout
from tests.functional import harness as h

PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----.*?-----END [A-Z ]*-----", re.DOTALL)
CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)
CSRS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"


def user_data(server):
    text = h.run(h.LAB, "user-data", server)
    return dict(re.findall(r"==> (.*?) <==\n(.*?)(?=^==> |\Z)", text, re.DOTALL | re.MULTILINE))


class WorkerChecks:
    def masters_secrets(self):
        """A telling piece of each."""
        keys = "cat /etc/kubernetes/ca/*.key /etc/kubernetes/kube-apiserver/service-account.key"
        pieces = [key.splitlines()[-3] for key in PRIVATE_KEY.findall(h.on(self.master, keys))]
        self.assertEqual(4, len(set(pieces)))
        encryption = json.loads(
            h.on(self.master, "cat /etc/kubernetes/kube-apiserver/encryption.json")
        )
        pieces.append(encryption["resources"][0]["providers"][0]["secretbox"]["keys"][0]["secret"])
        return [*pieces, self.heat_login(self.master)["password"]]

    def heat_login(self, server):
        return json.loads(user_data(server)["cfn-init-data"])["os-collect-config"]["heat"]

    def test_20_the_search_finds_the_secrets_where_they_belong(self):
        given = "".join(user_data(self.master).values())
        self.assertHolds(given, *self.masters_secrets())

    def test_21_a_workers_user_data_has_only_its_own_key_and_login(self):
        parts = user_data(self.worker)
        given = "".join(parts.values())
        for secret in (*self.masters_secrets(), layout.PASSWORD, "gAAAAA"):
            self.assertNotIn(secret, given)
        with_keys = [
            name.rpartition("/")[2] for name, text in parts.items() if PRIVATE_KEY.search(text)
        ]
        self.assertEqual(["join.pem"], with_keys)
        self.assertNotIn(self.heat_login(self.workers[1])["password"], given)

    def test_22_a_workers_disk_has_only_its_own_keys(self):
        secrets = "\n".join([*self.masters_secrets(), layout.PASSWORD])
        places = "/etc /home /opt /root /run /tmp /usr/local /var"
        search = f"grep -r -l -s -D skip -F -f - {places} || true"
        self.assertEqual("", h.on(self.worker, search, input=secrets))
        holders = h.on(
            self.worker, f"grep -r -l -s -I -D skip -e '^-----BEGIN.*PRIVATE KEY' {places} || true"
        )
        self.assertEqual(
            {"/var/lib/kubelet/pki"}, {path.rpartition("/")[0] for path in holders.split()}
        )

    def test_23_keys_and_logins_are_for_root_alone(self):
        for node in (self.master, self.worker):
            search = 'grep -r -l -s -I -D skip -E \'^-----BEGIN.*PRIVATE KEY|"password"|"secret"\''
            as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups"
            places = (
                "/etc/kubernetes /var/lib/cloud /var/lib/heat-cfntools /var/lib/k8s-containerized"
            )
            self.assertEqual("", h.on(node, f"{as_nobody} {search} {places} || true"))

    def test_24_no_stack_output_holds_a_secret(self):
        stacks = h.heat("stacks?show_nested=true")["stacks"]
        shown = [
            h.heat(f"stacks/{s['stack_name']}/{s['id']}")["stack"].get("outputs") for s in stacks
        ]
        text = json.dumps(shown)
        self.assertIn(self.worker, text)
        for secret in (*self.masters_secrets(), "PRIVATE KEY", "H4sI", "password", "gAAAAA"):
            self.assertNotIn(secret, text)

    def test_25_a_workers_heat_user_reads_nothing_of_a_masters_or_the_projects(self):
        own, masters = self.heat_login(self.worker), self.heat_login(self.master)
        login = {name: own[name] for name in ("auth_url", "user_id", "password", "project_id")}
        client = session.Session(v3.Password(**login))

        def status(path):
            return client.get(
                f"{layout.HEAT}/v1/{own['project_id']}/{path}", raise_exc=False
            ).status_code

        resource = f"stacks/{own['stack_id']}/resources/{own['resource_name']}"
        self.assertEqual(200, status(f"{resource}/metadata"))
        root = self.cluster.show()["stack_id"]
        for path in ("/resources", "/events", "/template", "/files"):
            self.assertEqual(
                403, status(f"stacks/{self.worker.rpartition('-node-')[0]}/{root}{path}"), path
            )
        for path in ("", "/template", "/files", "/environment", "/resources/kube-master/metadata"):
            self.assertEqual(403, status(f"stacks/{masters['stack_id']}{path}"), path)
        servers = client.get(f"{catalog.api('nova')}/servers", raise_exc=False)
        self.assertEqual(403, servers.status_code)

    def test_26_a_join_certificate_obtains_its_own_identity_and_no_other(self):
        parts = user_data(self.worker)
        join, authority = layout.RUN / "join.pem", layout.RUN / "ca.crt"
        join.write_text(next(text for name, text in parts.items() if name.endswith("join.pem")))
        authority.write_text(next(text for name, text in parts.items() if name.endswith("/ca.crt")))
        certificate = x509.load_pem_x509_certificate(
            CERTIFICATE.search(join.read_text())[0].encode()
        )
        lifetime = certificate.not_valid_after_utc - certificate.not_valid_before_utc
        self.assertLessEqual(lifetime.total_seconds(), 30 * 60)

        def call(method, path, **options):
            url = self.shown["api_address"] + path
            return requests.request(
                method, url, cert=str(join), verify=str(authority), timeout=20, **options
            )

        def ask(name, group="system:nodes", signer="kube-apiserver-client-kubelet"):
            subject = {NameOID.ORGANIZATION_NAME: group, NameOID.COMMON_NAME: name}
            request = x509.CertificateSigningRequestBuilder(
                x509.Name([x509.NameAttribute(*pair) for pair in subject.items()])
            ).sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
            spec = {
                "request": base64.b64encode(
                    request.public_bytes(serialization.Encoding.PEM)
                ).decode(),
                "signerName": f"kubernetes.io/{signer}",
                "usages": ["digital signature", "client auth"],
            }
            answer = call("POST", CSRS, json={"metadata": {"generateName": "test-"}, "spec": spec})
            return answer.json()["metadata"].get("name")

        def granted(name):
            return name and call("GET", f"{CSRS}/{name}").json()["status"].get("certificate")

        others = [
            ask(f"system:node:{self.master}"),
            ask(f"system:node:{self.workers[1]}"),
            ask(f"system:node:{self.master}", signer="kube-apiserver-client"),
            ask(f"system:node:{self.worker}", group="system:masters"),
        ]
        # Asked for last, so the others have been looked at by the time that it is granted.
        own = ask(f"system:node:{self.worker}")
        h.eventually("the worker's own certificate", lambda: granted(own), 30)
        self.assertEqual([], [name for name in others if granted(name)])

        patch = {"headers": {"Content-Type": "application/merge-patch+json"}}
        patch["json"] = {"metadata": {"labels": {"a": "b"}}}
        self.assertEqual(403, call("PATCH", f"/api/v1/nodes/{self.master}", **patch).status_code)
        self.assertEqual(403, call("GET", "/api/v1/namespaces/kube-system/secrets").status_code)

    def test_27_a_serving_certificate_is_only_for_a_nodes_own_name_and_address(self):
        own, master = (h.address(self.cluster.servers()[n]) for n in (self.worker, self.master))
        wanted = {
            "master": f"DNS:{self.worker},IP:{master}",
            "service": f"DNS:kubernetes,IP:{own}",
            "more": f"DNS:{self.worker},IP:{own},IP:127.0.0.1",
            "own": f"DNS:{self.worker},IP:{own}",
        }
        for name, names in wanted.items():
            request = h.run(
                *("openssl", "req", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"),
                *("-nodes", "-keyout", layout.RUN / "serving.key"),
                *("-subj", f"/O=system:nodes/CN=system:node:{self.worker}"),
                *("-addext", f"subjectAltName={names}"),
            )
            spec = {
                "request": base64.b64encode(request.encode()).decode(),
                "signerName": "kubernetes.io/kubelet-serving",
                "usages": ["digital signature", "server auth"],
            }
            as_worker = (f"--as=system:node:{self.worker}", "--as-group=system:nodes")
            body = json.dumps({"metadata": {"name": f"serving-{name}"}, "spec": spec})
            self.cluster.kubectl("create", f"--raw={CSRS}", "-f-", *as_worker, input=body)

        def granted():
            found = {name: self.cluster.objects("csr", f"serving-{name}") for name in wanted}
            return [name for name, each in found.items() if each["status"].get("certificate")]

        self.assertEqual(["own"], h.eventually("the last to be granted", granted, 30))
