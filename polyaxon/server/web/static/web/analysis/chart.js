// One metric's card in the grid.
import { element } from "../dom.js";
import { lonely, nearest, shaped, unitOf } from "./lines.js";
import { colour, hueOf, isDashed, plot, showTip, shown } from "./plotting.js";

const MOST_IN_A_TIP = 12;

export class Chart {
  /** By run: what was fetched, as { count, most, replicas }. */
  held = new Map();
  #lines = [];
  #traces = [];

  constructor(name, { onEnlarge, onZoom }) {
    Object.assign(this, { name, onZoom });
    this.latest = element("output", { ariaLive: "off" });
    this.button = element("button", { className: "quiet icon muted", onclick: onEnlarge });
    const onclick = () => Plotly.relayout(this.area, { "xaxis.autorange": true, "yaxis.autorange": true });
    this.reset = element("button", { className: "reset", hidden: true, onclick }, "Reset zoom");
    this.area = element("div", { className: "plot", role: "img", ariaLabel: `Chart of ${name}` });
    const header = element("header", {}, element("h2", { className: "cut", title: name }, name), this.reset, this.latest, this.button);
    this.card = element("section", { className: "card chart" }, header, this.area);
    this.card.dataset.metric = name;
  }

  get isZoomed() {
    return !this.reset.hidden;
  }

  set enlarged(is) {
    if (this.card.classList.contains("enlarged") === is && this.button.title) return;
    this.card.classList.toggle("enlarged", is);
    const title = is ? "Back to all charts" : `Enlarge ${this.name}`;
    Object.assign(this.button, { textContent: is ? "✕" : "⤢", title, ariaLabel: title });
  }

  /** Each line has a legend's key, slot and label, and its points. */
  async draw(lines, view) {
    const [suffix, unit] = view.axis === "relative" ? unitOf(lines) : ["", 1];
    this.view = view;
    this.#lines = lines.map((line) => ({ ...line, ...shaped(line.points, { ...view, unit }) }));
    const faint = view.weight ? this.#lines.map((line) => ({ ...trace(line, line.raw), opacity: 0.2, hoverinfo: "skip" })) : [];
    this.#traces = [...faint, ...this.#lines.flatMap(traces)];
    this.latest.textContent = summary(lines, view);
    const widest = Math.max(...this.#lines.map(({ x }) => x.at(-1) - x[0]));
    const x = { type: view.axis === "wall" ? "date" : "linear", ticksuffix: suffix, exponentformat: "SI", uirevision: view.axis + suffix };
    const whole = view.axis === "step" && widest >= 0 && widest < 6 && this.#lines.every(({ x }) => x.length < 7) ? { dtick: 1 } : {};
    const spike = { showspikes: true, spikemode: "across", spikethickness: -1, spikedash: "solid", spikecolor: colour("strong-line") };
    const y = { type: view.isLog ? "log" : "linear", uirevision: `${view.axis} ${view.isLog}` };
    await plot(this.area, this.#traces, { x: { ...x, ...whole, ...spike, nticks: 7 }, y, hoverdistance: -1 }, {
      hover: (event) => this.#describe(event),
      relayout: () => this.#noteZoom() && this.onZoom(),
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
    return this.isZoomed;
  }

  #describe({ event, points: [hovered] }) {
    const { meta, x: xs } = this.#traces[hovered.curveNumber];
    const x = xs[hovered.pointNumber];
    const rows = this.#lines.map((line) => {
      const at = nearest(line.x, x);
      const [point, isNear] = [line.points[at], line.label === meta.label];
      const value = this.view.weight && line.smooth[at] != null ? `${shown(line.smooth[at])} (${shown(point.value)})` : shown(point.value);
      const elsewhere = !isNear && (line.x[at] !== x || this.view.axis !== "step") ? ` at ${point.step}` : "";
      return { slot: line.slot, label: line.label, value: value + elsewhere, order: line.smooth[at] ?? -Infinity, isNear, point };
    });
    const { point } = rows.find((row) => row.isNear);
    const kept = rows.filter((row, at) => row.isNear || at < MOST_IN_A_TIP).sort((a, b) => b.order - a.order);
    showTip(event, `Step ${point.step} · ${new Date(point.wall).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })}`, kept);
  }
}

function trace({ key, label, slot, isFollower, x }, y) {
  const dash = isFollower ? "2px,2px" : isDashed(slot) ? "6px,3px" : "solid";
  return { x, y, mode: "lines", meta: { key, label }, line: { color: colour(hueOf(slot)), width: isFollower ? 1 : 1.6, dash } };
}

function traces(line) {
  const [whole, places] = [trace(line, line.smooth), lonely(line.smooth)];
  const [x, y] = [line.x, line.smooth].map((column) => places.map((at) => column[at]));
  return places.length ? [whole, { ...whole, x, y, mode: "markers", marker: { color: whole.line.color, size: 7 } }] : [whole];
}

/** A lone line's latest value, and why there are gaps. */
function summary(lines, { isLog }) {
  const values = lines.flatMap(({ points }) => points.map((point) => point.value));
  const latest = lines.length === 1 ? shown(values.at(-1)) : "";
  const gaps = new Set(values.filter((value) => typeof value === "string" && value !== latest));
  if (isLog && values.some((value) => typeof value === "number" && value <= 0)) gaps.add("≤ 0");
  return [gaps.size && `gaps: ${[...gaps].join(", ")}`, latest].filter(Boolean).join(" · ");
}
