// From the API's curves to lines that can be drawn.

const UNITS = [[" h", 3600], [" min", 60], [" s", 1]];

/** A replica's lines: one from its start, and another each time that its steps go back, which `note` tells apart. */
export function linesIn({ lines }, began) {
  const origin = ({ experiment, attempt }) => `${experiment} ${attempt}`;
  const byOrigin = Map.groupBy(lines, origin);
  const [isResumed, isRetried] = ["experiment", "attempt"].map((key) => new Set(lines.map((line) => line[key])).size > 1);
  return lines.map((line, at) => {
    const alike = byOrigin.get(origin(line));
    const notes = [isResumed && `#${line.experiment}`, isRetried && `attempt ${line.attempt}`, alike.length > 1 && `pass ${alike.indexOf(line) + 1}`];
    return { note: notes.filter(Boolean).join(", "), isSuperseded: at < lines.length - 1, stretches: stretchesOf(line, began) };
  });
}

function stretchesOf(line, began) {
  return line.time.map((time, at) => {
    const [first, last, count, finite, mean, min, max, smoothed] = ["first_step", "last_step", "count", "finite", "mean", "min", "max", "smoothed"].map((name) => line[name][at]);
    const [x, lowestX, highestX] = ["x", "min_x", "max_x"].map((name) => line[name]?.[at]);
    return { first, last, count, finite, mean, min, max, smoothed, x, lowestX, highestX, step: (first + last) / 2, wall: time * 1000, relative: time - began };
  });
}

/** The largest unit of time of which the lines last a few. */
export function unitOf(lines) {
  const longest = Math.max(...lines.map(({ stretches }) => stretches.at(-1).relative));
  return UNITS.find(([, seconds]) => longest >= 3 * seconds) ?? UNITS.at(-1);
}

/** Gives arrays of one length. What cannot be drawn is null, which is a gap. */
export function shaped(stretches, { axis, unit, isLog }) {
  const column = (name) => stretches.map(({ [name]: value }) => (typeof value === "number" && !(isLog && value <= 0) ? value : null));
  return { x: stretches.map((stretch) => stretch[axis] / unit), mean: column("mean"), min: column("min"), max: column("max"), smooth: column("smoothed") };
}

/** The outline of the range around a line: one closed shape for each part between two gaps. */
export function band({ x, mean, min, max }) {
  const [outline, places] = [{ x: [], y: [] }, []];
  for (const at of [...x.keys(), x.length]) {
    if (max[at] != null) {
      places.push(at);
    } else if (places.length) {
      const back = places.toReversed();
      outline.x.push(...[...places, ...back].map((place) => x[place]), null);
      outline.y.push(...places.map((place) => max[place]), ...back.map((place) => min[place] ?? mean[place] ?? max[place]), null);
      places.length = 0;
    }
  }
  return outline;
}

/** The places of points with no neighbour, which a line would not show. */
export const lonely = (values) => [...values.keys()].filter((at) => values[at] != null && values[at - 1] == null && values[at + 1] == null);

/** The place nearest to `x`; of equals, the latest. */
export function nearest(xs, x) {
  let best = 0;
  xs.forEach((one, at) => {
    if (Math.abs(one - x) <= Math.abs(xs[best] - x)) best = at;
  });
  return best;
}
