// What all plots share: plotly, the theme's colours, and a tooltip. The tooltip is ours, so users' text stays text.
import { element } from "../dom.js";

const HUES = 10;
const CONFIG = { displayModeBar: false, showTips: false, showAxisDragHandles: false, doubleClick: "autosize" };
let loading;

export const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
export const dataIn = (id) => document.getElementById(id).textContent;
export const hueOf = (slot) => `series-${slot % HUES}`;
export const isDashed = (slot) => Math.floor(slot / HUES) % 2 === 1;

/** Plotly reads tags and entities in its labels. */
export const escaped = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

export function shown(value, digits = 5) {
  if (typeof value !== "number") return typeof value === "string" ? value : value == null ? "–" : JSON.stringify(value);
  const [size, rounded] = [Math.abs(value), Number(value.toPrecision(digits))];
  if (size && (size < 1e-4 || size >= 1e15 || (size >= 1e9 && rounded === value))) return rounded.toExponential();
  return String(size >= 10 ** (digits - 1) ? Math.round(value) : rounded); // the whole part keeps all its digits
}

export function swatch(slot, made = element("span", { className: "swatch" })) {
  Object.assign(made.style, { color: `var(--${hueOf(slot)})`, borderTopStyle: isDashed(slot) ? "dashed" : "solid" });
  return made;
}

/** Plotly is several megabytes, so a page with nothing to draw does without it. */
export function loadPlotly() {
  const src = document.querySelector("meta[name=plotly]").content;
  return (loading ??= new Promise((onload, onerror) => document.head.append(element("script", { src, onload, onerror }))).catch(() => {
    loading = null;
    throw new Error("The charting library did not load.");
  }));
}

/** An axis keeps the user's zoom while its `uirevision` stays. `on` has handlers of plotly's events. */
export async function plot(target, traces, { x, y, ...layout }, on) {
  await loadPlotly();
  const [line, isNew] = [colour("line"), !target.on];
  const axis = { gridcolor: line, linecolor: colour("strong-line"), zeroline: false, automargin: true, exponentformat: "e", minorloglabels: "complete" };
  // Plotly has one threshold for small and large numbers, and 100001 should not read as 1.00001e+5.
  const minexponent = traces.some((trace) => trace.y?.some((value) => Math.abs(value) >= 1e4)) ? 9 : 3;
  await Plotly.react(target, traces.map((trace) => ({ type: "scatter", hoverinfo: "none", ...trace })), {
    width: target.clientWidth,
    height: target.clientHeight,
    margin: { l: 52, r: 16, t: 8, b: 30 },
    font: { family: colour("sans"), size: 11, color: colour("muted") },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    hovermode: "closest",
    dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom", // a finger scrolls the page
    uirevision: "kept",
    xaxis: { ...axis, showgrid: false, showline: true, ticks: "outside", ticklen: 4, tickangle: 0, tickcolor: axis.linecolor, ...x },
    yaxis: { ...axis, minexponent, nticks: y.type === "log" ? 4 : 7, ticklabelstandoff: 4, ...y },
    ...layout,
  }, CONFIG);
  if (!isNew) return;
  target.addEventListener("pointerleave", hideTip);
  for (const [name, handler] of Object.entries({ unhover: hideTip, ...on })) target.on(`plotly_${name}`, handler);
}

const tip = element("div", { className: "tip", role: "tooltip", hidden: true });
document.body.append(tip);
addEventListener("scroll", hideTip, { passive: true });

/** Each row has a label and a value, and maybe a swatch's slot. */
export function showTip({ clientX, clientY }, title, rows) {
  const lines = rows.map(({ slot, label, value, isNear }) =>
    element("div", { className: isNear ? "near" : "" }, slot == null ? "" : swatch(slot), element("span", { className: "cut" }, label), value),
  );
  tip.replaceChildren(element("strong", {}, title), ...lines);
  Object.assign(tip.style, { left: 0, top: 0 });
  tip.hidden = false;
  const { width, height } = tip.getBoundingClientRect();
  const left = clientX + width + 32 > innerWidth ? clientX - width - 16 : clientX + 16;
  Object.assign(tip.style, { left: `${Math.max(left, 8)}px`, top: `${Math.max(Math.min(clientY + 12, innerHeight - height - 8), 8)}px` });
}

export function hideTip() {
  tip.hidden = true;
}
