// The choice of the x axis: "" for steps, "relative" or "wall" for time, or "metric.NAME".
import { counted } from "../dom.js";

const PREFIX = "metric.";
const MAX_NAMED = 5;

/** Gives the `axis`, which is "x" for a metric; `x` is then its name. */
export const axisIn = (value) => (value.startsWith(PREFIX) ? { axis: "x", x: value.slice(PREFIX.length) } : { axis: value || "step" });

/** The chosen metric stays on offer though no run here has it, as when a link was made for other runs. */
export function offerMetrics(select, names, chosen = select.value) {
  const group = select.querySelector("optgroup");
  const offered = [...new Set([...names, axisIn(chosen).x ?? []].flat())];
  if (offered.length !== group.children.length || offered.some((name, at) => group.children[at].value !== PREFIX + name)) {
    group.replaceChildren();
    for (const name of offered) group.append(new Option(name, PREFIX + name));
  }
  if (select.value !== chosen) select.value = chosen;
  if (select.selectedIndex < 0) select.value = "";
}

/** Says what a chart leaves out for lack of an x. Each curve has its `run`. */
export function unpairedNote(curves, x, by) {
  if (x == null) return "";
  const lacking = [...new Set(curves.filter((curve) => curve.has_x === false).map(({ run }) => `#${run}`))];
  const who = lacking.length > MAX_NAMED ? counted(lacking.length, "run") : new Intl.ListFormat("en").format(lacking);
  const points = curves.filter((curve) => curve.has_x).reduce((sum, { unpaired }) => sum + unpaired, 0);
  return [
    lacking.length && (by === "job" ? `This run has not logged ${x}.` : `${who} ${lacking.length > 1 ? "have" : "has"} not logged ${x}.`),
    points && `Left out: ${counted(points, "point")} with no ${x}.`,
  ].filter(Boolean).join(" ");
}
