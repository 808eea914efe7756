"""system-container with an image that brings its own /exports. Mixed into a cluster's tests."""

import json
import shlex

from lab import layout
from lab.build import image_contents, oci
from tests.functional import harness as h

AWKWARD = 'a "quoted" \\ $HOME `id` 100% é'
UNIT = """\
[Service]
ExecStart=$EXEC_START
ExecStop=$EXEC_STOP
ExecStopPost=$EXEC_STOPPOST
WorkingDirectory=$DESTDIR
Restart=on-failure
[Install]
WantedBy=multi-user.target
"""


def publish(tag, script=None, **defaults):
    """An image that writes what it was told to /run/hello/said, and stays."""
    stay = 'echo "$$VERSION|$$GREETING|$$COLOUR" >/out/said; trap exit TERM; sleep infinity & wait'
    config = {
        "ociVersion": "1.0.0",
        "root": {"path": "rootfs", "readonly": True},
        "process": {
            "args": ["/bin/sh", "-c", script or stay],
            "env": ["PATH=/bin", f"VERSION={tag}", "GREETING=$GREETING", "COLOUR=${COLOUR}"],
            "cwd": "/",
        },
        "mounts": [
            {"destination": "/proc", "type": "proc", "source": "proc"},
            {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
            {
                "destination": "/out",
                "type": "bind",
                "source": "$RUN_DIRECTORY/$NAME",
                "options": ["bind"],
            },
        ],
        "linux": {"namespaces": [{"type": "mount"}, {"type": "pid"}]},
    }
    manifest = {
        "version": "1.0",
        "defaultValues": {"GREETING": "hello", "COLOUR": "red", **defaults},
        "installedFilesTemplate": ["/etc/hello/config"],
        "renameFiles": {"/etc/hello/config": "/etc/hello/$NAME.conf"},
    }
    files = {
        "/exports/config.json.template": json.dumps(config),
        "/exports/manifest.json": json.dumps(manifest),
        "/exports/service.template": UNIT,
        "/exports/hostfs/etc/hello/config": f"{tag} $COLOUR\n",
        "/exports/hostfs/etc/hello/notes": f"notes of {tag}\n",
    }
    reference = f"{layout.REGISTRY}/hello:{tag}"
    oci.push(reference, image_contents.busybox(files))
    return reference


class ExportsChecks:
    def container(self, *arguments, call=h.run):
        return h.on(self.worker, shlex.join(["system-container", *arguments]), call)

    def hello(self):
        return next(c for c in json.loads(self.container("list", "--json")) if c["name"] == "hello")

    def assertRuns(self, said, slot):
        h.eventually(said, lambda: h.on(self.worker, "cat /run/hello/said") == said, 15)
        self.assertEqual(("running", slot), (self.hello()["state"], self.hello()["slot"]))

    def test_40_install(self):
        self.container("install", "--set", f"GREETING={AWKWARD}", publish("1"))
        self.assertEqual("stopped", self.hello()["state"])
        h.on(self.worker, "systemctl is-enabled hello && systemctl start hello")
        self.assertRuns(f"1|{AWKWARD}|red", "hello.0")
        self.assertEqual("1 red", h.on(self.worker, "cat /etc/hello/hello.conf"))

    def test_41_update_keeps_set_values_and_edits_but_takes_new_defaults(self):
        h.on(self.worker, "echo mine >/etc/hello/notes")
        self.container("update", f"--rebase={publish('2', COLOUR='blue')}", "hello")
        self.assertRuns(f"2|{AWKWARD}|blue", "hello.1")
        self.assertEqual("2 blue\nmine", h.on(self.worker, "cat /etc/hello/{hello.conf,notes}"))

    def test_42_an_update_that_changes_nothing_restarts_nothing(self):
        before = self.hello()
        self.assertEqual("hello is up to date", self.container("update", "hello"))
        self.assertEqual(before, self.hello())

    def test_43_an_update_that_cannot_be_prepared_never_stops_the_old_container(self):
        before = self.hello()
        for options, cause in (
            (["--rebase", f"{layout.REGISTRY}/hello:absent"], "hello:absent"),
            (["--rebase", h.BUSYBOX], "has no /exports"),
            (["--rebase", publish("unset", "echo $NEEDED")], "--set NEEDED="),
            (["--set", "GREETING=two\nlines"], "control character"),
            (["--set", "DESTDIR=/"], "DESTDIR cannot be set"),
        ):
            done = self.container("update", *options, "hello", call=h.attempt)
            self.assertNotEqual(0, done.returncode)
            self.assertIn(cause, done.stderr)
            self.assertEqual(before, self.hello())

    def test_44_an_update_that_does_not_stay_up_is_undone(self):
        broken = publish("broken", "echo broken >/out/said; echo no such luck; exit 3")
        done = self.container("update", "--rebase", broken, "hello", call=h.attempt)
        self.assertNotEqual(0, done.returncode)
        self.assertHolds(done.stderr, "hello:broken", "no such luck")
        self.assertRuns(f"2|{AWKWARD}|blue", "hello.1")

    def test_45_rollback_goes_to_the_last_good_checkout_and_back(self):
        self.container("rollback", "hello")
        self.assertRuns(f"1|{AWKWARD}|red", "hello.0")
        self.assertEqual("1 red", h.on(self.worker, "cat /etc/hello/hello.conf"))
        self.container("rollback", "hello")
        self.assertRuns(f"2|{AWKWARD}|blue", "hello.1")

    def test_46_update_with_a_new_value(self):
        self.container("update", "--set=COLOUR=green", "hello")
        self.assertRuns(f"2|{AWKWARD}|green", "hello.0")

    def test_47_uninstall_leaves_only_the_edited_file(self):
        self.container("uninstall", "hello")
        places = "/etc/hello /etc/systemd /etc/tmpfiles.d /var/lib/containers/atomic"
        left = h.on(
            self.worker,
            f"find {places} -maxdepth 3 -path '*hello*' ! -path /etc/hello; runc list -q",
        )
        self.assertEqual(["/etc/hello/notes"], [line for line in left.split() if "hello" in line])
