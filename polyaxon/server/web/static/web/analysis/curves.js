// A grid with a chart for each metric. The page says how many points each line has, and live.js keeps that current.
// Only charts in view are fetched and drawn, and only when something that they show has changed.
import { api } from "../api.js";
import { recalled, remember } from "../dom.js";
import { axisIn, offerMetrics, unpairedNote } from "./axis.js";
import { bandLines, bandQuery, lackingNote } from "./bands.js";
import { Chart } from "./chart.js";
import { Legend } from "./legend.js";
import { linesIn } from "./lines.js";
import { dataIn, hideTip, loadPlotly } from "./plotting.js";

const [POINTS, POINTS_ENLARGED, FEWEST_POINTS] = [600, 2500, 100];
const LINES_IN_FULL = 6; // more lines than this share their points
const NAMES_AT_ONCE = 12;
const RETRY = 5000;
const [grid, form] = ["charts", "curve-controls"].map((id) => document.getElementById(id));
const controls = form.elements;
const [charts, inView] = [new Map(), new Set()];
const legend = new Legend(document.getElementById("legend"), { onChange: update, onPoint: (key) => inView.forEach((chart) => chart.emphasise(key)) });
let [source, sourceText, enlarged] = [null, "", recalled("chart")];
let [isBusy, isStale] = [false, false];

const watcher = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    const chart = charts.get(target.dataset.metric);
    if (chart) inView[isIntersecting ? "add" : "delete"](chart);
  }
  update();
}, { rootMargin: "200px" });

function read() {
  if (sourceText === dataIn("curves-data")) return;
  source = JSON.parse((sourceText = dataIn("curves-data")));
  source.metrics = new Map(Object.entries(source.metrics));
  legend.update(source.legend);
  for (const [name, chart] of charts) if (!source.metrics.has(name)) drop(chart);
  const names = [...source.metrics.keys()].sort(new Intl.Collator([], { numeric: true }).compare);
  let place = grid.firstChild;
  for (const name of names) {
    if (charts.has(name)) place = charts.get(name).card.nextSibling;
    else add(name, place);
  }
  offerMetrics(controls.x, names);
  document.getElementById("curves").hidden = !names.length;
  arrange();
}

function add(name, before) {
  const chart = new Chart(name, { onEnlarge: () => enlarge(enlarged === name ? null : name), onZoom: update });
  charts.set(name, chart);
  watcher.observe(grid.insertBefore(chart.card, before));
}

function drop(chart) {
  charts.delete(chart.name);
  inView.delete(chart);
  watcher.unobserve(chart.card);
  chart.card.remove();
}

function enlarge(name) {
  const chart = charts.get(name ?? enlarged);
  remember({ chart: (enlarged = name) });
  hideTip();
  arrange();
  chart?.card.scrollIntoView({ block: name ? "end" : "center" });
}

function arrange() {
  const [matches, isOne] = [matcher(controls.metrics.value.trim()), charts.has(enlarged)];
  const { x } = axisIn(controls.x.value);
  let count = 0;
  for (const [name, chart] of charts) {
    chart.enlarged = name === enlarged;
    chart.card.hidden = isOne ? name !== enlarged : !matches(name) || (name === x && charts.size > 1 && !controls.metrics.value);
    count += !chart.card.hidden;
  }
  grid.classList.toggle("few", count < 3 || count === 4);
  document.getElementById("no-match").hidden = count > 0;
  document.getElementById("curve-count").textContent = `${count < charts.size ? `${count} of ` : ""}${charts.size} metric${charts.size === 1 ? "" : "s"}`;
  controls.weight.value = Number(controls.smoothing.value).toFixed(2);
  update();
}

function matcher(text) {
  const isIn = (name) => name.toLowerCase().includes(text.toLowerCase());
  try {
    const pattern = new RegExp(text, "i");
    return (name) => isIn(name) || pattern.test(name);
  } catch {
    return isIn;
  }
}

/** One pass at a time, so that a slow server or a dragged slider piles nothing up. */
async function update() {
  isStale = true;
  if (isBusy) return;
  isBusy = true;
  try {
    while (isStale) {
      isStale = false;
      const due = [...inView].filter((chart) => !chart.card.hidden);
      const view = { ...axisIn(controls.x.value), weight: Number(controls.smoothing.value), isLog: controls.log.checked };
      if (due.length) await Promise.all([loadPlotly(), fetchNews(due, view)]);
      for (const chart of due) if (inView.has(chart) && !chart.card.hidden) await draw(chart, view);
    }
  } catch (error) {
    for (const chart of inView) Object.assign(chart, { drawn: null }).latest.textContent = error.message;
    setTimeout(update, RETRY);
  } finally {
    isBusy = false;
  }
}

const countsOf = (chart) => Object.entries(source.metrics.get(chart.name) ?? {}).filter(([run]) => source.by === "job" || !legend.hidden.has(run));

