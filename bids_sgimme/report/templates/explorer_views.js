"use strict";
// Draws the explorer's paths, in points and with all styles as attributes, so that a saved file
// looks the same. Names enter the page only as text.
const INK = "#1a1a1a", GREY = "#666", KEY_WIDTH = 360;

function shape(parent, name, attributes, text = "") {
  const node = document.createElementNS(parent.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  return parent.appendChild(node);
}

const write = (parent, text, attributes) => shape(parent, "text", { dy: "0.35em", ...attributes }, text);
const shareOf = (weight, data) => Math.min(Math.abs(weight) / data.scale, 1);
const inkOf = (weight, data) => (weight >= 0 ? data.style.positive : data.style.negative);
const haloOf = (subgroup, data) => data.style.subgroups[(subgroup - 1) % data.style.subgroups.length];

function mark(svg, path, data) {
  const group = shape(svg, "g", { class: "path " + path.level });
  const ends = data.names[path.source] + (path.directed ? " → " : " – ") + data.names[path.target];
  shape(group, "title", {}, ends + ", lag " + path.lag + ": " + path.weight.toFixed(2));
  return group;
}

function drawLine(group, path, [from, control, to], rim, data) {
  const towards = (a, b, length) => {
    const share = length / Math.hypot(b[0] - a[0], b[1] - a[1]);
    return a.map((value, k) => +(value + share * (b[k] - value)).toFixed(1));
  };
  const share = shareOf(path.weight, data), ink = path.ink ?? inkOf(path.weight, data);
  const width = data.style.thinnest + data.style.width * share;
  const tip = towards(to, control, rim), neck = towards(to, control, rim + (path.directed ? 8 + 5 * share : 0));
  const line = { d: ["M", towards(from, control, rim), "Q", control, neck].join(" "), fill: "none" };
  if (path.subgroup) {
    shape(group, "path", { ...line, stroke: haloOf(path.subgroup, data), "stroke-width": width + 5, opacity: 0.4 });
  }
  if (path.pale) group.setAttribute("opacity", data.style.pale);
  const dashes = path.lag ? [2.2 * width, 1.3 * width].join(" ") : "none";
  shape(group, "path", { ...line, stroke: ink, "stroke-width": width, "stroke-dasharray": dashes });
  if (!path.directed) return;
  const side = [0.42 * (tip[1] - neck[1]), 0.42 * (neck[0] - tip[0])];
  const barbs = [1, -1].map((sign) => neck.map((value, k) => value + sign * side[k]));
  shape(group, "polygon", { points: [tip, ...barbs].join(" "), fill: ink });
}

// Each path takes the next of the bends that keep a line between its two nodes clear of the others.
function routes(paths, view) {
  const taken = new Map();
  return paths.map((path) => {
    const pair = [path.source, path.target].sort((a, b) => a - b), key = pair.join(" ");
    const lane = taken.get(key) ?? 0, bends = view.bends[key];
    taken.set(key, lane + 1);
    const [a, b] = pair.map((node) => view.places[node]), [dx, dy] = [b[0] - a[0], b[1] - a[1]];
    const bend = bends[lane % bends.length] / Math.hypot(dx, dy);
    const control = [a[0] + dx / 2 + bend * dy, a[1] + dy / 2 - bend * dx];
    return [path, [view.places[path.source], control, view.places[path.target]]];
  });
}

function drawKey(svg, paths, middle, top, data) {
  const sample = (path) => ({ weight: data.scale / 4, ink: INK, ...path });
  const entries = [1, 0.25, -1, -0.25].map((share) =>
    [(share > 0 ? "+" : "−") + +Math.abs(share * data.scale).toPrecision(3), { weight: share * data.scale }]);
  if (paths.some((path) => path.directed)) entries.push(["directed", sample({ directed: true })]);
  if (paths.some((path) => !path.directed)) entries.push(["direction undetermined", sample({})]);
  if (paths.some((path) => path.lag)) entries.push(["lagged", sample({ lag: 1 })]);
  if (paths.some((path) => path.pale)) entries.push(["individual", sample({ pale: true })]);
  for (const subgroup of new Set(paths.map((path) => path.subgroup).filter(Boolean).sort((a, b) => a - b))) {
    entries.push(["subgroup " + data.subgroups[subgroup], sample({ subgroup })]);
  }
  const left = middle - KEY_WIDTH / 2, key = shape(svg, "g", { class: "key" });
  write(key, "standardised weight", { x: left, y: top + 8, fill: GREY });
  let [x, y] = [left, top + 22];
  entries.forEach(([text, path], k) => {
    const width = 40 + 0.58 * data.style.font * text.length;
    if (k === 4 || x + width > left + KEY_WIDTH + 10) [x, y] = [left, y + 13];
    drawLine(shape(key, "g", {}), path, [[x, y], [x + 11, y], [x + 22, y]], 0, data);
    write(key, text, { x: x + 26, y });
    x += width;
  });
  return y + 8;
}

// Each drawing returns the box that it fills: left, top, right, bottom.
function drawNetwork(svg, paths, view, data) {
  for (const outline of view.outlines) {
    shape(svg, "polyline", { points: outline.join(" "), fill: "none", stroke: "#dcdcdc", "stroke-width": 0.7 });
  }
  for (const arc of view.arcs) {
    shape(svg, "polyline", { points: arc.join(" "), fill: "none", stroke: "#e3e3e3", "stroke-width": 13, "stroke-linecap": "square" });
  }
  for (const { node, leader } of view.labels.filter((label) => label.leader)) {
    shape(svg, "polyline", { points: [view.places[node], leader].join(" "), stroke: GREY, "stroke-width": 0.4 });
  }
  view.places.forEach(([cx, cy], k) => {
    const node = shape(svg, "circle", { cx, cy, r: view.radius, fill: "#fff", stroke: INK, "stroke-width": 0.9 });
    shape(node, "title", {}, data.names[k]);
  });
  for (const [path, route] of routes(paths, view).reverse()) drawLine(mark(svg, path, data), path, route, view.radius, data);
  for (const { text, at, angle, node } of view.labels) {
    write(svg, text, {
      transform: "translate(" + at + ") rotate(" + angle + ")", "text-anchor": "middle", fill: node == null ? GREY : INK,
      "font-weight": node === null ? "bold" : "normal", stroke: "#fff", "stroke-width": 2.5, "paint-order": "stroke",
    });
  }
  const [[left, top], [width, height]] = view.box, middle = left + width / 2, half = Math.max(width, KEY_WIDTH) / 2;
  return [middle - half, top, middle + half, drawKey(svg, paths, middle, top + height, data)];
}

function drawMatrix(svg, paths, view, data) {
  const order = view.blocks.flat(), size = order.length, step = Math.min(16, 330 / size), side = size * step;
  const position = new Map(order.map((node, k) => [node, k])), every = Math.ceil(10 / step);
  const starts = paths.some((path) => path.lag) ? [0, side + 14] : [0];
  const margin = 6 + 0.62 * data.style.font * Math.max(...data.names.map((name) => name.length));
  for (const path of paths.slice().reverse()) {
    const group = mark(svg, path, data), ends = [position.get(path.source), position.get(path.target)];
    const fill = { fill: inkOf(path.weight, data), "fill-opacity": 0.1 + 0.9 * shareOf(path.weight, data) };
    for (const [column, row] of path.directed ? [ends] : [ends, ends.slice().reverse()]) {
      const cell = { x: starts[path.lag ? 1 : 0] + column * step, y: row * step, width: step, height: step };
      shape(group, "rect", { ...cell, fill: "#fff" });
      shape(group, "rect", { ...cell, ...fill });
      if (path.directed) shape(group, "circle", { cx: cell.x + step / 2, cy: cell.y + step / 2, r: step / 7, fill: INK });
    }
  }
  starts.forEach((start, lagged) => {
    write(svg, lagged ? "Lagged" : "Contemporaneous", { x: start + side / 2, y: -8, "text-anchor": "middle" });
    let border = 0;
    for (const block of [[], ...view.blocks]) {
      border += block.length * step;
      const d = ["M", start, border, "h", side, "M", start + border, 0, "v", side].join(" ");
      shape(svg, "path", { d, stroke: "#b3b3b3", "stroke-width": 0.6 });
    }
    order.forEach((node, k) => {
      if (k % every) return;
      const at = (k + 0.5) * step, end = { "text-anchor": "end" };
      if (!lagged) write(svg, data.names[node], { ...end, x: -3, y: at });
      write(svg, data.names[node], { ...end, x: -side - 3, y: start + at, transform: "rotate(-90)" });
    });
  });
  const top = side + margin + 8, left = -margin;
  [-1, -0.5, 0.5, 1].forEach((share, k) => {
    const fill = { fill: inkOf(share, data), "fill-opacity": 0.1 + 0.9 * Math.abs(share) };
    shape(svg, "rect", { x: left + 48 * k, y: top - 5, width: 10, height: 10, ...fill });
    write(svg, (share > 0 ? "+" : "−") + Math.abs(share * data.scale), { x: left + 48 * k + 13, y: top });
  });
  write(svg, "standardised weight", { x: left + 196, y: top, fill: GREY });
  write(svg, "From columns to rows. A dot marks a direction; the others fill both cells.", { x: left, y: top + 14 });
  return [left, -16, Math.max(starts.at(-1) + side, left + KEY_WIDTH), top + 22];
}

function drawView(svg, paths, view, title, data) {
  svg.replaceChildren();
  svg.setAttribute("font-family", "'DejaVu Sans', Verdana, Arial, sans-serif");
  svg.setAttribute("font-size", data.style.font);
  const [left, top, right, bottom] = (view.places ? drawNetwork : drawMatrix)(svg, paths, view, data);
  write(svg, title, { x: left, y: top - 12, "font-weight": "bold" });
  const width = Math.max(right - left, 0.66 * data.style.font * title.length) + 8, height = bottom - top + 28;
  svg.setAttribute("viewBox", [left - 4, top - 24, width, height].join(" "));
  svg.setAttribute("width", width + "pt");
  svg.setAttribute("height", height + "pt");
  svg.closest("figure").style.setProperty("--width", (width * 4) / 3 + "px");
}
