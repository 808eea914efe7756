import json

from oslotest import base

from k8s_containerized_driver.cli import bars
from k8s_containerized_driver.clients import nodes


def boot(started_at, steps):
    report = json.dumps({"n": {"started_at": started_at, "steps": steps}})
    (node,) = nodes.from_output({"0": {"name": "n", "report": report}})
    return node.boot


class Timeline(base.BaseTestCase):
    def test_nodes_share_an_axis_unless_they_were_added_later(self):
        boots = {
            "late": boot(9000, [["pull", 5]]),
            "worker": boot(1010, [["pull", 0.1], ["join", 9.9]]),
            "master": boot(1000, [["pull", 4], ["join", 12]]),
            "mute": None,
        }
        self.assertEqual(
            [
                "                0 s             20 s",
                "master: 16.0 s",
                "  pull    4.0 s ####",
                "  join   12.0 s     ############",
                "worker: 10.0 s",
                "  pull    0.1 s           |",
                "  join    9.9 s           ##########",
                "",
                "                0 s              5 s",
                "late: 5.0 s",
                "  pull    5.0 s ####################",
                "",
                "mute: no report",
            ],
            bars.draw(boots, 36).splitlines(),
        )

    def test_a_node_cannot_write_to_the_terminal_or_break_the_drawing(self):
        for steps in ([["\x1b[2J", 1]], [["a", -1]], [["a", "nan"]], [[1, 1]], [["a"]], [], 5):
            self.assertIsNone(boot(1000, steps), steps)
        self.assertIsNone(boot(10**400, [["a", 1]]))
