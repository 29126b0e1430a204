// One metric's card in the grid.
import { element } from "../dom.js";
import { bandTitle, bandWords, splitByCoverage } from "./bands.js";
import { band, lonely, nearest, shaped, unitOf } from "./lines.js";
import { colour, escaped, hueOf, isDashed, plot, showTip, shown } from "./plotting.js";
import { clipped } from "./scales.js";

const MAX_TOOLTIP_ROWS = 12;

export class Chart {
  /** By run: what was fetched, as { count, asked, curves }. */
  held = new Map();
  #lines = [];
  #traces = [];
  #unit = 1;

  constructor(name, { onEnlarge, onZoom }) {
    Object.assign(this, { name, onZoom });
    this.latest = element("output", { ariaLive: "off" });
    this.button = element("button", { className: "quiet icon muted", onclick: onEnlarge });
    const onclick = () => Plotly.relayout(this.area, { "xaxis.autorange": true, "yaxis.autorange": true });
    this.reset = element("button", { className: "reset", hidden: true, onclick }, "Reset zoom");
    this.area = element("div", { className: "plot", role: "img", ariaLabel: `Chart of ${name}` });
    this.note = element("p", { className: "note muted", hidden: true });
    const header = element("header", {}, element("h2", { className: "cut", title: name }, name), this.reset, this.latest, this.button);
    this.card = element("section", { className: "card chart" }, header, this.note, this.area);
    this.card.dataset.metric = name;
  }

