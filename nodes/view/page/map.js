// The map and the camera's path, in perspective. The world has x right, y down and z forward.

import { freshContext } from "./dom.js";

const TRAIL = 2000; // poses
const HOME = { yaw: 0.45, pitch: 0.6, distance: 2.6 }; // distance is in radii of the scene

/** What is known of one camera's current map. */
export class World {
  points = new Float32Array();
  keyframes = [];
  trail = []; // poses since the map was sent
  pose = null;

  setMap({ map, index, keyframes, blob }) {
    this.#enter(map);
    Object.assign(this, { keyframes, points: new Float32Array(blob) });
    this.trail = this.trail.filter((step) => step.index > index);
  }

  setPose(pose) {
    this.#enter(pose.map);
    this.pose = pose.world_from_camera;
    this.trail = this.trail.filter((step) => step.index < pose.index).slice(-TRAIL);
    if (pose.state === "tracking") this.trail.push({ index: pose.index, at: position(this.pose) });
  }

  /** A ball around the path and most of the points: far outliers must not shrink the picture. */
  extent() {
    const path = this.path();
    const stride = 3 * Math.ceil(this.points.length / 600);
    const sample = [];
    for (let at = 0; at < this.points.length; at += stride) sample.push(this.points.subarray(at, at + 3));
    const bounds = [0, 1, 2].map((axis) => {
      const sorted = sample.map((point) => point[axis]).sort((a, b) => a - b);
      const usual = sorted.slice(sorted.length * 0.08, sorted.length * 0.92 + 1);
      const values = [...usual, ...path.map((point) => point[axis])];
      return values.length ? [Math.min(...values), Math.max(...values)] : [0, 0];
    });
    const radius = Math.hypot(...bounds.map(([low, high]) => high - low)) / 2 || 1;
    return [...bounds.map(([low, high]) => (low + high) / 2), radius, bounds[1][1]];
  }

  path() {
    return [...this.keyframes, ...this.trail.map((step) => step.at)];
  }

  #enter(map) {
    if (map !== this.map) Object.assign(this, new World(), { map });
  }
}

export class MapView {
  orbit = { ...HOME };
  world = new World();

  constructor(canvas) {
    this.canvas = canvas;
    new ResizeObserver(() => this.draw()).observe(canvas);
    const fingers = new Map();
    const spread = () => {
      const [a, b] = fingers.values();
      return Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) || 1;
    };
    canvas.onpointerdown = (event) => {
      fingers.set(event.pointerId, event);
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => fingers.delete(event.pointerId);
    canvas.onpointermove = (event) => {
      const last = fingers.get(event.pointerId);
      if (!last) return;
      const before = fingers.size > 1 && spread();
      fingers.set(event.pointerId, event);
      if (before) this.#turn(0, 0, before / spread());
      else this.#turn(event.clientX - last.clientX, event.clientY - last.clientY, 1);
    };
    canvas.onwheel = (event) => {
      event.preventDefault();
      this.#turn(0, 0, Math.exp(event.deltaY / 600));
    };
    canvas.ondblclick = () => this.#turn(0, 0, 1, HOME);
  }

  #turn(across, down, zoom, { yaw, pitch, distance } = this.orbit) {
    this.orbit = {
      yaw: yaw - across / 140,
      pitch: Math.min(Math.max(pitch + down / 140, -Math.PI / 2), Math.PI / 2),
      distance: Math.min(Math.max(distance * zoom, 0.1), 20),
    };
    this.draw();
  }

  draw() {
    const { context, width, height } = freshContext(this.canvas);
    const { points, pose } = this.world;
    const wanted = this.world.extent();
    const eased = this.extent && Math.abs(Math.log(wanted[3] / this.extent[3])) < 0.5;
    this.extent = eased ? this.extent.map((old, at) => old + 0.15 * (wanted[at] - old)) : wanted;
    const [cx, cy, cz, radius, floor] = this.extent;
    const project = projection(this.orbit, [cx, cy, cz], radius, width, height);
    const line = (vertices, strokeStyle, lineWidth) => {
      context.beginPath();
      let joined = false;
      for (const vertex of vertices) {
        const spot = project(...vertex);
        if (spot) context[joined ? "lineTo" : "moveTo"](spot[0], spot[1]);
        joined = Boolean(spot);
      }
      Object.assign(context, { strokeStyle, lineWidth, lineJoin: "round" }).stroke();
    };

    for (let step = -5; step <= 5; step++) {
      const offset = (step * radius) / 5;
      line([[cx + offset, floor, cz - radius], [cx + offset, floor, cz + radius]], "#18212d", 1);
      line([[cx - radius, floor, cz + offset], [cx + radius, floor, cz + offset]], "#18212d", 1);
    }
    context.fillStyle = "#8fb4d9c0";
    for (let at = 0; at < points.length; at += 3) {
      const spot = project(points[at], points[at + 1], points[at + 2]);
      if (spot) context.fillRect(spot[0] - 0.8, spot[1] - 0.8, 1.6, 1.6);
    }
    line(this.world.path(), "#ffb020", 2);
    if (pose) line(frustum(pose, 0.045 * radius * this.orbit.distance), "#ffffff", 1.3);
  }
}

export const position = (pose) => pose.slice(0, 3).map((row) => row[3]);

function projection({ yaw, pitch, distance }, [cx, cy, cz], radius, width, height) {
  const [cosYaw, sinYaw, cosPitch, sinPitch] = [yaw, pitch].flatMap((a) => [Math.cos(a), Math.sin(a)]);
  const focal = 1.25 * Math.min(width, height);
  return (x, y, z) => {
    const right = cosYaw * (x - cx) + sinYaw * (z - cz);
    const ahead = cosYaw * (z - cz) - sinYaw * (x - cx);
    const down = cosPitch * (y - cy) - sinPitch * ahead;
    const depth = cosPitch * ahead + sinPitch * (y - cy) + distance * radius;
    return depth > 0.02 * radius && [width / 2 + (focal * right) / depth, height / 2 + (focal * down) / depth];
  };
}

function frustum(pose, size) {
  const [eye, a, b, c, d] = [[0, 0, 0], [-0.65, -0.5, 1], [0.65, -0.5, 1], [0.65, 0.5, 1], [-0.65, 0.5, 1]].map(
    ([x, y, z]) => pose.slice(0, 3).map((row) => size * (row[0] * x + row[1] * y + row[2] * z) + row[3]),
  );
  return [eye, a, b, eye, c, d, eye, a, d, c, b];
}
