// From the API's points to lines that can be drawn.

const UNITS = [[" h", 3600], [" min", 60], [" s", 1]];

/** One line a replica, which goes on over its attempts and the runs that were resumed. */
export function byReplica(points) {
  const began = points.reduce((least, { time }) => Math.min(least, Date.parse(time)), Infinity);
  return [...Map.groupBy(points, (point) => point.job)].map(([job, own]) => ({
    job,
    points: own.map(({ step, value, time }) => ({ step, value, wall: Date.parse(time), relative: (Date.parse(time) - began) / 1000 })),
  }));
}

/** The largest unit of time of which the lines last a few. */
export function unitOf(lines) {
  const longest = Math.max(...lines.map(({ points }) => points.at(-1).relative));
  return UNITS.find(([, seconds]) => longest >= 3 * seconds) ?? UNITS.at(-1);
}

/**
 * Gives arrays of one length. What cannot be drawn is null, which is a gap; so is a jump back, as after a restart.
 * Smoothing is a moving average, debiased so that its start is not pulled towards zero.
 */
export function shaped(points, { axis, unit, weight, isLog }) {
  const line = { x: [], raw: [], smooth: [], points: [] };
  const drawable = (value) => (typeof value === "number" && !(isLog && value <= 0) ? value : null);
  const add = (...values) => Object.values(line).forEach((column, at) => column.push(values[at]));
  let [sum, mass] = [0, 0];
  for (const point of points) {
    const x = point[axis] / unit;
    if (x < line.x.at(-1)) {
      add(null, null, null, null);
      [sum, mass] = [0, 0];
    }
    const isFinite = typeof point.value === "number";
    if (isFinite) [sum, mass] = [sum * weight + point.value * (1 - weight), mass * weight + (1 - weight)];
    add(x, drawable(point.value), isFinite ? drawable(sum / mass) : null, point);
  }
  return line;
}

/** The places of points with no neighbour, which a line would not show. */
export const lonely = (values) => [...values.keys()].filter((at) => values[at] != null && values[at - 1] == null && values[at + 1] == null);

/** The place nearest to `x`; of equals, the latest. */
export function nearest(xs, x) {
  let best = 0;
  xs.forEach((one, at) => {
    if (one != null && Math.abs(one - x) <= Math.abs(xs[best] - x)) best = at;
  });
  return best;
}
