"use strict";
// Draws the paths of everyone, a subgroup or one person. Names enter the page only as text.
const LEVELS = ["group", "subgroup", "individual"];
const RADIUS = 6, UNIT = 100, MOST_ROWS = 500;

function shape(parent, name, attributes, text = "") {
  const node = document.createElementNS(parent.namespaceURI, name);
  for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
  node.textContent = text;
  return parent.appendChild(node);
}

// Each path of these people, once per level; a subgroup's paths are kept apart from another's.
function tally(people, size) {
  const paths = new Map();
  for (const person of people) {
    for (let k = 0; k < person.paths.length; k += 2) {
      const code = person.paths[k], kind = Math.floor(code / size ** 2), level = LEVELS[kind % 3];
      const subgroup = level === "subgroup" ? person.subgroup : 0, key = code + "/" + subgroup;
      if (!paths.has(key)) {
        const ends = { source: code % size, target: Math.floor(code / size) % size };
        paths.set(key, { ...ends, lag: Math.floor(kind / 3), level, subgroup, count: 0, sum: 0 });
      }
      paths.get(key).count += 1;
      paths.get(key).sum += person.paths[k + 1] / 100;
    }
  }
  return Array.from(paths.values(), (path) => ({
    ...path, weight: path.sum / path.count, share: path.count / people.length,
  }));
}

function mark(svg, path, data) {
  const palette = data.colours.subgroups;
  const colour = data.colours[path.level] ?? palette[(path.subgroup - 1) % palette.length];
  const group = shape(svg, "g", { class: "path " + path.level, stroke: colour, fill: colour });
  const ends = data.names[path.source] + " → " + data.names[path.target];
  shape(group, "title", {}, ends + ", lag " + path.lag + ": " + path.weight.toFixed(2));
  return group;
}

function drawArrow(group, path, from, to) {
  const towards = (a, b, length) => {
    const share = length / Math.hypot(b[0] - a[0], b[1] - a[1]);
    return a.map((value, k) => value + share * (b[k] - value));
  };
  const [dx, dy] = [to[0] - from[0], to[1] - from[1]];
  const bend = (1 + 2 * Math.sqrt(path.lag)) / Math.sqrt(Math.hypot(dx, dy));
  const control = [from[0] + dx / 2 + bend * dy, from[1] + dy / 2 - bend * dx];
  const tip = towards(to, control, RADIUS + 1), neck = towards(to, control, RADIUS + 7);
  const side = [0.42 * (tip[1] - neck[1]), 0.42 * (neck[0] - tip[0])];
  shape(group, "path", {
    d: ["M", towards(from, control, RADIUS), "Q", control, neck].join(" "), fill: "none",
    "stroke-width": 0.4 + 1.1 * path.share, "stroke-dasharray": path.lag ? "3 2" : "none",
  });
  const barbs = [1, -1].map((sign) => neck.map((value, k) => value + sign * side[k]));
  shape(group, "polygon", { points: [tip, ...barbs].join(" "), stroke: "none" });
}

function drawNetwork(svg, paths, data) {
  const scaled = ([x, y]) => [UNIT * x, -UNIT * y], places = data.places.map(scaled);
  for (const curve of data.outlines) {
    shape(svg, "polyline", { points: curve.map(scaled).join(" "), class: "outline" });
  }
  for (const path of paths) {
    drawArrow(mark(svg, path, data), path, places[path.source], places[path.target]);
  }
  places.forEach(([x, y], k) => {
    shape(shape(svg, "circle", { cx: x, cy: y, r: RADIUS }), "title", {}, data.names[k]);
    if (data.outlines.length) {
      shape(svg, "text", { x, y, "text-anchor": "middle" }, k + 1);
      const row = 8 * (k - places.length / 2);
      shape(svg, "text", { x: 1.1 * UNIT, y: row }, k + 1 + ": " + data.names[k]);
    } else {
      const left = x < -1, turn = places.length > 14 ? (Math.atan2(y, x) * 180) / Math.PI + 180 * left : 0;
      const transform = "translate(" + [1.11 * x, 1.11 * y] + ") rotate(" + turn + ")";
      const anchor = left ? "end" : x > 1 || turn ? "start" : "middle";
      shape(svg, "text", { transform, "text-anchor": anchor }, data.names[k]);
    }
  });
}