  /** The part of that axis that is zoomed in on: in steps, in seconds from the start or since 1970, or in a metric. */
  zoomOn({ axis, x }) {
    const { autorange, range } = this.area.layout?.xaxis ?? {};
    if (autorange !== false || axis !== this.view.axis || x !== this.view.x) return null;
    return range.map((end) => (axis === "wall" ? secondsAt(end) : end * this.#unit));
  }

  set enlarged(is) {
    if (this.card.classList.contains("enlarged") === is && this.button.title) return;
    this.card.classList.toggle("enlarged", is);
    const title = is ? "Back to all charts" : `Enlarge ${this.name}`;
    Object.assign(this.button, { textContent: is ? "✕" : "⤢", title, ariaLabel: title });
  }

  /** Each line has a legend's key, slot and label, its stretches, and the replica's `curve` that it is a part of. */
  async draw(lines, view, note = "") {
    Object.assign(this.note, { textContent: note, title: note, hidden: !note });
    const [suffix, unit] = view.axis === "relative" ? unitOf(lines) : ["", 1];
    [this.view, this.#unit] = [view, unit];
    this.#lines = lines.map((line) => ({ ...line, ...shaped(line.stretches, { ...view, unit }) }));
    const bands = this.#lines.filter(({ stretches }) => stretches.some(({ min, max }) => min !== max)).map((line) => bandTrace(line, lines.length));
    const faint = view.weight ? this.#lines.map((line) => ({ ...trace(line, line.mean), opacity: 0.2, hoverinfo: "skip" })) : [];
    this.#traces = [...bands, ...faint, ...this.#lines.flatMap(traces)];
    this.latest.textContent = summary(lines, view);
    const named = view.x == null ? {} : { title: { text: escaped(clipped(view.x, 50)), standoff: 4, font: { size: 11 } }, ...exponentsFor(this.#lines) };
    const x = { type: view.axis === "wall" ? "date" : "linear", ticksuffix: suffix, exponentformat: "SI", uirevision: `${view.axis} ${view.x} ${suffix}`, ...named };
    const whole = ["step", "x"].includes(view.axis) && areFewCounts(this.#lines, view) ? { dtick: 1 } : {};
    const spike = { showspikes: true, spikemode: "across", spikethickness: -1, spikedash: "solid", spikecolor: colour("strong-line") };
    const y = { type: view.isLog ? "log" : "linear", uirevision: `${view.axis} ${view.x} ${view.isLog}` };
    if (!lines.length) x.visible = y.visible = false;
    await plot(this.area, this.#traces, { x: { ...x, ...whole, ...spike, nticks: 7 }, y, hoverdistance: -1 }, {
      hover: (event) => this.#describe(event),
      relayout: () => {
        this.#noteZoom();
        this.onZoom();
      },
    });
    this.#noteZoom();
  }

  /** Dims the lines of all other keys; with none, no line. */
  emphasise(key) {
    for (const drawn of this.area.querySelectorAll(".scatterlayer .trace")) {
      drawn.classList.toggle("dimmed", key != null && drawn.__data__[0].trace.meta?.key !== key);
    }
  }

  #noteZoom() {
    const { xaxis, yaxis } = this.area.layout;
    this.reset.hidden = xaxis.autorange !== false && yaxis.autorange !== false;
  }

  #describe({ event, points: [hovered] }) {
    const { meta, x: xs } = this.#traces[hovered.curveNumber];
    const x = xs[hovered.pointNumber];
    const rows = this.#lines.map((line) => {
      const at = line.x === xs ? hovered.pointNumber : nearest(line.x, x); // a line may pass an x twice
      const [stretch, isNear] = [line.stretches[at], line.label === meta.label];
      const isLevel = line.x[at] === x && ["step", "x"].includes(this.view.axis);
      const elsewhere = isNear || isLevel || (line.isBand && !["step", "x"].includes(this.view.axis)) ? "" : ` at ${this.view.x == null ? stepsOf(stretch) : xOf(stretch)}`;
      return { slot: line.slot, label: line.label, value: (line.isBand ? bandWords : worded)(stretch, this.view) + elsewhere, order: line.smooth[at] ?? -Infinity, isNear, stretch };
    });
    const { stretch } = rows.find((row) => row.isNear);
    const kept = rows.filter((row, at) => row.isNear || at < MAX_TOOLTIP_ROWS).sort((a, b) => b.order - a.order);
    if (stretch.group) return showTip(event, bandTitle(stretch, this.view), kept);
    const time = new Date(stretch.wall).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
    const steps = `Step${stretch.first === stretch.last ? "" : "s"} ${stepsOf(stretch)}`;
    showTip(event, this.view.x == null ? `${steps} · ${time}` : `${clipped(this.view.x, 30)} ${xOf(stretch)} · ${steps}`, kept);
  }
}

const stepsOf = ({ first, last }) => (first === last ? first : `${first}–${last}`);
const xOf = ({ lowestX, highestX }) => (lowestX === highestX ? shown(lowestX) : `${shown(lowestX)} to ${shown(highestX)}`);

/** A learning rate reads better as 1e-4 than as 100µ. */
const exponentsFor = (lines) => (lines.every(({ x }) => x.every((one) => Math.abs(one) < 1)) ? { exponentformat: "e" } : {});

/** Between a few steps or epochs, plotly would put ticks at halves. */
function areFewCounts(lines, { axis }) {
  if (!lines.length || lines.some(({ x }) => x.length > 6)) return false;
  const xs = lines.flatMap(({ x }) => x);
  return Math.max(...xs) - Math.min(...xs) < 6 && (axis === "step" || xs.every(Number.isInteger));
}

function worded({ count, finite, mean, min, max, smoothed }, { weight }) {
  if (!finite) return mean;
  const range = min !== max ? `, from ${shown(min)} to ${shown(max)}` : "";
  const words = `${finite > 1 ? "mean " : ""}${shown(mean)}${range}${finite < count ? `; ${count - finite} not finite` : ""}`;
  return weight ? `${shown(smoothed)} (${words})` : words;
}

/** Plotly gives a time as local text, and leaves out midnight, without which the text would be read as UTC. */
function secondsAt(text) {
  const [day, time = "00:00"] = text.split(" ");
  return Date.parse(`${day}T${time}`) / 1000;
}

function trace({ key, label, slot, isFollower, isSuperseded, x }, y) {
  const dash = isFollower ? "2px,2px" : isDashed(slot) ? "6px,3px" : "solid";
  const line = { color: colour(hueOf(slot)), width: isFollower || isSuperseded ? 1 : 1.6, dash };
  return { x, y, mode: "lines", meta: { key, label }, line, opacity: isSuperseded ? 0.45 : 1 };
}

/** The more lines there are, the paler their bands, which add up. */
function bandTrace(line, lines) {
  const { meta, line: { color } } = trace(line);
  return { ...band(line), meta, mode: "none", fill: "toself", fillcolor: color, opacity: 0.2 / Math.sqrt(lines), hoverinfo: "skip" };
}

/** The line, a dot for each point that has no neighbour, and a cross where only some of a stretch's values are finite. */
function traces(line) {
  const whole = trace(line, line.smooth);
  const mixed = [...line.stretches.keys()].filter((at) => line.stretches[at].finite && line.stretches[at].finite < line.stretches[at].count);
  const marks = [[lonely(line.smooth), "circle"], [mixed, "x"]].filter(([places]) => places.length).map(([places, symbol]) => {
    const [x, y] = [line.x, line.smooth].map((column) => places.map((at) => column[at]));
    return { ...whole, x, y, mode: "markers", marker: { color: whole.line.color, size: 7, symbol } };
  });
  return [...(line.isBand ? splitByCoverage(whole, line) : [whole]), ...marks];
}

/** A lone replica's latest value, and why there are gaps. */
function summary(lines, { isLog }) {
  const curves = [...new Set(lines.map(({ curve }) => curve))];
  const latest = curves.length === 1 ? shown(curves[0].last.value) : "";
  const gaps = new Set(curves.flatMap((curve) => curve.not_finite).filter((word) => word !== latest));
  if (isLog && lines.some(({ stretches }) => stretches.some(({ min }) => typeof min === "number" && min <= 0))) gaps.add("≤ 0");
  return [gaps.size && `gaps: ${[...gaps].join(", ")}`, latest].filter(Boolean).join(" · ");
}
