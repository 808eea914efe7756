"""A text chart of each node's boot steps, as bars on a shared time axis."""

from __future__ import annotations

from collections.abc import Mapping

from k8s_containerized_driver.clients.nodes import Boot

# A node that starts this long after all earlier nodes finished gets a new time axis.
GAP_SECONDS = 60
MIN_WIDTH = 20


def draw(boots: Mapping[str, Boot | None], columns: int) -> str:
    reported = {name: boot for name, boot in boots.items() if boot}
    batches: list[dict[str, Boot]] = []
    for name, boot in sorted(reported.items(), key=lambda item: item[1].started_at):
        if (
            not batches
            or boot.started_at > max(b.ended_at for b in batches[-1].values()) + GAP_SECONDS
        ):
            batches.append({})
        batches[-1][name] = boot
    unreported = [f"{name}: no report" for name in boots if name not in reported]
    return "\n\n".join([*(_chart(batch, columns) for batch in batches), *unreported])


def _chart(boots: Mapping[str, Boot], columns: int) -> str:
    origin = min(boot.started_at for boot in boots.values())
    span = max(max(boot.ended_at for boot in boots.values()) - origin, 1)
    label_width = max(len(step) for boot in boots.values() for step, _ in boot.steps)
    margin = len(f"  {'':{label_width}} {0:6.1f} s ")
    width = max(columns - margin, MIN_WIDTH)

    def column(time: float) -> int:
        return round((time - origin) / span * width)

    lines = [" " * margin + "0 s" + f"{span:.0f} s".rjust(width - 3)]
    for name, boot in boots.items():
        lines.append(f"{name}: {boot.ended_at - boot.started_at:.1f} s")
        time = boot.started_at
        for step, seconds in boot.steps:
            start, end = column(time), column(time + seconds)
            bar = " " * min(start, width - 1) + ("#" * (end - start) or "|")
            lines.append(f"  {step:{label_width}} {seconds:6.1f} s {bar}")
            time += seconds
    return "\n".join(lines)