// Targets are in rows. Contemporaneous paths are squares, and lagged ones rings.
function drawMatrix(svg, paths, data) {
  const step = (2 * UNIT) / data.names.length, every = Math.ceil(data.names.length / 40);
  shape(svg, "rect", { width: 2 * UNIT, height: 2 * UNIT, class: "outline" });
  data.names.forEach((name, k) => {
    if (k % every) return;
    const at = (k + 0.5) * step, small = { class: "small", "text-anchor": "end" };
    shape(svg, "text", { ...small, x: -2, y: at }, name);
    shape(svg, "text", { ...small, x: -2 * UNIT - 2, y: at, transform: "rotate(-90)" }, name);
  });
  shape(svg, "text", { y: -6 }, "From columns to rows. Squares: lag 0. Rings: lagged.");
  for (const path of paths) {
    shape(mark(svg, path, data), "rect", {
      x: (path.source + 0.1) * step, y: (path.target + 0.1) * step,
      width: 0.8 * step, height: 0.8 * step, rx: path.lag ? step : 0,
      "stroke-width": 0.2 * step, "fill-opacity": path.lag ? 0 : 1,
    });
  }
}

function fillTable(body, paths, data) {
  body.replaceChildren();
  for (const path of paths) {
    const row = body.insertRow(), level = path.level + (path.subgroup ? " " + path.subgroup : "");
    const ends = [data.names[path.source], data.names[path.target]];
    [...ends, path.lag, level, path.count, path.weight.toFixed(2)].forEach((value, k) => {
      Object.assign(row.insertCell(), { textContent: value, className: [2, 4, 5].includes(k) ? "n" : "" });
    });
  }
}

function explore(root) {
  const data = JSON.parse(root.querySelector("script").textContent);
  const form = root.querySelector("form"), svg = root.querySelector("svg"), controls = form.elements;
  const labels = [...new Set(data.people.map((person) => person.subgroup))].filter(Boolean);
  const choices = [["Everyone", data.people]];
  for (const label of labels.length > 1 ? labels.sort((a, b) => a - b) : []) {
    choices.push(["Subgroup " + label, data.people.filter((person) => person.subgroup === label)]);
  }
  for (const person of data.people) choices.push([person.id, [person]]);
  for (const [name] of choices) controls.who.add(new Option(name));

  function update() {
    const people = choices[controls.who.selectedIndex][1];
    const paths = tally(people, data.names.length).filter((path) =>
      controls[path.level].checked && controls[path.lag ? "lagged" : "contemporaneous"].checked &&
      100 * path.count >= controls.share.value * people.length);
    paths.sort((a, b) => b.count - a.count || Math.abs(b.weight) - Math.abs(a.weight));
    svg.replaceChildren();
    (data.places ? drawNetwork : drawMatrix)(svg, paths.toReversed(), data);
    const box = svg.getBBox();
    svg.setAttribute("viewBox", [box.x - 4, box.y - 4, box.width + 8, box.height + 8].join(" "));
    fillTable(root.querySelector("tbody"), paths.slice(0, MOST_ROWS), data);
    for (const heading of root.querySelectorAll("th")) heading.ariaSort = null;
    root.querySelector("[role=status]").textContent =
      paths.length + (paths.length === 1 ? " path" : " paths") + " of " + people.length +
      (people.length === 1 ? " person." : " people.") +
      " Weights are standardised, and averaged over those who have the path." +
      (paths.length > MOST_ROWS ? " The table lists the " + MOST_ROWS + " commonest." : "");
  }
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
}

document.querySelectorAll(".explorer").forEach(explore);
