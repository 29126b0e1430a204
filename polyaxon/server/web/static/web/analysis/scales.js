// Where the values of a param or a metric lie along an axis.
import { colour, shown } from "./plotting.js";

const MAX_TICKS = 14;
const numberIn = (value) => (typeof value === "string" && value.trim() ? Number(value) : value);
const wordFor = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/**
 * Gives its `kind`, `ticks` as [value, label], and two functions: `read` makes a value a number or a category, and
 * `at` gives its place from 0 to 1. Without `isLog`, values that bunch at the low end of a wide range get a log scale.
 */
export function scaleOf(all, isLog) {
  const values = all.filter((value) => value != null);
  if (!values.length || !values.every((value) => Number.isFinite(numberIn(value)))) return categorical(values);
  const numbers = [...new Set(values.map(numberIn))].sort((a, b) => a - b);
  const [low, high, middle] = [numbers[0], numbers.at(-1), numbers[(numbers.length - 1) >> 1]];
  const kind = low > 0 && (isLog ?? (high / low >= 100 && middle < high / 5)) ? "log" : "linear";
  const bend = kind === "log" ? Math.log10 : (value) => value;
  const at = (value) => (low === high ? 0.5 : (bend(numberIn(value)) - bend(low)) / (bend(high) - bend(low)));
  const isFew = numbers.length <= 6 && numbers.every((value, place) => !place || at(value) - at(numbers[place - 1]) > 0.06);
  const between = (kind === "log" ? decades(low, high) : rounds(low, high)).filter((value) => at(value) > 0.06 && at(value) < 0.94);
  const ticks = (isFew ? numbers : [low, ...between, high]).map((value) => [value, shown(value, isFew ? 5 : 4)]);
  return { kind, isFew, ticks, at, read: numberIn };
}

function categorical(values) {
  const words = [...new Set(values.map(wordFor))].sort(new Intl.Collator([], { numeric: true }).compare);
  const places = new Map(words.map((word, place) => [word, (place + 0.5) / words.length]));
  const ticks = words.filter((_, place) => place % Math.ceil(words.length / MAX_TICKS) === 0).map((word) => [word, word]);
  return { kind: "category", ticks, at: (value) => places.get(wordFor(value)), read: wordFor };
}

function rounds(low, high) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((times) => (high - low) / (power * times) <= 6);
  return Array.from({ length: 7 }, (_, count) => (Math.ceil(low / step) + count) * step);
}

function decades(low, high) {
  const [first, span] = [Math.floor(Math.log10(low)), Math.log10(high / low)];
  const powers = Array.from({ length: 9 }, (_, count) => 10 ** (first + count * Math.ceil(span / 7)));
  return powers.flatMap((power) => (span < 2.5 ? [power, 3 * power] : power));
}

/** Colours by rank rather than by value, so that one diverged trial does not make all others look alike. */
export function shades(count) {
  const stops = ["best", "middling", "worst"].map((name) => colour(name).match(/\w\w/g).map((pair) => parseInt(pair, 16)));
  const unranked = colour("muted");
  return (rank) => {
    if (!rank) return unranked;
    const place = (2 * (rank - 1)) / Math.max(count - 1, 1);
    const from = Math.min(Math.floor(place), 1);
    return `rgb(${stops[from].map((part, at) => Math.round(part + (stops[from + 1][at] - part) * (place - from)))})`;
  };
}

export const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
