// One camera's picture, with the results of that frame drawn on it.

import { element, freshContext, percent } from "./dom.js";
import { colour } from "./link.js";

const CLICK_PIXELS = 6;
const [GREY, WHITE, CORNER] = ["#a0a0a0", "#ffffff", "#78eb8c"];

export class Stage {
  canvas = element("canvas");
  frame = null;
  marked = null; // a box being dragged, or waiting for its name

  /** `onBox` and `onClick` get source pixels. */
  constructor(camera, layers, { onPress, onBox, onClick }) {
    Object.assign(this, { camera, layers });
    this.canvas.style.aspectRatio = "4 / 3";
    new ResizeObserver(() => this.draw()).observe(this.canvas);

    let start = null;
    this.canvas.onpointerdown = (event) => {
      onPress(this);
      if (!this.frame || event.button) return;
      start = this.#toSource(event);
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => start && this.mark(spanned(start, this.#toSource(event)));
    this.canvas.onpointercancel = () => this.mark((start = null));
    this.canvas.onpointerup = (event) => {
      if (!start) return;
      const [point, box] = [start, spanned(start, this.#toSource(event))];
      this.mark((start = null));
      if (Math.max(box[2], box[3]) * this.zoom < CLICK_PIXELS) onClick(this, point);
      else onBox(this, box.map(Math.round));
    };
  }

  async show(frame) {
    const picture = await createImageBitmap(new Blob([frame.blob], { type: "image/jpeg" }));
    this.picture?.close();
    Object.assign(this, { frame, picture });
    this.canvas.style.aspectRatio = frame.size.join(" / ");
    this.canvas.dataset.frame = frame.index;
    this.draw();
  }

  mark(box) {
    this.marked = box;
    this.draw();
  }

  /** The smallest target under a point. */
  trackAt([u, v]) {
    const under = ({ box: [x, y, w, h] }) => u >= x && u <= x + w && v >= y && v <= y + h;
    const area = ({ box }) => box[2] * box[3];
    return this.frame.tracks?.filter(under).sort((a, b) => area(a) - area(b))[0];
  }

  draw() {
    const { context, width, height } = freshContext(this.canvas);
    Object.assign(this, { context, width, height });
    context.font = "600 12px system-ui, sans-serif";
    if (!this.frame) return this.#tag("Waiting for a frame", 8, 28, GREY);
    const { size, corners, tracks = [], labels } = this.frame;
    this.zoom = Math.min(width / size[0], height / size[1]);
    this.origin = [(width - size[0] * this.zoom) / 2, (height - size[1] * this.zoom) / 2];
    const whole = this.#onScreen([0, 0, ...size]);
    context.drawImage(this.picture, ...whole);

    if (labels?.segmentation && this.layers.labels) this.#patches(labels.segmentation);
    if (corners && this.layers.corners) this.#dots(corners, CORNER, 1.7);
    for (const track of tracks) this.#track(track);
    if (labels && this.layers.labels) for (const label of labels.labels) this.#label(label);
    if (this.marked) this.#box(this.marked, WHITE, [5, 4]);
    const caption = `${this.camera} frame ${this.frame.index}`.trim();
    this.#tag(caption, whole[0] + whole[2] - this.context.measureText(caption).width - 18, whole[1] + 26, WHITE);
  }

  #track({ id, box, state, confidence, particles, outline, identities }) {
    const lost = state !== "tracking";
    const ink = lost ? GREY : colour(id);
    if (this.layers.particles) this.#dots(particles.flat(), ink, 1.5);
    if (outline) {
      this.context.beginPath();
      for (const [x, y] of outline) this.context.lineTo(...this.#onScreen([x + 0.5, y + 0.5]));
      this.context.closePath();
      Object.assign(this.context, { strokeStyle: ink, lineWidth: 2 }).stroke();
    }
    this.#box(box, ink, lost || outline ? [3, 4] : []);
    const [x, y] = this.#onScreen(box);
    this.#tag(`${trackName({ id, identities })}  ${lost ? "lost" : percent(confidence)}`, x - 1, y - 1, ink);
  }

  #label({ target, label, confidence, box }) {
    const [x, y, , h] = this.#onScreen(box ?? [0, 0, ...this.frame.size]);
    const region = box && !target.includes("track");
    if (region) this.#box(box, WHITE, [], 1);
    this.#tag(confidence ? `${label}  ${percent(confidence)}` : label, x, y + (region ? 20 : h), WHITE);
  }

  #patches({ names, patches }) {
    const [w, h] = [this.frame.size[0] / patches[0].length, this.frame.size[1] / patches.length];
    patches.forEach((row, y) =>
      row.forEach((name, x) => {
        this.context.fillStyle = `${name < names.length - 1 ? colour(name) : GREY}55`;
        this.context.fillRect(...this.#onScreen([x * w, y * h, w, h]));
      }),
    );
  }

  #dots(flat, ink, radius) {
    this.context.beginPath();
    for (let at = 0; at < flat.length; at += 2) {
      const [x, y] = this.#onScreen([flat[at] + 0.5, flat[at + 1] + 0.5]);
      this.context.moveTo(x, y);
      this.context.arc(x, y, radius, 0, 2 * Math.PI);
    }
    Object.assign(this.context, { fillStyle: ink }).fill();
  }

  #box(box, ink, dashes, lineWidth = 2) {
    this.context.setLineDash(dashes);
    Object.assign(this.context, { strokeStyle: ink, lineWidth }).strokeRect(...this.#onScreen(box));
    this.context.setLineDash([]);
  }

  /** Text on a plate whose lower left is at x, y, kept on the canvas. */
  #tag(text, x, y, ink) {
    const width = this.context.measureText(text).width + 12;
    x = Math.max(Math.min(x, this.width - width), 0);
    y = Math.min(Math.max(y, 20), this.height);
    Object.assign(this.context, { fillStyle: "#0b0f14d8" }).fillRect(x, y - 20, width, 20);
    Object.assign(this.context, { fillStyle: ink }).fillText(text, x + 6, y - 6);
  }

  #onScreen(pointOrBox) {
    return pointOrBox.map((value, place) => value * this.zoom + (this.origin[place] ?? 0));
  }

  #toSource({ offsetX, offsetY }) {
    const source = [offsetX, offsetY].map((value, axis) => (value - this.origin[axis]) / this.zoom);
    return source.map((value, axis) => Math.min(Math.max(value, 0), this.frame.size[axis]));
  }
}

export function trackName({ id, identities }) {
  const [likeliest] = Object.entries(identities ?? {}).sort((a, b) => b[1] - a[1]);
  return likeliest ? `#${id} ${likeliest[0]}` : `#${id}`;
}

const spanned = ([x, y], [u, v]) => [Math.min(x, u), Math.min(y, v), Math.abs(x - u), Math.abs(y - v)];
