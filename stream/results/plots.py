"""Small SVG plots. A plotting library would take longer to import than a short run takes."""

import math
from collections.abc import Mapping, Sequence
from html import escape

Point = tuple[float, float]  # a y that is NaN breaks the line

_WIDTH, _HEIGHT, _LEFT, _BOTTOM, _MARGIN = 520, 300, 70, 40, 10


class _Axis:
    def __init__(self, low: float, high: float, start: float, end: float) -> None:
        self.low, self.high, self._start, self._end = low, high, start, end

    def __call__(self, value: float) -> float:
        return self._start + (value - self.low) / (self.high - self.low) * (self._end - self._start)

    def ticks(self) -> list[float]:
        rough = (self.high - self.low) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough * 0.8)
        return [
            n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ]


def line_plot(
    lines: Mapping[str, tuple[str, Sequence[Point]]],
    labels: tuple[str, str],
    same_scale: bool = False,
    dots: bool = False,
) -> str:
    """`lines` gives each name's colour and points. Nothing to draw gives an empty string."""
    points = [point for _, line in lines.values() for point in line if math.isfinite(point[1])]
    if not points:
        return ""
    middles, spans = zip(*map(_middle_and_span, zip(*points, strict=True)), strict=True)
    sides = _WIDTH - _LEFT - _MARGIN, _HEIGHT - _BOTTOM - _MARGIN
    if same_scale:
        unit = max(spans[0] / sides[0], spans[1] / sides[1])
        spans = unit * sides[0], unit * sides[1]
    across = _Axis(middles[0] - spans[0] / 2, middles[0] + spans[0] / 2, _LEFT, _WIDTH - _MARGIN)
    up = _Axis(middles[1] - spans[1] / 2, middles[1] + spans[1] / 2, _HEIGHT - _BOTTOM, _MARGIN)

    parts = [f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img">', *_axes(across, up, labels)]
    for ink, line in lines.values():
        path, move = [], "M"
        for x, y in line:
            if math.isfinite(y):
                path.append(f"{move}{across(x):.1f} {up(y):.1f}h0")
            move = "L" if math.isfinite(y) and not dots else "M"
        parts.append(f'<path class="line" stroke="{ink}" d="{"".join(path)}"/>')
    keys = (
        f'<li><i style="background:{ink}"></i>{escape(name)}' for name, (ink, _) in lines.items()
    )
    return f'{"".join(parts)}</svg><ul class="legend">{"".join(keys)}</ul>'


def _middle_and_span(values: Sequence[float]) -> tuple[float, float]:
    middle, span = (min(values) + max(values)) / 2, 1.08 * (max(values) - min(values))
    return middle, span if span > 1e-9 * max(abs(middle), 1) else max(abs(middle), 1)


def _axes(across: _Axis, up: _Axis, labels: tuple[str, str]) -> list[str]:
    floor = _HEIGHT - _BOTTOM
    return [
        *(
            f'<path class="grid" d="M{across(x):.1f} {_MARGIN}V{floor}"/>'
            f'<text x="{across(x):.1f}" y="{floor + 16}">{x:g}</text>'
            for x in across.ticks()
        ),
        *(
            f'<path class="grid" d="M{_LEFT} {up(y):.1f}H{_WIDTH - _MARGIN}"/>'
            f'<text class="left" x="{_LEFT - 6}" y="{up(y) + 4:.1f}">{y:g}</text>'
            for y in up.ticks()
        ),
        f'<text x="{(_LEFT + _WIDTH) / 2}" y="{_HEIGHT - 4}">{escape(labels[0])}</text>',
        f'<text transform="translate(12 {floor / 2}) rotate(-90)">{escape(labels[1])}</text>',
    ]
