"use strict";
// The reader's place is kept in this entry of the browser's history, so that Back returns to it.
const returned = performance.getEntriesByType("navigation")[0]?.type === "back_forward";
const place = (returned && history.state) || {};
// What must be in the page before its scroll positions mean anything.
const loading = [];
const recall = (key) => place[key];

let keeping;
function remember(key, value) {
  place[key] = value;
  clearTimeout(keeping);
  keeping = setTimeout(keep, 300); // browsers limit how often the history may be changed
}

function keep() {
  const all = (selector) => Array.from(document.querySelectorAll(selector));
  place.open = all("details").map((part) => part.open);
  place.scrolled = [scrollY, ...all(".listing .scroll").map((box) => box.scrollTop)];
  history.replaceState(place, "");
}

document.querySelectorAll("details").forEach((part, k) => (part.open = place.open?.[k] ?? part.open));
addEventListener("DOMContentLoaded", async () => {
  const [top, ...within] = place.scrolled ?? [];
  await Promise.all(loading);
  document.querySelectorAll(".listing .scroll").forEach((box, k) => (box.scrollTop = within[k] ?? 0));
  if (top !== undefined) scrollTo(0, top);
  for (const event of ["scroll", "toggle"]) addEventListener(event, () => remember("moved", true), true);
  addEventListener("click", ({ target }) => target.closest("a") && keep(), true);
  addEventListener("beforeunload", keep);
});