async function fetchNews(due, view) {
  // A new point of the x metric may move a line too.
  const want = (chart, run, count) => ({ chart, run, count: count + (source.metrics.get(view.x)?.[run] ?? 0), asked: queryFor(chart, run, count, view) });
  const wants = due.flatMap((chart) => countsOf(chart).map(([run, count]) => want(chart, run, count)));
  const isHeld = ({ chart, run, count, asked }) => chart.held.get(run)?.count === count && chart.held.get(run).asked === asked;
  const batches = Map.groupBy(wants.filter((want) => !isHeld(want)), ({ run, asked }) => `${run} ${asked}`).values();
  await Promise.all([...batches].map(async (batch) => {
    while (batch.length) await fetchBatch(batch.splice(0, NAMES_AT_ONCE));
  }));
}

/** The server smooths, and spends the points on the zoom, since only it has every value. */
function queryFor(chart, run, count, view) {
  const { axis, weight, x } = view;
  const limit = chart.name === enlarged ? POINTS_ENLARGED : POINTS;
  const points = Math.max(Math.floor(limit * Math.min(LINES_IN_FULL / legend.entries.size, 1)), FEWEST_POINTS);
  if (source.by === "group") return bandQuery(source.legend.find(({ key }) => key === run).runs, points, view, chart.zoomOn(view));
  const query = { points, smoothing: weight, ...(x == null ? { axis: axis === "step" ? "step" : "time" } : { x }) };
  const [zoom, origin] = [chart.zoomOn(view), axis === "relative" ? beginningOf(chart.held.get(run)?.curves ?? []) : 0];
  if (zoom && count > points && Number.isFinite(origin)) [query.start, query.end] = zoom.map((end) => origin + end);
  return String(new URLSearchParams(query));
}

const beginningOf = (curves) => Math.min(...curves.map(({ began }) => began));

async function fetchBatch(wants) {
  const [{ run, asked }] = wants;
  const names = new URLSearchParams(wants.map(({ chart }) => ["name", chart.name]));
  const answer = await api("GET", `experiments/${source.by === "group" ? "bands" : `${run}/curves`}/?${asked}&${names}`).catch((error) => {
    if (error.status === 404) return {}; // it has just been deleted
    throw error;
  });
  const found = new Map(Object.entries(answer));
  for (const { chart, count } of wants) chart.held.set(run, { count, asked, curves: [found.get(chart.name) ?? []].flat() });
}

async function draw(chart, view) {
  const held = countsOf(chart).map(([run]) => ({ run, curves: [], ...chart.held.get(run) }));
  const { clientWidth, clientHeight } = chart.area;
  const versions = held.map(({ run, count, asked }) => [run, count, asked]);
  const state = JSON.stringify([view, versions, legend.text, [...legend.hidden], clientWidth, clientHeight, document.documentElement.dataset.theme]);
  if (state === chart.drawn) return;
  // A redraw in the middle of a drag would end it.
  if (chart.area.matches(":active") || document.querySelector(".dragcover")) return void setTimeout(update, 300);
  const curves = held.flatMap(({ run, curves }) => curves.map((curve) => ({ ...curve, run, key: source.by === "job" ? curve.job : run })));
  const note = source.by === "group" ? lackingNote(curves, view) : unpairedNote(curves.filter(({ key }) => !legend.hidden.has(key)), view.x, source.by);
  await chart.draw(held.flatMap(linesOf), view, note);
  chart.drawn = state;
  await new Promise((resolve) => setTimeout(resolve)); // lets the browser paint, and take input
}

function linesOf({ run, curves }) {
  if (source.by === "group") return bandLines(curves, { key: run, ...legend.entries.get(run) });
  return curves.flatMap((curve, rank) => {
    const key = source.by === "job" ? curve.job : run;
    if (!legend.entries.has(key) || legend.hidden.has(key)) return [];
    const { slot, label } = legend.entries.get(key);
    const isOneOfSeveral = source.by === "run" && curves.length > 1;
    return linesIn(curve, beginningOf(curves)).map((line) => {
      const words = [label, isOneOfSeveral && curve.job, line.note].filter(Boolean);
      return { ...line, key, slot, curve, label: words.join(" · "), isFollower: isOneOfSeveral && rank > 0 };
    });
  });
}

controls.metrics.value = recalled("metrics") ?? "";
controls.smoothing.value = Number(recalled("smoothing")) || 0;
controls.log.checked = recalled("log") === "1";
offerMetrics(controls.x, [], recalled("x") ?? "");

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  if (target === controls.metrics) remember({ metrics: target.value, chart: (enlarged = null) });
  arrange();
});
// Not on each input: browsers limit how often the address may change, and a slider would pass that.
form.addEventListener("change", () => remember({ smoothing: Number(controls.smoothing.value), log: controls.log.checked && "1", x: controls.x.value }));
document.addEventListener("keydown", ({ key }) => key === "Escape" && enlarged && enlarge(null));
document.addEventListener("refreshed", read);
document.addEventListener("themed", update);
new ResizeObserver(update).observe(grid);
read();
