"""Turns timings into a table, a summary and a chart."""

import math
import statistics
from dataclasses import dataclass

LEAD_CAP = 10


@dataclass
class Result:
    label: str
    mebibytes: int
    overlaps: bool
    poolx: float
    floor: float
    peers: dict[str, float]
    baseline: float | None = None

    @property
    def lead(self) -> float:
        return min(self.peers.values(), default=math.nan) / self.poolx

    @property
    def over_floor(self) -> float:
        return self.poolx / self.floor


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def table(results: list[Result]) -> str:
    """Tab-separated, in milliseconds."""
    peers = sorted({name for r in results for name in r.peers})
    lines = [["row", "poolx", "floor", *peers, "over floor", "lead"]]
    for r in results:
        times = [figure(value) for value in (r.poolx, r.floor, *map(r.peers.get, peers))]
        lines.append([r.label, *times, f"{r.over_floor:.2f}", f"{r.lead:.2f}" if r.peers else "-"])
    return "\n".join("\t".join(cells) for cells in lines)


def summary(results: list[Result]) -> str:
    lines = [f"Median time over the floor: {statistics.median(r.over_floor for r in results):.2f}"]
    if contested := [r for r in results if r.peers]:
        mean = statistics.geometric_mean(min(r.lead, LEAD_CAP) for r in contested)
        least = min(contested, key=lambda r: r.lead)
        lines.append(f"Geometric mean of the leads, each capped at {LEAD_CAP}: {mean:.2f}")
        lines.append(f"Least lead: {least.lead:.2f} ({least.label})")
        lines.append(f"Rows lost, with a lead under 1: {sum(r.lead < 1 for r in contested)} of {len(contested)}")
        lines.append(f"Of those, under 0.95: {sum(r.lead < 0.95 for r in contested)}")
    if gains := {r.label: r.baseline / r.poolx for r in results if r.baseline}:
        gain = statistics.geometric_mean(gains.values())
        lines.append(f"Geometric mean of the baseline's time over poolx's: {gain:.2f}")
        slower = [f"{label} {1 / ratio:.2f}" for label, ratio in gains.items() if ratio < 1 / 1.1]
        lines.append(f"Over 10% slower than the baseline: {', '.join(slower) or 'none'}")
    if large := [r for r in results if r.mebibytes > 64 and not r.overlaps]:
        worst = max(large, key=lambda r: r.over_floor)
        lines.append(f"Most over the floor, above 64 MiB without overlap: {worst.over_floor:.2f} ({worst.label})")
    return "\n".join(lines)


def chart(results: list[Result]) -> str:
    """One bar for each row's lead, on a logarithmic axis."""
    rows = sorted((r for r in results if r.peers), key=lambda r: -r.lead)
    height = 13 * len(rows) + 50

    def place(lead: float) -> float:
        return 290 + 380 * math.log(min(lead, LEAD_CAP), LEAD_CAP)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {height}" font-family="sans-serif" font-size="10">',
        f'<rect width="720" height="{height}" fill="white"/>',
        '<text x="290" y="14" font-size="12">The fastest peer\'s time over poolx\'s</text>',
    ]
    for tick in (1, 2, 5, LEAD_CAP):
        parts.append(f'<path d="M{place(tick):.0f} 34V{height - 8}" stroke="#ccc"/>')
        parts.append(f'<text x="{place(tick):.0f}" y="30" text-anchor="middle">{tick}x</text>')
    for number, r in enumerate(rows):
        y = 42 + 13 * number
        colour = "#2a6fb0" if r.lead >= 1 else "#c8432f"
        parts.append(f'<text x="230" y="{y + 3}" text-anchor="end">{r.label}</text>')
        parts.append(f'<path d="M{place(1):.0f} {y}H{place(r.lead):.1f}" stroke="{colour}" stroke-width="9"/>')
        parts.append(f'<text x="{place(max(r.lead, 1)) + 4:.0f}" y="{y + 3}">{r.lead:.2f}</text>')
    return "\n".join([*parts, "</svg>", ""])
