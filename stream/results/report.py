"""report.html: one page, with nothing to load, drawn from a run's tables."""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

from kinopsis.stream.palette import colour
from kinopsis.stream.results.plots import Point, line_plot

_MOST_FRAMES, _MOST_LINES = 1500, 24  # in a plot
_STYLE = """
body{margin:0 auto;padding:24px;max-width:1120px;background:#0d1117;color:#dfe6ee;
font:15px/1.5 system-ui,sans-serif}h1{margin:0;font-size:22px}h2{margin:0 0 8px;font-size:15px}
p,summary,th{color:#93a1b1}main{display:grid;gap:16px;margin:16px 0;
grid-template-columns:repeat(auto-fill,minmax(min(420px,100%),1fr))}
section{padding:16px;border:1px solid #252e3a;border-radius:10px;background:#141a22;overflow:auto}
table{width:100%;border-collapse:collapse;font-variant-numeric:tabular-nums}
td,th{padding:4px 8px;text-align:right}td:first-child,th:first-child{text-align:left}
text{fill:#93a1b1;font-size:11px;text-anchor:middle}.left{text-anchor:end}.grid{stroke:#252e3a}
.line{fill:none;stroke-width:2;stroke-linecap:round;stroke-linejoin:round}pre{overflow:auto}
.legend{display:flex;flex-wrap:wrap;gap:4px 16px;margin:0;padding:0;list-style:none;font-size:13px}
i{display:inline-block;width:10px;height:10px;margin-right:6px;border-radius:3px}
"""
_COLUMNS = {
    "frames": "frames",
    "dropped": "dropped",
    "cpu_ms": "CPU ms",
    "latency_ms_p50": "latency ms",
    "latency_ms_p99": "99th",
}

Row = dict[str, str]


def report_page(folder: Path, cameras: Iterable[str], summary: dict[str, Any]) -> str:
    stride = summary["frames"] // _MOST_FRAMES + 1
    sections = [("Nodes", _node_table(summary["nodes"]))]
    for camera in cameras:
        for title, plot in _plots(folder / camera, stride):
            sections.append((f"{camera}: {title}" if camera else title, plot))
    body = "".join(
        f"<section><h2>{escape(title)}</h2>{part}</section>" for title, part in sections if part
    )
    outcome = f"{summary['outcome']}: {summary['frames']} frames in {summary['seconds']:.1f} s"
    settings = json.dumps(summary["settings"], indent=2, ensure_ascii=False)
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Kinopsis report</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
        f"<h1>Kinopsis report</h1><p>{outcome.capitalize()}. {escape(summary['problem'])}</p>"
        f"<main>{body}</main><details><summary>Settings</summary><pre>{escape(settings)}</pre>"
        "</details></html>\n"
    )


def _plots(folder: Path, stride: int) -> Iterator[tuple[str, str]]:
    poses = _rows(folder / "poses.csv", stride)
    metric = poses and poses[-1]["scale"] == "metric"
    unit = "metres" if metric else "arbitrary scale"
    path = _lines(poses, "map", lambda row: _point(row, "tx", "tz"))
    yield "Camera path from above", line_plot(path, (f"x ({unit})", "z"), same_scale=True)
    doubt = _lines(poses, "map", lambda row: (float(row["frame"]), _position_sigma(row)))
    yield "Uncertainty of the position", line_plot(doubt, ("frame", f"sigma ({unit})"))

    tracks = _rows(folder / "tracks.csv", stride)
    centres = _lines(tracks, "id", _centre)
    yield "Targets in the image", line_plot(centres, ("x (pixels)", "-y"), same_scale=True)
    sureness = _lines(tracks, "id", lambda row: (float(row["frame"]), float(row["confidence"])))
    yield "Confidence in each target", line_plot(sureness, ("frame", "confidence"))

    labels: dict[str, list[Point]] = defaultdict(list)
    for row in _rows(folder / "labels.csv", stride):
        labels[row["label"]].append((float(row["frame"]), float(row["confidence"])))
    lines = {name: (colour(n), labels[name]) for n, name in enumerate(sorted(labels)[:_MOST_LINES])}
    yield "Labels", line_plot(lines, ("frame", "confidence"), dots=True)


def _rows(path: Path, stride: int) -> list[Row]:
    """Every row of some frames. A writer that was killed may have left half a row."""
    if not path.exists():
        return []
    rows, seen, frame = [], 0, None
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        table = csv.reader(file)
        columns = next(table, [])
        for cells in table:
            if len(cells) == len(columns) and (cells[-1] or columns[-1] == "reason"):
                seen, frame = seen + (cells[0] != frame), cells[0]
                if seen % stride == 0:
                    rows.append(dict(zip(columns, cells, strict=True)))
    return rows


def _lines(
    rows: list[Row], key: str, point: Callable[[Row], Point]
) -> dict[str, tuple[str, list[Point]]]:
    found: dict[int, list[Point]] = defaultdict(list)
    for row in rows:
        found[int(row[key])].append(point(row))
    longest = sorted(sorted(found, key=lambda number: -len(found[number]))[:_MOST_LINES])
    return {f"{key} {number}": (colour(number), found[number]) for number in longest}


def _point(row: Row, x: str, y: str) -> Point:
    return (float(row[x]), float(row[y])) if row["state"] == "tracking" else (0.0, math.nan)


def _centre(row: Row) -> Point:
    x, y = _point(row, "x", "y")
    return x + float(row["w"]) / 2, -y - float(row["h"]) / 2


def _position_sigma(row: Row) -> float:
    sigmas = [float(row[f"sigma_t{axis}"] or "nan") for axis in "xyz"]
    return math.hypot(*sigmas) if row["state"] == "tracking" else math.nan


def _node_table(nodes: dict[str, dict[str, Any]]) -> str:
    head = "".join(f"<th>{title}" for title in ("node", *_COLUMNS.values()))
    rows = "".join(
        f"<tr><td>{escape(name)}" + "".join(f"<td>{round(node[key] or 0, 1):g}" for key in _COLUMNS)
        for name, node in nodes.items()
    )
    return f"<table><tr>{head}{rows}</table>"
