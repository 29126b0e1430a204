// From the API's bands to lines that can be drawn: a group's mean, with one standard deviation on each side.
import { counted } from "../dom.js";
import { shown } from "./plotting.js";

const AXES = { step: "step", relative: "relative", wall: "time" };

/** The query for a group's bands. `zoom` is in the axis's own units. */
export function bandQuery(runs, points, { axis, weight, x }, zoom) {
  const query = { ids: runs.join(","), points, smoothing: weight, ...(x == null ? { axis: AXES[axis] } : { x }) };
  if (zoom) [query.start, query.end] = zoom;
  return String(new URLSearchParams(query));
}

/** A band as one line. It stands for a replica's `curve` too, of which a chart's header tells. */
export function bandLines([band], { key, slot, label }) {
  if (!band?.x.length) return [];
  const stretches = band.x.map((x, at) => {
    const [mean, smoothed, std, n] = [band.mean[at], band.smoothed[at], band.std[at], band.n[at]];
    const [min, max] = [-1, 1].map((side) => (smoothed == null ? null : smoothed + side * band.smoothed_std[at]));
    const place = { x, lowestX: x, highestX: x, step: x, first: x, last: x, relative: x, wall: x * 1000 };
    return { ...place, mean, smoothed, min, max, group: { std, n, of: band.runs, notFinite: band.not_finite[at] } };
  });
  const curve = { last: { value: "" }, not_finite: band.not_finite.some(Boolean) ? ["not finite"] : [] };
  return [{ key, slot, label, curve, stretches, isBand: true }];
}

/** The line where every run has a value, and a dotted one where the mean is of fewer. */
export function splitByCoverage(trace, { stretches }) {
  const most = Math.max(...stretches.map(({ group }) => group.n));
  const isFull = (at) => (stretches[at]?.group.n ?? most) === most;
  const full = trace.y.map((value, at) => (isFull(at) ? value : null));
  const thin = trace.y.map((value, at) => (isFull(at - 1) && isFull(at) && isFull(at + 1) ? null : value));
  return [{ ...trace, y: full }, ...(stretches.every((_, at) => isFull(at)) ? [] : [{ ...trace, y: thin, line: { ...trace.line, dash: "2px,3px" } }])];
}

export function bandWords({ mean, smoothed, group: { std, n, of, notFinite } }, { weight }) {
  const covered = `${n < of ? `${n} of ` : ""}${counted(of, "run")}${notFinite ? `; ${notFinite} not finite` : ""}`;
  const words = n ? `${shown(mean)}${std == null ? "" : ` ± ${shown(std, 3)}`}, ${covered}` : covered;
  return weight && n ? `${shown(smoothed)} (${words})` : words;
}

export function bandTitle({ x }, view) {
  if (view.axis === "wall") return new Date(x * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
  return `${view.axis === "relative" ? `After ${shown(x, 3)} s` : `${view.x?.slice(0, 30) ?? "Step"} ${shown(x)}`} · mean ± standard deviation`;
}

/** Says how many of the groups' runs a chart lacks. */
export function lackingNote(bands, { x }) {
  const lacking = bands.reduce((sum, band) => sum + band.lacking, 0);
  return lacking ? `Left out: ${counted(lacking, "run")} without this metric${x == null ? "" : ` or ${x}`}.` : "";
}
