// Pause, step, speed, the timeline, and recording.

import { byId, toast } from "./dom.js";
import { command, nodesOf } from "./link.js";

const sources = nodesOf(["capture", "replay"]);
const [recorder] = nodesOf(["recorder"]);
const [timeline, speed, record] = ["timeline", "speed", "record"].map(byId);
let playback = null;
let recording = false;
let scrubbing = false;
let reasons = null;

async function play(name, args) {
  const [state] = await Promise.all(sources.map((source) => command(source, name, args)));
  if (!state?.duration) return; // a camera
  playback = state;
  byId("transport").hidden = false;
  byId("pause").textContent = state.paused ? "Play" : "Pause";
  Object.assign(timeline, { max: state.duration, disabled: !state.seekable });
  const value = String(state.speed ?? "");
  if (![...speed.options].some((option) => option.value === value)) speed.add(new Option(`${value}×`, value));
  speed.value = value;
}

async function steerRecorder(name) {
  const state = await command(recorder, name);
  if (!state) return;
  recording = state.recording;
  Object.assign(record, { hidden: false, ariaPressed: recording, textContent: recording ? "Stop" : "Record" });
  if (name !== "state") toast(`${recording ? "Recording" : "Saved"} ${state.path}`);
}

/** Another tab or a program may steer too, which shows in the nodes' reasons. */
export function noteStatus(nodes) {
  const now = JSON.stringify([...sources, recorder].map((name) => [nodes[name]?.state, nodes[name]?.reason]));
  if (now === reasons) return;
  reasons = now;
  play("state");
  if (recorder) steerRecorder("state");
}

export function noteTime(time) {
  if (!playback) return;
  const clock = (seconds) => `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(1).padStart(4, "0")}`;
  const elapsed = Math.max(time - playback.start, 0);
  if (!scrubbing) timeline.value = elapsed;
  byId("clock").value = `${clock(elapsed)} / ${clock(playback.duration)}`;
}

byId("pause").onclick = () => play(playback.paused ? "play" : "pause");
byId("step").onclick = () => play("step");
speed.onchange = () => play("speed", { speed: Number(speed.value) || null });
timeline.oninput = () => (scrubbing = true);
timeline.onchange = async () => {
  await play("seek", { time: playback.start + Number(timeline.value) });
  scrubbing = false;
};
record.onclick = () => steerRecorder(recording ? "stop" : "start");
