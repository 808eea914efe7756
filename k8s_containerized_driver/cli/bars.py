"""Nodes' steps as bars of text, on one time axis."""

from __future__ import annotations

from collections.abc import Mapping

from k8s_containerized_driver.clients.nodes import Boot

# A node that began this long after all before it had ended was added later, and gets a new axis.
GAP_SECONDS = 60
NARROWEST = 20


def draw(boots: Mapping[str, Boot | None], columns: int) -> str:
    reported = {name: boot for name, boot in boots.items() if boot}
    waves: list[dict[str, Boot]] = []
    for name, boot in sorted(reported.items(), key=lambda item: item[1].started_at):
        if not waves or boot.started_at > max(b.ended_at for b in waves[-1].values()) + GAP_SECONDS:
            waves.append({})
        waves[-1][name] = boot
    silent = [f"{name}: no report" for name in boots if name not in reported]
    return "\n\n".join([*(_wave(wave, columns) for wave in waves), *silent])


def _wave(boots: Mapping[str, Boot], columns: int) -> str:
    zero = min(boot.started_at for boot in boots.values())
    span = max(max(boot.ended_at for boot in boots.values()) - zero, 1)
    label = max(len(step) for boot in boots.values() for step, _ in boot.steps)
    margin = len(f"  {'':{label}} {0:6.1f} s ")
    width = max(columns - margin, NARROWEST)

    def column(time: float) -> int:
        return round((time - zero) / span * width)

    lines = [" " * margin + "0 s" + f"{span:.0f} s".rjust(width - 3)]
    for name, boot in boots.items():
        lines.append(f"{name}: {boot.ended_at - boot.started_at:.1f} s")
        time = boot.started_at
        for step, seconds in boot.steps:
            start, end = column(time), column(time + seconds)
            bar = " " * min(start, width - 1) + ("#" * (end - start) or "|")
            lines.append(f"  {step:{label}} {seconds:6.1f} s {bar}")
            time += seconds
    return "\n".join(lines)
