// A group's plots. A selection in the parallel coordinates shows in all of them.
import { byId, element, recalled, remember, toast } from "../dom.js";
import "./asking.js";
import { drawParallel, passes } from "./parallel.js";
import { colour, dataIn, escaped, hideTip, plot, showTip, shown } from "./plotting.js";
import { clipped, scaleOf, shades } from "./scales.js";

const COMPARED = 10;
const brushes = recalledBrushes();
let data, drawn;

function recalledBrushes() {
  try {
    return new Map(Object.entries(JSON.parse(recalled("select"))).filter(([, brush]) => Array.isArray(brush)));
  } catch {
    return new Map();
  }
}

function setBrush(key, brush) {
  if (brush) brushes.set(key, brush);
  else if (key) brushes.delete(key);
  else brushes.clear();
  remember({ select: brushes.size && JSON.stringify(Object.fromEntries(brushes)) });
  drawn = null;
  setTimeout(draw); // once the button is up
}

async function draw() {
  if (document.querySelector("#parallel:active, .plot:active, .dragcover")) return void setTimeout(draw, 300);
  const text = dataIn("plots-data");
  const state = [text, location.search, document.body.clientWidth, document.documentElement.dataset.theme].join();
  if (state === drawn) return;
  [drawn, data] = [state, JSON.parse(text)];
  const { trials, params, metric } = data;
  if ((byId("plots").hidden = !trials.some((trial) => trial.value != null))) return;

  const axis = (key, name, of, isLog) => ({ key, name, of, scale: scaleOf(trials.map(of), isLog) });
  const paramAxes = params.map(({ name, log }, at) => axis(`params.${name}`, name, (trial) => trial.params[at], log || undefined));
  const axes = [...paramAxes, axis(`metric.${metric}`, metric, (trial) => trial.value, byId("log").checked)];
  const chosen = new Set(trials.filter((trial) => passes(trial, axes, brushes)));
  const shade = shades(Math.max(...trials.map((trial) => trial.rank)));
  drawParallel(byId("parallel"), { trials, axes, brushes, shade, onBrush: setBrush, onPoint: describe, onOpen: open });
  describeSelection(axes.some(({ key }) => brushes.has(key)) && [...chosen]);
  const look = { chosen, shade };
  await Promise.all([drawBestSoFar(look), drawScatter(chooseParam(paramAxes), look)]).catch((error) => toast(error.message, "bad"));
}

function describeSelection(chosen) {
  if (!chosen) return byId("brushed").replaceChildren(`Drag along an axis to select ${data.seeds > 1 ? "settings" : "trials"}`);
  const ids = chosen.sort((a, b) => (a.rank ?? 1e9) - (b.rank ?? 1e9)).slice(0, COMPARED).map((trial) => trial.id);
  const link = element("a", { className: "button", href: `/compare/?ids=${ids}` }, chosen.length > COMPARED ? `Compare the best ${COMPARED}` : "Compare them");
  byId("brushed").replaceChildren(`${chosen.length} of ${data.trials.length} selected`, ids.length ? link : "", element("button", { onclick: () => setBrush() }, "Clear"));
}

function chooseParam(axes) {
  const [select, axis] = [byId("param"), axes.find(({ name }) => name === recalled("param")) ?? axes[0]];
  const names = axes.map(({ name }) => name);
  if (String(names) !== String([...select.options].map((option) => option.value))) select.replaceChildren(...names.map((name) => new Option(name, name)));
  select.value = axis?.name;
  return axis;
}

function drawBestSoFar(look) {
  const trials = data.trials.filter((trial) => trial.value != null && trial.time != null);
  const known = new Map(trials.map((trial) => [trial.id, trial]));
  const records = data.records.map((id) => known.get(id));
  const steps = records.length ? [...records, { ...records.at(-1), time: Math.max(...trials.map((trial) => trial.time)) }] : [];
  const [x, y] = [(trial) => trial.time * 1000, (trial) => trial.value];
  const best = { x: steps.map(x), y: steps.map(y), mode: "lines", hoverinfo: "skip", line: { shape: "hv", width: 2, color: colour("best") } };
  return drawDots(byId("best-so-far"), [best, dots(trials, x, y, look)], { type: "date", nticks: 6 }, data.metric);
}

