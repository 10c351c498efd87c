"use strict";
// Tables that filter, sort and save. All rows are kept as text, and only some are in the page.
const ROWS_AT_ONCE = 500, MOST_PRINTED = 100;
const collator = new Intl.Collator("en", { numeric: true });
const peopleWithPages = new Set(JSON.parse(document.getElementById("linked").textContent));
const pageOf = (person) => encodeURIComponent(person) + ".html";

// The number that a cell begins with, as in "-0.31", "1,200", "< 0.001" or "12%"; otherwise NaN.
function numberIn(text) {
  const found = text.replace("−", "-").match(/^[<>≤≥[(\s]*([-+]?(?:inf$|[\d.][\d,.]*(?:e[-+]?\d+)?(?![\p{L}\d])))/u);
  return found ? Number(found[1].replaceAll(",", "").replace("inf", "Infinity")) : NaN;
}

// As in the derivatives, text that a spreadsheet would take for a formula gets an apostrophe.
function tsvCell(text) {
  const safe = /^'*(=|[-+@](?![\d.]*([eE][-+]?\d+)?$))/.test(text) ? "'" + text : text;
  return /["\t\r\n]/.test(safe) ? '"' + safe.replaceAll('"', '""') + '"' : safe;
}

class Table {
  constructor(root) {
    this.root = root;
    this.body = root.querySelector("tbody");
    this.headings = Array.from(root.querySelectorAll("th"));
    this.search = root.querySelector("[type=search]");
    this.rows = Array.from(this.body.rows, (row) => Array.from(row.cells, (cell) => cell.textContent));
    this.key = "table " + Array.from(document.querySelectorAll(".listing")).indexOf(root);
    this.state = recall(this.key) ?? { filter: "", limit: ROWS_AT_ONCE, column: null, sign: 1 };
    this.search.value = this.state.filter;
    this.search.addEventListener("input", () => this.change({ filter: this.search.value }));
    root.querySelector(".more").addEventListener("click", () => this.change({ limit: 4 * this.state.limit }));
    root.querySelector("[data-save]").addEventListener("click", () => this.save());
    this.headings.forEach((heading, column) => heading.addEventListener("click", () =>
      this.change({ column, sign: column === this.state.column ? -this.state.sign : 1 })));
  }

  change(part) {
    remember(this.key, Object.assign(this.state, part));
    if ("column" in part) this.sort();
    this.show();
  }

  fill(rows) {
    this.rows = rows;
    if (this.state.column !== null) this.sort();
    this.show();
  }

  matching() {
    const words = this.search.value.toLowerCase().split(/\s+/).filter(Boolean);
    return this.rows.filter((row) => words.every((word) => row.some((cell) => cell.toLowerCase().includes(word))));
  }

  // Missing values go last either way.
  sort() {
    const { column, sign } = this.state, heading = this.headings[column];
    const absent = (text) => text === "n/a" || text === "";
    const numeric = heading.classList.contains("n") ||
      this.rows.every((row) => absent(row[column]) || !Number.isNaN(numberIn(row[column])));
    const keyed = this.rows.map((row) => {
      const text = row[column], number = numeric ? numberIn(text) : 0;
      return { row, text, number, missing: absent(text) || Number.isNaN(number) };
    });
    keyed.sort((a, b) => a.missing - b.missing || sign * (a.number - b.number || collator.compare(a.text, b.text)));
    this.rows = keyed.map(({ row }) => row);
    for (const other of this.headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  }

  rowOf(cells) {
    const row = document.createElement("tr"), { flagged, person } = this.root.dataset;
    if (flagged !== undefined && cells.at(-1)) row.className = "flagged";
    cells.forEach((text, column) => {
      let place = Object.assign(row.insertCell(), { className: this.headings[column].className });
      if (String(column) === person && peopleWithPages.has(text)) {
        place = place.appendChild(Object.assign(document.createElement("a"), { href: pageOf(text) }));
      }
      place.textContent = text;
    });
    return row;
  }

  show() {
    const rows = this.matching(), shown = rows.slice(0, this.state.limit), fragment = new DocumentFragment();
    for (const cells of shown) fragment.append(this.rowOf(cells));
    this.body.replaceChildren(fragment);
    this.root.querySelector(".more").hidden = shown.length === rows.length;
    this.root.querySelector(".count").textContent = shown.length === this.rows.length ? "" :
      "Showing " + shown.length.toLocaleString("en") + " of " + this.rows.length.toLocaleString("en") + " rows.";
  }

  // Every row that the filter lets through, in the present order.
  save() {
    const lines = [this.headings.map((heading) => heading.textContent), ...this.matching()];
    const text = lines.map((cells) => cells.map(tsvCell).join("\t") + "\n").join("");
    download(new Blob([text], { type: "text/tab-separated-values" }), this.root.dataset.name, "tsv");
  }
}

for (const root of document.querySelectorAll("details.listing")) {
  const table = new Table(root), rest = root.querySelector("script");
  if (rest) loading.push(unpack(rest).then((rows) => table.fill(table.rows.concat(rows))));
  else if (recall(table.key)) table.fill(table.rows);
}

// Folded parts print unfolded, unless they are tables that would fill many pages.
addEventListener("beforeprint", () => {
  const folded = Array.from(document.querySelectorAll("details:not([open])")).filter(
    (part) => !part.matches(".listing") || part.querySelector("tbody").rows.length <= MOST_PRINTED);
  for (const part of folded) part.open = true;
  addEventListener("afterprint", () => folded.forEach((part) => (part.open = false)), { once: true });
});
