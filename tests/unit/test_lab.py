"""The parts of the lab that a cgroup v1 host's functional tests do not reach."""

from oslotest import base

from lab.machines import cgroups
from lab.machines.cgroups import Hierarchy


class Hierarchies(base.BaseTestCase):
    def test_a_v2_host_has_one(self):
        mounts = "proc /proc proc rw 0 0\ncgroup2 /sys/fs/cgroup cgroup2 rw,nsdelegate 0 0\n"
        found = cgroups.parse("0::/system.slice/run-1.scope\n", mounts)
        self.assertEqual([Hierarchy("", "", "/sys/fs/cgroup/system.slice/run-1.scope")], found)

    def test_a_v1_host_may_mount_controllers_together(self):
        mounts = (
            "cgroup /sys/fs/cgroup/cpuset cgroup rw,cpuset 0 0\n"
            "cgroup /sys/fs/cgroup/cpu,cpuacct cgroup rw,cpu,cpuacct 0 0\n"
        )
        found = cgroups.parse("3:cpu,cpuacct:/a\n2:cpuset:/\n0::/\n", mounts)
        expected = [
            Hierarchy("cpu,cpuacct", "cpu,cpuacct", "/sys/fs/cgroup/cpu,cpuacct/a"),
            Hierarchy("cpuset", "cpuset", "/sys/fs/cgroup/cpuset"),
        ]
        self.assertEqual(expected, found)
