"""Which workers of a node group have finished their first boot. A file of its stack holds this."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

FILE = "arrivals.json"


@dataclass(frozen=True)
class Arrivals:
    """Workers are given by their indexes. One that is neither awaited nor failed is ready."""

    # The time by which each worker that no master has confirmed must report.
    awaited: Mapping[int, int] = field(default_factory=dict)
    failed: Sequence[int] = ()
    # What the ready workers have said of their boots, as JSON text that may be invalid.
    reports: Mapping[int, str] = field(default_factory=dict)
    # The resources that take later news: the workers' failures, and the masters' confirmations.
    failures_handle: str = ""
    confirmations_handle: str = ""

    @classmethod
    def from_json(cls, text: str) -> Arrivals:
        stored = json.loads(text)
        for name in ("awaited", "reports"):
            stored[name] = {int(index): each for index, each in stored.get(name, {}).items()}
        return cls(**{f.name: stored[f.name] for f in dataclasses.fields(cls) if f.name in stored})

    def to_json(self) -> str:
        return json.dumps(dataclasses.asdict(self))

    def with_news(
        self,
        waiting: Collection[int] | None,
        reports: Mapping[int, str],
        failures: Collection[int],
        now: float,
    ) -> Arrivals:
        """`waiting` is a master's last word, if any. Only that makes a worker ready, or late."""
        left = {i: due for i, due in self.awaited.items() if waiting is None or i in waiting}
        late = [index for index, due in left.items() if waiting is not None and due < now]
        failed = {*late, *(index for index in failures if index in left)}
        return Arrivals(
            {index: due for index, due in left.items() if index not in failed},
            sorted({*self.failed, *failed}),
            {**self.reports, **reports},
        )

    def after_change(self, kept: Collection[int], new: range, report_by: int) -> Arrivals:
        awaited = {index: due for index, due in self.awaited.items() if index in kept}
        return Arrivals(
            awaited | dict.fromkeys(new, report_by),
            [index for index in self.failed if index in kept],
            {index: report for index, report in self.reports.items() if index in kept},
        )