function drawScatter(axis, look) {
  if (!axis) return;
  const { scale, of, name } = axis;
  const trials = data.trials.filter((trial) => trial.other != null && of(trial) != null);
  const isWords = scale.kind === "category";
  const place = isWords ? scale.at : scale.read;
  const ticks = { tickvals: scale.ticks.map(([value]) => place(value)), ticktext: scale.ticks.map(([, text]) => escaped(clipped(text, 16))) };
  const along = isWords ? { type: "linear", range: [0, 1], tickangle: "auto" } : { type: scale.kind, nticks: scale.kind === "log" ? 4 : 7 };
  const x = { uirevision: name, title: titled(name), ...((isWords || scale.isFew) && ticks), ...along };
  return drawDots(byId("scatter"), [dots(trials, (trial) => place(of(trial)), (trial) => trial.other, look)], x, data.against);
}

const titled = (name) => ({ text: escaped(clipped(name, 40)), font: { size: 11 }, standoff: 8 });

function dots(trials, x, y, { chosen, shade }) {
  const marker = {
    color: trials.map((trial) => shade(trial.rank)),
    opacity: trials.map((trial) => (chosen.has(trial) ? 0.9 : 0.12)),
    symbol: trials.map((trial) => (trial.status === "failed" ? "x" : ["succeeded", "stopped"].includes(trial.status) ? "circle" : "circle-open")),
    size: trials.map((trial) => (trial.rank === 1 ? 12 : trials.length > 200 ? 5 : 8)),
    line: { width: 0 },
  };
  return { x: trials.map(x), y: trials.map(y), customdata: trials.map((trial) => trial.id), mode: "markers", marker };
}

function drawDots(target, traces, x, metric) {
  const type = byId("log").checked ? "log" : "linear";
  const trialAt = ([{ customdata }]) => data.trials.find((trial) => trial.id === customdata);
  return plot(target, traces, { x, y: { type, title: titled(metric), uirevision: `${type} ${metric}` } }, {
    hover: ({ event, points }) => {
      target.classList.add("pointing");
      describe(event, trialAt(points));
    },
    unhover: () => {
      target.classList.remove("pointing");
      hideTip();
    },
    click: ({ event, points }) => open(event, trialAt(points)),
  });
}

function describe(event, trial) {
  const metrics = new Map([[data.metric, trial.value], [data.against, trial.other]]);
  const about = data.seeds > 1 ? [trial.rank ? `Mean over seeds, of which #${trial.id} is typical` : "No seed has finished"] : [`#${trial.id}`, trial.status];
  showTip(event, [...about, trial.rank && `rank ${trial.rank}`].filter(Boolean).join(" · "), [
    ...[...metrics].map(([label, value]) => ({ label, value: shown(value), isNear: true })),
    ...data.params.flatMap(({ name }, at) => (trial.params[at] == null ? [] : { label: name, value: clipped(shown(trial.params[at]), 40) })),
  ]);
}

function open(event, trial) {
  window.open(`/experiments/${trial.id}/`, event.ctrlKey || event.metaKey ? "_blank" : "_self");
}

function choose(state) {
  remember(state);
  draw();
}

byId("log").checked = recalled("log") === "1";
byId("log").addEventListener("change", ({ target }) => choose({ log: target.checked && "1" }));
byId("param").addEventListener("change", ({ target }) => choose({ param: target.value }));
document.addEventListener("answered", ({ target }) => target.matches(".overrides:not([data-go])") && toast("Concurrency and budget are set."));
document.addEventListener("refreshed", draw);
document.addEventListener("themed", draw);
new ResizeObserver(() => requestAnimationFrame(draw)).observe(document.body);
