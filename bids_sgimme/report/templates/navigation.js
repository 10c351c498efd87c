"use strict";
// The contents follow the reader, links unfold what they lead to, and tabs switch between views.
const where = document.querySelector(".where");
const links = Array.from(document.querySelectorAll("nav a[href^='#']"));
const targetOf = (link) => document.getElementById(link.hash.slice(1));

function markPlace() {
  const passed = links.filter((link) => targetOf(link).getBoundingClientRect().top < 120);
  const current = passed.at(-1) ?? links[0], study = current.closest(".study-links");
  for (const link of links) link.toggleAttribute("aria-current", link === current);
  current.setAttribute("aria-current", "location");
  const studies = document.querySelectorAll(".study-links");
  for (const other of studies) other.classList.toggle("folded", links.length > 34 && other !== (study ?? studies[0]));
  const title = (study?.querySelector(".study") ?? document.querySelector("h1")).textContent;
  where.textContent = current.matches(".study") ? title : title + " › " + current.textContent;
}

function unfold(id) {
  document.getElementById(id)?.querySelector(":scope > .diagnostic")?.setAttribute("open", "");
}

function switchView(tab) {
  const tabs = Array.from(tab.parentNode.children);
  tab.closest(".views").querySelectorAll("figure").forEach((figure, k) => {
    figure.hidden = tabs[k] !== tab;
    tabs[k].setAttribute("aria-pressed", tabs[k] === tab);
  });
}

document.querySelectorAll(".tabs").forEach(({ children }, k) => {
  Array.from(children).forEach((tab, chosen) => tab.addEventListener("click", () => {
    remember("tabs " + k, chosen);
    switchView(tab);
  }));
  if (recall("tabs " + k)) switchView(children[recall("tabs " + k)]);
});
document.addEventListener("click", ({ target }) => {
  if (target.matches("a[href^='#']")) unfold(target.hash.slice(1));
  where.setAttribute("aria-expanded", target === where && where.getAttribute("aria-expanded") === "false");
});
addEventListener("scroll", markPlace, { passive: true });
if (!recall("open")) unfold(location.hash.slice(1));
markPlace();
