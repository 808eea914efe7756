"""A cluster that has lost all its masters comes back from a backup in object storage."""

import json

from lab import accounts, catalog, layout, object_stores
from lab.build import images
from tests.functional import cloud_logins, operator
from tests.functional import harness as h
from tests.functional.rotation_checks import Rotation, secret
from tests.functional.traffic import Traffic


class RecoveryTest(h.LabTest):
    @classmethod
    def start_traffic(cls):
        cls.cluster.expect("CREATE_COMPLETE")
        cls.traffic = Traffic(cls.cluster)
        cls.addClassCleanup(cls.traffic.stop)

    def wait_for_a_backup(self, store):
        def shown():
            return "the last was at" in self.cluster.show()["health_status_reason"].get(
                "backup", ""
            )

        h.eventually("health to show a backup", shown, 240)
        self.assertNotIn(b"/registry/", store.read(store.names()[0]))

    def back_up(self):
        """Return the writes that the backup must hold."""
        acknowledged = set(self.traffic.acknowledged)
        h.on(self.cluster.masters[0], "etcd-backup save")
        return acknowledged

    def check_recovery(self, acknowledged):
        cluster, count = self.cluster, len(self.cluster.masters)
        workers = {name: each["id"] for name, each in cluster.servers("-node-").items()}
        for server in cluster.servers("-master-").values():
            h.session().delete(f"{catalog.api('nova')}/servers/{server['id']}")
        h.eventually("Nova to delete the servers", lambda: not cluster.masters)
        cluster.resize(count, group="default-master", expect=None)
        cluster.expect("UPDATE_COMPLETE", 1200)
        self.assertEqual(count, len(cluster.masters))
        self.assertLessEqual(workers.items(), cluster.server_ids().items())
        self.assertEqual(list(cluster.servers()), sorted(cluster.nodes()))
        self.assertEqual("sesame", secret(cluster, "kept", "word"))
        self.traffic.check_served()
        self.assertEqual(set(), self.traffic.lost_writes(acknowledged))
        self.assertEqual([], self.traffic.failed_calls())
        cluster.expect_health("HEALTHY")


@h.slow
class FromS3(RecoveryTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.bucket = cls.enterClassContext(object_stores.s3(layout.CLOUD_ADDRESS))
        blob = json.dumps({"access": cls.bucket.access_key, "secret": cls.bucket.secret_key})
        h.openstack("credential", "create", "--type=s3", h.session().get_user_id(), blob)
        labels = (
            f"--labels=octavia_enabled=false,etcd_backup_url={cls.bucket.url}/clusters,"
            f"etcd_backup_s3_access_key={cls.bucket.access_key}"
        )
        masters = ("--master-count=3", "--master-lb-enabled")
        cls.before = h.inventory()
        cls.cluster = cls.create("recovered", "k8s", *masters, "--merge-labels", labels)
        cls.start_traffic()

    def test_1_an_encrypted_backup_is_made_unasked(self):
        self.wait_for_a_backup(self.bucket)

    def test_2_three_deleted_masters_come_back(self):
        self.cluster.kubectl("create", "secret", "generic", "kept", "--from-literal=word=sesame")
        self.check_recovery(self.back_up())

    def test_3_it_is_deleted_whole_and_its_backups_stay(self):
        self.traffic.stop()
        self.cluster.delete()
        self.assertEqual(self.before, h.inventory())
        self.assertIn(self.cluster.uuid, self.bucket.names()[0])


@h.slow
class FromSwift(RecoveryTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        h.need("octavia")
        login = accounts.CLOUD.login()
        swift = cls.enterClassContext(object_stores.swift(layout.CLOUD_ADDRESS, login))
        keystone = operator.keystone()
        service = keystone.services.create("swift", type="object-store")
        cls.addClassCleanup(keystone.services.delete, service)
        keystone.endpoints.create(service, swift.endpoint, "public", layout.REGION)
        cls.container = swift.container("backups", h.session())
        cls.cluster = cls.create("swift", "k8s", "--master-lb-enabled")
        cls.start_traffic()

    def test_1_an_upgrade_turns_backups_on(self):
        labels = f"--labels=kube_tag={images.KUBE_TAG},etcd_backup_url=swift://backups"
        self.cluster.upgrade(h.template(labels, "--network-driver=flannel", image="node"))
        self.wait_for_a_backup(self.container)

    def test_2_a_backup_from_before_a_rotation_brings_the_master_back(self):
        rotation = Rotation(self.cluster, self.traffic)
        acknowledged = self.back_up()
        rotation.start()
        self.cluster.expect("UPDATE_COMPLETE")
        rotation.check(self)
        self.check_recovery(acknowledged)

    def test_3_its_login_goes_with_the_cluster(self):
        self.traffic.stop()
        self.cluster.delete()
        self.assertEqual([], cloud_logins.left_in_keystone(self.cluster))
