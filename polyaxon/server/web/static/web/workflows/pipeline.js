// A pipeline's page. A link with data-turns changes the view in place, so the graph stays where it was scrolled to.
import { byId, recalled, remember } from "../dom.js";
import { refresh } from "../live.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const details = byId("details");
const steps = () => [...document.querySelectorAll(".step")];
let pointed = null;

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-turns]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", link.href);
  refresh();
});

document.addEventListener("keydown", (event) => {
  const step = event.target.closest(".step");
  if (!step || !DIRECTIONS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  neighbour(step, DIRECTIONS[event.key])?.querySelector("a").focus();
});

// Not pointerover, which also comes when the graph scrolls under a pointer at rest.
for (const type of ["pointermove", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    const step = target.closest(".step") ?? document.activeElement.closest(".step");
    if (step === pointed) return;
    pointed = step;
    markNeighbours();
  });
}

details.addEventListener("close", () => remember({ step: null, item_status: null, item_page: null }));

document.addEventListener("refreshed", () => {
  markNeighbours(); // a refresh takes the marks off
  showDetails();
});

showDetails();
reveal(document.querySelector(".step.failed") ?? document.querySelector(".step.running") ?? steps()[0]);

function showDetails() {
  if (!details.open && details.dataset.step && details.dataset.step === recalled("step")) details.showModal();
}

/** Scrolls the graph, but not the page. */
function reveal(step) {
  const graph = byId("graph");
  graph?.scrollTo(step.offsetLeft + (step.offsetWidth - graph.clientWidth) / 2, step.offsetTop - graph.clientHeight / 3);
}

/** Marks the steps that the one pointed at or focused needs, those that need it, and its lines. */
function markNeighbours() {
  for (const marked of document.querySelectorAll("#graph .near")) marked.classList.remove("near");
  if (!pointed?.isConnected) return;
  const { name, anchor } = pointed.dataset;
  const needsOf = (step) => step.dataset.needs.split(" ");
  const needs = new Set(needsOf(pointed));
  const near = steps().filter((step) => needs.has(step.dataset.name) || needsOf(step).includes(name));
  const lines = [...byId("lines").children].filter(({ dataset }) => dataset.from === anchor || dataset.to === anchor);
  for (const one of [...near, ...lines]) one.classList.add("near");
  byId("lines").append(...lines); // or the lines that share a lane with them would cover them
}

/** Sideways it is the next in reading order; up or down, the nearest of the next row. */
function neighbour(from, [across, down]) {
  const all = steps();
  if (across) return all[all.indexOf(from) + across];
  const rise = (step) => (step.offsetTop - from.offsetTop) * down;
  const drift = (step) => Math.abs(step.offsetLeft - from.offsetLeft);
  return all.filter((step) => rise(step) > 0).sort((a, b) => rise(a) - rise(b) || drift(a) - drift(b))[0];
}
