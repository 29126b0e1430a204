// The lines on the page. It holds so many and no more: the oldest go.
import { element } from "../dom.js";
import { stretches } from "./terminal.js";

export const MAX_LINES = 20_000;
export const MAX_CHARACTERS = 8_000_000;
const BLOCK = 200;
const JOB_COLOURS = [4, 2, 5, 6, 3];
const CLOCK = new Intl.DateTimeFormat("sv", { dateStyle: "short", timeStyle: "medium" }); // as ISO 8601, in local time

export class Screen {
  count = 0;
  characters = 0;
  hasDropped = false;
  #blocks = [];
  #attempt = 1;
  #second = {};

  /** `jobs` are the replicas' names, and `pattern` is what to mark. */
  constructor(root, jobs, pattern) {
    const colours = new Map(jobs.map((job, at) => [job, `var(--ansi-${JOB_COLOURS[at % JOB_COLOURS.length]})`]));
    Object.assign(this, { root, colours, pattern });
    root.replaceChildren();
  }

  /** Adds a line, or draws it anew. Gives its row. */
  show(line) {
    if (!line.row) this.#add(line);
    if (!line.block.node.isConnected) return line.row;
    line.row.firstChild.replaceChildren(...this.#pieces(line));
    const growth = line.text.length - (line.drawn ?? 0);
    line.drawn = line.text.length;
    line.block.characters += growth;
    this.characters += growth;
    while (this.#blocks.length > 1 && (this.count > MAX_LINES || this.characters > MAX_CHARACTERS)) this.#drop();
    return line.row;
  }

  #add(line) {
    if (!this.#blocks.length || this.#blocks.at(-1).count === BLOCK) {
      this.#blocks.push({ node: this.root.appendChild(element("div")), count: 0, characters: 0 });
    }
    const block = (line.block = this.#blocks.at(-1));
    if (line.attempt !== this.#attempt) block.node.append(element("div", { className: "log-divider" }, `Attempt ${line.attempt}`));
    this.#attempt = line.attempt;
    line.row = block.node.appendChild(element("div", { className: "line" }, element("span")));
    line.row.dataset.job = line.job;
    line.row.dataset.time = this.#clock(line.time);
    line.row.style.setProperty("--job", this.colours.get(line.job));
    block.node.style.setProperty("--lines", ++block.count);
    this.count++;
  }

  #drop() {
    const { node, count, characters } = this.#blocks.shift();
    node.remove();
    node.replaceChildren(); // a terminal may still hold one of its lines
    this.count -= count;
    this.characters -= characters;
    this.hasDropped = true;
  }

  #clock(time) {
    const key = time.slice(0, 19);
    if (key !== this.#second.key) this.#second = { key, text: CLOCK.format(new Date(`${key}Z`)) };
    return this.#second.text + time.slice(19, 23);
  }

  #pieces(line) {
    const marks = this.pattern ? [...line.text.matchAll(this.pattern)].map(({ index, 0: text }) => [index, index + text.length]) : [];
    return Array.from(stretches(line), ([start, end, style]) => {
      const parts = [];
      for (const [from, to] of marks) {
        if (to <= start || from >= end) continue;
        parts.push(line.text.slice(start, from), element("mark", {}, line.text.slice(Math.max(from, start), Math.min(to, end))));
        start = Math.min(to, end);
      }
      parts.push(line.text.slice(start, end));
      if (!Object.keys(style).length) return parts;
      const span = element("span", {}, ...parts);
      Object.assign(span.style, style);
      return [span];
    }).flat();
  }
}
