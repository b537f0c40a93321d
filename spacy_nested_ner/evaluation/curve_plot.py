"""A learning curve as SVG: one small panel for all mentions, and one for each label."""

import math
from html import escape
from typing import Any

_WIDTH, _HEIGHT, _COLUMNS = 250, 200, 4
_LEFT, _RIGHT, _TOP, _BOTTOM = 40, 225, 44, 165
_NAME_CHARACTERS = 28
_STYLE = (
    "text{font:11px sans-serif;fill:#5d6878}.name{font-weight:bold;font-size:13px;fill:#1d2430}"
    "line{stroke:#dde2e9}polygon{fill:#2457c5;opacity:.15}circle{fill:#2457c5}"
    "polyline{fill:none;stroke:#2457c5;stroke-width:2}"
)


def draw_curve(curve: dict[str, Any]) -> str:
    gains = {None: curve["last_doubling"]["overall"], **curve["last_doubling"]["by_label"]}
    panels = [
        f'<g transform="translate({k % _COLUMNS * _WIDTH} {30 + k // _COLUMNS * _HEIGHT})">'
        f"{_panel(curve['points'], label, gain)}</g>"
        for k, (label, gain) in enumerate(gains.items())
    ]
    width, height = _WIDTH * _COLUMNS, 30 + _HEIGHT * math.ceil(len(panels) / _COLUMNS)
    title = "F1 on the dev set against words of training text, with 95% intervals"
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">'
        f'<style>{_STYLE}</style><rect width="100%" height="100%" fill="#fff"/>'
        f'<text class="name" x="10" y="20">{title}</text>{"".join(panels)}</svg>\n'
    )


def _panel(points: list[dict[str, Any]], label: str | None, gain: dict[str, Any]) -> str:
    logs = [math.log(point["words"] + 1) for point in points]
    xs = [_LEFT + (_RIGHT - _LEFT) * (each - logs[0]) / (logs[-1] - logs[0] or 1) for each in logs]

    def y(f1: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * f1, 1)

    def pick(rows: dict[str, Any]) -> Any:
        return rows["overall"] if label is None else rows["by_label"].get(label)

    def path(values: list[float]) -> list[str]:
        return [f"{x:.1f},{y(value)}" for x, value in zip(xs, values, strict=True)]

    scores = [(pick(point) or {"f": 0})["f"] for point in points]
    bands = [pick(p["intervals"]) or (f1, f1) for p, f1 in zip(points, scores, strict=True)]
    lows, highs = (path([band[side] for band in bands]) for side in (0, 1))
    name = "All mentions" if label is None else "".join(filter(str.isprintable, label))
    shown = name if len(name) <= _NAME_CHARACTERS else name[: _NAME_CHARACTERS - 1] + "…"
    verdict = f"More would pay: {gain['pays']} ({100 * gain['difference']:+.1f})"
    if gain["too_few"]:
        verdict = f"Too few mentions to tell: {gain['support']}"
    parts = [
        f'<text class="name" x="10" y="18">{escape(shown)}<title>{escape(name)}</title></text>',
        f'<text x="10" y="33">{verdict}</text>',
    ]
    for tick in 0, 0.25, 0.5, 0.75, 1:
        parts.append(f'<line x1="{_LEFT}" x2="{_RIGHT}" y1="{y(tick)}" y2="{y(tick)}"/>')
        parts.append(f'<text x="34" y="{y(tick) + 4}" text-anchor="end">{tick * 100:.0f}</text>')
    parts.append(f'<polygon points="{" ".join(lows + highs[::-1])}"/>')
    parts.append(f'<polyline points="{" ".join(path(scores))}"/>')
    for x, f1, point in zip(xs, scores, points, strict=True):
        parts.append(
            f'<circle cx="{x:.1f}" cy="{y(f1)}" r="3"><title>{100 * f1:.1f}</title></circle>'
        )
        parts.append(f'<text x="{x:.1f}" y="180" text-anchor="middle">{point["words"]:,}</text>')
    return "".join(parts)
