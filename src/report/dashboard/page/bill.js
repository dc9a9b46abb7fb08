// The cost by namespace. With the idle room and the nodes on their way, it sums to the cost an hour.
import { link } from "./address.js";
import { html, keyedList, limitedList, setText } from "./dom.js";
import { counted } from "./text.js";

const cents = (amount) => `$${amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`;

function chargeRow({ name, pods }) {
  const [share, amount] = [html("span", { class: "quiet" }), html("span")];
  // Only a namespace has pods.
  const label = pods === undefined ? html("span", {}, name) : link({ q: `namespace/${name}` }, name);
  const element = html("li", { class: pods === undefined ? "resting" : "perHour" }, label, share, amount);
  function update(charge, totalPerHour) {
    const percent = (100 * charge.perHour) / (totalPerHour || 1);
    element.style.setProperty("--share", `${percent}%`);
    element.title = charge.pods === undefined ? "" : `${name}: ${counted(charge.pods, "pod")}`;
    setText(share, `${Math.round(percent)}%`);
    setText(amount, cents(charge.perHour));
  }
  return { element, update };
}

export function billIn(parent) {
  const [charged, uncharged] = [html("ul", { class: "charges" }), html("ul", { class: "charges" })];
  const nameOf = ({ name }) => name;
  const namespaces = limitedList(charged, nameOf, chargeRow, [6, 100]);
  const drawRest = keyedList(uncharged, nameOf, chargeRow);
  parent.append(charged, namespaces.more, uncharged);

  return ({ charges, idlePerHour, upcomingPerHour, totalPerHour }) => {
    namespaces.draw(charges, totalPerHour);
    const upcoming = upcomingPerHour > 0 ? [{ name: "Nodes to come", perHour: upcomingPerHour }] : [];
    drawRest([{ name: "Idle room", perHour: idlePerHour }, ...upcoming], totalPerHour);
  };
}
