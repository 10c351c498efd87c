"use strict";
// Shows the paths of everyone, a subgroup or one person, as the form asks.
const LEVELS = ["group", "subgroup", "individual"], MOST_LINES = 3000;

function pathsOf(choice, kinds) {
  let kind = 0;
  return choice.steps.map((step, k) => {
    kind += step;
    const path = Object.fromEntries(Object.keys(kinds).map((key) => [key, kinds[key][kind]]));
    return { ...path, level: LEVELS[path.level], count: choice.counts?.[k] ?? 1, weight: choice.weights[k] / 100 };
  });
}

function chosenPaths(choice, controls, data) {
  const paths = pathsOf(choice, data.kinds).filter((path) =>
    controls[path.level].checked && controls[path.lag ? "lagged" : "contemporaneous"].checked &&
    100 * path.count >= controls.share.value * (choice.people ?? 1) &&
    Math.abs(path.weight) >= controls.threshold.value);
  const setApart = choice.people > 1 || paths.some((path) => path.level !== "individual");
  for (const path of paths) path.pale = setApart && path.level === "individual";
  return paths.sort((a, b) => b.count - a.count || Math.abs(b.weight) - Math.abs(a.weight));
}

function cellsOf(path, data) {
  const level = path.level + (path.subgroup ? " " + data.subgroups[path.subgroup] : "");
  const ends = [data.names[path.source], data.names[path.target]];
  return [...ends, path.lag, level, path.count, path.weight.toFixed(2), path.directed ? "directed" : "undetermined"].map(String);
}

function describe(paths, choice, controls) {
  const hidden = [...LEVELS, "contemporaneous", "lagged"].filter((name) => !controls[name].checked);
  return [
    (choice.people ? choice.name + " (" + choice.people.toLocaleString("en") + " people)" : choice.name) + ": " +
      paths.length.toLocaleString("en") + (paths.length === 1 ? " path" : " paths"),
    choice.people && controls.share.value > 0 && "each in at least " + controls.share.value + "% of them",
    controls.threshold.value > 0 && "with a weight of at least ±" + controls.threshold.value,
    hidden.length && "without " + hidden.join(" or ") + " paths",
    paths.length > MOST_LINES && "of which the " + MOST_LINES.toLocaleString("en") + " commonest are drawn",
  ].filter(Boolean).join(", ") + ".";
}

async function explore(root) {
  const data = await unpack(root.querySelector("script")), study = root.closest("article").dataset;
  const form = root.querySelector("form"), controls = form.elements, figure = root.querySelector("figure");
  const choices = [...data.sets, ...data.people], table = new Table(root.querySelector(".listing"));
  const key = root.closest("section").id + " explorer", fields = Array.from(form.querySelectorAll("[name]"));
  const property = (field) => (field.type === "checkbox" ? "checked" : "value");
  for (const choice of choices) controls.who.add(new Option(choice.name));
  for (const view of data.views) controls.view.add(new Option(view.name));

  function update() {
    const choice = choices[controls.who.selectedIndex], paths = chosenPaths(choice, controls, data);
    const view = data.views[controls.view.selectedIndex], title = choice.name + " · " + study.title;
    data.scale = data.scales[choice.people ? "several" : "one"];
    drawView(figure.querySelector("svg"), paths.slice(0, MOST_LINES), view, title, data);
    table.fill(paths.map((path) => cellsOf(path, data)));
    figure.querySelector("[role=status]").textContent = describe(paths, choice, controls);
    root.querySelector(".running td").textContent = "Paths · " + title;
    figure.dataset.name = table.root.dataset.name = study.name + "_" + choice.name + "_network";
    const hidden = "people" in choice || !peopleWithPages.has(choice.name);
    Object.assign(form.querySelector(".own-page"), { hidden, href: pageOf(choice.name) });
  }
  form.addEventListener("input", () => {
    remember(key, fields.map((field) => field[property(field)]));
    update();
  });
  form.addEventListener("submit", (event) => event.preventDefault());
  recall(key)?.forEach((value, k) => (fields[k][property(fields[k])] = value));
  update();
}

loading.push(...Array.from(document.querySelectorAll(".explorer"), explore));
