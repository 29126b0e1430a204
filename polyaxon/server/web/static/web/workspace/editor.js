// Gives a textarea line numbers, marked lines and help with indentation.
import { element } from "../dom.js";

const INDENT = "  ";
const OPENS_A_BLOCK = /^[^#]*:( +[|>][-+]?)? *$/;

export class Editor {
  #marks = new Map();
  // Tab indents only once the user works in the text, so that tabbing through the page passes by.
  #takesTab = false;

  constructor(area) {
    this.area = area;
    this.lines = area.parentElement.querySelector(".lines");
    area.addEventListener("input", () => this.draw());
    area.addEventListener("scroll", () => this.draw());
    area.addEventListener("keydown", (event) => this.#pressed(event));
    area.addEventListener("pointerdown", () => (this.#takesTab = true));
    area.addEventListener("blur", () => (this.#takesTab = false));
    new ResizeObserver(() => this.draw()).observe(area);
  }

  /** `marks` is a Map from a line's number to "bad" or "warn". */
  mark(marks) {
    this.#marks = marks;
    this.draw();
  }

  jumpTo(line) {
    const lines = this.area.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
    const place = start + Math.max((lines[line - 1] ?? "").search(/\S/), 0);
    this.area.focus();
    this.area.setSelectionRange(place, place);
    this.area.scrollTo(0, (line - 1) * this.#lineHeight - this.area.clientHeight / 2);
  }

  /** Only the lines in view are drawn, so a long file costs no more than a short one. */
  draw() {
    const { scrollTop, clientHeight, value } = this.area;
    const first = Math.floor(scrollTop / this.#lineHeight);
    const count = Math.min(value.split("\n").length - first, Math.ceil(clientHeight / this.#lineHeight) + 1);
    const numbers = Array.from({ length: count }, (_, index) => first + index + 1);
    this.lines.replaceChildren(...numbers.map((n) => element("div", { className: this.#marks.get(n) ?? "" }, element("span", {}, n))));
    this.lines.style.translate = `0 ${-(scrollTop % this.#lineHeight)}px`;
  }

  get #lineHeight() {
    return parseFloat(getComputedStyle(this.area).lineHeight);
  }

  #pressed(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing || event.key === "Shift") return;
    if (event.key !== "Tab") this.#takesTab = event.key !== "Escape";
    if (event.key === "Enter") this.#breakLine();
    else if (event.key === "Tab" && this.#takesTab) this.#indent(event.shiftKey);
    else return;
    event.preventDefault();
  }

  #breakLine() {
    const before = this.area.value.slice(this.#lineStart, this.area.selectionStart);
    const margin = " ".repeat(before.match(/^ *(- (?=[\w-]+:))?/)[0].length);
    insert(`\n${margin}${OPENS_A_BLOCK.test(before) ? INDENT : ""}`);
  }

  #indent(isOutward) {
    const { value, selectionStart: from, selectionEnd: to } = this.area;
    if (from === to && !isOutward) return insert(INDENT);
    const start = this.#lineStart;
    const end = `${value}\n`.indexOf("\n", Math.max(to - 1, from));
    const old = value.slice(start, end);
    const shifted = isOutward ? old.replace(/^ {1,2}/gm, "") : old.replace(/^(?=.)/gm, INDENT);
    if (shifted === old) return;
    this.area.setSelectionRange(start, end);
    insert(shifted);
    const last = Math.max(start, to + shifted.length - old.length);
    this.area.setSelectionRange(from === to ? last : start, last);
  }

  get #lineStart() {
    return this.area.value.slice(0, this.area.selectionStart).lastIndexOf("\n") + 1;
  }
}

// Nothing else edits a textarea and keeps its undo history.
const insert = (text) => document.execCommand(text ? "insertText" : "delete", false, text);
