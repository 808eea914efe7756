"""The labels of etcd's backups, and the logins that they need."""

import dataclasses

from oslotest import base

from k8s_containerized_driver.errors import Refused
from k8s_containerized_driver.operations.support import logins
from k8s_containerized_driver.spec import backups
from tests.unit import samples

KEY = {"etcd_backup_s3_access_key": "key"}
SWIFT = samples.site(swift_url="https://swift.example/v1/AUTH_p")


def spec(url, labels=KEY, site=SWIFT):
    return samples.spec({"etcd_backup_url": url} | labels, site=site)


class Destination(base.BaseTestCase):
    def test_the_url_gives_the_store_the_bucket_and_the_prefix(self):
        own = f"{samples.spec().uuid}/"
        for url, wanted in (
            (" HTTPS://S3.example:8443/Bucket/ ", ("s3", "https://s3.example:8443/Bucket", own)),
            ("http://10.0.0.1/b/x/y", ("s3", "http://10.0.0.1/b", f"x/y/{own}")),
            ("Swift://Backups/x", ("swift", f"{SWIFT.swift_url}/Backups", f"x/{own}")),
        ):
            self.assertEqual(wanted, dataclasses.astuple(backups.destination(spec(url)))[:3])

    def test_what_cannot_work_is_refused_and_no_password_is_shown(self):
        for arguments, cause in (
            (["s3://bucket"], "https://HOST/BUCKET"),
            (["https://s3.example"], "https://HOST/BUCKET"),
            (["https://s3.example/b/../c"], "https://HOST/BUCKET"),
            (["https://key:hunter2@s3.example/b"], "no login"),
            (["https://s3.example/b", {}], "give etcd_backup_s3_access_key"),
            (["swift://b", {"etcd_snapshot_hours": "0"}], "needs a schedule"),
            (["swift://b", {}, samples.site()], "catalog has none"),
        ):
            error = self.assertRaises(Refused, lambda a=arguments: backups.destination(spec(*a)))
            self.assertIn(cause, str(error))
            self.assertNotIn("hunter2", str(error))

    def test_an_upgrade_makes_a_login_only_for_another_store_or_key(self):
        s3, swift, off = (
            spec("http://a/b").labels,
            spec("swift://b", {}).labels,
            samples.spec().labels,
        )
        other_key = spec("http://a/b", {"etcd_backup_s3_access_key": "other"}).labels
        for before, after in ((off, s3), (s3, swift), (s3, other_key)):
            self.assertEqual({logins.BACKUPS}, logins.added_uses(before, after))
        for before, after in ((s3, off), (s3, spec("http://a/c").labels), (swift, swift)):
            self.assertEqual(set(), logins.added_uses(before, after))
