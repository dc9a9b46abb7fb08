import { causesIn } from "./causes.js";
import { countOf, figuresIn } from "./charts.js";
import { decisionsIn } from "./decisions.js";
import { byId, html, keyedList, setText } from "./dom.js";
import { follow } from "./poll.js";
import { counted, matcherOf, timeOfDay } from "./text.js";
import { tilesIn } from "./tiles.js";

const MOST_FAULTS = 3;
const STANDBY = "This replica has made no plan yet. It is starting, or it stands by while another one holds the lease.";
const OFFLINE = "Bellows does not answer. What follows is the last that it said.";

const search = byId("search");
let [state, live] = [undefined, false];

const drawFigures = figuresIn(byId("figures"));
const drawTiles = tilesIn({ groups: byId("groups"), detail: byId("node-detail"), legend: byId("legend") });
const drawPods = causesIn(byId("pod-causes"), { noun: "pod", none: "No pod is waiting.", redraw: draw });
const drawNodes = causesIn(byId("node-causes"), { noun: "node", none: "There are no nodes.", redraw: draw });
const drawDecisions = decisionsIn(byId("decisions"), draw);

const drawFaults = keyedList(byId("faults"), String, (text) => ({
  element: html("p", { class: "fault" }, text),
  update() {},
}));

const drawButtons = keyedList(
  byId("buttons"),
  ({ name }) => name,
  ({ name }) => {
    const element = html("button", { type: "button" });
    // A press that gets no answer shows as the lost connection that it is.
    element.addEventListener("click", () => void fetch(`press/${name}`, { method: "POST" }).catch(() => {}));
    return { element, update: ({ label }) => setText(element, label) };
  },
);

/** The whole cluster in a word or three, and its tone. */
function verdict() {
  if (!live) return ["Offline", "stuck"];
  const { cluster, faults } = state;
  if (faults.length > 0) return ["Needs attention", "stuck"];
  if (!cluster) return ["Standing by", "resting"];
  const stuck = countOf(cluster.podCauses, "stuck");
  if (stuck > 0) return [`${counted(stuck, "pod")} stuck`, "stuck"];
  if (cluster.groups.some(({ awaited }) => awaited > 0) || countOf(cluster.nodeCauses, "coming") > 0)
    return ["Growing", "coming"];
  return countOf(cluster.nodeCauses, "leaving") > 0 ? ["Shrinking", "leaving"] : ["Steady", "busy"];
}

function notices() {
  if (!live) return [OFFLINE];
  const faults = [...new Set(state.faults)];
  const unshown = faults.splice(MOST_FAULTS).length;
  if (unshown > 0) faults.push(`And ${counted(unshown, "more fault")}: see the log.`);
  return state.cluster || faults.length > 0 ? faults : [STANDBY];
}

function draw() {
  const [words, tone] = verdict();
  setText(byId("verdict"), words);
  byId("verdict").className = `pill ${tone}`;
  document.title = `${words} · Bellows`;
  document.body.classList.toggle("stale", !live || !state.cluster);
  drawFaults(notices());
  if (!state) return;

  const { subtitle, nowMs, buttons, cluster, history, decisions } = state;
  const matches = matcherOf(search.value);
  setText(byId("subtitle"), subtitle);
  setText(byId("clock"), `${timeOfDay(nowMs)} UTC`);
  drawButtons(buttons);
  drawDecisions(decisions, matches);
  if (!cluster) return;
  drawFigures(history, cluster);
  drawTiles(cluster, matches);
  drawPods(cluster.podCauses, matches);
  drawNodes(cluster.nodeCauses, matches);
}

search.addEventListener("input", draw);
document.addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === search) return;
  event.preventDefault();
  search.select();
});

await follow((latest, answers) => {
  [state, live] = [latest, answers];
  draw();
});
