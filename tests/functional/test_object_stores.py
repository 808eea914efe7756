"""The real etcd-backup against real object stores, without a cluster.

A master is a scratch directory, in which etcd-snapshot and the Kubernetes API are fakes.
"""

import base64
import calendar
import fcntl
import hashlib
import hmac
import http.server
import json
import os
import shutil
import socket
import ssl
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import fixtures
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from keystoneclient.v3 import client
from oslotest import base

from k8s_containerized_driver.rendering.node import fragments
from lab import accounts, layout, object_stores
from tests.functional import harness

FATAL = 70
HOUR = 3600
PREFIX = "some/path.d/0123-abcd/"
# It is longer than a block of SHA-256, and has characters that are special to bash, curl and JSON.
SECRET = "s3cret \"'\\$(id)`:/+=%41&#;*{}[]" + "x" * 50
MASTERS = ("10.0.0.1", "10.0.0.2")
ANNOTATION = "k8s-containerized/backup"
FAKE_KUBERNETES = """
kube() { cat "$STATE/Node"; }
patch_node() { echo "$2" | tee "$STATE/Node" >>"$STATE/patches"; }
"""
FAKE_SNAPSHOT = """#!/bin/sh
cp {root}/etcd.db {root}/var/lib/etcd-snapshots/manual.db
echo {root}/var/lib/etcd-snapshots/manual.db
"""


def name_at(seconds_ago):
    return time.strftime(f"{PREFIX}%Y%m%dT%H%M%SZ.db.enc", time.gmtime(time.time() - seconds_ago))


def time_of(name):
    return calendar.timegm(time.strptime(name, f"{PREFIX}%Y%m%dT%H%M%SZ.db.enc"))


def seconds_of(text):
    return calendar.timegm(time.strptime(text, "%Y-%m-%dT%H:%M:%SZ"))


class Master:
    def __init__(self, root, address, backup, login):
        self.root, self.state = root, root / "state"
        self.bundle, self.snapshots = self.state / "bundle", root / "var/lib/etcd-snapshots"
        self.login = root / "etc/kubernetes/backup/login.json"
        for name, text in fragments.gather(["bin/etcd-backup"]).items():
            moved = text
            for directory in ("/etc/kubernetes/", "/var/lib/etcd", "/run/"):
                moved = moved.replace(f"={directory}", f"={root}{directory}")
            self.write(self.bundle / name, moved)
        self.write(self.bundle / "fragments/lib/kubernetes.sh", FAKE_KUBERNETES)
        self.write(self.bundle / "fragments/bin/etcd-snapshot", FAKE_SNAPSHOT.format(root=root))
        (root / "run").mkdir()
        # On a developer's machine the real one can take seconds.
        self.before("sync", "exit")
        addresses = {f"MASTER_{index}": each for index, each in enumerate(MASTERS)}
        node = {"NODE_NAME": "master", "NODE_IP": address, **addresses}
        self.write(self.state / "node.json", json.dumps(node))
        self.write(self.state / "Node", "{}")
        self.write(self.state / "patches", "")
        self.write(self.login, json.dumps(login))
        self.settings = {"snapshot_hours": 6, "snapshot_count": 3, "verify_ca": True}
        self.set(keystone_url=f"{layout.KEYSTONE}/v3", backup=backup)
        self.set_keys(b"1" * 32)
        self.data = os.urandom(200_000)
        (root / "etcd.db").write_bytes(self.data)

    def write(self, path, text):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)

    def before(self, program, script):
        """Runs a line of shell before each call of the program."""
        wrapper = f'#!/bin/sh\n{script}\nexec {shutil.which(program)} "$@"\n'
        self.write(self.root / "fakes" / program, wrapper)

    def set(self, **settings):
        self.settings |= settings
        self.write(self.bundle / "settings.json", json.dumps(self.settings, indent=1))

    def set_backup(self, **settings):
        self.set(backup=self.settings["backup"] | settings)

    def set_keys(self, *secrets):
        keys = [{"name": each.hex(), "secret": base64.b64encode(each).decode()} for each in secrets]
        providers = [{"secretbox": {"keys": keys}}, {"identity": {}}]
        config = json.dumps({"resources": [{"providers": providers}]})
        self.write(self.root / "etc/kubernetes/kube-apiserver/encryption.json", config)

    def age_record(self, seconds):
        """Moves the times that the master remembers into the past."""
        path = self.state / "backup.json"
        record = json.loads(path.read_text())
        times = {key: value - seconds for key, value in record.items() if isinstance(value, int)}
        path.write_text(json.dumps(record | times))

    def attempt(self, *arguments):
        path = f"{self.root}/fakes:{os.environ['PATH']}"
        command = self.bundle / "fragments/bin/etcd-backup"
        return harness.attempt(command, *arguments, env={"PATH": path}, timeout=60)

    def run(self, *arguments):
        done = self.attempt(*arguments)
        assert (done.returncode, done.stderr) == (0, ""), done
        return done.stdout.strip()

    def report(self):
        text = json.loads((self.state / "Node").read_text())["metadata"]["annotations"][ANNOTATION]
        return text and json.loads(text)

    def patch_count(self):
        return len((self.state / "patches").read_text().splitlines())


