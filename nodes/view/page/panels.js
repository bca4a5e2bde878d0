// The figures beside the video.

import { byId, element, percent } from "./dom.js";
import { colour } from "./link.js";
import { position } from "./map.js";
import { trackName } from "./stage.js";

const figure = (value, digits = 1) => (value == null ? "–" : value.toFixed(digits));

export function showPose(pose) {
  const { state, reason, world_from_camera: matrix, covariance, velocity, time_to_contact: contact } = pose;
  const unit = pose.scale === "metric" ? " m" : "";
  const notes = [`map ${pose.map}`, `${pose.scale} scale`, ...(pose.calibrated ? [] : ["uncalibrated"])];
  Object.assign(byId("pose-state"), { textContent: state.replace("_", " "), className: `pill ${state}` });
  byId("map-note").textContent = reason || notes.join(" · ");
  const sigma = covariance && Math.sqrt(covariance[0][0] + covariance[1][1] + covariance[2][2]);
  const readings = {
    "x y z": matrix && position(matrix).map((value) => figure(value, 2)).join("\u2002") + unit,
    sigma: covariance && sigma.toPrecision(2) + unit,
    speed: velocity && figure(Math.hypot(...velocity), 2) + `${unit}/s`,
    contact: contact != null && `${figure(contact)} s`,
  };
  const cell = ([name, text]) => element("div", "", element("dt", "", name), element("dd", "", text || "–"));
  byId("pose").replaceChildren(...Object.entries(readings).map(cell));
}

/** Rows last as long as their targets, or a press and its release would hit different buttons. */
export function showTargets(tracks, drop) {
  const list = byId("targets");
  const rows = new Map([...list.children].map((row) => [row.trackId, row]));
  for (const track of tracks) {
    const lost = track.state !== "tracking";
    const cells = meter(trackName(track), track.confidence, lost ? "#a0a0a0" : colour(track.id), lost && "lost");
    const row = rows.get(track.id) ?? list.appendChild(targetRow(track.id, drop));
    rows.delete(track.id);
    while (row.children.length > (drop ? 1 : 0)) row.firstChild.remove();
    row.prepend(...cells);
  }
  for (const row of rows.values()) row.remove();
}

function targetRow(id, drop) {
  const button = Object.assign(element("button", "", "×"), { ariaLabel: `Drop target ${id}`, onclick: () => drop(id) });
  return Object.assign(element("li", "", ...(drop ? [button] : [])), { trackId: id });
}

export function showClasses({ labels, teaching }) {
  Object.assign(byId("teaching"), { textContent: `learning ${teaching}`, hidden: !teaching });
  const rows = labels.flatMap(({ target, probabilities, cadence }) => {
    const heading = cadence ? `${target} · ${Math.round(cadence)} steps a minute` : target;
    const bars = Object.entries(probabilities).map(([name, chance], place) =>
      element("li", "", ...meter(name, chance, name === "unknown" ? "#a0a0a0" : colour(place))),
    );
    return bars.length && (labels.length > 1 || cadence) ? [element("li", "heading", element("span", "", heading)), ...bars] : bars;
  });
  byId("classes").replaceChildren(...rows);
}

function meter(name, share, ink, text) {
  const fill = element("i");
  Object.assign(fill.style, { width: percent(share), background: ink });
  return [element("span", "", name), element("span", "meter", fill), element("output", "", text || percent(share))];
}

export function showNodes(nodes) {
  const rows = Object.entries(nodes).map(([name, node]) => {
    const restarts = node.restarts ? ` (restarts: ${node.restarts}, last gap ${figure(node.gap)} s)` : "";
    return element(
      "tr",
      "",
      element("td", "", name),
      element("td", node.state, node.state + (node.reason && `: ${node.reason}`) + restarts),
      element("td", "", figure(node.rate, 0)),
      element("td", "wide", figure(node.cpu_ms)),
      element("td", "", figure(node.latency_ms_p50)),
      element("td", "wide", figure(node.latency_ms_p99)),
      element("td", "", String(node.dropped)),
    );
  });
  byId("nodes").tBodies[0].replaceChildren(...rows);
}
