// One replica's output as a terminal would show it: with colours, and with progress bars that redraw themselves.
import { restyled } from "./ansi.js";

const WIDTH = 20_000;
const HEIGHT = 50;
const MAX_STYLES = 4096;
const CONTROL = /\x1b\[([0-?]*)[ -/]*([@-~])|\x1b\][^\x07\x1b]*(?:\x07|\x1b\\)?|\x1b[ -/]*[0-~]|[\x00-\x08\x0a-\x1f\x7f]/g;
const UNFINISHED = /\x1b(\[[0-?]{0,64})?$/;

// A line's `paint` has one character for each of its text, whose code is the number of a style.
const styles = [{}];
const numbers = new Map([["{}", 0]]);

function paintFor(style) {
  const key = JSON.stringify(style);
  if (!numbers.has(key) && styles.length < MAX_STYLES) numbers.set(key, styles.push(style) - 1);
  return String.fromCharCode(numbers.get(key) ?? 0);
}

/** A line's stretches of one style, as [start, end, style]. */
export function* stretches({ paint }) {
  for (let start = 0, end = 1; start < paint.length; end++) {
    if (paint[end] === paint[start]) continue;
    yield [start, end, styles[paint.charCodeAt(start)]];
    start = end;
  }
}

export class Terminal {
  #lines = []; // those that the cursor can still go back to
  #row = 0;
  #column = 0;
  #style = {};
  #paint = "\0";
  #held = "";
  #entry;
  #changed;

  /** Takes an entry of the API's, and adds the lines that it makes or changes to the set `changed`. */
  write(entry, changed) {
    [this.#entry, this.#changed] = [entry, changed];
    let text = this.#held + entry.text;
    this.#held = (entry.continues && text.match(UNFINISHED)?.[0]) || "";
    text = text.slice(0, text.length - this.#held.length);
    let from = 0;
    for (const found of text.matchAll(CONTROL)) {
      this.#print(text.slice(from, found.index));
      this.#obey(found);
      from = found.index + found[0].length;
    }
    this.#print(text.slice(from));
    if (!entry.continues) this.#newLine();
  }

  #line() {
    const { job, attempt, time } = this.#entry;
    const line = (this.#lines[this.#row] ??= { job, attempt, time, text: "", paint: "" });
    this.#changed.add(line);
    return line;
  }

  #newLine() {
    this.#line();
    this.#column = 0;
    if (this.#row < HEIGHT) this.#row++;
    else this.#lines.shift();
  }

  #print(text) {
    if (!text) return;
    if (this.#column >= WIDTH) this.#newLine();
    const [line, start] = [this.#line(), this.#column];
    this.#column += text.length;
    line.text = line.text.slice(0, start).padEnd(start) + text + line.text.slice(this.#column);
    line.paint = line.paint.slice(0, start).padEnd(start, "\0") + this.#paint.repeat(text.length) + line.paint.slice(this.#column);
  }

  #obey([whole, parameters, command]) {
    const codes = parameters?.split(/[;:]/).map(Number) ?? [];
    const count = Math.min(codes[0] || 1, WIDTH);
    if (whole === "\r") this.#column = 0;
    else if (whole === "\b" || command === "D") this.#column = Math.max(this.#column - count, 0);
    else if (command === "C") this.#column = Math.min(this.#column + count, WIDTH);
    else if (command === "G") this.#column = count - 1;
    else if (command === "A") this.#row = Math.max(this.#row - count, 0);
    else if (command === "B") this.#row = Math.min(this.#row + count, this.#lines.length, HEIGHT);
    else if (command === "K") this.#erase(codes[0] ? 0 : this.#column);
    else if (command === "m") this.#paint = paintFor((this.#style = restyled(this.#style, codes)));
  }

  #erase(from) {
    const line = this.#line();
    [line.text, line.paint] = [line.text.slice(0, from), line.paint.slice(0, from)];
  }
}
