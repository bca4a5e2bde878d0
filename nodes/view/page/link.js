// The way to the pipeline.

import { byId, toast } from "./dom.js";

export const layout = await (await fetch("layout")).json();

export const colour = (number) => layout.palette[number % layout.palette.length];

/** The nodes of these kinds; with `camera`, only that camera's. */
export function nodesOf(kinds, camera) {
  const cameraOf = (name) => name.slice(0, Math.max(name.indexOf("/"), 0));
  return Object.keys(layout.kinds).filter(
    (name) => kinds.includes(layout.kinds[name]) && (camera === undefined || cameraOf(name) === camera),
  );
}

/** The node's reply; or undefined, once the user has been told why not. */
export async function command(node, name, args = {}) {
  try {
    const body = JSON.stringify({ node, command: name, arguments: args });
    const response = await fetch("command", { method: "POST", body });
    if (!response.ok) throw new Error(await response.text());
    return response.headers.get("content-type").includes("json") ? response.json() : response.blob();
  } catch (error) {
    if (name !== "state") toast(error.message, "down");
  }
}

/** Asks for more only when the last delivery has been drawn, so a hidden tab asks for nothing. */
export function listen(take) {
  const socket = new WebSocket(new URL("stream", location.href.replace("http", "ws")));
  socket.binaryType = "arraybuffer";
  const ask = () => socket.readyState === WebSocket.OPEN && socket.send("more");
  socket.onopen = () => {
    showLink(layout.live ? "live" : "from a file", "running");
    ask();
  };
  socket.onmessage = async ({ data }) => {
    try {
      for (const piece of unpacked(data)) await take(piece);
    } finally {
      requestAnimationFrame(ask);
    }
  };
  socket.onclose = () => {
    showLink("not running", "down");
    setTimeout(() => listen(take), 1000);
  };
}

function showLink(text, tone) {
  Object.assign(byId("link"), { textContent: text, className: `pill ${tone}` });
  document.body.classList.toggle("ended", tone === "down");
}

function* unpacked(data) {
  const view = new DataView(data);
  for (let at = 0; at < data.byteLength; ) {
    const blobAt = at + 8 + view.getUint32(at, true);
    const end = blobAt + view.getUint32(at + 4, true);
    const facts = JSON.parse(new TextDecoder().decode(data.slice(at + 8, blobAt)));
    yield { ...facts, blob: data.slice(blobAt, end) };
    at = end;
  }
}
