// The state of the cluster in a few words. Each trouble is named, and links to where it is explained.
import { hrefOf } from "./address.js";
import { byId, fixedRow, html, keyedList, limitedList, setText } from "./dom.js";
import { counted, moment } from "./text.js";

const STANDBY = "This replica has made no plan yet. It is starting, or it stands by while another one holds the lease.";

export const countOf = (causes, tone) =>
  causes.reduce((total, cause) => total + (cause.tone === tone ? cause.names.length : 0), 0);

function calm({ groups, nodeCauses, latest }) {
  if (groups.some(({ awaited }) => awaited > 0) || countOf(nodeCauses, "coming") > 0)
    return { text: "Growing", tone: "coming" };
  if (latest.pending > 0) return { text: `Placing ${counted(latest.pending, "pod")}`, tone: "coming" };
  return countOf(nodeCauses, "leaving") > 0 ? { text: "Shrinking", tone: "leaving" } : { text: "Steady", tone: "busy" };
}

function headlineOf(state, live) {
  if (!live) return [{ text: "Offline", tone: "stuck" }];
  if (state.troubles.length > 0) return state.troubles.map((trouble) => ({ ...trouble, href: targetOf(trouble) }));
  return [state.cluster ? calm(state.cluster) : { text: "Standing by", tone: "resting" }];
}

/** A trouble with no link of its own is told among the faults. */
const targetOf = ({ link }) => (link ? hrefOf(link) : "#faults");

function pill({ href }) {
  const element = href ? html("a", { href }) : html("span");
  function update({ text, tone }) {
    element.className = `pill ${tone}`;
    setText(element, text);
  }
  return { element, update };
}

export function headline() {
  const drawPills = keyedList(byId("verdict"), ({ id = "calm" }) => id, pill);
  const list = html("div");
  const faults = limitedList(list, String, (text) => fixedRow(html("p", { class: "fault" }, text)), [2, 20]);
  byId("faults").append(list, faults.more);

  return (state, live) => {
    const pills = headlineOf(state, live);
    drawPills(pills);
    document.title = `${pills.map(({ text }) => text).join(" · ")} · Bellows`;
    const asOf = state ? ` The page shows what it last said, on ${moment(state.nowMs)} UTC.` : "";
    setText(byId("offline").firstChild, live ? "" : `Bellows does not answer.${asOf}`);
    const notices = [...new Set(state?.faults)];
    faults.draw(state && !state.cluster && notices.length === 0 ? [STANDBY] : notices);
  };
}
