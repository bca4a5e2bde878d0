// Joins the feed to the stages and panels, and gestures to commands.

import { byId, element, toast } from "./dom.js";
import { command, layout, listen, nodesOf } from "./link.js";
import { MapView, World } from "./map.js";
import { showClasses, showNodes, showPose, showTargets } from "./panels.js";
import { Stage } from "./stage.js";
import { noteStatus, noteTime } from "./transport.js";

const HINTS = {
  track: "Drag a box to track it. Click a target to drop it.",
  teach: "Drag over a texture, or click a tracked person.",
};

const layers = { corners: true, particles: true, labels: true };
const gestures = { onPress: choose, onBox, onClick };
const stages = new Map(layout.cameras.map((camera) => [camera, new Stage(camera, layers, gestures)]));
const worlds = new Map(layout.cameras.map((camera) => [camera, new World()]));
const mapView = new MapView(byId("map"));
const nodes = {};
let chosen, tool, lesson;

const tracker = () => nodesOf(["tracker"], chosen.camera)[0];
const classifier = () => nodesOf(["classifier"], chosen.camera)[0];
const drop = (id) => command(tracker(), "remove", { id });

/** The panels and tools follow one camera. */
function choose(stage) {
  if (stage === chosen) return;
  byId("lesson").reset();
  chosen = stage;
  for (const each of stages.values()) each.canvas.classList.toggle("chosen", each === stage);
  byId("track-tool").hidden = byId("targets-card").hidden = !tracker();
  byId("teach-tool").hidden = byId("classes-card").hidden = !classifier();
  byId("map-card").hidden = true;
  for (const list of ["targets", "classes"]) byId(list).replaceChildren();
  mapView.world = worlds.get(stage.camera);
  pick(tool === "teach" && classifier() ? "teach" : tracker() ? "track" : classifier() && "teach");
  if (stage.frame) showPanels(stage.frame);
}

function pick(picked) {
  tool = picked;
  for (const each in HINTS) byId(`${each}-tool`).ariaPressed = each === tool;
  byId("hint").textContent = HINTS[tool] ?? "";
  byId("lesson").reset();
}

function onBox(stage, box) {
  if (tool === "track") command(tracker(), "add", { box });
  if (tool === "teach") askName({ region: box }, box);
}

function onClick(stage, point) {
  const track = stage.trackAt(point);
  if (track && tool === "track") drop(track.id);
  if (track && tool === "teach") askName({ person: track.id }, track.box);
}

function askName(subject, box) {
  lesson = subject;
  chosen.mark(box);
  byId("lesson").hidden = false;
  byId("lesson-name").focus();
}

function showPanels({ pose, tracks, labels, time }) {
  if (pose) byId("map-card").hidden = false;
  if (tracks) byId("targets-card").hidden = false;
  if (labels) byId("classes-card").hidden = false;
  if (pose) showPose(pose);
  if (pose) mapView.draw();
  if (tracks) showTargets(tracks, tracker() && drop);
  if (labels) showClasses(labels);
  noteTime(time);
}

async function take(piece) {
  const [stage, world] = [stages.get(piece.camera), worlds.get(piece.camera)];
  if (piece.kind === "frame") {
    await stage.show(piece);
    if (piece.pose) world.setPose(piece.pose);
    if (stage === chosen) showPanels(piece);
  } else if (piece.kind === "map") {
    world?.setMap(piece);
    mapView.draw();
  } else if (piece.kind === "status") {
    showNodes(Object.assign(nodes, piece.nodes));
    noteStatus(nodes);
  } else if (piece.problem) {
    toast(`${piece.label} was not learnt: ${piece.problem}`, "down");
  } else {
    toast(`Learnt ${piece.label}`);
    byId("classes").dataset.empty = "Watching…";
    byId("save-model").hidden = !classifier();
  }
}

for (const each in HINTS) byId(`${each}-tool`).onclick = () => pick(each);
byId("layers").onchange = ({ target }) => {
  layers[target.name] = target.checked;
  for (const stage of stages.values()) stage.draw();
};
byId("lesson").onreset = () => {
  byId("lesson").hidden = true;
  chosen?.mark(null);
};
byId("lesson").onsubmit = async (event) => {
  event.preventDefault();
  const typed = { label: byId("lesson-name").value.trim(), seconds: byId("lesson-seconds").valueAsNumber };
  if (await command(classifier(), "teach", { ...lesson, ...typed })) byId("lesson").reset();
};
byId("save-model").onclick = async () => {
  const model = await command(classifier(), "model");
  if (model) Object.assign(element("a"), { href: URL.createObjectURL(model), download: "taught.model" }).click();
};

byId("name").textContent = layout.name;
document.title = `Kinopsis: ${layout.name}`;
byId("stages").append(...[...stages.values()].map((stage) => stage.canvas));
if (stages.size) choose(stages.values().next().value);
listen(take);