class StoreTest(base.BaseTestCase):
    """A subclass's `new_store` returns a new bucket, the setting `backup` and the login."""

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        if "LAB_REGISTRY" not in os.environ:
            raise harness.cannot_run("These tests need the lab: run them with tools/test.")

    def setUp(self):
        super().setUp()
        self.store, self.backup, self.login = self.new_store()
        self.master = self.new_master()

    def new_master(self, address=MASTERS[0]):
        root = Path(self.useFixture(fixtures.TempDir()).path)
        backup = {"bucket_url": self.store.url, "prefix": PREFIX} | self.backup
        return Master(root, address, backup, self.login)

    def create_store(self):
        """Creates the store, if etcd-backup would otherwise do so."""

    def closed_url(self):
        """Returns a URL that refuses connections."""
        reserved = self.enterContext(socket.socket())
        reserved.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{reserved.getsockname()[1]}/backups"

    def assert_fails(self, status, message, *arguments):
        done = self.master.attempt(*arguments)
        self.assertEqual((status, ""), (done.returncode, done.stdout), done.stderr)
        self.assertRegex(done.stderr, rf"\Aerror: .*{message}.*\n\Z")
        self.assertNotIn("s3cret", done.stderr)


class EveryStore:
    def test_a_fresh_master_fetches_the_newest_backup(self):
        name = self.master.run("save")
        self.assertEqual([name], self.store.names())
        self.assertNotIn(self.master.data[:32], self.store.read(name))
        self.assertEqual([], list(self.master.snapshots.iterdir()))
        self.store.write(name_at(HOUR), b"older")

        fresh = self.new_master()
        path = Path(fresh.run("fetch"))
        self.assertEqual(f"backup-{name.removeprefix(PREFIX).removesuffix('.enc')}", path.name)
        self.assertEqual([path], list(fresh.snapshots.iterdir()))
        self.assertEqual(self.master.data, path.read_bytes())
        self.assertEqual(0o600, path.stat().st_mode & 0o777)

    def test_save_deletes_only_the_oldest_of_its_own_backups(self):
        self.create_store()
        old = [name_at(hours * HOUR) for hours in (4, 3, 2, 1)]
        stem = old[0].removeprefix(PREFIX)
        others = [f"{old[0]}.copy", f"{PREFIX}a&b", f"{PREFIX}kept/{stem}", f"other/{stem}"]
        for name in old + others:
            self.store.write(name, b"")
        name = self.master.run("save")
        self.assertEqual([*old[2:], name], self.master.run("list").split())
        for other in others:
            self.store.read(other)

    def test_a_missing_backup_is_final(self):
        self.assertEqual("", self.master.run("list"))
        self.assert_fails(FATAL, "there are no backups", "fetch")
        self.assert_fails(FATAL, "answered 404", "fetch", name_at(0))

    def test_a_wrong_secret_is_final(self):
        self.master.login.write_text(json.dumps(self.login | {"secret": SECRET + "!"}))
        self.assert_fails(FATAL, "answered 40[13]", "fetch")

    def test_a_store_that_is_down_can_be_tried_again(self):
        self.master.set_backup(bucket_url=self.closed_url())
        self.assert_fails(1, "the call to .* failed: .*connect", "fetch")

    def test_no_secret_is_on_a_command_line(self):
        log = self.master.root / "commands"
        for program in ("curl", "openssl", "jq", "base64", "sed"):
            self.master.before(program, f'echo "$*" >>{log}')
        self.master.run("fetch", self.master.run("save"))
        commands = log.read_text().replace(self.store.url, "")
        self.assertIn("--upload-file", commands)
        # The pattern matches every key, in hex or in base64, and Keystone's tokens.
        self.assertNotRegex(commands, rf"s3cret|{self.login['id']}|\w{{40}}")


