"use strict";
// A click on a heading sorts its table. Missing values go last either way.
const collator = new Intl.Collator("en", { numeric: true });

document.addEventListener("click", (event) => {
  const heading = event.target.closest("th");
  if (!heading) return;
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  const numeric = heading.classList.contains("n");
  const body = heading.closest("table").tBodies[0];
  const rows = Array.from(body.rows, (row) => {
    const text = row.cells[heading.cellIndex].textContent;
    const key = numeric ? parseFloat(text) : text;
    return { row, key, missing: text === "n/a" || Number.isNaN(key) };
  });
  const compare = numeric ? (a, b) => a - b : collator.compare;
  rows.sort((a, b) => a.missing - b.missing || (a.missing ? 0 : sign * compare(a.key, b.key)));
  body.replaceChildren();
  for (const { row } of rows) body.append(row);
  for (const other of heading.parentNode.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
});

// Folded tables print unfolded, unless they would fill many pages.
addEventListener("beforeprint", () => {
  for (const part of document.querySelectorAll("details")) {
    part.open ||= part.querySelector("tbody").rows.length <= 200;
  }
});
