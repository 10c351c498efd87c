"use strict";
// Figures as SVG and PNG files, and the methods text on the clipboard. Nothing leaves the machine.
const PNG_DPI = 300, LARGEST_PNG_SIDE = 8000;
const CAPTION = {{ caption_layout | tojson }};

// The data in a script element, which the report compresses if they are large.
async function unpack(script) {
  const data = JSON.parse(script.textContent);
  if (typeof data !== "string") return data;
  const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

function download(blob, name, extension) {
  const stem = name.replace(/[^\p{L}\p{N}_-]+/gu, "-").replace(/^-|-$/g, "").slice(0, 150);
  const link = Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(blob), download: stem + "." + extension,
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

// A figure as a file: its drawing, with its study, chapter and caption written below.
function svgText(figure) {
  const svg = figure.querySelector("svg").cloneNode(true);
  const caption = figure.querySelector("figcaption").cloneNode(true);
  for (const part of caption.querySelectorAll(".tools, .of")) part.remove();
  const text = figure.dataset.of + ". " + caption.textContent.trim().replace(/\s+/g, " ");
  const add = (name, content) => Object.assign(document.createElementNS(svg.namespaceURI, name), { textContent: content });
  let [left, top, width, height] = svg.getAttribute("viewBox").split(" ").map(Number);
  width = Math.max(width, CAPTION.narrowest);
  for (const line of text.match(new RegExp("\\S.{0," + Math.floor(width / CAPTION.letter - 1) + "}(?=\\s|$)|\\S+", "g"))) {
    height += CAPTION.line;
    const node = svg.appendChild(add("text", line));
    for (const [key, value] of Object.entries({ x: left + 4, y: top + height, style: CAPTION.style })) node.setAttribute(key, value);
  }
  height += CAPTION.line / 2;
  svg.setAttribute("viewBox", [left, top, width, height].join(" "));
  svg.setAttribute("width", width + "pt");
  svg.setAttribute("height", height + "pt");
  svg.prepend(add("title", text));
  return new XMLSerializer().serializeToString(svg);
}

async function pngOf(text) {
  const image = new Image();
  image.src = "data:image/svg+xml;charset=utf-8," + encodeURIComponent(text);
  await image.decode();
  const scale = Math.min(PNG_DPI / 96, LARGEST_PNG_SIDE / Math.max(image.width, image.height));
  const canvas = Object.assign(document.createElement("canvas"), {
    width: Math.round(scale * image.width), height: Math.round(scale * image.height),
  });
  const context = canvas.getContext("2d");
  context.fillStyle = "#fff";
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return new Promise((resolve) => canvas.toBlob(resolve, "image/png"));
}

async function saveFigure(figure, format) {
  const text = svgText(figure);
  const blob = format === "png" ? await pngOf(text) : new Blob([text], { type: "image/svg+xml" });
  download(blob, figure.dataset.name, format);
}

async function copyMethods(section) {
  const source = section.querySelector(".text"), status = section.querySelector("[role=status]");
  const text = Array.from(source.querySelectorAll("p, li"), (part) => part.textContent).join("\n\n");
  try {
    await navigator.clipboard.writeText(text);
    status.textContent = "Copied.";
  } catch {
    getSelection().selectAllChildren(source);
    status.textContent = "The browser does not allow that. The text is selected: copy it with the keyboard.";
  }
}

document.addEventListener("click", ({ target }) => {
  if (target.matches("figure [data-save]")) saveFigure(target.closest("figure"), target.dataset.save);
  if (target.matches("[data-copy]")) copyMethods(target.closest("section"));
});