class S3Test(StoreTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        server = object_stores.s3(layout.CLOUD_ADDRESS, region="lab-1", secret_key=SECRET)
        cls.first = cls.enterClassContext(server)

    def new_store(self):
        first = self.first
        url = f"{first.url}-{uuid.uuid4()}"
        bucket = object_stores.Bucket(url, first.access_key, first.secret_key, first.region)
        bucket.call("PUT")
        login = {"id": bucket.access_key, "secret": bucket.secret_key}
        return bucket, {"store": "s3", "region": bucket.region, "login": "login.json"}, login


class S3(EveryStore, S3Test):
    def test_a_missing_bucket_is_named(self):
        self.store.call("DELETE")
        self.assert_fails(FATAL, f"bucket {self.store.url} does not exist", "save")

    def test_a_wrong_region_is_named(self):
        self.master.set_backup(region="lab-2")
        self.assert_fails(FATAL, "region lab-2", "list")

    @harness.slow
    def test_a_list_has_every_page(self):
        names = [name_at(hours * HOUR) for hours in range(1001, 0, -1)]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda name: self.store.write(name, b""), names))
        self.assertEqual(names, self.master.run("list").split())


class Swift(EveryStore, StoreTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        server = object_stores.swift(layout.CLOUD_ADDRESS, accounts.CLOUD.login(), page_size=3)
        cls.swift = cls.enterClassContext(server)
        keystone = client.Client(session=accounts.session(), interface="public")
        credentials = keystone.application_credentials
        cls.credential = credentials.create(f"backups-{uuid.uuid4()}", secret=SECRET[:70])
        cls.addClassCleanup(credentials.delete, cls.credential.id)

    def new_store(self):
        container = self.swift.container(str(uuid.uuid4()), accounts.session())
        login = {"id": self.credential.id, "secret": self.credential.secret}
        return container, {"store": "swift", "region": "us-east-1", "login": "login.json"}, login

    def create_store(self):
        self.store.call("PUT")

    def test_another_projects_account_is_final(self):
        foreign = self.swift.container("backups", accounts.session(accounts.LARGE))
        self.master.set_backup(bucket_url=foreign.url)
        self.assert_fails(FATAL, "answered 403", "save")


class Encryption(S3Test):
    def test_a_backup_has_format_1_and_the_current_key(self):
        def derive(purpose):
            return hmac.digest(b"1" * 32, b"k8s-containerized-backup 1 " + purpose, "sha256")

        self.master.set_keys(b"1" * 32, b"0" * 32)
        name = self.master.run("save")
        content = self.store.read(name)
        signed = name.removeprefix(PREFIX)[:16].encode() + b"\n" + content[:-64]
        tag = hmac.digest(derive(b"authenticate"), signed, "sha256")
        self.assertEqual(tag.hex(), content[-64:].decode())
        line, _, body = content[:-64].partition(b"\n")
        self.assertEqual(f"k8s-containerized-backup 1 {derive(b'id').hex()[:16]}", line.decode())
        self.assertEqual(b"Salted__", body[:8])
        key = hashlib.pbkdf2_hmac("sha256", derive(b"encrypt").hex().encode(), body[8:16], 1, 48)
        cipher = Cipher(algorithms.AES(key[:32]), modes.CTR(key[32:]))
        self.assertEqual(self.master.data, cipher.decryptor().update(body[16:]))

    def test_a_changed_backup_is_refused(self):
        name = self.master.run("save")
        good = self.store.read(name)
        flipped = good[:1000] + bytes([good[1000] ^ 1]) + good[1001:]
        for content in (flipped, good[:-1], good + b"\n", bytes(100), b""):
            self.store.write(name, content)
            self.assert_fails(FATAL, "is damaged", "fetch", name)
        self.store.write(name, good.replace(b" 1 ", b" 2 ", 1))
        self.assert_fails(FATAL, "has format 2", "fetch", name)
        self.store.write(name_at(-60), good)
        self.assert_fails(FATAL, "is damaged", "fetch")
        self.assertEqual([], list(self.master.snapshots.iterdir()))

    def test_an_older_key_opens_its_backups_while_it_is_listed(self):
        name = self.master.run("save")
        self.master.set_keys(b"2" * 32, b"1" * 32)
        path = self.master.run("fetch", name.removeprefix(PREFIX))
        self.assertEqual(self.master.data, Path(path).read_bytes())
        self.master.set_keys(b"2" * 32)
        self.assert_fails(FATAL, "a key that is not in", "fetch")


class Schedule(S3Test):
    def test_the_first_backup_is_at_once_and_then_the_store_is_left_alone(self):
        name = self.master.run("scheduled")
        report = self.master.report()
        self.assertEqual(time_of(name), seconds_of(report["last"]))
        self.assertEqual(time_of(name) + 7 * HOUR, seconds_of(report["overdue_at"]))
        self.assertEqual("", report["error"])

        self.master.before("curl", "exit 1")
        self.assertEqual("", self.master.run("scheduled"))
        self.assertEqual(1, self.master.patch_count())
        (self.master.state / "Node").write_text("{}")
        self.master.run("scheduled")
        self.assertEqual(report, self.master.report())

    def test_only_one_master_saves_a_backup_that_is_due(self):
        self.store.write(name_at(6 * HOUR + 10), b"")
        second = self.new_master(MASTERS[1])
        self.assertEqual("", second.run("scheduled"))
        self.assertNotEqual("", self.master.run("scheduled"))
        second.age_record(HOUR)
        self.assertEqual("", second.run("scheduled"))
        self.assertEqual(self.master.report(), second.report())

    def test_a_backup_from_the_future_neither_stops_nor_displaces_a_new_one(self):
        self.store.write(name_at(-100 * HOUR), b"")
        self.master.set(snapshot_count=1)
        name = self.master.run("scheduled")
        self.assertEqual([name], self.store.names())

    def test_a_backup_from_the_future_is_not_taken_for_the_newest(self):
        self.store.write(name_at(-100 * HOUR), b"")
        time = self.master.run("save").rpartition("/")[2].partition(".")[0]
        self.assertIn(time, self.master.run("fetch"))

    def test_new_settings_take_a_backup_at_once(self):
        self.master.run("scheduled")
        self.master.set_backup(prefix="moved/")
        self.assertRegex(self.master.run("scheduled"), "^moved/")

    def test_an_error_is_reported_and_tried_again_after_some_minutes(self):
        self.store.call("DELETE")
        self.assert_fails(FATAL, "does not exist", "scheduled")
        report = self.master.report()
        self.assertIsNone(report["last"])
        self.assertAlmostEqual(time.time() + 900, seconds_of(report["overdue_at"]), delta=30)
        error = f"The bucket {self.store.url} does not exist, so create it."
        self.assertEqual(error, report["error"])

        self.store.call("PUT")
        self.assertEqual("", self.master.run("scheduled"))
        self.assertEqual(report, self.master.report())
        self.master.age_record(300)
        self.assertNotEqual("", self.master.run("scheduled"))
        self.assertEqual("", self.master.report()["error"])

    def test_a_late_login_is_used_as_soon_as_it_arrives(self):
        self.master.login.unlink()
        self.assert_fails(1, "login has not arrived", "scheduled")
        self.master.login.write_text(json.dumps(self.login))
        self.assertNotEqual("", self.master.run("scheduled"))

    def test_a_failed_upload_deletes_nothing(self):
        old = [name_at(hours * HOUR) for hours in (11, 10, 9, 8, 7)]
        for name in old:
            self.store.write(name, b"")
        # The store then refuses the upload, because it does not match its signed hash.
        self.master.before("curl", f"truncate -cs 9 {self.master.snapshots}/.backup/backup")
        self.assert_fails(FATAL, "answered 400 .* upload", "scheduled")
        self.assertEqual(old, self.store.names())
        self.assertEqual(time_of(old[-1]), seconds_of(self.master.report()["last"]))
        self.assertEqual([], list(self.master.snapshots.iterdir()))

    def test_a_killed_run_is_reported_and_cleaned_up(self):
        self.master.before("rm", "case $1 in */snapshot) kill -KILL $PPID; exit; esac")
        self.assertEqual(-9, self.master.attempt("scheduled").returncode)
        (self.master.root / "fakes/rm").unlink()
        self.master.run("scheduled")
        self.assertEqual("The last backup was interrupted.", self.master.report()["error"])
        self.master.age_record(300)
        self.assertNotEqual("", self.master.run("scheduled"))
        self.assertEqual([], list(self.master.snapshots.iterdir()))

    def test_turning_backups_off_removes_the_annotation_once(self):
        self.master.run("save")
        self.master.set(backup=None)
        for _ in range(2):
            self.master.run("scheduled")
        self.assertIsNone(self.master.report())
        self.assertEqual(2, self.master.patch_count())
        self.assert_fails(FATAL, "no object store", "save")

    def test_a_scheduled_run_gives_way_to_another_run(self):
        with (self.master.root / "run/k8s-containerized-backup.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self.master.run("scheduled")
        self.assertEqual([], self.store.names())


class Unavailable(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(503)

    def log_message(self, *_):
        pass


class Route(S3Test):
    def test_an_unknown_ca_is_refused_unless_verify_ca_is_off(self):
        pem = self.master.root / "server.pem"
        request = ("req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=127.0.0.1")
        pem.write_text(harness.run("openssl", *request, "-keyout", "-"))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(pem)
        server = self.enterContext(http.server.HTTPServer(("127.0.0.1", 0), Unavailable))
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.shutdown)

        self.master.set_backup(bucket_url=f"https://127.0.0.1:{server.server_port}/backups")
        self.assert_fails(1, "certificate", "list")
        self.master.set(verify_ca=False)
        self.assert_fails(1, "answered 503", "list")

    def use_proxy(self, url):
        self.master.write(self.master.bundle / "proxy", f"http_proxy={url}\nno_proxy=localhost\n")

    def test_a_store_with_a_direct_route_needs_no_proxy(self):
        self.use_proxy(self.closed_url())
        self.master.run("list")

    def test_a_store_without_a_direct_route_is_reached_through_the_proxy(self):
        user, password = layout.PROXY_LOGIN
        self.use_proxy(f"http://{user}:{quote(password)}@{layout.PROXY}")
        # The test of the direct route runs under `timeout`. Without the proxy, curl then fails too.
        self.master.before("timeout", "exit 124")
        self.master.before("curl", '[ "$http_proxy" ] || exit 1')
        self.master.run("save")
        self.assertEqual(self.master.data, Path(self.master.run("fetch")).read_bytes())
