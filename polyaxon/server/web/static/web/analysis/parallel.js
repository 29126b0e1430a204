// Parallel coordinates, as plain SVG: plotly's own need WebGL and eval. Dragging along an axis selects a range of it.
import { hideTip } from "./plotting.js";
import { clipped } from "./scales.js";

const [TOP, BOTTOM, MISSING, LEFT, RIGHT, LEAST_GAP] = [44, 296, 322, 84, 76, 120];
const REACH = 8;

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const heightOf = (place) => BOTTOM - place * (BOTTOM - TOP);
const placeOf = (height) => Math.min(Math.max((BOTTOM - height) / (BOTTOM - TOP), 0), 1);

/** A brush holds values and not places, so that it means the same when new trials stretch its axis. */
export function passes(trial, axes, brushes) {
  return axes.every(({ key, scale, of }) => {
    const [brush, value] = [brushes.get(key), of(trial)];
    if (!brush) return true;
    if (value == null) return false;
    return scale.kind === "category" ? brush.includes(scale.read(value)) : scale.read(value) >= brush[0] && scale.read(value) <= brush[1];
  });
}

/** An axis has a key, a name, a scale, and `of`, which gives a trial's value. The last one is the result. */
export function drawParallel(svg, { trials, axes, brushes, shade, onBrush, onPoint, onOpen }) {
  const width = Math.max(svg.parentNode.clientWidth, LEFT + RIGHT + LEAST_GAP * (axes.length - 1));
  const gap = (width - LEFT - RIGHT) / Math.max(axes.length - 1, 1);
  const lines = trials.toSorted((a, b) => (b.rank ?? 1e9) - (a.rank ?? 1e9)).map((trial) => {
    const heights = axes.map(({ scale, of }) => (of(trial) == null ? MISSING : heightOf(scale.at(of(trial)))));
    const isIn = passes(trial, axes, brushes);
    const kind = !isIn ? "out" : trial.rank === 1 ? "first" : trial.rank ? "" : "unranked";
    return { trial, heights, isIn, path: shape("path", { d: curve(heights, gap), stroke: shade(trial.rank), class: kind }) };
  });
  const chosen = lines.filter((line) => line.isIn);
  const pointed = shape("path", { class: "pointed" });
  svg.setAttribute("width", width);
  svg.style.setProperty("--ink", Math.max(0.3, Math.min(0.85, 8 / Math.sqrt(chosen.length))));
  svg.replaceChildren(
    shape("g", { class: "lines" }, ...[...lines.filter((line) => !line.isIn), ...chosen].map((line) => line.path)),
    pointed,
    ...axes.map((axis, at) => drawAxis(svg, axis, { x: LEFT + at * gap, gap, isLast: at === axes.length - 1, trials, brushes, onBrush })),
  );
  const point = (event) => {
    const line = event && !event.buttons && !event.target.matches(".handle") && lineAt(chosen, gap, ...within(svg, event));
    pointed.setAttribute("d", line ? line.path.getAttribute("d") : "");
    svg.style.cursor = line ? "pointer" : "";
    if (line) onPoint(event, line.trial);
    else hideTip();
    return line?.trial;
  };
  svg.onpointermove = point;
  svg.onpointerleave = () => point(null);
  svg.onclick = (event) => {
    const trial = point(event);
    if (trial) onOpen(event, trial);
  };
}

/** With its handles a third of the way along, a curve's x is linear in its parameter, which `lineAt` relies on. */
function curve(heights, gap) {
  const bends = heights.slice(1).map((y, at) => {
    const x = LEFT + at * gap;
    return `C${x + gap / 3},${heights[at]} ${x + (2 * gap) / 3},${y} ${x + gap},${y}`;
  });
  return `M${LEFT},${heights[0]}${bends.join("")}`;
}

function lineAt(lines, gap, x, y) {
  const at = Math.floor((x - LEFT) / gap);
  const part = (x - LEFT) / gap - at;
  let [best, least] = [null, REACH];
  for (const line of lines) {
    const [from, to] = [line.heights[at], line.heights[at + 1]];
    const distance = Math.abs(from + (to - from) * part * part * (3 - 2 * part) - y);
    if (distance <= least) [best, least] = [line, distance];
  }
  return best;
}

function within(svg, { clientX, clientY }) {
  const { left, top } = svg.getBoundingClientRect();
  return [clientX - left, clientY - top];
}

function drawAxis(svg, { key, name, scale, of }, { x, gap, isLast, trials, brushes, onBrush }) {
  const values = trials.map(of).filter((value) => value != null).map(scale.read);
  const label = (y, text) => shape("text", { x: isLast ? 9 : -9, y: y + 4, "text-anchor": isLast ? "start" : "end" }, clipped(text, 12));
  const brush = shape("rect", { class: "brush", x: -6, width: 12, rx: 2 });
  const span = (places) => {
    brush.setAttribute("y", heightOf(Math.max(...places)) - 4);
    brush.setAttribute("height", (Math.max(...places) - Math.min(...places)) * (BOTTOM - TOP) + 8);
  };
  const held = brushes.get(key)?.map(scale.at).filter(Number.isFinite).map((place) => Math.min(Math.max(place, 0), 1));
  if (held?.length) span(held);

  const handle = shape("rect", { class: "handle", "data-axis": key, x: -12, y: TOP - 10, width: 24, height: BOTTOM - TOP + 20 });
  handle.onpointerdown = (down) => {
    const ends = (event) => [down, event].map((one) => placeOf(within(svg, one)[1])).sort((a, b) => a - b);
    handle.setPointerCapture(down.pointerId);
    handle.onpointermove = (event) => span(ends(event));
    handle.onpointerup = (event) => {
      const [from, to] = ends(event);
      const inside = to - from < 0.01 ? [] : values.filter((value) => scale.at(value) >= from && scale.at(value) <= to);
      onBrush(key, !inside.length ? null : scale.kind === "category" ? [...new Set(inside)] : [Math.min(...inside), Math.max(...inside)]);
    };
  };
  const title = clipped(name, Math.floor(Math.min(gap, 2 * RIGHT) / 7)) + (scale.kind === "log" ? " (log)" : "");
  return shape(
    "g",
    { transform: `translate(${x})` },
    shape("text", { class: "name", y: 22, "text-anchor": "middle" }, title, shape("title", {}, name)),
    shape("line", { y1: TOP, y2: BOTTOM }),
    ...scale.ticks.flatMap(([value, text]) => {
      const y = heightOf(scale.at(value));
      return [shape("line", { x1: -4, x2: 4, y1: y, y2: y }), label(y, text)];
    }),
    values.length < trials.length ? label(MISSING, "none") : "",
    brush,
    handle,
  );
}
