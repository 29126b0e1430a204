// The media of one run or several, under one step slider. The URL holds the chosen step; with none, it follows the latest.
import { api } from "../api.js";
import { byId, counted, element, recalled, remember } from "../dom.js";
import { rest } from "../live.js";
import { Cell } from "./cell.js";

const KINDS = ["image", "audio", "histogram", "table", "text", "html"]; // in the order of their cards
const PAUSE = 2000;
const CELLS_AT_ONCE = 48;
const [panel, slider, stepBox, filter] = ["media", "media-slider", "media-step", "media-filter"].map(byId);
const isSideBySide = "sideBySide" in panel.dataset;
const answers = new Map(); // by run: the step that it was asked for, whether it ran then, and its series or an error
const cards = new Map();
let chosen = /^-?\d{1,15}$/.test(recalled("step")) ? Number(recalled("step")) : null;
let [steps, pages, isLoading, took] = [[], 1, false, 0];

const keyOf = (series) => `${series.steps.length ? 0 : 1} ${KINDS.indexOf(series.kind)} ${series.name}`;
const runs = () => [...byId("media-runs").children].map(({ dataset, textContent }) => ({ id: dataset.run, name: textContent, isRunning: "running" in dataset }));

function isStale(run) {
  const answer = answers.get(run.id);
  return !answer || answer.isDue || answer.step !== chosen || answer.isRunning !== run.isRunning;
}

/** Has one round of requests under way at a time, so that dragging the slider queues none. */
async function load() {
  if (isLoading) return;
  isLoading = panel.ariaBusy = true;
  try {
    for (let stale; (stale = runs().filter(isStale)).length; ) {
      const began = performance.now();
      await Promise.all(stale.map((run) => ask(run, chosen)));
      took = performance.now() - began;
      draw();
    }
    draw();
  } finally {
    isLoading = panel.ariaBusy = false;
  }
}

async function ask({ id, isRunning }, step) {
  const found = await api("GET", `experiments/${id}/media/${step === null ? "" : `?step=${step}`}`).then(
    ({ results, left_out }) => ({ series: new Map(results.map((one) => [keyOf(one), one])), leftOut: left_out }),
    (error) => ({ series: answers.get(id)?.series ?? new Map(), error }),
  );
  answers.set(id, { step, isRunning, ...found });
}

function draw() {
  const shown = runs().filter((run) => answers.has(run.id));
  const all = Map.groupBy(shown.flatMap((run) => [...answers.get(run.id).series.values()]), keyOf);
  const words = filter.value.trim().toLowerCase();
  const keys = [...all.keys()].filter((key) => all.get(key)[0].name.toLowerCase().includes(words));
  keys.sort(new Intl.Collator("en", { numeric: true }).compare);
  steps = [...new Set(keys.flatMap((key) => all.get(key).flatMap((series) => series.steps)))].sort((a, b) => a - b);

  const troubles = shown.filter((run) => answers.get(run.id).error);
  byId("media-trouble").textContent = troubles.map((run) => `The media of #${run.id} is not shown: ${answers.get(run.id).error.message}`).join("\n");
  panel.hidden = !all.size;
  if (byId("no-media")) byId("no-media").hidden = all.size > 0 || troubles.length > 0;
  drawSlider();

  const visible = keys.slice(0, pages * Math.max(4, Math.floor(CELLS_AT_ONCE / shown.length)));
  for (const key of cards.keys()) if (!visible.includes(key)) cards.delete(key);
  arrange(byId("media-cards"), visible.map((key) => drawCard(key, all.get(key), shown)));
  Object.assign(byId("media-more"), { hidden: visible.length === keys.length, textContent: `Show more (${keys.length - visible.length} left)` });
  const leftOut = Math.max(0, ...shown.map((run) => answers.get(run.id).leftOut ?? 0));
  byId("media-note").textContent = !keys.length ? "No media has such a name." : leftOut ? `The Outputs tab has ${counted(leftOut, "more file")}.` : "";
}

function drawSlider() {
  const step = chosen ?? steps.at(-1);
  byId("media-stepping").hidden = !steps.length;
  slider.max = Math.max(steps.length - 1, 0);
  slider.value = Math.max(steps.findLastIndex((one) => one <= step), 0);
  slider.ariaValueText = `Step ${step}`;
  if (!stepBox.dataset.typing) stepBox.value = step ?? "";
  byId("media-latest").ariaPressed = chosen === null;
}

function drawCard(key, [{ name, kind, steps: own }], shown) {
  if (!cards.has(key)) {
    const body = element("div", { className: "media-cells" });
    const header = element("header", {}, element("h3", {}, name), element("span", { className: "tag" }, kind));
    cards.set(key, { root: element("section", { className: `card media-card ${kind}`, ariaLabel: name }, header, body), body, cells: new Map() });
  }
  const { root, body, cells } = cards.get(key);
  const drawn = shown.map((run) => {
    if (!cells.has(run.id)) cells.set(run.id, new Cell(run.id));
    const { series, step } = answers.get(run.id);
    // Alone, a series that follows the latest has nothing to lag behind.
    const wanted = step ?? (isSideBySide && own.length ? Math.max(...shown.map((one) => answers.get(one.id).series.get(key)?.step ?? -Infinity)) : null);
    return cells.get(run.id).draw(series.get(key), wanted, isSideBySide && run);
  });
  arrange(body, drawn);
  return root;
}

/** Moves only what is out of place, since a move would reload a frame and take the focus. */
function arrange(parent, children) {
  [...parent.children].filter((child) => !children.includes(child)).forEach((child) => child.remove());
  children.forEach((child, place) => parent.children[place] === child || parent.insertBefore(child, parent.children[place] ?? null));
}

/** The slider's end means the latest step, whichever that becomes. */
function choose(step) {
  chosen = step === steps.at(-1) ? null : step;
  drawSlider();
  clearTimeout(choose.timer); // a browser refuses many changes of the URL in a row
  choose.timer = setTimeout(() => remember({ step: String(chosen ?? "") }), 150);
  load();
}

slider.oninput = () => choose(steps[slider.valueAsNumber]);
byId("media-earlier").onclick = () => choose(steps.findLast((step) => step < (chosen ?? steps.at(-1))) ?? steps[0]);
byId("media-later").onclick = () => choose(steps.find((step) => step > (chosen ?? Infinity)) ?? null);
byId("media-latest").onclick = () => choose(null);
stepBox.oninput = () => (stepBox.dataset.typing = "yes");
stepBox.onblur = () => delete stepBox.dataset.typing;
stepBox.onchange = () => {
  delete stepBox.dataset.typing;
  choose(Number.isSafeInteger(stepBox.valueAsNumber) ? stepBox.valueAsNumber : null);
};
byId("media-more").onclick = () => {
  pages += 1;
  draw();
};
filter.value = recalled("media") ?? "";
filter.oninput = () => {
  remember({ media: filter.value });
  draw();
};
document.addEventListener("refreshed", load);

await load();
for (;;) {
  await rest(Math.max(PAUSE, took * 4));
  for (const answer of answers.values()) answer.isDue = answer.isRunning || answer.error?.status === 0 || answer.error?.status >= 500;
  if (runs().some(isStale)) await load();
}
