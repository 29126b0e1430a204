// The menu in which params and metrics are chosen. It starts with the page's columns, and fetches all names when opened.
import { api } from "../api.js";
import { byId, counted, element } from "../dom.js";

const ROWS_PER_FAMILY = 100; // a project may have tens of thousands
const form = byId("columns");
const search = form?.querySelector("[type=search]");
const { route, most, shown, metrics_only: metricsOnly } = JSON.parse(byId("columns-data")?.textContent ?? '{"shown": []}');
const inOrder = new Intl.Collator([], { numeric: true }).compare;

/** By `family.name`: the column as a query spells it. */
const chosen = new Map(shown.map(([family, name, written]) => [`${family}.${name}`, written]));
/** By name: the spelling after the family. Those of the page's columns come first. */
const offered = { params: new Map(), metric: new Map() };
let [loading, status] = [null, "Loading all names…"];

function offer(family, name, written) {
  const names = offered[family === "params" ? family : "metric"];
  if (!names.has(name)) names.set(name, written.slice(family.length + 1));
}

async function load() {
  try {
    const { params, metrics } = await api("GET", route);
    for (const [family, names] of [["params", metricsOnly ? {} : params], ["metric", metrics]]) {
      for (const name of fewFirst(Object.keys(names).sort(inOrder))) offer(family, name, names[name]);
    }
    status = "";
  } catch (error) {
    [loading, status] = [null, error.message];
  }
  draw();
}

/** A script may log thousands of `gradients/NAME`, which would push `val/loss` out of sight. */
function fewFirst(names) {
  const folders = [...Map.groupBy(names, (name) => name.split(/[/.]/)[0]).values()];
  return folders.sort((a, b) => (a.length > ROWS_PER_FAMILY) - (b.length > ROWS_PER_FAMILY)).flat();
}

function box(family, name, spelling, ariaLabel = null) {
  const key = `${family}.${name}`;
  const onchange = ({ target }) => {
    if (target.checked) chosen.set(key, `${family}.${spelling}`);
    else chosen.delete(key);
    note();
  };
  return element("input", { type: "checkbox", checked: chosen.has(key), value: key, ariaLabel, onchange });
}

const nameIn = (name) => element("span", {}, name);
const paramRow = ([name, spelling]) => element("label", {}, box("params", name, spelling), nameIn(name));

function metricRow([name, spelling]) {
  const extremes = ["min", "max"].map((family) => element("label", { className: "extreme" }, box(family, name, spelling, `${family} ${name}`), family));
  return element("div", {}, element("label", {}, box("metric", name, spelling), nameIn(name)), ...extremes);
}

function part(title, names, row) {
  const words = search.value.toLowerCase().split(/\s+/);
  const found = [...names].filter(([name]) => words.every((word) => name.toLowerCase().includes(word)));
  const exact = found.findIndex(([name]) => name === search.value.trim()); // or `loss` could be lost among a thousand `layer/loss`
  if (exact > 0) found.unshift(...found.splice(exact, 1));
  const more = found.length - ROWS_PER_FAMILY;
  const rest = more > 0 ? [element("p", { className: "muted" }, `And ${more.toLocaleString("en")} more; type to find them.`)] : [];
  return found.length ? [element("h3", { className: "muted" }, title), ...found.slice(0, ROWS_PER_FAMILY).map(row), ...rest] : [];
}

function draw() {
  const rows = [...part("Params", offered.params, paramRow), ...part("Metrics", offered.metric, metricRow)];
  const nothing = status ? "" : element("p", { className: "muted" }, search.value ? "No name matches." : `These experiments have ${metricsOnly ? "" : "no params and "}no metrics.`);
  const focused = byId("choices").querySelector(":focus")?.value;
  byId("choices").replaceChildren(...(rows.length ? rows : [nothing]));
  [...byId("choices").querySelectorAll("input")].find(({ value }) => value === focused)?.focus();
  note();
}

function note() {
  const isOver = chosen.size > most;
  byId("columns-note").textContent = isOver ? `A list takes at most ${most} columns.` : status || `${counted(chosen.size, "column")} chosen`;
  form.querySelector(".primary").disabled = isOver;
}

if (form) {
  shown.forEach((column) => offer(...column));
  form.parentElement.addEventListener("toggle", ({ target }) => {
    if (!target.open) return;
    draw();
    loading ??= load();
    if (matchMedia("(hover: hover)").matches) search.focus(); // a phone's keyboard would cover the menu
  });
  search.addEventListener("input", draw);
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const url = new URL(location);
    const paramsFirst = (a, b) => b.startsWith("params.") - a.startsWith("params.");
    url.searchParams.set("columns", [...chosen.values()].sort(paramsFirst).join(","));
    location.assign(url);
  });
}
